"""The course index: the learning paths, then every lesson with its thumbnail."""

from html import escape

from ecpc_ui.components.blocks import Blocks, Html, render_heading
from ecpc_ui.components.panel import Panel, State
from ecpc_ui.server.component import show_panel
from ecpc_ui.site import GROUPS, LessonPage, build_url
from ecpc_ui.views.course.paths import PATHS, LearningPath


def format_path_card(path: LearningPath) -> str:
    return (
        f'<a class="card" href="{escape(path.build_link(path.lessons[0]))}"><h3>{escape(path.title)} →</h3>'
        f"<p>{escape(path.audience)}</p><small>{len(path.lessons)} lessons · {path.minutes} min</small></a>"
    )


def format_lesson_card(page: LessonPage) -> str:
    svg = page.thumbnail.read_text(encoding="utf-8")
    return (
        f'<a class="card" href="{build_url(page.path)}"><div aria-hidden="true">{svg}</div>'
        f"<h3>{escape(page.menu_title)}</h3><p>{escape(page.summary)}</p><small>{page.minutes} min</small></a>"
    )


def render(_: State) -> Blocks:
    blocks = [Html(f'<nav class="paths" aria-label="Paths">{"".join(map(format_path_card, PATHS))}</nav>')]
    for group, pages in GROUPS.items():
        blocks += [render_heading(group), Html(f'<div class="lessons">{"".join(map(format_lesson_card, pages))}</div>')]
    return blocks


show_panel(
    Panel(
        State,
        render,
        title="Conformal prediction, one idea at a time",
        intro="Each lesson answers one question in a few guided steps. Then you can experiment freely, or download "
        f"its notebook. The [glossary]({build_url('glossary')}) explains the terms.",
    )
)
