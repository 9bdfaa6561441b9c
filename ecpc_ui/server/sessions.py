"""Server-side sessions: ownership, memory budget and expiry of user data.

Each browser tab generates a random session ID and sends it with every request, never in a URL or cookie.
"""

import asyncio
import gc
import os
import secrets
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Self
from weakref import WeakSet

import anyio

from ecpc_core.errors import InputError
from ecpc_ui.components.actions import Button, ButtonRow
from ecpc_ui.components.blocks import render_caption
from ecpc_ui.components.markup import format_megabytes
from ecpc_ui.components.state import SessionData
from ecpc_ui.server import memory

TTL_MINUTES = float(os.environ.get("ECPC_KEEP_MINUTES", 60))
DATA_DELETED_MESSAGE = (
    f"Your files, models and entries are no longer on the server. It deletes them after {TTL_MINUTES:g} minutes "
    "without a connection, and when it restarts. Upload them again to continue."
)
SESSION_ID_LENGTH = 32
CLEANUP_SECONDS = 5
REMEASURE_SECONDS = 2


class ServerFullError(InputError):
    """A request would exceed the memory budget for session data."""


@dataclass
class Session:
    """One browser tab's data, with its lock, memory usage and timestamps.

    ``data_version`` is set when data is first stored. The browser detects data loss by a change in it.
    """

    data: SessionData = field(default_factory=SessionData)
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    data_version: str = ""
    size: int = 0
    request_count: int = 0
    # Wall-clock time, because the monotonic clock pauses while the host is suspended.
    seen_at: float = field(default_factory=lambda: time.time())
    measured_at: float = 0.0

    @property
    def is_expired(self) -> bool:
        return not self.request_count and (self.data.is_empty or time.time() - self.seen_at > 60 * TTL_MINUTES)

    async def run[T](self, function: Callable[[], T], limiter: anyio.CapacityLimiter, mutates: bool = False) -> T:
        """Run ``function`` in a thread under the session lock. ``mutates`` marks a user action that changes data."""

        def run_and_measure() -> T:
            try:
                return function()
            finally:
                if mutates or time.monotonic() - self.measured_at > REMEASURE_SECONDS:
                    self.size, self.measured_at = memory.estimate_size(self.data), time.monotonic()

        async with self.lock:
            result = await anyio.to_thread.run_sync(run_and_measure, limiter=limiter)
        if mutates:
            self.data_version = "" if self.data.is_empty else self.data_version or secrets.token_hex(4)
        return result


class Reservation:
    """Holds ``size`` bytes of the budget until ``release``, for memory that no session's data contains yet.

    Raises:
        ServerFullError: If fewer than ``size`` bytes are free.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        with _reservation_lock:
            check_capacity(size)
            _reservations.add(self)

    def release(self) -> None:
        _reservations.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


_sessions: dict[str, Session] = {}
_reservations: WeakSet[Reservation] = WeakSet()
_reservation_lock = threading.Lock()


@contextmanager
def open_session(session_id: str) -> Iterator[Session]:
    """Yield the session for one request. It is stored only if ``session_id`` has the length of a secret ID."""
    session = _sessions.get(session_id)
    if session is None or session.is_expired:
        session = Session()
        if len(session_id) == SESSION_ID_LENGTH:
            _sessions[session_id] = session
    session.request_count += 1
    try:
        yield session
    finally:
        session.request_count -= 1
        session.seen_at = time.time()


def get_free_memory() -> int:
    stored = sum(session.size for session in list(_sessions.values()))
    return memory.BUDGET_BYTES - stored - sum(reservation.size for reservation in list(_reservations))


def check_capacity(size: int) -> None:
    """Raise ``ServerFullError`` unless ``size`` more bytes fit in the budget."""
    if size > (free := get_free_memory()):
        raise ServerFullError(
            f"The server's memory for visitors' data is full: {format_megabytes(max(free, 0))} of "
            f"{format_megabytes(memory.BUDGET_BYTES)} is free, which is too little for this. Remove one of your files, "
            "use a smaller one, or try again when other visitors have finished."
        )


def delete_expired() -> None:
    """Delete expired sessions and their data."""
    expired = [_sessions.pop(session_id) for session_id, session in list(_sessions.items()) if session.is_expired]
    for session in expired:
        session.data.clear()
    if any(session.data_version for session in expired):
        gc.collect()  # free reference cycles immediately; an idle server rarely triggers collection


@asynccontextmanager
async def schedule_cleanup() -> AsyncIterator[None]:
    async def run_cleanup_loop() -> None:
        while True:
            await asyncio.sleep(CLEANUP_SECONDS)
            delete_expired()

    task = asyncio.create_task(run_cleanup_loop())
    try:
        yield
    finally:
        task.cancel()


def render_retention_note(data: SessionData) -> ButtonRow:
    """Render the data retention policy, with a button that deletes ``data``."""
    policy = (
        "Your files stay in the server's memory, where only this tab can see them. They never go into a link or "
        "onto disk. "
        f"They are deleted {TTL_MINUTES:g} minutes after you leave."
    )
    question = "Delete your files, models and results from the server?"
    return ButtonRow([render_caption(policy), Button("Delete my data now", data.clear, confirm=question)])
