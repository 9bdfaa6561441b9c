"""A panel: controls, and a function from their values to blocks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from ecpc_ui.components.actions import Download
from ecpc_ui.components.blocks import Blocks, serialize_blocks
from ecpc_ui.components.controls import Control
from ecpc_ui.components.markup import format_inline
from ecpc_ui.components.state import SessionData, State


@dataclass(frozen=True)
class Preset:
    """A button that applies ``values`` and resets all other controls. ``hint`` explains the result."""

    label: str
    values: Mapping[str, Any]
    hint: str = ""


@dataclass(frozen=True, eq=False)
class Panel[S: State]:
    """An interactive page.

    Attributes:
        state_type: The ``State`` subclass that declares the controls, or ``State`` itself if there are none.
        render: Runs in a worker thread on every control change, so it must not call Streamlit. An ``InputError``
            that it raises is displayed as a message.
        intro: Markdown.
        footer: Static blocks, excluding charts.
        layout: "side" or "lesson" (controls on the left), "top" (controls above), "stage" or "playground".
        script: The JavaScript module whose default export builds the layout instead of ``ordinaryLayout``.
    """

    state_type: type[S]
    render: Callable[[S], Blocks]
    _: KW_ONLY
    title: str = ""
    eyebrow: str = ""
    intro: str = ""
    presets: Sequence[Preset] = ()
    downloads: Sequence[Download[S]] = ()
    footer: Blocks = ()
    layout: Literal["side", "lesson", "top", "stage", "playground"] = "side"
    script: str = ""

    @property
    def controls(self) -> list[Control]:
        return self.state_type.get_controls()

    def parse_state(self, raw_values: Mapping[str, str], session: SessionData | None = None) -> tuple[S, list[str]]:
        """Return the parsed state and the keys of invalid values, which fall back to their defaults."""
        values, invalid_keys = {}, []
        for control in self.controls:
            default = control.format(control.default)
            try:
                values[control.key] = control.parse(raw_values.get(control.key, default))
            except ValueError:
                values[control.key] = control.parse(default)
                invalid_keys.append(control.key)
        return self.state_type(session, **values), invalid_keys

    def format_values(self, values: Mapping[str, Any]) -> dict[str, str]:
        """Format control ``values`` as URL query strings."""
        by_key = {control.key: control for control in self.controls}
        return {key: by_key[key].format(value) for key, value in values.items()}

    def serialize(self) -> dict[str, Any]:
        """Return the JSON payload that the browser needs before the first frame."""
        return {
            "title": self.title,
            "eyebrow": self.eyebrow,
            "intro": format_inline(self.intro),
            "layout": self.layout,
            "script": self.script,
            "controls": [control.serialize() for control in self.controls],
            "presets": [
                {"label": preset.label, "hint": format_inline(preset.hint), "values": self.format_values(preset.values)}
                for preset in self.presets
            ],
            "downloads": serialize_blocks(self.downloads),
            "footer": serialize_blocks(self.footer),
        }
