"""Every term of the course, with a link to the lesson that teaches it."""

from ecpc_ui.components.blocks import Blocks, Row, render_text
from ecpc_ui.components.panel import Panel, State
from ecpc_ui.server.component import show_panel
from ecpc_ui.site import LESSONS, build_url
from ecpc_ui.views.course.content import get_terms

COLUMN_COUNT = 3


def render(_: State) -> Blocks:
    entries = sorted(
        (term.casefold().replace("α", "a"), f"[**{term}**]({build_url(page.path)})\\\n{definition}")
        for page in LESSONS
        for term, definition in get_terms(page).items()
    )
    length = -(-len(entries) // COLUMN_COUNT)
    columns = (entries[start : start + length] for start in range(0, len(entries), length))
    return [Row([render_text("\n\n".join(text for _, text in column)) for column in columns])]


show_panel(Panel(State, render, title="Glossary", intro="Each term links to the lesson that introduces it."))
