"""Exact full conformal ridge regression, against split and Bayesian intervals."""

import numpy as np

from ecpc_core.conformal.ridge import PValueCurve
from ecpc_core.conformal.significance import format_shortfall
from ecpc_core.demos import regression as demo
from ecpc_ui.components.blocks import Blocks, Html, Stat, render_caption, render_formula, render_stats
from ecpc_ui.components.charts import Chart, SetSliders, Spec, make_axis, plot_band, plot_line, plot_points, plot_vline
from ecpc_ui.components.controls import Choice, Seed, Slider, make_alpha_slider
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.palette import EXCLUDED, MUTED, SERIES, SINGLE, SURFACE, TEXT, Color
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.views.course.content import TUTORIAL, Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.number_format import format_signed

Span = tuple[float, float]

DEFAULT_Y_RANGE, MAX_Y_RANGE = (-4.0, 4.5), (-20.0, 20.0)
HEIGHT = 280
COLORS = {"Full": SINGLE, "Split": SERIES[4], "Bayesian": SERIES[5]}


class PageState(LessonState):
    alpha = make_alpha_slider(0.1)
    n = Slider("Training points", 30, 1, demo.MAX_POINTS)
    x = Slider("New x", 1.0, -2.5, 2.5, 0.05)
    noise = Choice("Actual noise, relative to the Bayesian model", "assumed", demo.NOISES)
    seed = Seed()


def render_metrics(state: PageState) -> Html:
    measured = [
        Stat(
            f"{name} coverage",
            format_percent(record.coverage.mean),
            f"± {format_percent(record.coverage.error)}; median width {format_signed(record.median_width)}",
            COLORS[name],
        )
        for name, record in demo.evaluate_methods(state.n, state.noise, state.alpha).items()
    ]
    return render_stats(
        Stat("Guaranteed", format_coverage(state.alpha), f"tested on {demo.SAMPLE_COUNT} random samples"), *measured
    )


def render(state: PageState) -> Blocks:
    bands = demo.compute_bands(state.n, state.noise, state.alpha, state.seed)
    curve = demo.compute_curve(state.x, state.n, state.noise, state.seed)
    intervals = curve.pieces(state.alpha)
    span = compute_y_range(intervals, bands.targets)
    return [
        render_named_row(
            [3, 2],
            bands=render_bands(bands, intervals, span, state),
            curve=render_p_value_curve(curve, intervals, span, state),
        ),
        NamedBlock("records", lambda: render_metrics(state)),
        render_formula(
            f"p(y) = fraction of the **{state.n + 1}** points with a residual at least that of (x, y), after refitting",
            f"At x = **{format_signed(state.x)}**, the set {{y : p(y) > **{state.alpha:g}**}} is "
            f"**{format_intervals(intervals)}**",
        ),
        render_shortfall(format_sample_warning(state)),
        render_caption(
            "The model is a parabola fitted by **ridge regression** (least squares with a penalty on the weights). "
            "**Split** trains on half of the points and calibrates on the rest. **Bayesian** assumes Gaussian noise "
            f"with standard deviation {demo.ASSUMED_NOISE}. Nothing is guaranteed at an x that you choose."
        ),
        NamedBlock("records", render_caption("Coverage is measured on new points from the training distribution.")),
    ]


def compute_y_range(intervals: np.ndarray, targets: np.ndarray) -> Span:
    """Return a y range that includes every training target and the finite bounds of ``intervals``."""
    values = np.concatenate([intervals[np.isfinite(intervals)].clip(*MAX_Y_RANGE), targets])
    return min(DEFAULT_Y_RANGE[0], values.min() - 1), max(DEFAULT_Y_RANGE[1], values.max() + 1)


def render_bands(bands: demo.Bands, intervals: np.ndarray, span: Span, state: PageState) -> Chart:
    low, high = bands.full.clip(*span).T
    return Chart(
        "The prediction set for every x",
        [
            plot_band(demo.INPUTS, low, high, SINGLE, "Full"),
            create_gap_mask(bands, span),
            create_edge_trace(bands.split, COLORS["Split"], "Split", "solid"),
            create_edge_trace(bands.bayesian, COLORS["Bayesian"], "Bayesian", "dash"),
            plot_line(demo.INPUTS, bands.fitted, SINGLE, width=1, hoverinfo="skip"),
            plot_points(bands.inputs, bands.targets, TEXT, size=6, hoverinfo="skip"),
            create_set_trace(state.x, intervals, span),
        ],
        make_axis("x", demo.INPUTS[[0, -1]].tolist()),
        make_axis("y", span, hoverformat=".2f"),
        marks=[plot_vline(state.x, color=MUTED, dash="dot")],
        height=HEIGHT,
        click=SetSliders(x="x"),
    )


def render_p_value_curve(curve: PValueCurve, intervals: np.ndarray, span: Span, state: PageState) -> Chart:
    targets, p_values = demo.compute_step_vertices(curve, *span)
    return Chart(
        f"p-value of each y at x = {format_signed(state.x)}",
        [
            plot_line(p_values, targets, TEXT, width=1.5, fill="tozerox", fillcolor=EXCLUDED.with_opacity(0.3)),
            create_set_trace(state.alpha, intervals, span, "the set"),
        ],
        make_axis("p-value", (0, 1.03), hoverformat=".3f"),
        make_axis("y", span, hoverformat=".2f"),
        marks=[plot_vline(state.alpha, "α") | {"layer": "below"}],
        height=HEIGHT,
    )


def create_gap_mask(bands: demo.Bands, span: Span) -> Spec:
    """Return background-colored rectangles that cover the band wherever a prediction set has a gap."""
    half, (x, low, high) = (demo.INPUTS[1] - demo.INPUTS[0]) / 2, bands.gaps.T
    low, high, gap = low.clip(*span), high.clip(*span), np.full(len(x), np.nan)
    x_values = np.column_stack([x - half, x + half, x + half, x - half, gap]).ravel()
    y_values = np.column_stack([low, low, high, high, gap]).ravel()
    return plot_line(x_values, y_values, SURFACE, width=0, fill="toself", fillcolor=SURFACE, hoverinfo="skip")


def create_edge_trace(intervals: np.ndarray, color: Color, name: str, dash: str) -> Spec:
    """Return both edges of a band as one trace. Infinite bounds are not plotted."""
    x_values = np.concatenate([demo.INPUTS, [np.nan], demo.INPUTS])
    bounds = np.concatenate([intervals[:, 0], [np.nan], intervals[:, 1]])
    return plot_line(x_values, bounds, color, name, dash=dash, width=1.8, hoverinfo="skip")


def create_set_trace(x: float, intervals: np.ndarray, span: Span, name: str = "") -> Spec:
    """Return the set's ``intervals`` as vertical segments at ``x``."""
    bounds = np.column_stack([intervals.clip(*span), np.full(len(intervals), np.nan)]).ravel()
    return plot_line(np.full(len(bounds), x), bounds, SINGLE, name, width=7)


def format_intervals(intervals: np.ndarray) -> str:
    return " ∪ ".join(
        f"{'(' if low == -np.inf else '['}{format_signed(low)}, {format_signed(high)}{')' if high == np.inf else ']'}"
        for low, high in intervals
    )


def format_sample_warning(state: PageState) -> str | None:
    for_split = format_shortfall(state.n // 2, state.alpha)
    return format_shortfall(state.n, state.alpha) or (
        for_split and f"Split calibrates on half of the points. {for_split}"
    )


LESSON = Lesson(
    path="regression",
    question="What is a prediction set when the answer is a number?",
    intro="For a new x, try every value y: add the point, refit the model, and rank the point's **residual** (its "
    "distance from the curve). For ridge regression, this is exact.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "A band",
            "Each x gets a set of values, usually a **prediction interval**. Where there is data, the blue conformal "
            "band is close to the dashed Bayesian one, which knows the true noise level.",
            "bands",
            controls=["x"],
        ),
        Step(
            "p-values",
            "At this x, every y has a p-value. Together they form a step function that peaks at the prediction. The "
            "set is where the p-value exceeds α.",
            "curve",
            controls=["alpha"],
        ),
        Step(
            "Wrong assumption",
            "Now the noise is twice as large as the Bayesian model assumes. Its coverage collapses, while the "
            "conformal bands widen and keep their coverage.",
            "records",
            {"noise": "double", "n": 60},
            controls=["noise"],
        ),
        Step(
            "A set with a gap",
            "With few points, an extreme y can pull the curve towards itself. Other points then fit even worse, so "
            "this y stays in the set, which splits into separate intervals.",
            "curve",
            {"n": 10, "x": 1.25, "seed": 5},
            controls=["x"],
        ),
    ],
    free_play="Try the noise with outliers. Then use 8 training points. Why is every y in the set, and what changes "
    "with a ninth point?",
    takeaway="When the Bayesian model is correct, its band is almost the same as the conformal one, so the guarantee "
    "costs little. When it is wrong, only the conformal bands are guaranteed to keep their coverage.",
    guarantee="If the training points and (X, Y) are exchangeable, the full and split conformal sets both satisfy "
    "**P(Y ∈ C(X)) ≥ 1 − α**, for any noise and whether or not a parabola fits the data. This is an average "
    "over X, so nothing is guaranteed at an x that you choose.\n\nThe Bayesian interval has the stated "
    "coverage only if its Gaussian model is correct. In that case, the conformal interval is very close to "
    "it for large n.",
    references=[
        TUTORIAL,
        Reference(
            "Burnaev and Vovk", 2014, "Efficiency of conformalized ridge regression", "https://arxiv.org/abs/1404.2083"
        ),
    ],
    quiz=Quiz(
        "The training points have x between −1.5 and 1.5. Is 90% coverage also guaranteed at x = 2.5?",
        [
            Answer("Yes: the set is wider there", "It is wider, but the data says nothing about the curve out there."),
            Answer(
                "Yes: the method is distribution-free",
                "It works for any distribution, but not if the distribution changes.",
            ),
            Answer(
                "Only for full prediction",
                "Full and split conformal give the same guarantee, under the same condition.",
            ),
            Answer("No", "The guarantee is an average over new points from the same distribution.", is_correct=True),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
