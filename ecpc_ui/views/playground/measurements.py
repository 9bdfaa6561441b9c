"""Test-set metrics of a model, precomputed for every α so that moving the slider needs no request."""

from functools import lru_cache
from typing import Any

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.coverage import coverage_range
from ecpc_core.conformal.prediction import format_set
from ecpc_core.digits.splits import RANDOM_SPLIT, load_pretrained_on_split, pictures_of
from ecpc_ui.components.blocks import render_text, to_data_url
from ecpc_ui.components.controls import IMAGE_MODELS
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.prediction_view import enumerate_sets
from ecpc_ui.components.serialization import to_json
from ecpc_ui.components.set_summary import add_article, get_outcome_color
from ecpc_ui.views.playground.inputs import CLOTHES_TAB, PlaygroundState, get_model_tab

_SHARE_SCORE = (
    "A label scores badly if it has a small share of the evidence, and every label scores badly if there is little"
    " evidence. Conformal prediction only chooses the threshold on that score."
)
_HINGE_SCORE = (
    "A label's score is 1 minus its probability. Conformal prediction only chooses the threshold on that score."
)
MODEL_NOTES = {
    "mnist": "**An evidential network for digits.** It was also trained on images that are not digits, which is why it"
    f" can reject a shoe.\n\n{_SHARE_SCORE}",
    "fashion": "**An evidential network for clothes.** It was also trained on images that are not clothes, which is why"
    f" it can reject a digit.\n\n{_SHARE_SCORE}",
    "mnist-paper": "**The evidential network of the ECPC paper.** It was trained on digits only, so it often mistakes a"
    f" shoe for one.\n\n{_HINGE_SCORE}",
    "mnist-softmax": "**The ordinary network, with conformal prediction added.** It was trained on digits only, so it"
    f" often mistakes a shoe for one.\n\n{_HINGE_SCORE}",
    "mnist-logistic": "**A linear model of the pixels.** It was trained on digits only, so it often mistakes a shoe for"
    f" one.\n\n{_HINGE_SCORE}",
}
_COVERAGE_VERDICTS = {
    "inside": "Yes, within sampling error.",
    "above": "Yes, with room to spare.",
    "below": "Not in this test, which can happen by chance.",
}
STRIP_LENGTH = 8
SKIPPED_HARDEST_COUNT, EASY_P_VALUE = 10, 0.0005  # the strip spans the 11th largest runner-up p-value to this
ATYPICAL_P_VALUE = 0.03
MAX_NAMED_LABELS = 3
_STOPS = PlaygroundState.alpha.serialize()["stops"]


def serialize_measurements(model: str, alpha: float, split: str = RANDOM_SPLIT) -> bytes:
    """Return JSON for measured.js: a description, the example strip, and the metrics at ``alpha`` and every stop."""
    by_alpha = [_serialize_metrics(model, level, split) for level in {*_STOPS, alpha}]
    return to_json(
        {
            "byAlpha": by_alpha,
            "strip": _serialize_strip(model, split),
            "testCount": len(load_pretrained_on_split(model, split).test_set.labels),
            "named": get_model_tab(model) is CLOTHES_TAB,
            "note": render_text(MODEL_NOTES[model]).html,
        }
    ).encode()


def select_by_difficulty(p_values: np.ndarray, labels: np.ndarray, count: int) -> list[int]:
    """Select rows of (n, K) p-values with distinct true labels and log-spaced runner-up p-values, hardest first.

    >>> p_values = np.diag(np.ones(101)).clip(min=np.geomspace(0.5, 0.0005, 101)[:, None])
    >>> select_by_difficulty(p_values, np.arange(101), 3)
    [10, 55, 100]
    """
    second = np.log(np.sort(p_values, axis=1)[:, -2])
    # Exclude images with a low true-label p-value: they would show the empty set at most values of α.
    is_atypical = select_true_label(p_values, labels) < ATYPICAL_P_VALUE
    rows: list[int] = []
    for target in np.linspace(np.sort(second)[-1 - SKIPPED_HARDEST_COUNT], np.log(EASY_P_VALUE), count):
        rows.append(
            int(np.where(is_atypical | np.isin(labels, labels[rows]), np.inf, np.abs(second - target)).argmin())
        )
    return rows


def format_coverage_band(model: str, alpha: float, split: str = RANDOM_SPLIT) -> str:
    """Return HTML that marks the nominal and measured coverage on the 95% range of sampling variation."""
    sets = load_pretrained_on_split(model, split).test_profile.get_metrics(alpha)
    coverage, target = sets.coverage or 0, 1 - alpha
    low, high = coverage_range(len(load_pretrained_on_split(model, split).calibration), sets.n, alpha)
    start, end = min(low, coverage, target), max(high, coverage)
    side = "inside" if low <= coverage <= high else "above" if coverage > high else "below"
    verdict = (
        _COVERAGE_VERDICTS[side] if split == RANDOM_SPLIT else "There is no guarantee on the paper's non-random split."
    )

    def to_offset(fraction: float) -> float:
        return 0.2 + 0.6 * (fraction - start) / (end - start)

    return (
        f'<p><b class="verdict-of-test">{verdict}</b> The target is {format_coverage(alpha)}'
        " coverage on average, so a single test can land a little above or below it.</p>"
        f'<div class="luck"><i class="range" style="left:{to_offset(low):.1%};right:{1 - to_offset(high):.1%}"></i>'
        f'<i class="aim" style="left:{to_offset(target):.1%}"><small>target {format_coverage(alpha)}</small></i>'
        f'<i class="dot" style="left:{to_offset(coverage):.1%}"><b>measured {format_percent(coverage, 2)}</b></i></div>'
        f'<p class="caption">The band is the sampling error: 19 in 20 tests on {sets.n:,} images land between'
        f" {format_percent(low, 2)} and {format_percent(high, 2)}. This one lands {side}.</p>"
    )


@lru_cache(maxsize=2 * len(IMAGE_MODELS) * len(_STOPS))
def _serialize_metrics(model: str, alpha: float, split: str) -> dict[str, Any]:
    sets = load_pretrained_on_split(model, split).test_profile.get_metrics(alpha)
    fractions = (sets.singleton_share, sets.several_share, sets.empty_share)
    # In the order of the labels in measured.js.
    shares = [*(format_percent(fraction, 2) for fraction in fractions), f"{sets.mean_set_size:.2f}"]
    return {"at": alpha, "promise": format_coverage_band(model, alpha, split), "shares": shares}


@lru_cache(maxsize=len(IMAGE_MODELS))
def _serialize_strip(name: str, split: str) -> list[dict[str, Any]]:
    model, tab = load_pretrained_on_split(name, split), get_model_tab(name)
    p_values, indices = model.test_prediction.p_values, pictures_of(model).test_numbers

    def serialize_thumbnail(row: int) -> dict[str, Any]:
        label = int(model.test_set.labels[row])
        sets = [
            {
                "at": alpha,
                "text": format_short_set(set_mask, model.classes, label),
                "tint": f"var(--{get_outcome_color(set_mask, label).name})",
            }
            for alpha, set_mask in enumerate_sets(p_values[row])
        ]
        image_source = to_data_url(tab.data.held_out[[indices[row]]].images[0])
        alt_text = f"Open {add_article(model.classes[label])}, whose set is"
        return {"picture": image_source, "name": alt_text, "values": tab.get_control_values(indices[row]), "sets": sets}

    return [serialize_thumbnail(row) for row in select_by_difficulty(p_values, model.test_set.labels, STRIP_LENGTH)]


def format_short_set(set_mask: np.ndarray, classes: tuple[str, ...], label: int) -> str:
    """Format a set to fit below a thumbnail, with a cross if it excludes the true ``label``."""
    return format_set(set_mask, classes, MAX_NAMED_LABELS) + ("" if set_mask[label] else "\xa0✕")
