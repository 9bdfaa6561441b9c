"""An anomaly detector with a chosen false-alarm rate."""

from ecpc_core.demos import anomalies as demo
from ecpc_ui.components.blocks import Blocks, Stat, render_caption, render_formula, render_stats
from ecpc_ui.components.charts import Chart, SetSliders, Spec, make_axis, plot_line, plot_points
from ecpc_ui.components.controls import Choice, Seed, Slider, make_alpha_slider
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.palette import COVERED, EMPTY, ERROR, MUTED, TEXT
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.views.course.content import Answer, Quiz, Reference
from ecpc_ui.views.course.guide import Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.number_format import format_signed

DETECTED, FALSE_ALARM = EMPTY, ERROR
HEIGHT = 270


class PageState(LessonState):
    alpha = make_alpha_slider(0.05)
    measurements = Choice("Features", "telling", {"telling": "Strong", "vague": "Weak"})
    k = Slider("Neighbours, k", 5, 1, demo.MAX_NEIGHBORS)
    n = Slider("Calibration examples", 99, 1, demo.MAX_CALIBRATION)
    seed = Seed("Another split")


def create_boundary(run: demo.DetectionResult) -> Spec:
    inside = {"type": "constraint", "operation": ">", "value": run.threshold}
    style = {"fillcolor": COVERED.with_opacity(0.15), "line": {"color": TEXT, "width": 1.5, "dash": "dash"}}
    grid = {"x": run.axes[0], "y": run.axes[1], "z": run.grid_scores.round(3)}
    return {"type": "contour", "contours": inside, "hoverinfo": "skip"} | grid | style


def render_map(run: demo.DetectionResult, measurements: str, has_boundary: bool) -> Chart:
    groups = [
        ("malignant, detected", run.malignant[run.malignant_alarms], DETECTED, "x", 7),
        ("not detected", run.malignant[~run.malignant_alarms], MUTED, "x", 7),
        ("benign", run.benign[~run.benign_alarms], COVERED, "circle", 6),
        ("false alarm", run.benign[run.benign_alarms], FALSE_ALARM, "circle", 9),
    ]
    traces = [
        plot_points(points[:, 0], points[:, 1], color, name, size=size, symbol=symbol)
        for name, points, color, symbol, size in groups
    ]
    x_axis, y_axis = (
        make_axis(name.capitalize(), [values[0], values[-1]], ticks="")
        for name, values in zip(demo.FEATURE_PAIRS[measurements], run.axes, strict=True)
    )
    return Chart(
        "New tumours: points outside the boundary raise an alarm",
        [create_boundary(run) if has_boundary else None, *traces],
        x_axis,
        y_axis,
        height=HEIGHT,
    )


def render_rates(run: demo.DetectionResult, alpha: float) -> Chart:
    return Chart(
        "Alarm rate at each α",
        [
            plot_line([0, 0.5], [0, 0.5], TEXT, "α", dash="dash", width=1.5),
            plot_line(demo.ALPHAS, run.detection_curve, DETECTED, "malignant", shape="hv"),
            plot_line(demo.ALPHAS, run.false_alarm_curve, FALSE_ALARM, "benign", shape="hv"),
            plot_points([alpha] * 2, [run.detection_rate, run.false_alarm_rate.mean], [DETECTED, FALSE_ALARM], size=11),
        ],
        make_axis("α", [-0.015, 0.515]),
        make_axis("Alarm rate", [-0.03, 1.03], tickformat=".0%"),
        height=HEIGHT,
        click=SetSliders(x="alpha"),
    )


def render(state: PageState) -> Blocks:
    run = demo.simulate_detection(state.measurements, state.k, state.n, state.alpha, state.seed)
    rate, alarms, benign = run.false_alarm_rate, int(run.benign_alarms.sum()), len(run.benign)
    return [
        render_named_row(
            [3, 2], fence=render_map(run, state.measurements, not run.shortfall), rates=render_rates(run, state.alpha)
        ),
        render_stats(
            Stat(
                "False alarms",
                f"{format_percent(rate.mean)} ± {format_percent(rate.error)}",
                f"of benign tumours; guaranteed: at most {100 * state.alpha:g}% on average",
                FALSE_ALARM,
            ),
            Stat("Detected", format_percent(run.detection_rate), "of malignant tumours; not guaranteed", DETECTED),
        ),
        render_formula(
            f"Alarm if p = (1 + calibration scores at least as high) / (**{state.n}** + 1) "
            f"≤ **{state.alpha:g}**, that is, if the score exceeds **{format_signed(run.threshold)}**",
            f"False alarms on this map: **{alarms}** / **{benign}** = **{format_percent(alarms / benign)}**",
        ),
        render_shortfall(
            run.shortfall and f"{run.shortfall} Here the only label is “normal”, so no alarm is ever raised."
        ),
        render_caption(
            "Wisconsin breast cancer data (Wolberg, Street and Mangasarian). "
            f"Rates are means over {demo.SPLIT_COUNT} splits, ± two standard errors; the map shows one split."
        ),
    ]


LESSON = Lesson(
    path="anomalies",
    question="Can you choose a detector's false-alarm rate?",
    intro="This detector is trained only on benign tumours. Its score is the total distance to the k nearest of them, "
    "and a new case is an **anomaly** if its p-value is at most α.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "The boundary",
            "Calibration draws a boundary that excludes about 1 in 20 benign tumours. These are the **false alarms**. "
            "Most malignant tumours also fall outside it, although the detector has never seen one.",
            "fence",
            controls=["seed"],
        ),
        Step(
            "Choose the rate",
            "The false-alarm rate follows α along the dashed line. A larger α detects more malignant tumours, but "
            "here a quarter of the benign ones raise an alarm too.",
            "rates",
            {"alpha": 0.25},
            controls=["alpha"],
        ),
        Step(
            "Weak features",
            "With features that barely separate the two groups, the false-alarm rate still follows α. But few "
            "malignant tumours are detected: the detection rate is not guaranteed.",
            "rates",
            {"measurements": "vague"},
            controls=["measurements"],
        ),
    ],
    free_play="Set k to 1 for a jagged boundary. Does the noisier score affect the false-alarm rate, or the detection "
    "rate?",
    takeaway="Calibration turns any anomaly score into a detector with a false-alarm rate that you choose, using only "
    "normal examples. The detection rate depends on the score.",
    guarantee="If a new example is normal, meaning that it is exchangeable with the n normal calibration examples, "
    "then **P(p ≤ α) ≤ α** for any score that was fitted without them.\n\nThis limits the fraction of "
    "normal examples that raise an alarm. It does not limit the fraction of alarms that are false, which is "
    "the **false discovery rate**. To control that, apply the Benjamini-Hochberg procedure to these "
    "p-values.",
    references=[
        Reference(
            "Bates, Candès, Lei, Romano and Sesia",
            2021,
            "Testing for outliers with conformal p-values",
            "https://arxiv.org/abs/2104.08279",
        )
    ],
    quiz=Quiz(
        "At α = 0.05 an alarm goes off. How likely is it to be a real anomaly?",
        [
            Answer("95%", "5% of normal cases raise an alarm. If anomalies are rare, most alarms are false."),
            Answer(
                "1 minus its p-value",
                "A p-value assumes that the case is normal. It is not the probability that it is.",
            ),
            Answer(
                "α does not tell you",
                "It depends on how common anomalies are, and how many are detected.",
                is_correct=True,
            ),
        ],
    ),
)

if __name__ == "__main__":
    for choice in demo.FEATURE_PAIRS:
        demo.simulate_detection(choice, 1, 1, 0.5, 0)  # warm the cache, so that no control change waits for it
    LESSON.show()
