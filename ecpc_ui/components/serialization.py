"""The JSON that the browser receives: its schema, which mypy checks, and its encoding.

Keys and ``kind`` values are those that the scripts in ``static/scripts`` read. A block that only one page uses
subclasses ``BlockPayload`` beside its own class.
"""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, ReadOnly, TypedDict

import numpy as np
import orjson

from ecpc_ui.components.palette import Color


class BlockPayload(TypedDict):
    """Fields of any block. ``kind`` selects the renderer, and ``name`` is the target of a lesson's guided step."""

    kind: ReadOnly[str]
    name: NotRequired[str]
    children: ReadOnly[NotRequired[Sequence[BlockPayload]]]


class ContainerPayload(BlockPayload):
    kind: Literal["column", "buttons", "tray"]


class RowPayload(BlockPayload):
    kind: Literal["row"]
    widths: list[float]


class DetailsPayload(BlockPayload):
    kind: Literal["details"]
    summary: str


class HtmlPayload(BlockPayload):
    kind: Literal["html"]
    html: str


class ChartPayload(BlockPayload):
    kind: Literal["chart"]
    title: str
    caption: str
    figure: dict[str, Any]
    click: dict[str, str | None] | None


class ButtonPayload(BlockPayload):
    kind: Literal["button"]
    key: str
    label: str
    confirm: str
    primary: bool
    disabled: bool


class DownloadPayload(BlockPayload):
    kind: Literal["download"]
    key: str
    label: str
    testid: str | None


class UploadPayload(BlockPayload):
    """``choose`` holds control values to set after an upload."""

    kind: Literal["drop"]
    key: str
    label: str
    confirm: str
    largest: int
    limit: str
    tooLarge: str
    accept: str
    many: bool
    folders: bool
    atomic: bool
    files: list[str]
    removable: bool
    choose: NotRequired[dict[str, str]]


class GalleryPayload(BlockPayload):
    kind: Literal["gallery"]
    key: str
    html: str


class FormPayload(BlockPayload):
    kind: Literal["form"]
    key: str
    fields: list[dict[str, Any]]


class PollPayload(BlockPayload):
    kind: Literal["again"]
    seconds: float


class HidePayload(BlockPayload):
    kind: Literal["hide"]
    keys: Sequence[str]
    reset: Sequence[str]


class SetControlsPayload(BlockPayload):
    kind: Literal["set"]
    values: dict[str, str]


class MarksPayload(BlockPayload):
    kind: Literal["marks"]
    key: str
    values: list[float]


def to_json(value: Any, dark: bool = False) -> str:
    """Encode ``value``: arrays as lists, NaN and infinity as null, and each ``Color`` in the light or dark theme."""

    def convert_item(item: Any) -> Any:
        if isinstance(item, Color):
            return item.to_rgba(dark)
        if isinstance(item, np.ndarray | np.generic):
            return item.tolist()
        raise TypeError(f"Cannot encode {type(item).__name__} as JSON.")

    return orjson.dumps(value, convert_item, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATACLASS).decode()
