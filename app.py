"""The ECPC app. Start it with `ecpc app` or `streamlit run app.py`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

import streamlit as st

from ecpc_core.locations import ASSETS
from ecpc_ui.server.middleware import MIDDLEWARE
from ecpc_ui.server.routes import create_routes
from ecpc_ui.server.sessions import schedule_cleanup
from ecpc_ui.server.warmup import start_warmup
from ecpc_ui.site import HOME, PAGES, SECTIONS, Page
from ecpc_ui.views.addresses import disable_ip_lookups, print_urls
from ecpc_ui.views.playground.measurements_route import create_measurements_route
from ecpc_ui.views.playground.upload import handle_image_upload
from ecpc_ui.views.previews import create_preview_route


def _make_menu_page(page: Page) -> st.Page:
    visibility: Literal["visible", "hidden"] = "visible" if page.is_listed else "hidden"
    return st.Page(page.script, title=page.menu_title, url_path=page.path, default=page is HOME, visibility=visibility)


def main() -> None:
    logo = str(ASSETS / "logo.svg")
    is_embedded = st.context.is_embedded
    if not is_embedded:
        st.logo(logo, size="large")
    pages = {section: list(map(_make_menu_page, members)) for section, members in SECTIONS.items()}
    selected = st.navigation(pages, position="hidden" if is_embedded else "top")
    st.set_page_config(PAGES.get(selected.url_path, HOME).document_title, page_icon=logo, layout="wide")
    selected.run()


@asynccontextmanager
async def run_lifespan(_: object) -> AsyncIterator[None]:
    disable_ip_lookups()
    print_urls()
    start_warmup()
    async with schedule_cleanup():
        yield


# Passing a function disables Streamlit's discovery of pages/, which would break deep links on a fresh server.
app = st.App(
    main,
    routes=[*create_routes({"picture": handle_image_upload}), create_measurements_route(), create_preview_route()],
    middleware=MIDDLEWARE,
    lifespan=run_lifespan,
)
