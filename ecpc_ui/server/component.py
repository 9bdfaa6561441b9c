"""The Streamlit component that mounts a panel, and the registry of mounted panels by per-session secret token."""

import secrets
from weakref import WeakValueDictionary

import streamlit as st

from ecpc_ui.components.panel import Panel
from ecpc_ui.components.serialization import to_json
from ecpc_ui.server.assets import PLOTLY_PATH, SCRIPTS_DIRECTORY, SCRIPTS_PATH
from ecpc_ui.server.sessions import DATA_DELETED_MESSAGE

EXPIRED_MESSAGE = "The page is reconnecting. Try again in a moment."
_BOOTSTRAP = (SCRIPTS_DIRECTORY / "bootstrap.js").read_text(encoding="utf-8")

# The Streamlit session holds the only strong reference, so a panel is released with its session.
_panels: WeakValueDictionary[str, Panel] = WeakValueDictionary()


def register_panel(panel: Panel) -> str:
    token = secrets.token_urlsafe(18)
    _panels[token] = panel
    return token


def find_panel(token: str) -> Panel | None:
    return _panels.get(token)


def show_panel(panel: Panel, key: str = "panel") -> None:
    """Mount ``panel`` for the current session. Multiple panels on one page need distinct ``key`` values."""
    # Retain one panel per page, so that in-flight uploads and form changes complete after navigation.
    st.session_state[f"live-{key}-{panel.title}"] = panel
    component = st.components.v2.component("ecpc_panel", js=_BOOTSTRAP, isolate_styles=False)
    data = {"key": key, "token": register_panel(panel), "panel": to_json(panel.serialize())}
    component(key=key, data=data | {"scripts": SCRIPTS_PATH, "plotly": PLOTLY_PATH, "gone": DATA_DELETED_MESSAGE})
