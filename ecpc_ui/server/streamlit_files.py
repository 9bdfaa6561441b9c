"""The files of Streamlit's front end: their locations, the scripts that a panel needs, and its fonts' subsets."""

import re
from collections.abc import Mapping
from pathlib import Path

from streamlit.file_util import get_static_dir

from ecpc_core.locations import ASSETS

STREAMLIT_DIRECTORY = Path(get_static_dir())
FONTS_DIRECTORY = ASSETS / "fonts"
ICON_FONT = "MaterialSymbols-Rounded"
SUBSET_FONTS = {
    "SourceSansVF-Upright": "sans.woff2",
    "SourceSansVF-Italic": "sans-italic.woff2",
    "SourceSerifVariable-Roman": "serif.woff2",
    "SourceSerifVariable-Italic": "serif-italic.woff2",
    ICON_FONT: "icons.woff2",
}
# Omitted from the text subsets: Latin Extended-B and IPA, Cyrillic and later scripts, Vietnamese and polytonic Greek.
DEFERRED_RANGES = "U+180-2AF,U+400-1CFF,U+1E00-1FFF"


def find_file(stem: str) -> Path:
    """Return the largest file ``static/STEM.HASH.*``. Lazily loaded chunks can share the main script's stem."""
    return max((STREAMLIT_DIRECTORY / "static").glob(f"{stem}.*"), key=lambda path: path.stat().st_size)


def list_component_scripts() -> list[str]:
    """Return the URL paths of the modules that Streamlit imports lazily to mount a component."""
    paths, main_script = [find_file("js/BidiComponent")], find_file("js/index")
    for path in paths:
        imports = {path.with_name(name) for name in re.findall(r'from"\./([^"]+)"', path.read_text(encoding="utf-8"))}
        paths += sorted(imports - {*paths, main_script})
    return [path.relative_to(STREAMLIT_DIRECTORY).as_posix() for path in paths]


def replace_fonts(css: str, subset_urls: Mapping[str, str]) -> str:
    """Point the ``@font-face`` rules of ``css`` to ``subset_urls``, which is keyed like ``SUBSET_FONTS``.

    A text font's original rule remains for ``DEFERRED_RANGES``, so it is downloaded only if a page uses those.
    """

    def replace_rule(match: re.Match[str]) -> str:
        if (stem := match["stem"]) not in subset_urls:
            return match[0]
        subset_rule = match[0].replace(match["url"], subset_urls[stem])
        return subset_rule + ("" if stem == ICON_FONT else f"{match[0][:-1]};unicode-range:{DEFERRED_RANGES}}}")

    return re.sub(r"@font-face\{[^}]*url\((?P<url>[^)]*/media/(?P<stem>[^.]+)[^)]*)\)[^}]*\}", replace_rule, css)
