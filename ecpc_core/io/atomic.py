"""Atomic file writes: after an interruption, a file is either complete or unchanged."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ecpc_core.errors import InputError

_TEMPORARY_NAME = re.compile(r"\.ecpc-(\d+)-\w+\.partial")


@contextmanager
def open_atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary binary file that replaces ``path`` once it is closed and synced. Streams are opened directly."""
    if is_stream(Path(path)):
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    _remove_stale_temporary_files(target.parent)
    temporary_path = target.with_name(f".ecpc-{os.getpid()}-{os.urandom(4).hex()}.partial")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                temporary_path.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomic(path: str | os.PathLike[str], content: bytes) -> None:
    with open_atomic(path) as file:
        file.write(content)


def check_writable(directory: Path) -> None:
    """Raise ``InputError`` unless files can be created in ``directory``, which need not exist yet."""
    try:
        existing_ancestor = next(
            ancestor for ancestor in (directory.resolve(), *directory.resolve().parents) if ancestor.exists()
        )
        tempfile.TemporaryFile(dir=existing_ancestor).close()
    except OSError as error:
        raise InputError(f"Cannot write to {directory}: {error.strerror}.") from error


def is_stream(path: Path) -> bool:
    """Return whether ``path`` is a pipe or a character device such as /dev/stdout, which cannot be replaced."""
    return path.is_fifo() or path.is_char_device()


def _remove_stale_temporary_files(directory: Path) -> None:
    """Delete the temporary files that killed processes left in ``directory``."""
    for temporary_path in directory.glob(".ecpc-*.partial"):
        import psutil

        if (match := _TEMPORARY_NAME.fullmatch(temporary_path.name)) and not psutil.pid_exists(int(match[1])):
            temporary_path.unlink(missing_ok=True)
