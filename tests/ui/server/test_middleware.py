"""Header validation, assets and each page's HTML, with the middleware in front of a stand-in for Streamlit."""

import re
from html import unescape

import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect
from streamlit import config

from ecpc_ui.server.assets import FONTS_PATH, SCRIPTS_PATH, STREAMLIT_STYLESHEET_PATH
from ecpc_ui.server.middleware import MIDDLEWARE
from ecpc_ui.server.streamlit_files import DEFERRED_RANGES, ICON_FONT, SUBSET_FONTS
from ecpc_ui.site import PAGES, build_url

ROOT_URL = "http://127.0.0.1:8501"
PATHS = ["/", f"/{SCRIPTS_PATH}mount.js", "/live/other"]


async def accept_socket(socket):
    await socket.accept()
    await socket.close()


@pytest.fixture
def set_options(monkeypatch):
    def patch_options(options):
        for key, value in options.items():
            monkeypatch.setattr(config.get_config_options()[key], "_get_val_func", lambda value=value: value)

    return patch_options


@pytest.fixture
def client(set_options):
    routes = [WebSocketRoute("/live/frames", accept_socket), Route("/{path:path}", PlainTextResponse("inner"))]
    set_options({"server.address": "127.0.0.1"})
    return TestClient(Starlette(routes=routes, middleware=MIDDLEWARE), ROOT_URL)


def read_metadata(response):
    tags = re.findall(r'<meta (?:name|property)="([^"]+)" content="([^"]*)">', response.text)
    return {name: unescape(value) for name, value in tags} | {"title": re.search("<title>(.*?)<", response.text)[1]}


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("host", ["example.org", "127.0.0.1.example.org", "localhost.example.org", "a@localhost", ""])
def test_foreign_host_is_refused_on_loopback(client, path, host):
    response = client.get(path, headers={"Host": host})
    assert (response.status_code, "server.allowedHosts" in response.text) == (403, True)


@pytest.mark.parametrize("host", ["localhost:9000", "LOCALHOST", "[::1]:8501", "127.0.0.1"])
def test_loopback_host_is_accepted(client, host):
    assert client.get("/", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("origin", ["https://example.org", "http://127.0.0.1:9000", "null"])
def test_foreign_origin_is_refused_on_loopback(client, path, origin):
    assert client.get(path, headers={"Origin": origin}).status_code == 403


@pytest.mark.parametrize("headers", [{"Host": "example.org"}, {"Origin": "https://example.org"}])
def test_foreign_socket_handshake_is_refused(client, headers):
    with pytest.raises(WebSocketDisconnect), client.websocket_connect("ws://127.0.0.1/live/frames", headers=headers):
        pass


@pytest.mark.parametrize(
    "options",
    [
        {"server.allowedHosts": ["*.example.org"]},
        {"browser.serverAddress": "ecpc.example.org"},
        {"server.address": "0.0.0.0"},
    ],
)
def test_public_host_is_accepted_when_configured(client, set_options, options):
    set_options(options)
    response = client.get("/", headers={"Host": "ecpc.example.org", "Origin": "https://ecpc.example.org"})
    assert read_metadata(response)["og:url"] == "http://ecpc.example.org/"


@pytest.mark.parametrize("name", ["title", "description", "og:title", "og:description", "og:image", "og:url"])
def test_each_page_has_distinct_metadata(client, name):
    assert len({read_metadata(client.get(build_url(path)[1:]))[name] for path in PAGES}) == len(PAGES)


def test_preview_urls_use_base_path_and_ignore_forwarded_host(client, set_options):
    set_options({"server.baseUrlPath": "ecpc"})
    response = client.get("/ecpc/guarantee?alpha=0.2&n=5", headers={"X-Forwarded-Host": "example.org"})
    metadata = read_metadata(response)
    assert metadata["og:url"] == f"{ROOT_URL}/ecpc/guarantee?alpha=0.2&n=5"
    assert metadata["og:image"] == f"{ROOT_URL}/ecpc/live/previews/guarantee.png"
    assert "private" in response.headers["cache-control"]


def test_linked_files_are_cacheable_and_scripts_compressed(client):
    paths = re.findall(r'"\.(/(?:live|static)/[^"]+)"', client.get("/").text)
    assert any("BidiComponent" in path for path in paths)
    for path in paths:
        headers = client.get(path).headers
        assert "immutable" in headers["cache-control"], path
        assert headers.get("content-encoding") == (None if path.endswith(".woff2") else "gzip"), path


def test_asset_is_uncompressed_without_accept_encoding(client):
    assert "content-encoding" not in client.get(PATHS[1], headers={"Accept-Encoding": "identity"}).headers


def test_unchanged_page_is_revalidated_without_body(client):
    assert client.get("/", headers={"If-None-Match": client.get("/").headers["etag"]}).status_code == 304


def test_streamlit_stylesheet_loads_complete_fonts_only_for_deferred_ranges(client):
    rules = re.findall(r"@font-face\{[^}]*\}", client.get(f"/{STREAMLIT_STYLESHEET_PATH}").text)
    for stem, filename in SUBSET_FONTS.items():
        assert any(f"url({filename})" in rule for rule in rules)
        assert [DEFERRED_RANGES in rule for rule in rules if stem in rule] == ([] if stem == ICON_FONT else [True])
        assert client.get(f"/{FONTS_PATH}{filename}").content.startswith(b"wOF2")
