"""Learning paths through the course, and the navigation links in a lesson's footer."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from ecpc_ui.components.blocks import Html
from ecpc_ui.components.controls import Choice
from ecpc_ui.components.markup import format_paragraphs
from ecpc_ui.site import GROUPS, LESSONS, LessonPage, build_url

FULL_PATH_KEY = "whole"


@dataclass(frozen=True)
class LearningPath:
    """A sequence of lessons. ``key`` is the ``path`` URL parameter; ``ending`` is Markdown shown after the last."""

    key: str
    title: str
    audience: str
    lessons: Sequence[LessonPage]
    ending: str

    @property
    def minutes(self) -> int:
        return sum(page.minutes for page in self.lessons)

    def build_link(self, page: LessonPage) -> str:
        return build_url(page.path) if self.key == FULL_PATH_KEY else build_url(page.path, path=self.key)


_LESSONS_BY_PATH = {page.path: page for page in LESSONS}
_YOUR_DATA_LINK = f"[try it on your own data]({build_url('your-data')})"

PATHS = [
    LearningPath(
        "short",
        "The essentials",
        "No statistics needed.",
        [_LESSONS_BY_PATH[path] for path in ("why-sets", "split-conformal", "guarantee", "groups", "evidence")],
        "You have now seen the main idea. If you rank a new example among held-out ones, the sets miss at the rate "
        "that you chose, for any model. This holds on average, and only for data like the calibration examples. "
        "Evidence also lets a model say “I have never seen anything like this”.\n\nNow [draw a "
        f"digit]({build_url('playground')}) to see it in action, {_YOUR_DATA_LINK}, or [choose another "
        f"path]({build_url('course')}).",
    ),
    LearningPath(
        "modern",
        "Evidence and modern methods",
        "If you know split conformal prediction.",
        [*GROUPS["Evidence"], *GROUPS["Modern methods"]],
        "Each of these methods changes one part of split conformal prediction: the model, the score, the weights, α "
        "itself or the loss. Each involves a trade-off, and none guarantees anything for an individual input.\n\nNow "
        f"[see where the guarantee fails]({build_url('stress-test')}), {_YOUR_DATA_LINK}, or [pick a further "
        f"topic]({build_url('course')}).",
    ),
    LearningPath(
        FULL_PATH_KEY,
        "The whole course",
        "Two lectures and a lab, or a few evenings.",
        LESSONS,
        "The whole course rests on one argument: among exchangeable examples, a new one is equally likely to have any "
        "rank. Sets, intervals, alarms and calibrated probabilities all follow from it, and their guarantees all "
        f"depend on it.\n\nNow [check a published paper]({build_url('paper')}), [choose α from the cost of "
        f"mistakes]({build_url('choose-alpha')}), or {_YOUR_DATA_LINK}.",
    ),
]


def create_path_choice(page: LessonPage) -> Choice:
    """Return the hidden control that selects one of the learning paths containing ``page``."""
    return Choice("Path", FULL_PATH_KEY, {path.key: path.title for path in PATHS if page in path.lessons})


def render_navigation(page: LessonPage) -> Html:
    """Render the navigation of every learning path containing ``page``. The browser shows only the selected one."""
    return Html("".join(_format_navigation(page, path) for path in PATHS if page in path.lessons))


def _format_navigation(page: LessonPage, path: LearningPath) -> str:
    position, index_link = path.lessons.index(page), (build_url("course"), "The course")
    links = [index_link, *((path.build_link(lesson), lesson.title) for lesson in path.lessons), index_link]
    is_last = page == path.lessons[-1]
    previous, following = (
        f'<a href="{escape(href)}" rel="{rel}"><small>{label}</small>{escape(title)}</a>'
        for (href, title), rel, label in (
            (links[position], "prev", "← Previous"),
            (links[position + 2], "index", "Back to") if is_last else (links[position + 2], "next", "Next →"),
        )
    )
    ending = (
        f'<section class="card ending"><h2>You have finished: {escape(path.title.lower())}</h2>'
        f'<div class="words">{format_paragraphs(path.ending)}</div></section>'
    )
    return (
        f'<div data-on-path="{path.key}">{ending if is_last else ""}<nav class="neighbours" aria-label="Lessons">'
        f"{previous}<p>{escape(path.title)}: {position + 1} of {len(path.lessons)}</p>{following}</nav></div>"
    )
