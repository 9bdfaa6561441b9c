"""The HTML of each page: Streamlit's index with the page's metadata, the startup script, our styles and preloads."""

import re
from functools import cache
from html import escape

from ecpc_ui.server.assets import (
    FONTS_PATH,
    SCRIPTS_DIRECTORY,
    SCRIPTS_PATH,
    STREAMLIT_STYLESHEET_PATH,
    STYLESHEET_PATH,
)
from ecpc_ui.server.streamlit_files import STREAMLIT_DIRECTORY, list_component_scripts
from ecpc_ui.site import Page, build_url

PREVIEWS_PATH = "live/previews/"
PREVIEW_SIZE = (1200, 630)
_TITLE = "<title>Streamlit</title>"


def render_index_page(page: Page, root_url: str, query: str) -> str:
    """Return the HTML of ``page``. ``root_url`` is absolute and ends with a slash; ``query`` holds control values."""
    properties = {
        "og:type": "website",
        "og:site_name": "ECPC",
        "og:title": page.document_title,
        "og:description": page.description,
        "og:url": root_url + build_url(page.path).removeprefix("./") + (query and f"?{query}"),
        "og:image": f"{root_url}{PREVIEWS_PATH}{page.path}.png",
        "og:image:width": str(PREVIEW_SIZE[0]),
        "og:image:height": str(PREVIEW_SIZE[1]),
        "og:image:alt": f"{page.title}: {page.description}",
    }
    tags = [
        f"<title>{escape(page.document_title, quote=False)}</title>",
        f'<meta name="description" content="{escape(page.description)}">',
        '<meta name="twitter:card" content="summary_large_image">',
        *(f'<meta property="{name}" content="{escape(value)}">' for name, value in properties.items()),
    ]
    return _build_template().replace(_TITLE, "\n".join(tags), 1)


@cache
def _build_template() -> str:
    html = (STREAMLIT_DIRECTORY / "index.html").read_text(encoding="utf-8")
    html = re.sub(r"static/css/index\.[^\"]+", STREAMLIT_STYLESHEET_PATH, html)
    html = re.sub(r"static/media/SourceSans[^\"]+", f"{FONTS_PATH}sans.woff2", html)
    startup_script = (SCRIPTS_DIRECTORY / "opening.js").read_text(encoding="utf-8")
    # Preload the modules while Streamlit starts. Otherwise each level of imports would cost a round trip afterwards.
    modules = [
        SCRIPTS_PATH + module.name
        for module in sorted(SCRIPTS_DIRECTORY.glob("*.js"))
        if module.name not in ("opening.js", "bootstrap.js")
    ]
    preloads = "".join(f'<link rel="modulepreload" href="./{path}">' for path in [*modules, *list_component_scripts()])
    preloads += f'<link rel="preload" href="./{FONTS_PATH}serif.woff2" as="font" type="font/woff2" crossorigin>'
    return (
        html.replace(_TITLE, f"{_TITLE}<script>{startup_script}</script>", 1)
        .replace("</head>", f"{preloads}</head>", 1)
        # In the body, our rules follow those that Streamlit appends to the head at run time, and so override them.
        .replace("</body>", f'<link rel="stylesheet" href="./{STYLESHEET_PATH}"></body>', 1)
    )
