"""The playground's explanation of one image: how its numbers differ, and each label's score and evidence."""

from typing import TYPE_CHECKING

import numpy as np

from ecpc_core.evidential.head import UNCERTAINTY_WEIGHT
from ecpc_ui.components.blocks import (
    Blocks,
    Html,
    Stat,
    Thumbnail,
    render_caption,
    render_formula,
    render_gallery,
    render_stats,
    render_table,
)
from ecpc_ui.components.markup import format_decimal, format_percent
from ecpc_ui.components.set_summary import add_article
from ecpc_ui.site import build_url

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Prediction

_SHARE_SCORE = render_formula(
    f"score = 1 / (the label's share of the evidence) + {UNCERTAINTY_WEIGHT:,.0f} · uncertainty / (1 − uncertainty)"
)
_TABLE_CAPTION = render_caption(
    "The credible interval holds 90% of the Dirichlet for each probability. It is wide when there is little evidence."
    " The"
    f" [lesson on evidence]({build_url('evidence')}) shows why."
)


def render_number_comparison(prediction: Prediction, softmax_prediction: Prediction | None) -> Html:
    """Render the probabilities and the p-value of one label side by side, each with the question that it answers."""
    column = int((softmax_prediction or prediction).probabilities[0].argmax())
    label = add_article(prediction.classes[column])
    stats = [
        Stat(
            "This model's probability",
            format_percent(prediction.probabilities[0, column], 0),
            "How this label compares with the others. Probabilities add up to 100%, and come with no guarantee.",
        ),
        Stat(
            "This model's p-value",
            format_decimal(prediction.p_values[0, column]),
            "How well this label fits, compared with the calibration images. It is not the chance of being right.",
        ),
    ]
    if softmax_prediction is not None:
        probability = format_percent(softmax_prediction.probabilities[0, column], 0)
        note = "A different network's estimate. It can be close to 100% even when the label is wrong."
        stats.insert(0, Stat("Ordinary network's probability", probability, note))
    caption = f"Is the current image {label}? These numbers differ because they measure different things."
    return Html(f'<figure class="card"><figcaption>{caption}</figcaption>{render_stats(*stats).html}</figure>')


def render_evidence(image: np.ndarray, prediction: Prediction, score: str) -> Blocks:
    input_image = render_gallery([Thumbnail(image)], "The model's input", size=84)
    credibility, confidence = format_decimal(prediction.credibility[0]), format_percent(prediction.confidence[0], 2)
    conformal = [
        Stat("Credibility", credibility, "The largest p-value. It is low when no label fits."),
        Stat("Confidence", confidence, "1 minus the second-largest p-value. It is high if no other label fits."),
    ]
    columns: dict[str, list] = {
        "Label": prediction.classes.tolist(),
        "Probability": [format_percent(probability) for probability in prediction.probabilities[0]],
        "Score": list(map(_format_amount, prediction.scores[0].tolist())),
        "p-value": [f"{p:.4f}" for p in prediction.p_values[0]],
    }
    if (opinion := prediction.opinion) is None:
        return [input_image, render_stats(*conformal), _render_table(columns)]
    low, high = opinion.compute_interval(0.9)
    intervals = [_render_interval(*values) for values in zip(low[0], opinion.probabilities[0], high[0], strict=True)]
    columns |= {"Evidence": list(map(_format_amount, opinion.evidence[0])), "Credible interval": intervals}
    evidential = [
        Stat(
            "Uncertainty", format_decimal(opinion.uncertainty[0]), "Missing evidence: 1 with none, near 0 with a lot."
        ),
        Stat("Dissonance", f"{opinion.dissonance[0]:.2f}", "Conflicting evidence: near 1 if it is split evenly."),
        Stat("Total evidence", _format_amount(opinion.evidence[0].sum()), "The sum over all labels."),
    ]
    return [
        input_image,
        render_stats(*evidential, *conformal),
        _render_table(columns),
        _SHARE_SCORE if score == "share" else None,
        _TABLE_CAPTION,
    ]


def _render_table(columns: dict[str, list]) -> Html:
    return render_table(list(columns), zip(*columns.values(), strict=True))


def _format_amount(value: float) -> str:
    """Format a score or evidence. It never has three decimals, which look like a thousands separator.

    >>> [_format_amount(value) for value in (19457.2, 14.992, 0.99972)]
    ['19,457', '14.99', '0.9997']
    """
    if value > 1e9:
        return "over a billion"
    return f"{value:,.{0 if value >= 100 else 2 if value > 1 else 4}f}"


def _render_interval(low: float, mean: float, high: float) -> Html:
    style = f"--low:{low:.1%};--mean:{mean:.1%};--high:{high:.1%}"
    return Html(f'<div class="spread" role="img" aria-label="{low:.0%} to {high:.0%}" style="{style}"></div>')
