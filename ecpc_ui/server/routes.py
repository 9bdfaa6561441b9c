"""The routes that panels add to Streamlit's, and the HTTP handlers for actions, uploads and downloads."""

import io
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import quote, unquote

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from ecpc_core.errors import InputError
from ecpc_ui.components.actions import (
    Action,
    Button,
    Download,
    FileUpload,
    Form,
    RemovableGallery,
    Selection,
    lookup_action,
)
from ecpc_ui.components.state import State
from ecpc_ui.server.component import EXPIRED_MESSAGE, find_panel
from ecpc_ui.server.origins import get_base_path
from ecpc_ui.server.selections import commit_selection, stage_file
from ecpc_ui.server.sessions import Reservation, ServerFullError, Session, check_capacity, open_session
from ecpc_ui.server.websocket import serve_frames

STALE_MESSAGE = "The page changed in the meantime, so nothing was done."
LARGE_SESSION_BYTES = 8_000_000
CHUNK_BYTES = 1 << 20
TRANSFER_TIMEOUT = 900

# Processing a large session briefly needs several times its size, so it is serialized. Small sessions bypass it.
_LARGE_LIMITER, _SMALL_LIMITER, _DOWNLOAD_LIMITER = (anyio.CapacityLimiter(capacity) for capacity in (1, 4, 2))


async def handle_action(request: Request) -> Response:
    """Handle a button click, form change or upload (POST), the end of a selection (PUT), or a removal (DELETE)."""
    name = unquote(request.headers.get("x-name", ""))
    with open_session(request.headers.get("x-visitor", "")) as session:
        try:
            action, _ = await _resolve_action(request, session)
            match request.method, action:
                case "DELETE", FileUpload(on_remove=remove) | RemovableGallery(on_remove=remove) if remove:
                    await session.run(partial(remove, name), _SMALL_LIMITER, mutates=True)
                case "POST", FileUpload() as upload:
                    await _receive_upload(request, session, upload, name)
                case "PUT", FileUpload(on_upload=Selection() as selection):
                    selection_id, file_count = (
                        request.headers.get("x-selection", ""),
                        request.headers.get("x-count", ""),
                    )
                    commit = partial(commit_selection, session.data, selection, selection_id, file_count)
                    await session.run(commit, _get_limiter(session), mutates=True)
                case "POST", Button() | Form() as target:
                    size = _validate_length(request, target.max_bytes, "That is too long.")
                    content = await _read_body(request, size)
                    await session.run(partial(target.handle_request, content), _get_limiter(session), mutates=True)
                case _:
                    raise HTTPException(409, STALE_MESSAGE)
        except Exception as error:
            return to_error_response(error)
        return Response(status_code=204, headers={"X-Stamp": session.data_version})


async def handle_download(request: Request) -> ASGIApp:
    async def send_response(scope: Scope, receive: Receive, send: Send) -> None:
        with open_session(request.headers.get("x-visitor", "")) as session:
            async with _DOWNLOAD_LIMITER if session.size > LARGE_SESSION_BYTES else nullcontext():
                try:
                    response = await _create_file_response(request, session)
                except Exception as error:
                    response = to_error_response(error)
                with anyio.move_on_after(TRANSFER_TIMEOUT):
                    await response(scope, receive, send)

    return send_response


async def _resolve_action(request: Request, session: Session) -> tuple[Action, State]:
    """Return the requested action and the state, or raise ``HTTPException`` if the page no longer contains it."""
    if (panel := find_panel(request.path_params["token"])) is None:
        raise HTTPException(404, EXPIRED_MESSAGE)
    state, _ = panel.parse_state(request.query_params, session.data)
    key = unquote(request.headers.get("x-key", ""))
    action = lookup_action([panel.downloads, panel.footer], key)
    action = action or await session.run(lambda: lookup_action(panel.render(state), key), _SMALL_LIMITER)
    if action is None:
        raise HTTPException(409, STALE_MESSAGE)
    return action, state


async def _receive_upload(request: Request, session: Session, upload: FileUpload, name: str) -> None:
    async with receive_file(request, upload.max_bytes, upload.size_error) as content:

        def deliver_file() -> None:
            # Parsed files are larger than their uploads, so earlier uploads may have used up this reservation.
            check_capacity(0)
            if isinstance(upload.on_upload, Selection) and (selection_id := request.headers.get("x-selection")):
                stage_file(session.data, upload.on_upload, selection_id, name, content)
            else:
                upload.on_upload(name, content)

        await session.run(deliver_file, _get_limiter(session, len(content)), mutates=True)


@asynccontextmanager
async def receive_file(request: Request, max_bytes: int, size_error: str) -> AsyncIterator[bytes]:
    """Yield the request's body, which counts against the memory budget from before it is read until the block ends."""
    size = _validate_length(request, max_bytes, size_error)
    with Reservation(size):
        yield await _read_body(request, size)


def _validate_length(request: Request, max_bytes: int, error_message: str) -> int:
    if (size := int(request.headers.get("content-length", 0))) > max_bytes:
        raise HTTPException(413, error_message)
    return size


async def _read_body(request: Request, size: int) -> bytes:
    content = io.BytesIO()
    with anyio.move_on_after(TRANSFER_TIMEOUT):
        async for chunk in request.stream():
            if content.tell() + len(chunk) > size:
                break
            content.write(chunk)
        else:
            return content.getvalue()
    raise HTTPException(400, "The upload was interrupted. Try again.")


async def _create_file_response(request: Request, session: Session) -> Response:
    action, state = await _resolve_action(request, session)
    if not isinstance(action, Download):
        raise HTTPException(409, STALE_MESSAGE)
    limiter = _get_limiter(session)

    def start_stream() -> Iterator[bytes]:
        """Generate the first chunk eagerly, while a failure can still produce an error response."""
        content = action.generate(state)
        chunks = (
            iter(partial(io.BytesIO(content).read, CHUNK_BYTES), b"") if isinstance(content, bytes) else iter(content)
        )
        return chain([next(chunks, b"")], chunks)

    async def stream_chunks(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        while (chunk := await anyio.to_thread.run_sync(next, chunks, None, limiter=limiter)) is not None:
            yield chunk

    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(action.filename, safe='')}",
        "Content-Encoding": "identity",  # prevents Streamlit from compressing it on the event loop
        "Cache-Control": "no-store",
    }
    chunks = await session.run(start_stream, limiter)
    return StreamingResponse(stream_chunks(chunks), 200, headers, "application/octet-stream")


def _get_limiter(session: Session, upload_size: int = 0) -> anyio.CapacityLimiter:
    return _LARGE_LIMITER if session.size + upload_size > LARGE_SESSION_BYTES else _SMALL_LIMITER


def to_error_response(error: Exception) -> Response:
    match error:
        case HTTPException():
            return PlainTextResponse(error.detail, error.status_code)
        case ServerFullError():
            return PlainTextResponse(str(error), 503)
        case InputError() | ClientDisconnect():
            return PlainTextResponse(str(error), 400)
        case MemoryError():
            return PlainTextResponse("The server has too little memory for this just now. Try less data.", 503)
    logging.getLogger(__name__).error("Handling an action or download failed", exc_info=error)
    return PlainTextResponse("Something went wrong. The server's log has more.", 500)


def create_routes(handlers: Mapping[str, Callable[[Request], Any]]) -> list[BaseRoute]:
    base = get_base_path()
    return [
        WebSocketRoute(f"{base}/live/frames", serve_frames),
        Route(f"{base}/live/act/{{token}}", handle_action, methods=["POST", "PUT", "DELETE"]),
        Route(f"{base}/live/download/{{token}}", handle_download),
        *(Route(f"{base}/live/{name}/{{token}}", handler, methods=["POST"]) for name, handler in handlers.items()),
    ]
