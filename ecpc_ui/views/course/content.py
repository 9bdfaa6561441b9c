"""The content of a lesson's footer: its quiz, references and glossary terms.

Only references that several lessons cite are defined here.
"""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from ecpc_core.locations import ASSETS
from ecpc_ui.components.blocks import Html
from ecpc_ui.components.markup import format_inline
from ecpc_ui.site import LessonPage


@dataclass(frozen=True)
class Answer:
    """One quiz option and the feedback shown on selecting it. An incorrect option states a common misconception."""

    text: str
    feedback: str
    is_correct: bool = False


@dataclass(frozen=True)
class Quiz:
    question: str
    answers: Sequence[Answer]

    def render(self) -> Html:
        answers = "".join(
            f'<label class="{"right" if answer.is_correct else "wrong"}"><input type="radio" name="quiz">'
            f"<span>{format_inline(answer.text)}<small><b>{'Right.' if answer.is_correct else 'Not quite.'}</b> "
            f"{format_inline(answer.feedback)}</small></span></label>"
            for answer in self.answers
        )
        return Html(
            '<section class="card quiz"><h2>Check yourself</h2><fieldset aria-live="polite">'
            f"<legend>{format_inline(self.question)}</legend>{answers}</fieldset></section>"
        )


@dataclass(frozen=True)
class Reference:
    authors: str
    year: int
    title: str
    url: str

    @property
    def markdown(self) -> str:
        return f"{self.authors} ({self.year}). [{self.title}]({self.url})."


GENTLE_INTRODUCTION = Reference(
    "Angelopoulos and Bates",
    2021,
    "A gentle introduction to conformal prediction and distribution-free uncertainty quantification",
    "https://arxiv.org/abs/2107.07511",
)
TUTORIAL = Reference("Shafer and Vovk", 2008, "A tutorial on conformal prediction", "https://arxiv.org/abs/0706.3188")
CONDITIONAL_VALIDITY = Reference(
    "Vovk", 2012, "Conditional validity of inductive conformal predictors", "https://arxiv.org/abs/1209.2673"
)
EVIDENTIAL_LEARNING = Reference(
    "Sensoy, Kaplan and Kandemir",
    2018,
    "Evidential deep learning to quantify classification uncertainty",
    "https://arxiv.org/abs/1806.01768",
)


def get_terms(page: LessonPage) -> dict[str, str]:
    """Return the terms that the lesson introduces, with their definitions."""
    return _load_glossary().get(page.path, {})


def format_definitions(terms: Mapping[str, str]) -> str:
    """Format terms and their definitions as Markdown."""
    return "\n\n".join(f"**{term}.** {definition}" for term, definition in terms.items())


@cache
def _load_glossary() -> dict[str, dict[str, str]]:
    """Read assets/course/glossary/*.toml, which hold one table of term -> definition per lesson path."""
    files = sorted((ASSETS / "course" / "glossary").glob("*.toml"))
    return {path: terms for file in files for path, terms in tomllib.loads(file.read_text(encoding="utf-8")).items()}
