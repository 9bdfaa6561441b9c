"""The page registry, the lesson list and URLs between pages."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from ecpc_core.locations import ASSETS, ROOT


@dataclass(frozen=True)
class Page:
    """A page's metadata. ``summary`` is a phrase or sentence without a final period."""

    path: str
    title: str
    summary: str

    @property
    def name(self) -> str:
        """The stem of the page's file names."""
        return self.path.replace("-", "_")

    @property
    def script(self) -> Path:
        return ROOT / "pages" / f"{self.name}.py"

    @property
    def menu_title(self) -> str:
        return self.title

    @property
    def document_title(self) -> str:
        """The title in the browser's tab and in a link's preview."""
        return "ECPC: a model that can say “I don't know”" if self is HOME else f"{self.title} · ECPC"

    @property
    def description(self) -> str:
        """The text of a link's preview."""
        return f"{self.summary}."

    @property
    def is_listed(self) -> bool:
        """Whether the navigation menu lists the page."""
        return True


@dataclass(frozen=True)
class LessonPage(Page):
    """A lesson's metadata. ``thumbnail_step`` is the guided step whose chart is its thumbnail in the course index."""

    minutes: int
    thumbnail_step: int

    @property
    def number(self) -> int:
        return LESSONS.index(self) + 1

    @property
    def group(self) -> str:
        return next(name for name, members in GROUPS.items() if self in members)

    @property
    def script(self) -> Path:
        return ROOT / "pages" / "lessons" / f"{self.name}.py"

    @property
    def notebook(self) -> Path:
        return ROOT / "notebooks" / f"{self.name}.py"

    @property
    def thumbnail(self) -> Path:
        return ASSETS / "course" / "pictures" / f"{self.name}.svg"

    @property
    def menu_title(self) -> str:
        return f"{self.number} · {self.title}"

    @property
    def description(self) -> str:
        return f"{self.summary}. Lesson {self.number} of an interactive course on conformal prediction."

    @property
    def is_listed(self) -> bool:
        return False


GROUPS = {
    "Foundations": [
        LessonPage("why-sets", "Why sets?", "A confident network can be wrong", 6, 4),
        LessonPage("split-conformal", "Split conformal", "Score, sort, threshold, set", 8, 3),
        LessonPage("p-values", "p-values", "The sets for every α at once", 7, 1),
        LessonPage("guarantee", "The guarantee", "How coverage varies between splits", 8, 1),
        LessonPage("groups", "Coverage by group", "The average can hide uneven coverage", 6, 1),
        LessonPage("scores", "Scores", "What makes sets small", 7, 1),
    ],
    "Evidence": [
        LessonPage("evidence", "Evidence", "Ignorance versus conflict", 6, 1),
        LessonPage("train-evidential", "Train an evidential network", "Watch it learn, epoch by epoch", 10, 5),
    ],
    "Modern methods": [
        LessonPage("adaptive-sets", "Adaptive sets", "Larger sets for harder images", 8, 2),
        LessonPage("adaptive-intervals", "Adaptive intervals", "Wider where the data is noisy", 8, 3),
        LessonPage("known-shift", "Correcting a known shift", "Recalibrate or reweight", 8, 3),
        LessonPage("drifting-stream", "Tracking a drifting stream", "Adjust α after every miss", 7, 3),
        LessonPage("risk-control", "Controlling other risks", "Guarantees beyond coverage", 7, 3),
    ],
    "Further topics": [
        LessonPage("full-conformal", "Full conformal prediction", "No calibration set needed", 7, 1),
        LessonPage("online", "Online prediction", "A steady error rate while learning", 5, 1),
        LessonPage("regression", "Full conformal regression", "Exact prediction intervals", 6, 1),
        LessonPage("exchangeability", "Testing exchangeability", "Detect a change by betting", 7, 2),
        LessonPage("venn-abers", "Venn-Abers probabilities", "Make 70% mean 70%", 5, 2),
        LessonPage("anomalies", "Anomaly detection", "Choose your false-alarm rate", 4, 1),
        LessonPage("active-learning", "Active learning", "Choose which points to label", 4, 2),
        LessonPage("selection", "Choosing models and features", "Rank them with nonconformity scores", 5, 1),
    ],
}
LESSONS = [page for members in GROUPS.values() for page in members]

HOME = Page(
    "playground",
    "Playground",
    "Draw a digit, rotate it or add noise, and see which labels conformal prediction cannot rule out",
)
SECTIONS = {
    "Explore": [
        HOME,
        Page(
            "stress-test",
            "Stress test",
            "See what happens to coverage and set size as images are rotated or made noisy",
        ),
        Page("titanic", "Titanic", "Edit a passenger, and see which outcomes conformal prediction cannot rule out"),
        Page(
            "paper",
            "The paper, reproduced",
            "The published results of evidential conformal prediction, beside the ones that we measure",
        ),
    ],
    "Learn": [
        Page(
            "course",
            "The course",
            "Learn conformal prediction one idea at a time, with interactive lessons and notebooks",
        ),
        Page(
            "glossary",
            "Glossary",
            "The terms of conformal prediction and evidential learning, each linked to its lesson",
        ),
        *LESSONS,
    ],
    "Decide": [
        Page("choose-alpha", "Choose α", "Choose an error rate from what a mistake and a human review cost you"),
        Page(
            "your-data",
            "Your data",
            "Turn your model's predictions, or a table, into prediction sets and check their coverage",
        ),
        Page("texts", "Your texts", "Train a classifier on your own texts, and watch its prediction set as you type"),
        Page("photos", "Your photos", "Train a classifier on your own photos, and get prediction sets for new ones"),
    ],
    "Present": [
        Page("tour", "Five-minute tour", "Conformal prediction in five minutes, as live slides for a projector"),
        Page("invite", "Invite the class", "A QR code that opens the app on every phone in the room"),
    ],
}
PAGES = {page.path: page for members in SECTIONS.values() for page in members}


def build_url(path: str, /, **state: object) -> str:
    """Return the relative URL of page ``path`` with ``state`` as its query. Omitted controls take their defaults."""
    query = urlencode({key: f"{value:.10g}" if isinstance(value, float) else value for key, value in state.items()})
    return f"./{'' if PAGES[path] is HOME else path}{'?' if query else ''}{query}"
