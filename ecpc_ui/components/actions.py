"""Blocks with Python callbacks. A callback's ``InputError`` is displayed beside its block, and the panel re-renders.

The server stores no callbacks. It calls ``render`` again and looks up the block's key, so a session can trigger only
the actions that its page currently contains.
"""

import json
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import count
from typing import Any, ClassVar

from ecpc_core.errors import InputError
from ecpc_ui.components.blocks import Blocks, Thumbnail, render_gallery, serialize_blocks
from ecpc_ui.components.controls import Control
from ecpc_ui.components.markup import format_megabytes
from ecpc_ui.components.serialization import (
    ButtonPayload,
    ContainerPayload,
    DownloadPayload,
    FormPayload,
    GalleryPayload,
    UploadPayload,
)
from ecpc_ui.components.state import State


@dataclass(frozen=True)
class Button:
    """A button. ``confirm`` is a confirmation prompt. Buttons with the same ``label`` need distinct ``key`` values."""

    label: str
    on_click: Callable[[], object]
    _: KW_ONLY
    primary: bool = False
    disabled: bool = False
    confirm: str = ""
    key: str = ""
    max_bytes: ClassVar[int] = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.key or self.label)

    def handle_request(self, _: bytes) -> None:
        if not self.disabled:
            self.on_click()

    def serialize(self) -> ButtonPayload:
        return ButtonPayload(
            kind="button",
            key=self.key,
            confirm=self.confirm,
            label=self.label,
            primary=self.primary,
            disabled=self.disabled,
        )


@dataclass(frozen=True)
class Download[S: State = State]:
    """A file that ``generate`` builds on request from the current state. An iterable of bytes is streamed."""

    label: str
    filename: str
    generate: Callable[[S], bytes | Iterable[bytes]]
    _: KW_ONLY
    testid: str | None = None

    @property
    def key(self) -> str:
        return self.filename

    def serialize(self) -> DownloadPayload:
        return {"kind": "download", "key": self.key, "label": self.label, "testid": self.testid}


@dataclass(frozen=True)
class ButtonRow:
    """A wrapping row of buttons and downloads."""

    blocks: Blocks

    def serialize(self) -> ContainerPayload:
        return {"kind": "buttons", "children": serialize_blocks(self.blocks)}


@dataclass(frozen=True)
class Selection[T = Any]:
    """An ``on_upload`` callback for files that are chosen together, such as a directory.

    ``prepare(name, content)`` converts each file as it arrives, and must not change the session. After the last file,
    ``accept`` receives the results by name. It is not called for an interrupted upload.
    """

    accept: Callable[[dict[str, T]], object]
    prepare: Callable[[str, bytes], T]
    max_files: int = 200_000

    def __call__(self, name: str, content: bytes) -> None:
        """Accept a selection of one file."""
        self.accept({name: self.prepare(name, content)})


def make_unique_name(path: str, existing: Container[str]) -> str:
    """Return ``path``, with a numeric prefix if it is in ``existing``. Phones name every photo image.jpg.

    >>> make_unique_name("cats/image.jpg", {"cats/image.jpg"})
    'cats/2 image.jpg'
    """
    directory, slash, name = path.rpartition("/")
    candidates = (f"{directory}{slash}{number} {name}" if number > 1 else path for number in count(1))
    return next(candidate for candidate in candidates if candidate not in existing)


@dataclass(frozen=True)
class FileUpload:
    """A drop zone and file chooser. Uploads stay in memory.

    Attributes:
        on_upload: Called with ``(name, content)`` for each file, or a ``Selection``.
        max_bytes: Size limit per file.
        accept: The file chooser's filter, such as ".csv,.xlsx".
        directories: Accept directories. ``name`` is then the path from the chosen directory; hidden files are skipped.
        files: Names to list, each with a button that calls ``on_remove(name)``.
        confirm: Confirmation prompt displayed before uploading.
    """

    key: str
    label: str
    on_upload: Callable[[str, bytes], object]
    _: KW_ONLY
    max_bytes: int = 100_000_000
    accept: str = ""
    multiple: bool = False
    directories: bool = False
    files: Sequence[str] = ()
    on_remove: Callable[[str], object] | None = None
    confirm: str = ""

    @property
    def size_error(self) -> str:
        return f"It is larger than the limit of {format_megabytes(self.max_bytes)}."

    def serialize(self) -> UploadPayload:
        return {
            "kind": "drop",
            "key": self.key,
            "label": self.label,
            "confirm": self.confirm,
            "largest": self.max_bytes,
            "limit": format_megabytes(self.max_bytes),
            "tooLarge": self.size_error,
            "accept": self.accept,
            "many": self.multiple or self.directories,
            "folders": self.directories,
            "atomic": isinstance(self.on_upload, Selection),
            "files": list(self.files),
            "removable": self.on_remove is not None,
        }


@dataclass(frozen=True)
class RemovableGallery:
    """Thumbnails, each with a button that calls ``on_remove`` with its ``removal_name``."""

    key: str
    thumbnails: Sequence[Thumbnail]
    on_remove: Callable[[str], object]

    def serialize(self) -> GalleryPayload:
        return {"kind": "gallery", "key": self.key, "html": render_gallery(self.thumbnails).html}


@dataclass(frozen=True)
class Form:
    """Controls that depend on session data. Their values are stored on the server, never in the URL.

    Each field's ``default`` is its current value. ``on_change`` receives the changed fields' new values by key.
    """

    key: str
    fields: Sequence[Control]
    on_change: Callable[[dict[str, Any]], object]
    max_bytes: ClassVar[int] = 1_000_000

    def handle_request(self, content: bytes) -> None:
        fields = {field.key: field for field in self.fields}
        try:
            values = {key: fields[key].parse(text) for key, text in json.loads(content).items()}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError("That value is not valid, so the previous one is kept.") from error
        self.on_change(values)

    def serialize(self) -> FormPayload:
        return {"kind": "form", "key": self.key, "fields": [field.serialize() for field in self.fields]}


Action = Button | Download | FileUpload | Form | RemovableGallery


def lookup_action(blocks: Iterable[Any], key: str) -> Action | None:
    """Search ``blocks`` recursively for the action with ``key``."""
    for block in blocks:
        if isinstance(block, Action) and block.key == key:
            return block
        if found := lookup_action(block if isinstance(block, Sequence) else getattr(block, "blocks", ()), key):
            return found
    return None
