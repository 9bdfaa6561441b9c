"""One input's prediction set, p-values and uncertainty. The browser updates it for a new α without a request."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING, Literal, TypedDict

import numpy as np

from ecpc_core.conformal.significance import compute_set_mask
from ecpc_core.evidential.opinion import Opinion
from ecpc_core.evidential.simplex import find_top_classes
from ecpc_ui.components.blocks import format_tint
from ecpc_ui.components.controls import MAX_ALPHA, MIN_ALPHA
from ecpc_ui.components.palette import COVERED, ERROR
from ecpc_ui.components.serialization import BlockPayload
from ecpc_ui.components.set_summary import MAX_VISIBLE_LABELS, PredictionExplainer, SetSummary
from ecpc_ui.components.uncertainty_gauges import GaugesPayload, UncertaintyBaseline, serialize_gauges

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Prediction


class SetPayload(TypedDict):
    """The set for α from ``at`` up to the next entry's. ``labels`` is comma-separated.

    Adjacent entries have equal ``labels`` if only the explanation changes.
    """

    at: float
    labels: str
    tint: str
    html: str


class PredictionPayload(BlockPayload):
    """``fits`` holds (label, p-value) for each bar, and ``unshown`` counts the other labels."""

    kind: Literal["answer"]
    sets: list[SetPayload]
    fits: list[tuple[str, float]]
    unshown: int
    doubt: GaugesPayload


def enumerate_sets(p_values: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """Return ``(lowest alpha, set_mask)`` for each set in the α slider's range. Sets change only at p-values.

    >>> [(alpha, set_mask.tolist()) for alpha, set_mask in enumerate_sets(np.array([0.9, 0.02]))]
    [(0.0001, [True, True]), (0.02, [True, False])]
    """
    return [(alpha, compute_set_mask(p_values, alpha)) for alpha in _list_breakpoints(p_values)]


def _list_breakpoints(p_values: np.ndarray) -> list[float]:
    return [MIN_ALPHA, *np.unique(p_values[(p_values > MIN_ALPHA) & (p_values <= MAX_ALPHA)]).tolist()]


@dataclass(frozen=True)
class PredictionView:
    """A block for a panel with an α slider, on which it marks the set's breakpoints. answer.js renders it.

    Attributes:
        prediction: The prediction for one input, over two or more classes.
        true_label: The true class index; a description for out-of-distribution input; or None if unknown.
        baseline: The scale of the "Unfamiliar?" gauge.
        format_label: Formats a label for use in a sentence.
        format_name: Formats a class name wherever it is displayed.
        max_bars: The number of p-values that are displayed.
    """

    prediction: Prediction
    _: KW_ONLY
    true_label: int | str | None = None
    baseline: UncertaintyBaseline = field(default_factory=UncertaintyBaseline)
    format_label: Callable[[str], str] = str
    format_name: Callable[[str], str] = str
    max_bars: int = MAX_VISIBLE_LABELS

    def serialize(self) -> PredictionPayload:
        p_values, classes = self.prediction.p_values[0], list(map(self.format_name, self.prediction.classes.tolist()))
        evidence = self.prediction.evidence
        opinion = None if evidence is None else Opinion(evidence[0])
        # With few classes the bars keep a fixed order; with many, only the largest p-values are displayed.
        all_fit = len(classes) <= self.max_bars
        visible = range(len(classes)) if all_fit else find_top_classes(p_values, self.max_bars).tolist()
        return {
            "kind": "answer",
            "sets": self._serialize_sets(),
            "fits": [(classes[column], p_values[column]) for column in visible],
            "unshown": len(classes) - len(visible),
            "doubt": serialize_gauges(self.prediction.probabilities[0], opinion, classes, self.baseline),
        }

    def _serialize_sets(self) -> list[SetPayload]:
        explainer = PredictionExplainer(self.prediction, self.format_label)
        explainer.classes = list(map(self.format_name, explainer.classes))
        alphas = _list_breakpoints(np.concatenate([explainer.p_values, explainer.causes.min_p_values]))
        entries = (self._serialize_set(alpha, explainer.explain(alpha)) for alpha in alphas)
        return [next(group) for _, group in groupby(entries, lambda entry: (entry["labels"], entry["html"]))]

    def _serialize_set(self, alpha: float, summary: SetSummary) -> SetPayload:
        set_mask, classes = summary.set_mask, summary.classes
        labels = [classes[column] for column in np.flatnonzero(set_mask).tolist()]
        # The font size is inversely proportional to the square root of the text length, for a constant area.
        text_scale = math.sqrt(
            sum(len(label) + 1.5 for label in labels) if 0 < len(labels) <= MAX_VISIBLE_LABELS else 8
        )
        heading = f"<span>The model says</span>{self._format_true_label(set_mask, classes)}"
        card = summary.render().html
        return {
            "at": alpha,
            "labels": ",".join(self.prediction.classes[set_mask].tolist()),
            "tint": f"var(--{summary.color.name})",
            "html": f'<div style="--crowding:{text_scale:.2f}"><header>{heading}</header>{card}</div>',
        }

    def _format_true_label(self, set_mask: np.ndarray, classes: Sequence[str]) -> str:
        if self.true_label is None:
            return ""
        if isinstance(self.true_label, str):
            return f'<span data-testid="truth">Truth: <b>{escape(self.true_label)}</b></span>'
        color, outcome = (COVERED, "✓ in the set") if set_mask[self.true_label] else (ERROR, "✕ missed")
        markup = f"<b>{escape(classes[self.true_label])}</b> <mark{format_tint(color)}>{outcome}</mark>"
        return f'<span data-testid="truth">Truth: {markup}</span>'
