"""Static assets: our scripts, Plotly, the fonts and the stylesheets. URLs are versioned, so browsers can cache them."""

import hashlib
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from ecpc_ui.server.streamlit_files import (
    FONTS_DIRECTORY,
    STREAMLIT_DIRECTORY,
    SUBSET_FONTS,
    find_file,
    replace_fonts,
)
from ecpc_ui.server.stylesheet import STYLES, build_stylesheet

SCRIPTS_DIRECTORY = Path(__file__).parents[1] / "static" / "scripts"

_SCRIPTS = {path.name: path.read_bytes() for path in sorted(SCRIPTS_DIRECTORY.glob("*.js"))}
_FONTS = {name: (FONTS_DIRECTORY / name).read_bytes() for name in SUBSET_FONTS.values()}


def compute_digest(*contents: bytes) -> str:
    """Return a short hash of ``contents``, for versioned URLs and entity tags."""
    return hashlib.sha256(b"".join(contents)).hexdigest()[:12]


SCRIPTS_PATH = f"live/scripts/{compute_digest(*_SCRIPTS.values())}/"
FONTS_PATH = f"live/fonts/{compute_digest(*_FONTS.values())}/"
PLOTLY_PATH = f"live/plotly-{version('plotly')}.js"
STYLESHEET_PATH = f"live/panel-{compute_digest(*map(str.encode, STYLES.values()))}.css"
STREAMLIT_STYLESHEET_PATH = f"{FONTS_PATH}{find_file('css/index').name}"


@cache
def get_asset_loaders() -> dict[str, Callable[[], bytes]]:
    """Map the URL path of each immutable asset, relative to the app's root, to a function that returns its content."""
    streamlit_scripts = (STREAMLIT_DIRECTORY / "static" / "js").glob("*.js")
    return {
        **{f"static/js/{path.name}": path.read_bytes for path in streamlit_scripts},
        **{SCRIPTS_PATH + name: content.__bytes__ for name, content in _SCRIPTS.items()},
        **{FONTS_PATH + name: content.__bytes__ for name, content in _FONTS.items()},
        PLOTLY_PATH: (files("plotly") / "package_data" / "plotly.min.js").read_bytes,
        STYLESHEET_PATH: lambda: build_stylesheet().encode(),
        STREAMLIT_STYLESHEET_PATH: _build_streamlit_stylesheet,
    }


def _build_streamlit_stylesheet() -> bytes:
    """Return Streamlit's CSS with the fonts' subsets, and with URLs relative to ``FONTS_PATH``."""
    css = find_file("css/index").read_text(encoding="utf-8").replace("../media/", "../../../static/media/")
    return replace_fonts(css, SUBSET_FONTS).encode()
