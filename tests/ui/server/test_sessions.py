"""Isolation, memory budget and expiry of session data, through the HTTP routes in this process."""

import io
import time
import weakref
from types import SimpleNamespace

import pytest
from PIL import Image
from starlette.applications import Starlette
from starlette.testclient import TestClient

from ecpc_ui.components.actions import Button, Download, FileUpload, Selection
from ecpc_ui.components.blocks import Details, Row
from ecpc_ui.components.panel import Panel, State
from ecpc_ui.server import memory, sessions
from ecpc_ui.server.component import register_panel
from ecpc_ui.server.images import reserve_decoding_memory
from ecpc_ui.server.routes import create_routes
from ecpc_ui.views.playground.upload import handle_image_upload

OWNER_ID, OTHER_ID = "a" * 32, "b" * 32
MB = 1_000_000
TTL_SECONDS = 60 * sessions.TTL_MINUTES


class FileStore(dict):
    pass


def raise_memory_error():
    raise MemoryError


def render_store(state):
    store = state.session.get_or_create(FileStore)
    upload = FileUpload("file", "File", store.__setitem__, max_bytes=2 * MB, on_remove=store.pop)
    download_all = Download("All", "all", lambda _: iter(store.values())) if store else None
    buttons = [Button("Exhaust", raise_memory_error), Button("Clear", store.clear, disabled=True)]
    directory = FileUpload("directory", "Directory", Selection(store.update, lambda _, content: content.upper()))
    return [Details("Nested", [Row([upload, directory, [download_all, *buttons]])])]


class SessionClient:
    def __init__(self, http_client):
        self.http_client, self.panel = http_client, Panel(State, render_store)
        self.token = register_panel(self.panel)

    def send_action(self, session_id, key, name="", content=b"", method="POST", headers=None):
        route = "download" if method == "GET" else "act"
        headers = {"X-Visitor": session_id, "X-Key": key, "X-Name": name} | (headers or {})
        return self.http_client.request(method, f"/live/{route}/{self.token}", content=content, headers=headers)

    def upload_file(self, session_id, name="one", content=b"private"):
        return self.send_action(session_id, "file", name, content)

    def stage_file(self, selection_id, name, content):
        return self.send_action(OWNER_ID, "directory", name, content, headers={"X-Selection": selection_id})

    def commit_selection(self, selection_id, file_count):
        headers = {"X-Selection": selection_id, "X-Count": str(file_count)}
        return self.send_action(OWNER_ID, "directory", method="PUT", headers=headers)

    def remove_file(self, session_id, name="one"):
        return self.send_action(session_id, "file", name, method="DELETE")

    def download_files(self, session_id):
        return self.send_action(session_id, "all", method="GET")


@pytest.fixture
def advance_clock(monkeypatch):
    """Return a function that advances the mocked wall clock and then deletes expired sessions."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(sessions, "time", SimpleNamespace(time=lambda: clock.now, monotonic=time.monotonic))

    def advance(seconds):
        clock.now += seconds
        sessions.delete_expired()

    return advance


@pytest.fixture
def client(monkeypatch, advance_clock):
    monkeypatch.setattr("ecpc_ui.server.sessions._sessions", {})
    monkeypatch.setattr("ecpc_ui.server.sessions._reservations", weakref.WeakSet())
    monkeypatch.setattr("ecpc_ui.server.memory.BUDGET_BYTES", 5 * MB)
    with TestClient(
        Starlette(routes=create_routes({"picture": handle_image_upload})), "http://127.0.0.1"
    ) as http_client:
        yield SessionClient(http_client)


@pytest.fixture
def full_client(client):
    """A client of a server with 4 MB of its 5 MB budget in use."""
    assert [client.upload_file(OWNER_ID, name, bytes(2 * MB)).status_code for name in "xy"] == [204, 204]
    return client


def test_owner_downloads_uploaded_file(client):
    assert client.upload_file(OWNER_ID).status_code == 204
    assert client.download_files(OWNER_ID).content == b"private"


def test_disabled_button_has_no_effect(client):
    client.upload_file(OWNER_ID)
    client.send_action(OWNER_ID, "Clear")
    assert client.download_files(OWNER_ID).content == b"private"


@pytest.mark.parametrize("session_id", [OTHER_ID, ""])
def test_other_session_cannot_download_file(client, session_id):
    client.upload_file(OWNER_ID)
    assert client.download_files(session_id).status_code == 409


def test_request_without_session_id_stores_nothing(client):
    client.upload_file("")
    assert client.download_files("").status_code == 409


def test_removed_file_cannot_be_downloaded(client):
    client.upload_file(OWNER_ID)
    client.remove_file(OWNER_ID)
    assert client.download_files(OWNER_ID).status_code == 409


def test_upload_over_size_limit_is_rejected(client):
    assert "limit of 2 MB" in client.upload_file(OWNER_ID, "huge", bytes(2 * MB + 1)).text


def test_upload_over_memory_budget_is_rejected(full_client):
    response = full_client.upload_file(OTHER_ID, "z", bytes(2 * MB))
    assert response.status_code == 503
    assert "memory for visitors' data is full" in response.text


def test_download_succeeds_when_budget_is_exhausted(full_client):
    full_client.upload_file(OTHER_ID, "z", bytes(2 * MB))
    assert len(full_client.download_files(OWNER_ID).content) == 4 * MB


def test_removing_file_frees_budget(full_client):
    full_client.remove_file(OWNER_ID, "x")
    assert full_client.upload_file(OTHER_ID, "z", bytes(2 * MB)).status_code == 204


def test_selection_takes_effect_only_on_commit(client):
    client.stage_file("first", "image.jpg", b"a")
    client.stage_file("first", "image.jpg", b"b")
    assert client.download_files(OWNER_ID).status_code == 409
    client.commit_selection("first", 2)
    assert client.download_files(OWNER_ID).content == b"AB"


def test_new_selection_discards_unfinished_one(client):
    client.stage_file("first", "one", b"a")
    client.stage_file("second", "two", b"b")
    client.commit_selection("second", 1)
    assert client.download_files(OWNER_ID).content == b"B"


def test_incomplete_selection_is_rejected_and_freed(client):
    client.stage_file("first", "one", bytes(2 * MB))
    assert "did not arrive" in client.commit_selection("first", 2).text
    assert sessions.get_free_memory() > 4 * MB


def test_staged_files_count_against_budget(client):
    assert [client.stage_file("first", name, bytes(2 * MB)).status_code for name in "xyz"] == [204, 204, 503]


def test_image_that_decodes_past_budget_is_rejected(client):
    buffer = io.BytesIO()
    Image.new("L", (1000, 1000)).save(buffer, "PNG")
    with pytest.raises(sessions.ServerFullError), reserve_decoding_memory(buffer.getvalue()):
        pass


def test_playground_upload_counts_against_budget(full_client):
    response = full_client.http_client.post(f"/live/picture/{full_client.token}", content=bytes(2 * MB))
    assert response.status_code == 503


def test_memory_error_returns_message(client):
    assert "too little memory" in client.send_action(OWNER_ID, "Exhaust").text


def test_each_request_renews_session_ttl(client, advance_clock):
    client.upload_file(OWNER_ID)
    for seconds in (150, TTL_SECONDS - 1):
        advance_clock(seconds)
        assert client.download_files(OWNER_ID).content == b"private"


def test_expired_session_is_freed_without_request(client, advance_clock):
    client.upload_file(OWNER_ID)
    store = weakref.ref(sessions._sessions[OWNER_ID].data.get_or_create(FileStore))
    advance_clock(TTL_SECONDS + 1)
    assert store() is None
    assert sessions.get_free_memory() == memory.BUDGET_BYTES


def test_data_version_changes_after_expiry(client, advance_clock):
    version = client.upload_file(OWNER_ID).headers["X-Stamp"]
    advance_clock(TTL_SECONDS + 1)
    assert client.upload_file(OWNER_ID).headers["X-Stamp"] not in ("", version)
