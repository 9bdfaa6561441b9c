"""Text, colors and charts that summarize one prediction set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Literal

import numpy as np

from ecpc_core.conformal.prediction import format_set
from ecpc_core.conformal.set_causes import SetCauses
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_ui.components import charts
from ecpc_ui.components.blocks import Html, render_note, render_set_card
from ecpc_ui.components.markup import escape_markdown, format_percent
from ecpc_ui.components.palette import COVERED, EMPTY, ERROR, EXCLUDED, MULTIPLE, SINGLE, TEXT, Color, get_size_color

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Prediction

MAX_SENTENCE_LABELS, MAX_VISIBLE_LABELS = 3, 10
ABSTENTION = "I don't know"
UNFAMILIAR_REASON = "Unfamiliar input: the model finds almost no evidence for any label."
GUARANTEE_LEADS = {
    "applies": "The guarantee applies",
    "conditional": "The guarantee applies only if",
    "biased": "Not a fair test:",
    "void": "No guarantee here",
}


def add_article(label: object) -> str:
    """Prefix a digit or clothing label with its indefinite article.

    >>> add_article(8), add_article("ankle boot"), add_article("trousers"), add_article("dress")
    ('an 8', 'an ankle boot', 'trousers', 'a dress')
    """
    name = str(label)
    return name if name == "trousers" else f"an {name}" if name[0] in "8aeiou" else f"a {name}"


def format_softmax_claim(probabilities: np.ndarray, classes: Sequence[object] = range(10)) -> str:
    """Return the argmax label and its probability as an HTML sentence."""
    claim = f"It is {add_article(classes[int(probabilities.argmax())])}, {format_percent(probabilities.max(), 0)} sure"
    return f'<p class="claim">“{escape(claim)}”</p>'


@dataclass(frozen=True)
class SetSummary:
    """One prediction set in words.

    Attributes:
        sentence: The answer, such as "It is a 3 or an 8".
        reason: Why the set has these labels.
        has_warning: Whether ``reason`` reports an unfamiliar input or a limit of the calibration.
    """

    set_mask: np.ndarray
    classes: Sequence[str]
    sentence: str
    reason: str
    color: Color
    has_warning: bool = False

    def render(self) -> Html:
        labels = [str(self.classes[column]) for column in np.flatnonzero(self.set_mask).tolist()]
        if len(labels) > MAX_VISIBLE_LABELS:
            labels = [format_set(self.set_mask, self.classes, MAX_VISIBLE_LABELS)]
        return render_set_card(labels, self.sentence, self.reason, self.color)


class PredictionExplainer:
    """Explains the set of the first input of ``prediction`` at any α. ``format_label`` formats labels in sentences."""

    def __init__(self, prediction: Prediction, format_label: Callable[[str], str] = str) -> None:
        self.p_values, self.classes = prediction.p_values[0], prediction.classes.tolist()
        self.unfamiliar, self.best_column = bool(prediction.unfamiliar[0]), int(prediction.best_columns[0])
        self.causes = SetCauses.from_scores(prediction.calibration, prediction.scores[0])
        self.format_label = format_label
        self.unit_noun = "group" if prediction.split_info.method == "units" else "example"

    def explain(self, alpha: float) -> SetSummary:
        set_mask = compute_set_mask(self.p_values, alpha)
        fits_nothing = bool(set_mask.any() and self.causes.is_extreme.all())
        limit = self._format_limit(set_mask, alpha, self.unfamiliar or fits_nothing)
        if fits_nothing and not self.unfamiliar:
            return SetSummary(set_mask, self.classes, ABSTENTION, f"No label fits this input. {limit}", EMPTY, True)
        return summarize_set(set_mask, self.classes, self.unfamiliar, self.format_label, limit)

    def _format_limit(self, set_mask: np.ndarray, alpha: float, fits_nothing: bool) -> str:
        """Name the labels that too few, or outlying, calibration examples keep in the set; "" if there are none."""
        always_kept = compute_set_mask(self.causes.min_p_values, alpha)
        noun = f"calibration {self.unit_noun}"
        if always_kept.all():
            return f"There are too few {noun}s to rule out any label at this α."
        candidates = set_mask.copy()
        candidates[self.best_column] &= fits_nothing
        if (undersized := candidates & always_kept).any():
            return f"There are too few {noun}s to rule out {self._format_labels(undersized)} at this α."
        if not (count := int(self.causes.outlier_counts[candidates].max(initial=0))):
            return ""
        subject = f"One unusual {noun} sets" if count == 1 else f"{count} unusual {noun}s set"
        labels = self._format_labels(candidates & (self.causes.outlier_counts > 0))
        return f"{subject} the threshold at this α, so the model cannot rule out {labels}."

    def _format_labels(self, mask: np.ndarray) -> str:
        if (count := int(mask.sum())) > MAX_SENTENCE_LABELS:
            return "any label" if mask.all() else f"{count} of the labels"
        return _join_labels(mask, self.classes, self.format_label)


def summarize_set(
    set_mask: np.ndarray,
    classes: Sequence[str],
    unfamiliar: bool = False,
    format_label: Callable[[str], str] = str,
    limit: str = "",
) -> SetSummary:
    """Put a set into words. An unfamiliar input gets no answer, whichever labels its set contains.

    ``limit`` is a sentence on the calibration examples that replaces the usual reason; see ``PredictionExplainer``.

    >>> summarize_set(np.array([True, False, True]), ["3", "5", "8"], format_label=add_article).sentence
    'It is a 3 or an 8'
    """
    size = int(set_mask.sum())
    if unfamiliar:
        sentence, reason = ABSTENTION, "This α is too small to rule them all out." if size else ""
    elif size == 0:
        sentence, reason = ABSTENTION, "No label fits well enough at this α. A smaller α keeps more labels."
    elif set_mask.all():
        sentence, reason = ABSTENTION, "No label can be ruled out at this α."
    elif size > MAX_SENTENCE_LABELS:
        sentence, reason = f"It is one of {size} labels", "The model cannot narrow it down further at this α."
    else:
        sentence = f"It is {_join_labels(set_mask, classes, format_label)}"
        subject = {1: "Every other label is", 2: "Both are plausible, so neither is"}
        reason = f"{subject.get(size, 'All three are plausible, so none is')} ruled out at this α."
    reason = f"{UNFAMILIAR_REASON * unfamiliar} {limit or reason}".strip()
    color = get_set_color(set_mask, unfamiliar)
    return SetSummary(set_mask, classes, sentence, reason, color, unfamiliar or bool(limit))


def _join_labels(mask: np.ndarray, classes: Sequence[str], format_label: Callable[[str], str]) -> str:
    *others, last = (format_label(classes[column]) for column in np.flatnonzero(mask).tolist())
    return f"{', '.join(others)} or {last}" if others else last


def render_set_summary(
    set_mask: np.ndarray, classes: Sequence[str], unfamiliar: bool = False, format_label: Callable[[str], str] = str
) -> Html:
    """Render one set with the text from ``summarize_set``."""
    return summarize_set(set_mask, classes, bool(unfamiliar), format_label).render()


def get_set_color(set_mask: np.ndarray, unfamiliar: bool = False) -> Color:
    """Return a set's color when the true label is unknown."""
    return EMPTY if unfamiliar else get_size_color(int(set_mask.sum()))


def get_outcome_color(set_mask: np.ndarray, label: int) -> Color:
    """Return a set's color given the true ``label``. A non-empty set that excludes it is an error."""
    return ERROR if set_mask.any() and not set_mask[label] else get_size_color(int(set_mask.sum()))


def render_shortfall(shortfall: str | None) -> Html | None:
    """Render the warning that the calibration set is too small for α, if there is one."""
    return render_note(escape_markdown(shortfall), MULTIPLE) if shortfall else None


def render_guarantee_note(status: Literal["applies", "conditional", "biased", "void"], explanation: str) -> Html:
    """State whether the guarantee covers one input. A lowercase ``explanation`` continues the lead's sentence."""
    lead = GUARANTEE_LEADS[status] + "." * explanation[0].isupper()
    return render_note(f"**{lead}** {explanation}", COVERED if status == "applies" else TEXT)


def render_p_values(title: str, classes: Sequence[str], p_values: np.ndarray, alpha: float) -> charts.Chart:
    """Render a bar chart of per-label p-values with a line at ``alpha``."""
    bars = charts.plot_bars(
        classes, p_values, [SINGLE if in_set else EXCLUDED for in_set in compute_set_mask(p_values, alpha)]
    )
    return charts.Chart(
        title, [bars], y=charts.make_axis("p-value", [0, 1]), marks=[charts.plot_hline(alpha, "α")], height=190
    )
