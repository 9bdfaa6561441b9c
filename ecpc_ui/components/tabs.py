"""Buttons that set a page's hidden controls."""

import json
from collections.abc import Mapping
from html import escape

from ecpc_ui.components.blocks import Html

FIRST_PAGE: Mapping[str, object] = {"page": 1}


def render_control_button(label: str, values: Mapping[str, object], attributes: str = "") -> str:
    """Return the HTML of a button that assigns ``values`` to the controls with those keys."""
    payload = escape(json.dumps({key: str(value) for key, value in values.items()}))
    return f'<button type="button" data-set="{payload}"{attributes}>{escape(label)}</button>'


def render_tabs(
    key: str,
    options: Mapping[str, str],
    selected: str,
    css_class: str = "tabs",
    resets: Mapping[str, object] = FIRST_PAGE,
) -> Html:
    """Render a button for each value of the control ``key``. Each also assigns ``resets`` to the other controls."""
    buttons = (
        render_control_button(label, {key: value, **resets}, f' aria-pressed="{str(value == selected).lower()}"')
        for value, label in options.items()
    )
    return Html(f'<div class="{css_class}" role="group" data-testid="{key}-tabs">{"".join(buttons)}</div>')
