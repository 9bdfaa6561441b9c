"""Online conformal prediction with delayed and sparse labels (slow and lazy teachers)."""

import numpy as np

from ecpc_core.conformal.prediction import format_set
from ecpc_core.demos import online as demo
from ecpc_core.digits.datasets import DIGIT_CLASSES, mnist_test
from ecpc_ui.components.blocks import (
    Blocks,
    Html,
    Thumbnail,
    render_caption,
    render_formula,
    render_gallery,
    render_note,
)
from ecpc_ui.components.charts import Chart, make_axis, plot_band, plot_hline, plot_line
from ecpc_ui.components.controls import Seed, Slider, make_alpha_slider
from ecpc_ui.components.palette import COVERED, ERROR, EXCLUDED, MULTIPLE, TEXT
from ecpc_ui.components.set_summary import get_outcome_color
from ecpc_ui.views.course.content import TUTORIAL, Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState

STEPS = np.arange(1, demo.LENGTH + 1)
GALLERY_STEPS = (1, 10, 25, 50, 75, 100, 150, 200, 300, 400, 500, 600)
IMMEDIATE_FEEDBACK = demo.TeacherConfig()


class PageState(LessonState):
    alpha = make_alpha_slider(0.1)
    delay = Slider("Label delay", 0, 0, 300, 5, unit="digits")
    every = Slider("Label one digit in", 1, 1, 30)
    stops = Slider("Labels stop after", demo.LENGTH, 0, demo.LENGTH, 10, unit="digits")
    seed = Seed("New stream")


def render(state: PageState) -> Blocks:
    schedule = demo.TeacherConfig(state.delay, state.every, state.stops)
    run, ideal = (demo.simulate_online(item, state.alpha, state.seed) for item in (schedule, IMMEDIATE_FEEDBACK))
    (low, high), expected = demo.compute_error_band(state.alpha), state.alpha * demo.LENGTH
    errors, steps = int(run.missed.sum()), make_axis("Digits seen, n", (0, demo.LENGTH))
    error_chart = Chart(
        "Errors so far",
        [
            plot_band(demo.BAND_STEPS, low, high, COVERED, "expected range"),
            plot_line([0, demo.LENGTH], [0, expected], TEXT, "α·n", dash="dash", width=1.5),
            plot_line(STEPS, run.missed.cumsum(), ERROR, "this run", shape="hv"),
        ],
        steps,
        make_axis("Sets without the true label", (0, max(1.15 * high[-1], 1.05 * errors, 3))),
        height=270,
    )
    sizes = Chart(
        "Set size",
        [
            None
            if schedule == IMMEDIATE_FEEDBACK
            else plot_line(STEPS, ideal.set_sizes.round(2), EXCLUDED, "ideal teacher"),
            plot_line(STEPS, run.set_sizes.round(2), MULTIPLE, "this run"),
        ],
        steps,
        make_axis(f"Labels, mean of the last {demo.WINDOW} sets", (0, 10.3)),
        marks=[plot_hline(1, dash="dot")],
        height=270,
    )
    note_text = format_note(state, expected)
    return [
        render_named_row(errors=error_chart, sizes=sizes),
        render_formula(
            f"Expected errors = α × n = **{state.alpha:g}** × **{demo.LENGTH}** = **{expected:g}**. "
            f"This run made **{errors}**, and learned from **{run.label_counts[-1]}** labels."
        ),
        render_note(note_text, MULTIPLE) if note_text else None,
        NamedBlock("sizes", lambda: render_images(run)),
        render_caption(
            "Shuffled MNIST digits, classified by full conformal prediction with one nearest neighbour. The p-values "
            "are smoothed (ties are broken at random), so each step has an error probability of exactly α. The "
            "expected range contains 95% of the runs in which every label arrives immediately."
        ),
    ]


def render_images(run: demo.OnlineRun) -> Html:
    thumbnails = []
    for step in GALLERY_STEPS:
        set_mask, digit = run.sets[step - 1], mnist_test()[[run.rows[step - 1]]]
        lines = [f"n = {step}", format_set(set_mask, DIGIT_CLASSES, 3), "missed" if run.missed[step - 1] else ""]
        thumbnails.append(Thumbnail(digit.images[0], lines, get_outcome_color(set_mask, digit.labels[0])))
    return render_gallery(thumbnails, "Example digits and their sets", 56)


def format_note(state: PageState, expected: float) -> str:
    if state.stops == 0:
        return "With no labels at all, every p-value is just the random tie-breaker. The sets are valid but useless."
    if expected < 1:
        return (
            f"Less than one error is expected in {demo.LENGTH} digits, so the sets have to contain almost every label."
        )
    if state.stops == demo.LENGTH and (state.every > 1 or state.delay):
        return (
            "Sets based on the same labels have correlated errors, so a run can leave the expected range. The error "
            "rate still tends to α."
        )
    return ""


LESSON = Lesson(
    path="online",
    question="Does the guarantee hold while the model is still learning?",
    intro="In **online** prediction, the model starts with no data. It predicts a set for each digit, and then a "
    "**teacher** reveals the true label.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Steady errors",
            "Errors occur at rate α from the very first digit, however little the model knows. Draw new streams: the "
            "error count stays close to the dashed line.",
            "errors",
            controls=["seed"],
        ),
        Step(
            "Shrinking sets",
            "Learning shows up in the set size. The sets start with about nine labels and shrink towards one.",
            "sizes",
        ),
        Step(
            "A lazy teacher",
            "A **lazy** teacher labels only some digits, and a **slow** one labels them late. With a fifth of the "
            "labels, the sets shrink five times more slowly.",
            "sizes",
            {"every": 5},
            controls=["every"],
        ),
        Step(
            "No more labels",
            "If the labels stop, every later digit is compared with the same few examples. Draw new streams: each one "
            "now has its own error rate.",
            "errors",
            {"stops": 30},
            controls=["seed"],
        ),
    ],
    free_play="Delay the labels by 150 digits. Which gets worse, the number of errors or the set size?",
    takeaway="Errors occur at rate α from the very first digit, and learning shows up as smaller sets. A slow or lazy "
    "teacher only makes the sets larger, as long as labels keep arriving.",
    guarantee="If the stream is exchangeable and each label arrives before the next example, the smoothed p-values of "
    "the true labels are **independent and uniform**. So each step has an error probability of exactly α, "
    "and the number of errors in n steps follows Binomial(n, α).\n\nIf labels are delayed or skipped on a "
    "schedule that does not depend on the data, the error probability is still α at each step, but the "
    "errors are no longer independent. The error rate tends to α if the gaps between labels "
    "become small relative to the number of steps so far.",
    references=[
        TUTORIAL,
        Reference(
            "Nouretdinov and Vovk",
            2003,
            "Criterion of calibration for transductive confidence machine with limited feedback",
            "https://doi.org/10.1007/978-3-540-39624-6_21",
        ),
    ],
    quiz=Quiz(
        "After a million labelled digits the model is excellent. At α = 0.1, how often does its set miss?",
        [
            Answer("Almost never", "It still misses 10% of the time, more and more often with an empty set."),
            Answer(
                "One time in ten", "You chose the error rate. To benefit from a better model, lower α.", is_correct=True
            ),
            Answer(
                "As often as its top label is wrong", "Accuracy affects the size of the sets, not their error rate."
            ),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
