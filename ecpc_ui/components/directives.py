"""Blocks that configure the panel instead of adding content. They must be top-level, and apply to one frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ecpc_ui.components.blocks import Blocks, serialize_blocks
from ecpc_ui.components.serialization import (
    ContainerPayload,
    HidePayload,
    MarksPayload,
    PollPayload,
    SetControlsPayload,
)


@dataclass(frozen=True)
class Poll:
    """Make the browser request another frame after ``seconds``, for example while a job is running."""

    seconds: float = 0.3

    def serialize(self) -> PollPayload:
        return {"kind": "again", "seconds": self.seconds}


class Hide:
    """Hide the controls with the given ``keys``. Values are preserved, except that those in ``reset`` are defaulted."""

    def __init__(self, *keys: str, reset: Sequence[str] = ()) -> None:
        self.keys, self.reset = keys, reset

    def serialize(self) -> HidePayload:
        return {"kind": "hide", "keys": self.keys, "reset": self.reset}


@dataclass(frozen=True)
class SetControls:
    """Assign ``values`` to the controls with those keys. Omit it afterwards, so that the user can change them."""

    values: dict[str, str]

    def serialize(self) -> SetControlsPayload:
        return {"kind": "set", "values": self.values}


@dataclass(frozen=True)
class SliderMarks:
    """Tick marks at ``values`` on the track of slider ``key``."""

    key: str
    values: Iterable[float]

    def serialize(self) -> MarksPayload:
        return {"kind": "marks", "key": self.key, "values": list(self.values)}


@dataclass(frozen=True)
class ControlPanelBlocks:
    """Blocks displayed in the control panel, beside the controls."""

    blocks: Blocks

    def serialize(self) -> ContainerPayload:
        return {"kind": "tray", "children": serialize_blocks(self.blocks)}
