"""Uncertainty and dissonance gauges for one input, and the parameters of the underlying Dirichlet's plot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import NotRequired, TypedDict

import numpy as np

from ecpc_core.evidential import simplex
from ecpc_core.evidential.opinion import UNFAMILIAR_THRESHOLD, Opinion
from ecpc_ui.components.palette import EMPTY, MULTIPLE, SINGLE, Color

# For two classes, dissonance is twice the smaller belief, so these correspond to runner-up beliefs of 1% and 15%.
LOW_DISSONANCE, HIGH_DISSONANCE = 0.02, 0.3
# An uncertainty above this is never "low", whatever is typical for the model.
MAX_LOW_UNCERTAINTY = 0.1
# Above this total evidence the density is too narrow to be visible.
MAX_PLOTTED_EVIDENCE = 50
LEVELS = ("low", "medium", "high")
_SHAPES = {3: ("triangle", simplex.TRIANGLE), 2: ("line", simplex.LINE)}


class GaugePayload(TypedDict):
    """``fill`` is in [0, 1]. Each of ``LEVELS`` spans a third of it, so a fuller gauge never has a lower level."""

    level: str
    fill: float
    value: float


class GaugesPayload(TypedDict):
    """``marks`` is HTML. A model without evidence has none of the optional fields.

    At the corners' probabilities p, the plotted density is exp(``logNormalizer`` + ``exponents`` @ log p).
    """

    shape: str
    marks: str
    tint: Color
    uncertainty: NotRequired[GaugePayload]
    dissonance: NotRequired[GaugePayload]
    exponents: NotRequired[list[float]]
    logNormalizer: NotRequired[float]


@dataclass(frozen=True)
class UncertaintyBaseline:
    """A model's range of uncertainty on in-distribution input. It varies between models by orders of magnitude."""

    low: float = 0.0001
    high: float = 0.05

    @classmethod
    def from_opinion(cls, opinion: Opinion | None) -> UncertaintyBaseline:
        """Estimate the range from a batch of in-distribution opinions, such as ``test_prediction.opinion``."""
        if opinion is None:
            return cls()
        low, high = np.quantile(opinion.uncertainty, [0.25, 0.99]).tolist()
        high = min(high, MAX_LOW_UNCERTAINTY)
        return cls(min(low, high / 2), high)


def serialize_gauges(
    probabilities: np.ndarray, opinion: Opinion | None, classes: Sequence[str], baseline: UncertaintyBaseline
) -> GaugesPayload:
    """Return the payload that doubt.js renders. ``probabilities`` and ``opinion.evidence`` have shape (K,)."""
    columns = simplex.find_top_classes(probabilities, 3)
    shape, corners = _SHAPES[len(columns)]
    left, top = probabilities[columns] @ corners / probabilities[columns].sum()
    names = "".join(f"<p>{escape(classes[column])}</p>" for column in columns)
    marks = f"{names}<i style='left:{left:.1%};top:{top:.1%}'></i>"
    if opinion is None:
        return {"shape": shape, "marks": marks, "tint": SINGLE}
    uncertainty = _serialize_gauge(float(opinion.uncertainty), baseline.low, baseline.high, UNFAMILIAR_THRESHOLD)
    dissonance = _serialize_gauge(float(opinion.dissonance), LOW_DISSONANCE / 10, LOW_DISSONANCE, HIGH_DISSONANCE)
    fullest, color = max((uncertainty, EMPTY), (dissonance, MULTIPLE), key=lambda pair: pair[0]["fill"])
    exponents = simplex.cap_evidence(opinion.evidence[columns].astype(float), MAX_PLOTTED_EVIDENCE).round(2)
    return {
        "shape": shape,
        "marks": marks,
        "tint": SINGLE if fullest["level"] == LEVELS[0] else color,
        "uncertainty": uncertainty,
        "dissonance": dissonance,
        "exponents": exponents.tolist(),
        "logNormalizer": round(simplex.compute_log_normalizer(exponents), 2),
    }


def _serialize_gauge(value: float, minimum: float, max_low: float, max_medium: float) -> GaugePayload:
    """Interpolate logarithmically: the gauge is empty at ``minimum``, and full at 1.

    >>> _serialize_gauge(0.1, 0.001, 0.01, 0.1)
    {'level': 'medium', 'fill': 0.667, 'value': 0.1}
    """
    log_boundaries = np.log([minimum, max_low, max_medium, 1])
    fill = float(np.interp(math.log(max(value, minimum)), log_boundaries, np.linspace(0, 1, len(LEVELS) + 1)))
    level = LEVELS[(value > max_low) + (value > max_medium)]
    return {"level": level, "fill": round(fill, 3), "value": float(f"{value:.6g}")}
