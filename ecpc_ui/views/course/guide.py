"""Guided steps of a lesson, and the blocks that are visible at each step."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from ecpc_ui.components.blocks import Block, Blocks, Row
from ecpc_ui.components.controls import Control
from ecpc_ui.components.serialization import BlockPayload

FREE_PLAY = "free"


@dataclass(frozen=True)
class Step:
    """One guided step.

    Attributes:
        title: Label of the step's button.
        text: One or two sentences of Markdown about ``target``.
        target: Name of the ``NamedBlock``s that the step reveals and highlights.
        values: Control values that the step sets. All other controls are reset to their defaults.
        controls: Keys of the controls that ``text`` refers to. A phone shows only these during the step.
    """

    title: str
    text: str
    target: str
    values: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    controls: Sequence[str] = ()


@dataclass(frozen=True)
class NamedBlock:
    """A block that is hidden until a step targets ``name``, or until free play.

    If several blocks share a name, the first is highlighted. Pass a callable to render an expensive block lazily.
    """

    name: str
    block: Block | Callable[[], Block | None] | None

    def serialize(self) -> BlockPayload:
        assert self.block is not None and not callable(self.block), f"block {self.name!r} needs filter_blocks() first"
        return {**self.block.serialize(), "name": self.name}


@dataclass(frozen=True)
class Guide(Control[int]):
    """The current step number, from 1; ``len(steps) + 1`` means free play.

    The value is blank if the URL names no step. The browser then starts at step 1, unless the URL sets other controls.
    """

    steps: Sequence[Step]

    @property
    def free_play_step(self) -> int:
        return len(self.steps) + 1

    def parse(self, text: str) -> int:
        if text in ("", FREE_PLAY):
            return self.free_play_step
        if not 1 <= int(text) < self.free_play_step:
            raise ValueError(f"{self.key} must be from 1 to {len(self.steps)}, or {FREE_PLAY!r}; got {text!r}.")
        return int(text)

    def format(self, value: int | str) -> str:
        return FREE_PLAY if value == self.free_play_step else str(value)

    def get_extremes(self) -> list[int]:
        return [1, self.free_play_step]

    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {"steps": [{"picture": step.target, "uses": step.controls} for step in self.steps]}

    def get_visible_names(self, step_number: int) -> set[str] | None:
        """Return the targets of steps 1 to ``step_number``, or None in free play, where every block is visible."""
        return None if step_number == self.free_play_step else {step.target for step in self.steps[:step_number]}


@dataclass(frozen=True)
class Reciprocal(Control[str]):
    """A hidden control for a URL parameter that holds 1 / the value of the control ``target_key``."""

    target_key: str

    def parse(self, text: str) -> str:
        return text

    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {"of": self.target_key}


def render_named_row(widths: Sequence[float] = (), /, **blocks: Block | Callable[[], Block]) -> Row:
    """Return a row of ``NamedBlock``s, each named by its keyword."""
    return Row([NamedBlock(name, block) for name, block in blocks.items()], widths)


def filter_blocks(blocks: Blocks, names: Collection[str] | None) -> list[Block]:
    """Return the unnamed blocks and those in ``names`` (all, if None). Empty columns are removed from rows."""
    visible: list[Block] = []
    for block in blocks:
        if isinstance(block, NamedBlock):
            if names is None or block.name in names:
                content = block.block() if callable(block.block) else block.block
                visible += [NamedBlock(block.name, inner) for inner in filter_blocks([content], names)]
        elif isinstance(block, Row):
            columns = [filter_blocks(cell if isinstance(cell, Sequence) else [cell], names) for cell in block.blocks]
            widths = [width for width, cell in zip(block.widths or [1] * len(columns), columns, strict=True) if cell]
            if widths:
                visible.append(replace(block, blocks=[cell for cell in columns if cell], widths=widths))
        elif block is not None:
            visible.append(block)
    return visible
