"""Adaptive conformal inference on a drifting stream, and the limits of its long-run guarantee."""

import numpy as np

from ecpc_core.conformal.prediction import format_set
from ecpc_core.conformal.significance import format_shortfall
from ecpc_core.demos import drifting_stream as demo
from ecpc_ui.components.blocks import Blocks, Html, Thumbnail, render_formula, render_gallery
from ecpc_ui.components.charts import Chart, Spec, make_axis, plot_band, plot_hline, plot_line
from ecpc_ui.components.controls import Choice, Seed, Slider, Toggle, make_alpha_slider
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.palette import COVERED, EXCLUDED, MULTIPLE, SINGLE
from ecpc_ui.components.set_summary import get_outcome_color, render_shortfall
from ecpc_ui.views.course.content import Answer, Quiz, Reference
from ecpc_ui.views.course.guide import Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.number_format import format_signed

HEIGHT, STRIDE, IMAGE_COUNT = 210, 10, 10
STEPS = np.arange(STRIDE, demo.LENGTH + 1, STRIDE)
WINDOW_ENDS = np.arange(demo.WINDOW, demo.LENGTH + 1, STRIDE)
TIME_AXIS = make_axis("Digits seen", (0, demo.LENGTH))
DRIFTS = {"gradual": "Gradually", "sudden": "Suddenly, and back", "sideways": "By a right angle", "none": "Never"}

Runs = tuple[demo.StreamResult, demo.StreamResult | None]  # (fixed threshold, adaptive run if enabled)


class PageState(LessonState):
    adapt = Toggle("Adapt α after each digit", False)
    gamma = Slider("Step size γ", 0.01, 0.0005, 0.2, log=True, when=("adapt", {"1"}))
    drift = Choice("The digits rotate", "gradual", DRIFTS)
    sliding = Toggle(f"Calibrate on the last {demo.N_CALIBRATION} digits", False)
    alpha = make_alpha_slider(0.1)
    seed = Seed()


def create_curves(runs: Runs, x: np.ndarray, values: list[np.ndarray]) -> list[Spec]:
    styles = [("fixed", EXCLUDED if runs[1] else SINGLE), ("adaptive", SINGLE)]
    return [plot_line(x, y.round(4), color, name, width=2) for y, (name, color) in zip(values, styles, strict=False)]


def render_coverage(runs: Runs, alpha: float) -> Chart:
    values = [run.recent_coverage for run in runs if run]
    return Chart(
        f"Coverage of the last {demo.WINDOW} digits",
        create_curves(runs, WINDOW_ENDS, [item[::STRIDE] for item in values]),
        TIME_AXIS,
        make_axis("Coverage", (max(0, min(0.4, np.min(values) - 0.03)), 1.01), tickformat=".0%"),
        marks=[plot_hline(1 - alpha, format_coverage(alpha))],
        height=HEIGHT,
    )


def render_levels(tracked: demo.StreamResult, alpha: float) -> Chart:
    levels = tracked.run.levels[STRIDE - 1 :: STRIDE].round(5)
    return Chart(
        "Working α (at 0 or below, the set has every label)",
        [plot_line(STEPS, levels, SINGLE, width=2)],
        TIME_AXIS,
        make_axis("Working α", (min(0, levels.min()) - 0.1 * alpha, 1.1 * max(1.2 * alpha, levels.max()))),
        marks=[plot_hline(alpha, "target"), plot_hline(0, color=MULTIPLE, dash="solid")],
        height=HEIGHT,
    )


def render_miss_rate(runs: Runs, alpha: float) -> Chart:
    rates = [run.run.miss_rate[STRIDE - 1 :: STRIDE] for run in runs if run]
    bound = (runs[1] or runs[0]).run.bound[STRIDE - 1 :: STRIDE]
    low, high = (alpha - bound).clip(0).round(4), (alpha + bound).clip(max=1).round(4)
    bound_band = plot_band(STEPS, low, high, COVERED, "guaranteed") if np.isfinite(bound[-1]) else None
    return Chart(
        "Cumulative miss rate",
        [bound_band, *create_curves(runs, STEPS, rates)],
        TIME_AXIS,
        make_axis("Missed", (0, min(1, max(0.4, 1.1 * rates[0][-1], 2 * alpha))), tickformat=".0%"),
        marks=[plot_hline(alpha, "α")],
        height=HEIGHT,
    )


def render_sizes(runs: Runs) -> Chart:
    values = [run.recent_size[::STRIDE] for run in runs if run]
    title = f"Set size over the last {demo.WINDOW} digits"
    return Chart(
        title, create_curves(runs, WINDOW_ENDS, values), TIME_AXIS, make_axis("Labels", (0, 10.2)), height=HEIGHT
    )


def render_images(stream: demo.Stream, tracked: demo.StreamResult) -> Html:
    interval, thumbnails = demo.LENGTH // IMAGE_COUNT, []
    for step in range(interval - 1, demo.LENGTH, interval):
        set_mask = tracked.sets[step]
        lines = [format_set(set_mask, range(10), 3), f"at {step + 1:,}"]
        thumbnails.append(Thumbnail(stream.load_image(step), lines, get_outcome_color(set_mask, stream.labels[step])))
    return render_gallery(thumbnails, f"Every {interval}th digit and its set", size=56)


def render_calculation(tracked: demo.StreamResult, alpha: float, gamma: float) -> Html:
    misses, length = int(tracked.run.missed.sum()), f"**{demo.LENGTH:,}**"
    missed = f"Missed: **{misses:,}** / {length} = **{format_percent(misses / demo.LENGTH, 2)}**"
    if not gamma:
        return render_formula(f"{missed}, against a target of {100 * alpha:g}%")
    after_hit, after_miss = (format_signed(gamma * (alpha - miss), 10).rstrip("0") for miss in (0, 1))
    return render_formula(
        f"The working α moves by γ × (α − miss): **+{after_hit}** after a hit, and **{after_miss}** after a miss",
        f"{missed}. Its distance from α is at most (1 − α + γ) / (γ × T) = (1 − **{alpha:g}** + **{gamma:g}**) / "
        f"(**{gamma:g}** × {length}) = **{tracked.run.bound[-1]:.2%}**",
    )


def render(state: PageState) -> Blocks:
    fixed = demo.simulate_stream(state.drift, state.seed, state.alpha)
    gamma = state.gamma if state.adapt else 0
    is_fixed = not (state.adapt or state.sliding)
    adaptive = None if is_fixed else demo.simulate_stream(state.drift, state.seed, state.alpha, gamma, state.sliding)
    runs, active = (fixed, adaptive), adaptive or fixed
    return [
        render_named_row(coverage=render_coverage(runs, state.alpha), level=render_levels(active, state.alpha)),
        render_named_row(promise=render_miss_rate(runs, state.alpha), size=render_sizes(runs)),
        render_shortfall(format_shortfall(demo.N_CALIBRATION, state.alpha)),
        render_calculation(active, state.alpha, gamma),
        render_images(demo.sample_stream(state.drift, state.seed), active),
    ]


LESSON = Lesson(
    path="drifting-stream",
    question="What if the data never stops changing?",
    intro="Digits arrive one at a time, and each true label is revealed after the prediction. **Adaptive conformal "
    "inference (ACI)** makes no assumptions about the data: it adjusts α in response to its own misses.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Drift",
            "The digits slowly rotate by 30°, then partly rotate back. The threshold was calibrated on upright "
            "digits, so coverage drops as the rotation increases.",
            "coverage",
            controls=["drift"],
        ),
        Step(
            "Adapt α",
            "After a miss, ACI lowers its **working α**, so the sets grow. After a hit, it raises it slightly. It "
            "settles where 10% of the sets miss, and coverage returns to the target.",
            "level",
            {"adapt": True},
            controls=["gamma"],
        ),
        Step(
            "The guarantee",
            "On any stream whatsoever, the cumulative miss rate stays inside this band. A larger **step size** γ "
            "narrows the band faster, but makes the set sizes fluctuate more.",
            "promise",
            {"adapt": True},
            controls=["gamma"],
        ),
        Step(
            "Long run only",
            "The guarantee is only about the long run. After a sudden rotation, a small γ leaves coverage too low for "
            "a long time. ACI then compensates by overcovering later.",
            "coverage",
            {"adapt": True, "drift": "sudden", "gamma": 0.001},
            controls=["gamma"],
        ),
        Step(
            "Useless sets",
            "When the digits lie on their side, the model is barely better than guessing. ACI still misses about 10%, "
            "but only by including almost every label. Coverage will not warn you, so watch the set size.",
            "size",
            {"adapt": True, "drift": "sideways"},
            controls=["drift"],
        ),
    ],
    free_play="Use a large γ when the digits never rotate. What does unnecessary adaptation cost? Then try "
    "calibrating on recent digits instead.",
    takeaway="ACI keeps the long-run miss rate close to α on any stream, provided that it sees each true label. It "
    "guarantees nothing about the next example or the next week, and its guarantee holds even when the sets "
    "are useless.",
    guarantee="Start at α_{1} = α, and let α_{t+1} = α_{t} + γ (α − miss_{t}). The set at step t contains every label "
    "if α_{t} ≤ 0, and is empty if α_{t} ≥ 1. Then for **every** sequence of examples and every "
    "T,\n\n**|misses / T − α| ≤ (max(α, 1 − α) + γ) / (γ T)**.\n\nThis holds because α_{t} can never leave "
    "[−γ, 1 + γ], while its total change is γ (αT − misses). No probability is involved. A rule that "
    "ignores the input, and returns every label nine times out of ten and the empty set otherwise, would "
    "meet the same guarantee at α = 0.1.",
    references=[
        Reference(
            "Gibbs and Candès",
            2021,
            "Adaptive conformal inference under distribution shift",
            "https://arxiv.org/abs/2106.00170",
        )
    ],
    quiz=Quiz(
        "ACI has missed 10.0% of a year's cases, at α = 0.1. What does that tell you?",
        [
            Answer("The next set has a 90% chance of covering", "The data may have changed just now."),
            Answer("The model is as good as ever", "Even a model that guesses would miss 10%, with very large sets."),
            Answer("Each month had about 10% misses", "A bad month can be offset by a conservative one."),
            Answer(
                "Very little: ACI is designed to do that",
                "To judge the model, look at the set sizes and at coverage over time.",
                is_correct=True,
            ),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
