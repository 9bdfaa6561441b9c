"""Staging of files that were chosen together. They arrive one per request, and take effect together or not at all."""

from dataclasses import dataclass, field
from typing import Any

from ecpc_core.errors import InputError
from ecpc_ui.components.actions import Selection, make_unique_name
from ecpc_ui.components.state import SessionData
from ecpc_ui.server.memory import estimate_size

INCOMPLETE_MESSAGE = "Some of the files did not arrive, so nothing was changed. Choose them again."


@dataclass
class _StagedFiles:
    """The prepared files of a session's latest selection. ``estimate_size`` reads ``nbytes`` instead of sampling."""

    selection_id: str = ""
    files: dict[str, Any] = field(default_factory=dict)
    nbytes: int = 0


def stage_file(data: SessionData, selection: Selection, selection_id: str, name: str, content: bytes) -> None:
    """Prepare and store one file. A new ``selection_id`` discards the files of an unfinished selection."""
    if data.get_or_create(_StagedFiles).selection_id != selection_id:
        data.discard(_StagedFiles)
    staged = data.get_or_create(_StagedFiles)
    if len(staged.files) >= selection.max_files:
        raise InputError(f"It was skipped, because the limit is {selection.max_files:,} files.")
    staged.selection_id, unique_name = selection_id, make_unique_name(name, staged.files)
    staged.files[unique_name] = prepared = selection.prepare(name, content)
    staged.nbytes += estimate_size([unique_name, prepared])


def commit_selection(data: SessionData, selection: Selection, selection_id: str, file_count: str) -> None:
    """Pass the staged files to ``selection.accept`` if there are ``file_count`` of them. They are always unstaged."""
    staged = data.get_or_create(_StagedFiles)
    data.discard(_StagedFiles)
    if not staged.files or (staged.selection_id, str(len(staged.files))) != (selection_id, file_count):
        raise InputError(INCOMPLETE_MESSAGE)
    selection.accept(staged.files)
