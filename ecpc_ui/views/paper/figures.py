"""The paper's five figures, reproduced from the pretrained models and stored results."""

from functools import lru_cache
from html import escape

import numpy as np

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.prediction import format_set
from ecpc_core.digits.datasets import DIGIT_CLASSES, mnist_test
from ecpc_core.digits.splits import PAPER_SPLIT, load_pretrained_on_split
from ecpc_core.experiments.illustrations import STRIP_ANGLES, STRIP_DIGITS, build_rotation_strip, select_batch
from ecpc_core.experiments.printed import ALPHAS
from ecpc_core.experiments.results import load_metrics, load_result, normalize_histogram
from ecpc_ui.components.blocks import (
    Blocks,
    Html,
    Row,
    Thumbnail,
    render_caption,
    render_emphasis,
    render_gallery,
    render_heading,
    render_table,
    to_data_url,
)
from ecpc_ui.components.charts import Chart, Spec, make_axis, plot_bars, plot_hline
from ecpc_ui.components.palette import EMPTY, ERROR, EXCLUDED, SERIES, SINGLE, Color
from ecpc_ui.components.set_summary import add_article, get_outcome_color, render_set_summary
from ecpc_ui.site import build_url
from ecpc_ui.views.paper.titles import MODEL_TITLES, SHORT_DATA_TITLES

ALPHA = ALPHAS["mnist"]
SET_MODELS = {"mnist-paper": "LeNet (ECPC)", "mnist-logistic": "Logistic", "mnist": "Our default"}
DATA_COLORS = {"test": SERIES[0], "noisy": SERIES[1], "foreign": EMPTY}
P_VALUE_TYPES = {"largest": "Largest", "true": "True label", "smoothed": "Smoothed"}
P_VALUE_NOTES = {
    "largest": "The **largest** p-value measures how well the best label fits. If it is at most α, the set is empty.",
    "true": "On test data, the p-value of the **true label** should be uniform. A spike near 1 is not a good sign: it "
    "means that many scores are tied. Out-of-distribution data (clothes and fires) has no true label.",
    "smoothed": "**Smoothing** breaks ties at random. On test data, the p-value of the true label is then uniform, as "
    "the theory predicts. Out-of-distribution data (clothes and fires) has no true label.",
}


def render_pipeline(index: int) -> Blocks:
    model, digit = load_pretrained_on_split("mnist-paper", PAPER_SPLIT), mnist_test()[[index]]
    prediction = model.from_logits(model.test_set.logits[[index]])
    assert isinstance(model.calibration, Calibration)
    set_mask, threshold = prediction.sets(ALPHA)[0], model.calibration.threshold(ALPHA)
    assert prediction.opinion is not None

    def render_stage(title: str, values: np.ndarray, y: Spec, mark: Spec | None = None) -> Chart:
        bars = plot_bars(DIGIT_CLASSES, values, [SINGLE if is_included else EXCLUDED for is_included in set_mask])
        return Chart(title, [bars], make_axis("Label", dtick=1), y, marks=[mark], height=240)

    thumbnail = Thumbnail(digit.images[0], [f"True label {digit.labels[0]}"], url=_build_playground_link(index))
    steps: Blocks = [
        render_gallery([thumbnail], "An image", size=170),
        render_stage("→ evidence from the network", prediction.opinion.evidence[0], make_axis(rangemode="tozero")),
        render_stage("→ scores and the threshold", prediction.scores[0], make_axis("", [0, 1]), plot_hline(threshold)),
        render_stage("→ p-values", prediction.p_values[0], make_axis("", [5e-5, 1], log=True), plot_hline(ALPHA, "α")),
    ]
    return [
        render_heading("Figure 1: from an image to a set"),
        Row(steps, [1.3, 2, 2, 2]),
        render_set_summary(set_mask, DIGIT_CLASSES, prediction.unfamiliar[0], add_article),
        render_caption(
            "A label's **score** is 1 minus its probability, which is proportional to its evidence + 1. Its "
            f"**p-value** is the fraction of scores that are at least as high, among the {len(model.calibration):,} "
            f"calibration examples and this one. The label is in the set if its p-value exceeds α = {ALPHA}."
        ),
    ]


def render_histograms(p_value_type: str) -> Blocks:
    def render_chart(dataset: str, model: str) -> Chart:
        traces = [
            plot_bars(*normalize_histogram(counts), color, hovertemplate="%{y:.1%}<extra></extra>")
            for data, color in DATA_COLORS.items()
            if (counts := load_metrics(model, data).get(f"{p_value_type}_p_histogram"))
        ]
        legend = [(SHORT_DATA_TITLES[dataset][data], color) for data, color in DATA_COLORS.items()][: len(traces)]
        x, y = make_axis("p-value", [0, 1]), make_axis("Fraction", [0, 1], tickformat=".0%")
        return Chart(MODEL_TITLES[model], traces, x, y, height=170, legend=legend, layout={"bargap": 0.1})

    def render_row(dataset: str) -> Row:
        return Row([render_chart(dataset, f"{dataset}-{network}") for network in ("lenet", "convnet", "default")])

    return [
        render_caption(P_VALUE_NOTES[p_value_type]),
        render_heading("Figure 2: p-values on MNIST"),
        render_row("mnist"),
        render_heading("Figure 3: p-values on Titanic"),
        render_row("titanic"),
    ]


@lru_cache(maxsize=8)
def render_rotations(seed: int) -> Blocks:
    def render_strip(digit: int) -> Html:
        index, images = build_rotation_strip(digit, seed)
        image_cells = [_render_image(image, index, angle) for image, angle in zip(images, STRIP_ANGLES, strict=True)]
        rows: list[list[object]] = [[f"True label {digit}", *image_cells]]
        for name, title in SET_MODELS.items():
            prediction = load_pretrained_on_split(name, PAPER_SPLIT).predict(images)
            top_labels = prediction.probabilities.argmax(axis=1)
            details = [f"top {top}, p = {p:.4f}" for top, p in zip(top_labels, prediction.credibility, strict=True)]
            rows.append([title, *map(_render_set, prediction.sets(ALPHA), [digit] * len(images), details, strict=True)])
        return render_table(["", *(f"{angle}°" for angle in STRIP_ANGLES)], rows)

    return [
        render_heading("Figure 4: rotating a digit"),
        *map(render_strip, STRIP_DIGITS),
        render_caption(
            "Below each set are the top label and its p-value. A cross marks a non-empty set that misses the true "
            "label. The calibration images were not rotated, so the guarantee holds only at 0°. Click an image to "
            "open it in the playground."
        ),
    ]


@lru_cache(maxsize=8)
def render_empty_sets(seed: int) -> Blocks:
    sets = {name: load_pretrained_on_split(name, PAPER_SPLIT).test_prediction.sets(ALPHA) for name in SET_MODELS}
    empty = sets["mnist-paper"].sum(axis=1) == 0
    indices = select_batch(empty, 8, seed)
    digits = mnist_test()[indices]

    def render_set_row(name: str) -> list[object]:
        return [SET_MODELS[name], *map(_render_set, sets[name][indices], digits.labels, strict=True)]

    def render_baseline_row(name: str) -> list[object]:
        result = load_result(name)
        cells = []
        for index, label in zip(indices, digits.labels, strict=True):
            predicted = result["test_answers"][index]
            color = SINGLE if predicted == label else ERROR
            cells.append(_render_cell(str(predicted), color, f"{result['test_percent'][index]}% confident"))
        return [MODEL_TITLES[name], *cells]

    rows = [
        ["", *map(_render_image, digits.images, indices, strict=True)],
        render_set_row("mnist-paper"),
        render_baseline_row("mnist-dropout"),
        render_baseline_row("mnist-bayesian"),
        render_set_row("mnist-logistic"),
        render_set_row("mnist"),
    ]
    return [
        render_heading("Figure 5: digits for which the LeNet returns the empty set"),
        render_table(["True label", *map(str, digits.labels)], rows),
        render_caption(
            f"This happens for {empty.sum():,} of the {len(empty):,} test digits, and each one counts as a miss. The "
            "dropout and Bayesian networks always predict one digit, marked with a cross if it is wrong."
        ),
    ]


def _build_playground_link(index: int, angle: int = 0) -> str:
    return build_url(
        "playground", source="mnist", digit=index, rotation=angle, model="mnist-paper", split=PAPER_SPLIT, alpha=ALPHA
    )


def _render_image(image: np.ndarray, index: int, angle: int = 0) -> Html:
    style = "width:64px;min-width:64px;border-radius:8px;image-rendering:pixelated"
    image_tag = f'<img src="{to_data_url(image)}" alt="Open test digit {index} at {angle}°" style="{style}">'
    return Html(f'<a href="{escape(_build_playground_link(index, angle))}">{image_tag}</a>')


def _render_set(set_mask: np.ndarray, label: int, detail: str = "") -> Html:
    text = format_set(set_mask, DIGIT_CLASSES) if set_mask.any() else "empty"
    return _render_cell(text, get_outcome_color(set_mask, label), detail)


def _render_cell(text: str, color: Color, detail: str) -> Html:
    marked = f"{text}\N{NO-BREAK SPACE}×" if color is ERROR else text
    return Html(render_emphasis(marked, color).html + (render_caption(detail).html if detail else ""))
