"""Background jobs. Each runs in a low-priority subprocess, so that the server stays responsive."""

import json
import os
import pkgutil
import subprocess
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from ecpc_core.errors import InputError

MAX_CONCURRENT_JOBS = 2
DEFAULT_TIMEOUT = 900
WAITING, STARTING = "Waiting for other visitors' training to finish", "Starting"
STOPPED = "Training was stopped."

_semaphore = threading.BoundedSemaphore(MAX_CONCURRENT_JOBS)


class Job:
    """Run ``function(content, progress, **settings) -> bytes``, a module-level function, in a subprocess.

    ``progress(stage, fraction, **details)`` updates the properties of those names. ``settings`` and ``details`` are
    sent as JSON, and nothing is written to disk. Once ``is_running`` is false, either ``result`` or ``error_message``
    is set; an ``InputError`` supplies its own message. The job stops after ``timeout`` seconds, or when it is
    garbage-collected. ``on_finish`` is called, possibly more than once, when it stops for any reason.
    """

    def __init__(
        self,
        function: Callable[..., bytes],
        content: bytes,
        settings: Mapping[str, Any] | None = None,
        *,
        threads: int = 1,
        timeout: float = DEFAULT_TIMEOUT,
        on_finish: Callable[[], None] = lambda: None,
    ) -> None:
        request = {"function": f"{function.__module__}:{function.__qualname__}", "settings": dict(settings or {})}
        line = json.dumps(request | {"size": len(content)}).encode() + b"\n"
        self._execution = _Execution([line, content], threads, timeout, on_finish)
        weakref.finalize(self, self._execution.finish, STOPPED)
        threading.Thread(target=self._execution.start, daemon=True).start()

    @property
    def is_running(self) -> bool:
        return not self._execution.finished.is_set()

    @property
    def stage(self) -> str:
        return self._execution.stage

    @property
    def fraction(self) -> float:
        return self._execution.fraction

    @property
    def details(self) -> dict[str, Any]:
        return self._execution.details

    @property
    def result(self) -> bytes | None:
        return self._execution.result

    @property
    def error_message(self) -> str:
        return self._execution.error_message

    def stop(self) -> None:
        self._execution.finish(STOPPED)

    def wait(self, timeout: float | None = None) -> bool:
        """Wait up to ``timeout`` seconds, and return whether the job has finished."""
        return self._execution.finished.wait(timeout)


@dataclass
class _Execution:
    """The state of a job's thread. It must not reference the ``Job``, which could then never be garbage-collected."""

    request: list[bytes]
    threads: int
    timeout: float
    on_finish: Callable[[], None]
    stage: str = STARTING
    fraction: float = 0.0
    details: dict[str, Any] = field(default_factory=dict)
    result: bytes | None = None
    error_message: str = ""
    finished: threading.Event = field(default_factory=threading.Event)
    kill: Callable[[], None] = lambda: None

    def start(self) -> None:
        while not self.finished.is_set():
            if _semaphore.acquire(timeout=0.3):
                try:
                    self.stage = STARTING
                    with suppress(OSError, ValueError):
                        self._run_process()
                finally:
                    self.finish("Training stopped unexpectedly. The server may be short of memory.")
                    _semaphore.release()
            else:
                self.stage = WAITING

    def finish(self, error_message: str = "", result: bytes | None = None) -> None:
        if not self.finished.is_set():
            self.error_message, self.result, self.request = error_message, result, []
            self.on_finish()
            self.finished.set()
        self.kill()

    def _run_process(self) -> None:
        timeout_message = f"Training took more than {self.timeout / 60:g} minutes and was stopped. Use less data."
        deadline = threading.Timer(self.timeout, self.finish, [timeout_message])
        deadline.daemon = True
        with subprocess.Popen(
            [sys.executable, "-m", "ecpc_ui.server.jobs"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[2],
            env=os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(self.threads)),
            creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
        ) as process:
            assert process.stdin and process.stdout
            self.kill = process.kill
            deadline.start()
            try:
                if not self.finished.is_set():
                    process.stdin.writelines(self.request)
                    process.stdin.flush()
                    self.request = []
                    self._read_replies(process.stdout)
            finally:
                deadline.cancel()
                process.kill()

    def _read_replies(self, replies: IO[bytes]) -> None:
        for line in replies:
            match json.loads(line):
                case {"stage": stage, "fraction": fraction, "details": details}:
                    self.stage, self.fraction, self.details = stage, fraction, self.details | details
                case {"error": error_message}:
                    return self.finish(error_message)
                case {"size": size} if len(result := replies.read(size)) == size:
                    return self.finish(result=result)


def run_worker() -> None:
    """Run one job. Read a JSON line and the content from stdin; write JSON lines and then the result to stdout."""
    if hasattr(os, "nice"):
        os.nice(10)
    # Redirect stdout to stderr, so that library output cannot be parsed as a reply.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send_reply(content: bytes = b"", **message: object) -> None:
        replies.writelines([json.dumps(message, default=lambda array: array.tolist()).encode(), b"\n", content])
        replies.flush()

    def report_progress(stage: str, fraction: float = 0.0, **details: object) -> None:
        send_reply(stage=stage, fraction=fraction, details=details)

    request = json.loads(sys.stdin.buffer.readline())
    content = sys.stdin.buffer.read(request["size"])
    try:
        result = pkgutil.resolve_name(request["function"])(content, report_progress, **request["settings"])
        send_reply(result, size=len(result))
    except InputError as error:
        send_reply(error=str(error))
    except MemoryError:
        send_reply(error="The server ran out of memory. Use less data.")
    except BrokenPipeError, KeyboardInterrupt:
        pass  # the server has exited
    except Exception:
        traceback.print_exc()
        send_reply(error="Something went wrong. The server's log has more.")


if __name__ == "__main__":
    run_worker()
