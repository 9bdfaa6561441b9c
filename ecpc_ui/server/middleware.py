"""ASGI middleware in front of Streamlit: header validation, static assets and each page's HTML."""

from starlette.middleware import Middleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ecpc_ui.server.assets import get_asset_loaders
from ecpc_ui.server.index_page import render_index_page
from ecpc_ui.server.origins import find_header_error, get_base_path, get_root_url
from ecpc_ui.server.responses import IMMUTABLE, generate_resource, load_resource
from ecpc_ui.server.streamlit_files import STREAMLIT_DIRECTORY
from ecpc_ui.site import HOME, PAGES

_ROOT_FILES = {path.name for path in STREAMLIT_DIRECTORY.iterdir()} - {"index.html"}


def validate_headers(app: ASGIApp) -> ASGIApp:
    """Wrap ``app`` so that requests and WebSocket handshakes with a foreign Host or Origin get status 403."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (error_message := find_header_error(HTTPConnection(scope))) is None:
            return await app(scope, receive, send)
        refusal = PlainTextResponse(error_message, 403) if scope["type"] == "http" else WebSocketClose()
        await refusal(scope, receive, send)

    return handle_request


def serve_front_end(app: ASGIApp) -> ASGIApp:
    """Wrap ``app`` so that assets and pages are answered here. Streamlit would send its scripts uncompressed."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        is_read = scope["type"] == "http" and scope["method"] in ("GET", "HEAD")
        response = await _create_response(Request(scope)) if is_read else None
        await (response or app)(scope, receive, send)

    return handle_request


async def _create_response(request: Request) -> Response | None:
    """Return the response for an asset or a page, or None for any other path."""
    prefix, query = f"{get_base_path()}/", request.scope["query_string"].decode("latin-1")
    if not request.scope["path"].startswith(prefix):
        return None
    path = request.scope["path"].removeprefix(prefix)
    if (load := get_asset_loaders().get(path)) is not None:
        return (await load_resource(path, load)).create_response(request, IMMUTABLE)
    if path.rstrip("/") == HOME.path:  # Streamlit serves the default page only at the root
        return RedirectResponse(("../" if path.endswith("/") else "./") + (query and f"?{query}"))
    if path.startswith(("live/scripts/", "live/fonts/")):  # another version's; Streamlit would answer with HTML
        return Response(status_code=404)
    if "/" in path or path in _ROOT_FILES:
        return None
    page, root_url = PAGES.get(path, HOME), get_root_url(request)
    resource = await generate_resource(lambda: render_index_page(page, root_url, query).encode(), "text/html")
    return resource.create_response(request, "private, no-cache")


MIDDLEWARE = [Middleware(validate_headers), Middleware(serve_front_end)]
