"""The WebSocket that receives control values and returns rendered frames, and the scheduling of render threads."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NotRequired, TypedDict, cast

import orjson
from anyio import CapacityLimiter
from starlette.websockets import WebSocket, WebSocketDisconnect

from ecpc_core.errors import InputError
from ecpc_ui.components.blocks import render_note, serialize_blocks
from ecpc_ui.components.controls import Play
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.palette import ERROR
from ecpc_ui.components.panel import Panel
from ecpc_ui.components.serialization import to_json
from ecpc_ui.server.component import find_panel
from ecpc_ui.server.sessions import Session, open_session

MAX_MESSAGE_LENGTH = 32_000
CLOSE_MALFORMED, CLOSE_TOO_LARGE = 1008, 1009
RENDER_ERROR = "Something went wrong in drawing this. Try other settings; the server's log has more."

# Threads share the GIL, so a limiter's capacity is in effect its fraction of the CPU time.
# The playground has dedicated workers, so that slow simulations cannot delay drawing.
_PLAYGROUND_LIMITER = CapacityLimiter(2)
# Animations request frames continuously. They share one worker, so that they slow down only each other.
_ANIMATION_LIMITER = CapacityLimiter(1)
_DEFAULT_LIMITER = CapacityLimiter(4)
# Prevents a single page from occupying all default workers.
_PAGE_LIMITERS: dict[str, CapacityLimiter] = defaultdict(lambda: CapacityLimiter(2))


class FrameRequest(TypedDict):
    """A browser's message. ``visitor`` is the session ID, and ``beat`` marks a heartbeat."""

    id: int
    token: str
    visitor: str
    dark: bool
    state: dict[str, str]
    beat: NotRequired[bool]


@asynccontextmanager
async def select_limiter(
    panel: Panel, current: Mapping[str, str], previous: Mapping[str, str]
) -> AsyncIterator[CapacityLimiter]:
    """Yield the limiter for a frame, given the control values of this connection's current and previous request."""
    changed = [control for control in panel.controls if current.get(control.key) != previous.get(control.key)]
    if panel.layout == "playground":
        yield _PLAYGROUND_LIMITER
    elif len(changed) == 1 and isinstance(changed[0], Play):
        yield _ANIMATION_LIMITER
    else:
        async with _PAGE_LIMITERS[panel.title]:
            yield _DEFAULT_LIMITER


async def serve_frames(socket: WebSocket) -> None:
    """Reply to the latest request, discarding pending requests that it supersedes."""
    await socket.accept()
    pending: asyncio.Queue[FrameRequest] = asyncio.Queue(maxsize=1)
    responder = asyncio.create_task(_send_replies(socket, pending))
    try:
        while (message := await socket.receive())["type"] == "websocket.receive":
            text = message.get("text") or ""
            if len(text) > MAX_MESSAGE_LENGTH:
                return await socket.close(CLOSE_TOO_LARGE, "The message is too large.")
            if (request := _parse_request(text)) is None:
                return await socket.close(CLOSE_MALFORMED, "The message is malformed.")
            if pending.full():
                pending.get_nowait()
            pending.put_nowait(request)
    finally:
        responder.cancel()


def _parse_request(text: str) -> FrameRequest | None:
    with suppress(orjson.JSONDecodeError):
        match request := orjson.loads(text):
            case {"id": int(), "token": str(), "dark": bool(), "state": dict(state)}:
                texts = [request.setdefault("visitor", ""), *state.values()]
                return cast(FrameRequest, request) if all(isinstance(text, str) for text in texts) else None
    return None


async def _send_replies(socket: WebSocket, pending: asyncio.Queue[FrameRequest]) -> None:
    previous: dict[str, str] = {}
    with suppress(WebSocketDisconnect, RuntimeError):
        while True:
            request = await pending.get()
            await socket.send_text(await _handle_request(request, previous))
            previous = request["state"]


async def _handle_request(request: FrameRequest, previous: dict[str, str]) -> str:
    with open_session(request["visitor"]) as session:
        if (panel := find_panel(request["token"])) is None:
            return to_json({"id": request["id"], "expired": True})
        # An idle page sends heartbeats, which keep the session alive and confirm that the server is reachable.
        if request.get("beat"):
            return to_json({"id": request["id"], "stamp": session.data_version})
        async with session.lock:
            pass  # Wait for the session lock before acquiring a worker slot.
        async with select_limiter(panel, request["state"], previous) as limiter:
            # Shielded, so that the session stays locked until the thread returns, even if the socket closes.
            return await asyncio.shield(session.run(partial(_render_frame, panel, request, session), limiter))


def _render_frame(panel: Panel, request: FrameRequest, session: Session) -> str:
    state, invalid_keys = panel.parse_state(request["state"], session.data)
    reply = {"id": request["id"], "unreadable": invalid_keys, "stamp": session.data_version}
    try:
        return to_json(reply | {"blocks": serialize_blocks(panel.render(state))}, request["dark"])
    except InputError as error:
        error_block = render_note(escape_markdown(error), ERROR)
    except Exception:
        logging.getLogger(__name__).exception("Rendering panel %r failed", panel.title)
        error_block = render_note(RENDER_ERROR, ERROR)
    return to_json(reply | {"blocks": serialize_blocks([error_block]), "failed": True})
