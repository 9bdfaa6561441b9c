from html import escape

import segno
import streamlit as st

from ecpc_ui.components.blocks import Blocks, Html, render_caption, render_code, render_text
from ecpc_ui.components.controls import Choice
from ecpc_ui.components.panel import Panel, State
from ecpc_ui.server.component import show_panel
from ecpc_ui.site import PAGES, build_url
from ecpc_ui.views.addresses import WILDCARD_HOSTS, format_share_command, get_bind_host, get_network_urls, is_local

# Share the URL of the request if it is public, and otherwise the addresses that the server listens on.
base_url = (st.context.url or "").rpartition("/")[0]
addresses = get_network_urls() if is_local(base_url) else [base_url]


class PageState(State):
    page = Choice("Page to open", "playground", {path: page.menu_title for path, page in PAGES.items()})


def render(state: PageState) -> Blocks:
    address = addresses[0].rstrip("/") + build_url(state.page).removeprefix(".")
    qr_code = segno.make(address, micro=False).svg_data_uri(border=3, light="white")
    return [
        Html(f'<div class="invitation-code"><img src="{escape(qr_code)}" alt="QR code"><p>{escape(address)}</p></div>'),
        render_caption(f"If phones cannot reach it, try `{'` or `'.join(addresses[1:])}`.") if addresses[1:] else None,
    ]


def render_instructions(_: State) -> Blocks:
    if get_bind_host() in WILDCARD_HOSTS:
        return [
            render_text(
                "The app accepts network connections, but this computer is offline. Connect it to a network and reload."
            )
        ]
    return [
        render_text(
            "At the moment, only this computer can open the app. To share it on your network, stop it and run:"
        ),
        Html(f'<div class="card">{render_code(format_share_command(), "text").html}</div>'),
        render_text(
            "This page will then show a QR code. You do not need internet access. There is no password, so use a "
            "network that you trust."
        ),
    ]


if addresses:
    show_panel(Panel(PageState, render, title="Invite the class", intro="Scan this with a phone on the same network."))
else:
    show_panel(Panel(State, render_instructions, title="Invite the class"))
