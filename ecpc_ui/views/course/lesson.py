"""The structure common to all lessons: guided steps, free play, and a footer with a quiz and a notebook."""

import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ecpc_ui.components.actions import ButtonRow, Download
from ecpc_ui.components.blocks import Blocks, Details, Html, Row, render_caption, render_code, render_text
from ecpc_ui.components.markup import format_inline
from ecpc_ui.components.panel import Panel, Preset, State
from ecpc_ui.server.component import show_panel
from ecpc_ui.site import LESSONS, LessonPage
from ecpc_ui.views.course.content import Quiz, Reference, format_definitions, get_terms
from ecpc_ui.views.course.guide import Guide, Step, filter_blocks
from ecpc_ui.views.course.notebooks import build_notebook, extract_page_code
from ecpc_ui.views.course.paths import create_path_choice, render_navigation


class LessonState(State):
    """Base class of a lesson's state. ``Lesson.create_panel`` adds the controls ``step`` and ``path``."""

    step: int


@dataclass(frozen=True, kw_only=True)
class Lesson[S: LessonState]:
    """The definition of one lesson. All prose is Markdown.

    Attributes:
        path: The lesson's URL path in ``ecpc_ui.site``.
        state_type: Declares the lesson's controls.
        render: Returns all blocks, with step targets wrapped in ``NamedBlock``. ``state.step`` is the step number.
        steps: The guided steps. The first must use the controls' defaults.
        free_play: A suggestion for what to try after the last step.
        guarantee: A formal statement of what is and is not guaranteed.
        asides: Further collapsible sections, which must contain no charts.
    """

    path: str
    question: str
    intro: str
    state_type: type[S]
    render: Callable[[S], Blocks]
    steps: Sequence[Step]
    free_play: str
    takeaway: str
    guarantee: str
    references: Sequence[Reference]
    quiz: Quiz
    asides: Sequence[Details] = ()

    @property
    def page(self) -> LessonPage:
        return next(page for page in LESSONS if page.path == self.path)

    def create_panel(self) -> Panel[S]:
        page, guide = self.page, Guide("Guided steps", "", self.steps)
        steps = [
            Preset(step.title, {**step.values, "step": number}, step.text) for number, step in enumerate(self.steps, 1)
        ]
        return Panel(
            type("GuidedState", (self.state_type,), {"step": guide, "path": create_path_choice(page)}),
            lambda state: filter_blocks(self.render(state), guide.get_visible_names(state.step)),
            eyebrow=f"{page.group} · Lesson {page.number} of {len(LESSONS)} · {page.title}",
            title=self.question,
            intro=self.intro,
            presets=[*steps, Preset("Free play", {"step": guide.free_play_step}, self.free_play)],
            layout="lesson",
            script="lesson.js",
            footer=self._render_footer(),
        )

    def show(self) -> None:
        show_panel(self.create_panel())

    def _render_footer(self) -> Blocks:
        page = self.page
        sources = "\n".join(f"- {reference.markdown}" for reference in self.references)
        downloads = [
            Download(
                "Notebook", f"{page.name}.ipynb", lambda _: build_notebook(page, False), testid="notebook-download"
            ),
            Download("Solutions", f"{page.name}_solutions.ipynb", lambda _: build_notebook(page, True)),
        ]
        notebook_blocks: Blocks = [
            Html('<h2 class="minor">Try it in Python</h2>'),
            render_caption("The notebook explains this code, and has two exercises with automatic checks."),
            ButtonRow(downloads),
            render_code(extract_page_code(page)),
        ]
        return [
            Html(f'<section class="takeaway"><h2>Takeaway</h2><p>{format_inline(self.takeaway)}</p></section>'),
            Details("The guarantee, formally", [render_text(f"{self.guarantee}\n\n{sources}")]),
            *self.asides,
            Details("Terms in this lesson", [render_text(format_definitions(get_terms(page)))]),
            Row([[self.quiz.render()], notebook_blocks], [2, 3]),
            render_navigation(page),
        ]


def load_lesson(page: LessonPage) -> Lesson:
    """Run the page's script without showing it, and return its ``LESSON``."""
    return runpy.run_path(str(page.script))["LESSON"]
