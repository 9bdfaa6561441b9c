"""Adaptive intervals: split, normalised, CQR and jackknife+ regression under heteroscedastic noise."""

import numpy as np

from ecpc_core.conformal.coverage import cv_plus_coverage_bound
from ecpc_core.conformal.significance import compute_threshold_rank, format_shortfall
from ecpc_core.demos import adaptive_intervals as demo
from ecpc_ui.components.blocks import Blocks, Html, Stat, render_formula, render_stats
from ecpc_ui.components.charts import Chart, make_axis, plot_band, plot_hline, plot_line, plot_points
from ecpc_ui.components.controls import Choice, Seed, Slider, make_alpha_slider
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.palette import COVERED, ERROR, EXCLUDED, SERIES
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.views.course.content import Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.number_format import format_signed

NAMES = {"split": "Split", "normalised": "Normalised", "cqr": "CQR", "jackknife": "Jackknife+"}
COLORS = dict(zip(NAMES, (*SERIES[:3], SERIES[4]), strict=True))
RULES = {
    "split": "Score = |y − ŷ(x)|. Interval = ŷ(x) ± q",
    "normalised": "Score = |y − ŷ(x)| / σ(x). Interval = ŷ(x) ± q × σ(x)",
    "cqr": "Score = max(low(x) − y, y − high(x)). Interval = [low(x) − q, high(x) + q]",
    "jackknife": "For each point i, fit ŷ_{i} without it, and let R_{i} = |y_{i} − ŷ_{i}(x_{i})|",
}
HEIGHT, CLIP_LIMIT = 225, 100
MAX_POINTS, MAX_REPEATED_SIZE = 300, 200  # more would slow the sliders


class PageState(LessonState):
    method = Choice("Method", "split", NAMES)
    noise = Choice("Noise", "uneven", {"uneven": "Uneven", "lopsided": "Skewed", "even": "Even"})
    n = Slider("Points", 1000, 10, 1000, log=True)
    alpha = make_alpha_slider(0.1)
    seed = Seed()


def render_band(state: PageState, band: demo.Band) -> Chart:
    x, y = (values[:MAX_POINTS].round(2) for values in demo.sample_data(state.n, state.noise, state.seed))
    low, high = (bounds.clip(-CLIP_LIMIT, CLIP_LIMIT).round(3) for bounds in (band.low, band.high))
    inside = (np.interp(x, demo.INPUTS, low) <= y) & (y <= np.interp(x, demo.INPUTS, high))
    color, size = COLORS[state.method], 4 if state.n > 200 else 7
    return Chart(
        f"{NAMES[state.method]} intervals, and {f'{len(x)} of ' if len(x) < state.n else ''}the {state.n:,} points",
        [
            plot_points(x[inside], y[inside], EXCLUDED, size=size, hoverinfo="skip"),
            plot_points(x[~inside], y[~inside], ERROR, "outside", size=size, hoverinfo="skip"),
            plot_band(demo.INPUTS, low, np.maximum(low, high), color, line={"color": color, "width": 1.5}),
        ],
        make_axis("Input x", (0, 10)),
        make_axis("Target y", (min(-5, y.min() - 0.3), max(7, y.max() + 0.3))),
        height=HEIGHT,
    )


def render_coverage(bands: dict[str, demo.Band], alpha: float) -> Chart:
    lowest = min(0.5, *(band.conditional_coverage.min() - 0.02 for band in bands.values()))
    return Chart(
        "Probability of covering a new target",
        [
            plot_line(demo.INPUTS, band.conditional_coverage.round(4), COLORS[name], NAMES[name])
            for name, band in bands.items()
        ],
        make_axis("Input x", (0, 10)),
        make_axis("Coverage at x", (max(lowest, 0), 1.01), tickformat=".0%"),
        marks=[plot_hline(1 - alpha, format_coverage(alpha))],
        height=HEIGHT,
    )


def render_samples(state: PageState) -> Chart:
    traces = []
    for method, symbol in (("split", "circle"), ("jackknife", "diamond")):
        bands = demo.compute_repeated_bands(method, state.n, state.noise, state.alpha, state.seed)
        widths, coverages = np.array([(band.mean_width, band.coverage) for band in bands]).T
        name = (
            f"{NAMES[method]}: coverage {format_percent(coverages.mean(), 0)}, width {format_signed(widths.mean(), 1)}"
        )
        finite = np.isfinite(widths)
        traces.append(plot_points(widths[finite], coverages[finite], COLORS[method], name, symbol=symbol))
    return Chart(
        f"{demo.SAMPLE_COUNT} random samples of {state.n} points",
        traces,
        make_axis("Mean width"),
        make_axis("Coverage", tickformat=".0%"),
        marks=[plot_hline(1 - state.alpha, format_coverage(state.alpha))],
        height=HEIGHT,
    )


def render_summary(band: demo.Band, alpha: float) -> Html:
    return render_stats(
        Stat(
            "Coverage",
            format_percent(band.coverage),
            f"for this sample; the target is {format_coverage(alpha)}",
            COVERED,
        ),
        Stat("At the worst x", format_percent(band.conditional_coverage.min()), "not guaranteed"),
        Stat("Mean width", format_signed(band.mean_width)),
    )


def render_calculation(state: PageState, band: demo.Band, n: int) -> Html:
    rank = f"k = ⌈(**{n:,}** + 1) × (1 − **{state.alpha:g}**)⌉ = **{compute_threshold_rank(n, state.alpha):,}**"
    if band.threshold is None:
        bounds = "The interval runs from the k-th largest ŷ_{i}(x) − R_{i} to the k-th smallest ŷ_{i}(x) + R_{i}"
        return render_formula(RULES[state.method], f"{bounds}, where {rank}")
    return render_formula(
        RULES[state.method],
        f"Half the points are for training, half for calibration. With {rank}, the k-th smallest score is "
        f"q = **{format_signed(band.threshold)}**",
    )


def render(state: PageState) -> Blocks:
    bands = {
        name: demo.compute_band(name, state.n, state.noise, state.alpha, state.seed) for name in ("split", state.method)
    }
    band, n_scores = bands[state.method], state.n if state.method == "jackknife" else state.n - state.n // 2
    shortfall_message = format_shortfall(n_scores, state.alpha)
    is_repeated = state.method == "jackknife" and state.n <= MAX_REPEATED_SIZE and not shortfall_message
    return [
        render_named_row(band=render_band(state, band), coverage=render_coverage(bands, state.alpha)),
        render_shortfall(shortfall_message),
        NamedBlock("samples", lambda: render_samples(state)) if is_repeated else None,
        render_summary(band, state.alpha),
        render_calculation(state, band, n_scores),
    ]


LESSON = Lesson(
    path="adaptive-intervals",
    question="Can an interval be wide only where the data is noisy?",
    intro="In regression, the prediction set is an interval. But the noise is often **heteroscedastic**, meaning that "
    "its size depends on the input.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "One width",
            "**Split** conformal adds the same margin q everywhere. About 90% of the points are inside the band, but "
            "almost all the misses are on the right.",
            "band",
            controls=["alpha"],
        ),
        Step(
            "Local coverage",
            "The data is simulated, so we know the exact coverage at each x. It is 100% on the left and far below the "
            "target on the right. Only the average is guaranteed.",
            "coverage",
            controls=["noise"],
        ),
        Step(
            "Normalise",
            "A second model, σ(x), predicts the size of the errors, and the **normalised** score divides by it. The "
            "band now follows the noise, so it is narrower on average and covers more evenly.",
            "band",
            {"method": "normalised"},
            controls=["method"],
        ),
        Step(
            "Quantiles",
            "**Conformalised quantile regression (CQR)** learns the lower and upper bounds separately, then moves "
            "both by q. It can therefore follow skewed noise, and misses on both sides. Compare it with Normalised.",
            "band",
            {"method": "cqr", "noise": "lopsided"},
            controls=["method"],
        ),
        Step(
            "Few points",
            "With only 19 points, we cannot afford to hold out half. **Jackknife+** leaves out one point at a time, "
            "so every point is used for both training and calibration. Its intervals are narrower, but do not adapt "
            "to uneven noise.",
            "samples",
            {"method": "jackknife", "noise": "even", "n": 19},
            controls=["seed"],
        ),
    ],
    free_play="Choose even noise and 100 points. Do adaptive intervals still help? Then look for a sample where CQR's "
    "q is negative.",
    takeaway="Every score gives the right coverage on average. A score that models the noise gives narrower intervals "
    "and more even coverage. With little data, jackknife+ uses every point, but has a weaker guarantee.",
    guarantee="Suppose that the models are fitted without the calibration points, and that these points and (X, Y) "
    "are exchangeable. Then split, normalised and CQR intervals satisfy **P(Y ∈ C(X)) ≥ 1 − α**, however "
    "poor σ or the quantiles are. None of them guarantees coverage at a particular x.\n\nIf all n + 1 "
    "points are exchangeable and the fit does not depend on their order, jackknife+ satisfies **P(Y ∈ C(X)) "
    "≥ 1 − 2α**. With a stable model, its coverage is usually close to 1 − α. **CV+** leaves out K folds "
    "instead of single points, and its guarantee is weaker: with 20 points in 5 folds and α = 0.1, it is "
    f"{cv_plus_coverage_bound(20, 5, 0.1):.1%} instead of 80%.",
    references=[
        Reference(
            "Romano, Patterson and Candès",
            2019,
            "Conformalized quantile regression",
            "https://arxiv.org/abs/1905.03222",
        ),
        Reference(
            "Barber, Candès, Ramdas and Tibshirani",
            2021,
            "Predictive inference with the jackknife+",
            "https://arxiv.org/abs/1905.02928",
        ),
    ],
    quiz=Quiz(
        "Your model of σ(x) is badly wrong. What happens to normalised intervals?",
        [
            Answer(
                "Overall coverage falls below 1 − α", "Calibration chooses q to give that coverage for any fixed σ."
            ),
            Answer("They are wide in the wrong places", "Coverage still holds, but only on average.", is_correct=True),
            Answer("Calibration corrects σ at each x", "It finds one number, q, which scales the whole band."),
            Answer("Nothing, unless the noise is not Gaussian", "None of these methods assumes Gaussian noise."),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
