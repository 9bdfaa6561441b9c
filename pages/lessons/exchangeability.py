"""Test martingales that detect when a stream stops being exchangeable."""

import math

import numpy as np

from ecpc_core.conformal.martingales import first_alarm, power_martingale
from ecpc_core.demos import exchangeability as demo
from ecpc_ui.components.blocks import (
    Blocks,
    Html,
    Row,
    Stat,
    Thumbnail,
    render_caption,
    render_formula,
    render_gallery,
    render_note,
    render_stats,
)
from ecpc_ui.components.charts import Chart, Spec, make_axis, plot_hline, plot_line, plot_points, plot_vspan
from ecpc_ui.components.controls import Choice, Seed, Slider
from ecpc_ui.components.markup import format_decimal, format_percent
from ecpc_ui.components.palette import EMPTY, EXCLUDED, MULTIPLE, SERIES, SURFACE
from ecpc_ui.views.course.content import Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step
from ecpc_ui.views.course.lesson import Lesson, LessonState

STEPS = np.arange(1, demo.LENGTH + 1)
PLOTTED_MASK = STEPS % 2 == 0  # all 800 dots would make the sliders lag
GALLERY_STEPS = np.arange(19, demo.LENGTH, 40)
COLORS = dict(zip(("Power", "Mixture", "Plug-in"), SERIES, strict=False))
MIN_EXPONENT, MAX_EXPONENT = -6, 8
HEIGHT = 250


class PageState(LessonState):
    change = Choice("Type of change", "turn", demo.CHANGES)
    start = Slider("Change starts after", 400, 0, demo.LENGTH, 10, unit="images")
    share = Slider("Images affected", 100, 0, 100, unit="%")
    delta = Slider("False-alarm probability δ", 0.01, 0.0001, 0.5, log=True)
    kappa = Slider("κ of the power martingale", 0.85, 0.05, 0.99, 0.01)
    seed = Seed("New stream")


def render(state: PageState) -> Blocks:
    run = demo.simulate_stream(state.change, state.start, state.share / 100, state.kappa, state.seed)
    alarms = {name: first_alarm(capital, state.delta) for name, capital in run.log_capital.items()}
    changed = plot_vspan(state.start, demo.LENGTH, EMPTY) if run.changed.any() else None
    steps = make_axis("Images seen", (0, demo.LENGTH))
    groups = [(~run.changed & PLOTTED_MASK, EXCLUDED, "clean"), (run.changed & PLOTTED_MASK, EMPTY, "changed")]
    traces = [
        plot_points(STEPS[mask], run.p_values[mask].round(3), color, name, size=5, hoverinfo="skip")
        for mask, color, name in groups
    ]
    p_values = Chart(
        "p-value of every second image",
        traces,
        steps,
        make_axis("p-value", (-0.02, 1.02)),
        marks=[changed],
        height=HEIGHT,
    )
    thumbnails = [Thumbnail(run.images[step], color=EMPTY if run.changed[step] else None) for step in GALLERY_STEPS]
    note_text = format_note(run, state)
    alarm_stats = [
        Stat(f"{name} alarm", *format_alarm(alarm, run, state), COLORS[name]) for name, alarm in alarms.items()
    ]
    capital = render_capital(run, alarms, steps, changed, state.delta)
    return [
        Row([NamedBlock("p-values", p_values), NamedBlock("capital", capital)], [2, 3]),
        NamedBlock("capital", render_stats(*alarm_stats)),
        render_gallery(thumbnails, "Every 40th image in the stream", size=40),
        NamedBlock("capital", render_power_bet(run, alarms["Power"], state)),
        render_note(note_text, MULTIPLE) if note_text else None,
        NamedBlock("capital", lambda: render_false_alarms(state)),
    ]


def render_false_alarms(state: PageState) -> Html:
    false_alarms = demo.compute_false_alarm_rates(state.kappa, state.delta)
    return render_caption(
        f"False-alarm rates on {demo.CLEAN_STREAM_COUNT} streams with no change: "
        + ", ".join(f"{name.lower()} **{format_percent(rate)}**" for name, rate in false_alarms.items())
        + ". **Power** always bets on small p-values, and bets more when κ is small. **Mixture** averages over all κ. "
        "**Plug-in** bets that future p-values will be distributed like past ones. Each image is scored by the "
        "digit model's top label, so no true labels are needed."
    )


def render_capital(
    run: demo.MonitoredStream, alarms: dict[str, int | None], steps: Spec, changed: Spec | None, delta: float
) -> Chart:
    traces = []
    for name, log_capital in run.log_capital.items():
        powers, alarm = (log_capital / math.log(10)).round(2), alarms[name]
        traces.append(plot_line(STEPS, powers, COLORS[name], name, width=2, hoverinfo="skip"))
        if alarm is not None:
            marker = {"color": COLORS[name], "size": 11, "line": {"color": SURFACE, "width": 1.5}}
            traces.append(plot_points([alarm + 1], [powers[alarm]], COLORS[name], marker=marker, hoverinfo="x"))
    lowest = min(MIN_EXPONENT, min(capital.min() for capital in run.log_capital.values()) / math.log(10) - 1)
    highest, stride = max(MAX_EXPONENT, -lowest / 2), 2 * math.ceil(-lowest / 8)
    ticks = [stride * multiple for multiple in range(-4, 5)]
    tick_labels = [f"10<sup>{power}</sup>".replace("-", "−") if power else "1" for power in ticks]
    return Chart(
        "Capital of each martingale",
        traces,
        steps,
        make_axis("Capital", (lowest, highest), tickvals=ticks, ticktext=tick_labels),
        marks=[changed, plot_hline(-math.log10(delta), f"alarm at {format_alarm_level(delta)}")],
        height=HEIGHT,
    )


def format_alarm(alarm: int | None, run: demo.MonitoredStream, state: PageState) -> tuple[str, str]:
    if alarm is None:
        return "none", "the change was not detected" if run.changed.any() and state.start else "no change to detect"
    if not run.changed[: alarm + 1].any():
        return f"at {alarm + 1}", "a false alarm"
    return f"at {alarm + 1}", f"{alarm + 1 - state.start} images after the change"


def render_power_bet(run: demo.MonitoredStream, alarm: int | None, state: PageState) -> Html:
    step = demo.LENGTH - 1 if alarm is None else alarm
    p_value = format_decimal(run.p_values[step])
    factor = math.exp(power_martingale([float(p_value)], state.kappa)[0])
    return render_formula(
        f"At image {step + 1}, the power martingale is multiplied by κ × p^{{κ − 1}} = **{state.kappa:g}** × "
        f"**{p_value}**^{{{state.kappa:g} − 1}} = **{factor:,.2f}**",
        f"The alarm level is 1/δ = 1 / **{state.delta:g}** = **{format_alarm_level(state.delta)}**. With no change, "
        f"the probability of ever reaching it is at most **{state.delta:g}**",
    )


def format_alarm_level(delta: float) -> str:
    return f"{1 / delta:,.5g}"


def format_note(run: demo.MonitoredStream, state: PageState) -> str:
    if state.change == "clothes" and state.start == 0 and run.changed.any():
        return (
            "A stream that has clothes from the start is also exchangeable. These tests detect a change, not a bad "
            "model."
        )
    if state.change != "none" and not run.changed.any():
        return "With these settings no image is changed, so any alarm is a false alarm."
    return ""


LESSON = Lesson(
    path="exchangeability",
    question="How would you notice that the data has changed?",
    intro="The conformal guarantee requires **exchangeable** data, meaning that its order carries no information. You "
    "can test this as the data arrives, by betting against it.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Online p-values",
            "Each image gets a p-value relative to the images before it. The p-values are uniform while the stream is "
            "exchangeable, and drop once the digits start to rotate.",
            "p-values",
            controls=["start"],
        ),
        Step(
            "Bet on it",
            "A **test martingale** is the capital of a gambler who bets, at fair odds, that the p-values are not "
            "uniform. All three grow quickly after the change, and reaching 1/δ raises an alarm.",
            "capital",
            controls=["delta"],
        ),
        Step(
            "No change",
            "With no change, the capital drifts downwards. Draw new streams: on average, at most 1 in 100 ever "
            "reaches the alarm level.",
            "capital",
            {"change": "none"},
            controls=["seed"],
        ),
        Step(
            "A late change",
            "With a small κ, the power martingale bets heavily on every image. It loses so much on the clean digits "
            "that it takes a long time to recover, and is the last to raise an alarm.",
            "capital",
            {"change": "clothes", "kappa": 0.4, "start": 600},
            controls=["kappa"],
        ),
    ],
    free_play="Replace only some of the images with clothes. What is the smallest fraction that is still detected?",
    takeaway="The guarantee requires exchangeability, and you can test for it as the data arrives. However long you "
    "monitor the stream, the probability of ever raising a false alarm is at most δ.",
    guarantee="In an exchangeable stream, the smoothed online p-values are independent and uniform. Start with "
    "capital M = 1 and multiply it by f(p) at each step, where f is a density on [0, 1] that depends only "
    "on earlier p-values. By Ville's inequality, **P(M ever reaches 1/δ) ≤ δ**.\n\nThis holds for each "
    "martingale separately, not for whichever of the three raises an alarm first. Detection is not "
    "guaranteed. The plug-in martingale uses the density of past p-values, so it can miss a change that "
    "affects only their order. No martingale can detect a change that does not affect the scores.",
    references=[
        Reference(
            "Fedorova, Gammerman, Nouretdinov and Vovk",
            2012,
            "Plug-in martingales for testing exchangeability on-line",
            "https://arxiv.org/abs/1204.3251",
        )
    ],
    quiz=Quiz(
        "After 10,000 images there has been no alarm. Is the stream exchangeable?",
        [
            Answer("Yes, with probability 1 − δ", "δ limits false alarms. It says nothing about missed changes."),
            Answer("Not necessarily", "A change that does not affect the scores cannot be detected.", is_correct=True),
            Answer("No: the capital has fallen", "The capital normally falls when nothing has changed."),
        ],
    ),
)

if __name__ == "__main__":
    for change in demo.CHANGES:
        demo.simulate_stream(change, 400, 1, 0.5, 0)  # warm the cache, so that no control change waits for the network
    LESSON.show()
