"""Conformal risk control for multi-label images of several digits."""

import numpy as np

from ecpc_core.conformal.prediction import format_set
from ecpc_core.conformal.risk import RiskControl
from ecpc_core.demos import risk_control as demo
from ecpc_ui.components import charts
from ecpc_ui.components.blocks import Blocks, Html, Stat, Thumbnail, render_formula, render_gallery, render_stats
from ecpc_ui.components.controls import Choice, Seed, Slider, Toggle, make_alpha_slider
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.palette import COVERED, ERROR, EXCLUDED, SINGLE, TEXT
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.views.course.content import Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.number_format import format_signed

LOSSES = {"share": "Fraction of digits missed", "any": "Any digit missed"}
HEIGHT, IMAGE_COUNT = 220, 8


class PageState(LessonState):
    calibrated = Toggle("Let calibration choose λ", False)
    threshold = Slider("Threshold λ", 0.5, 0, 1, 0.005, when=("calibrated", {"0"}))
    alpha = make_alpha_slider(0.1)
    n = Slider("Calibration images", 100, 5, 300)
    loss = Choice("Loss", "share", LOSSES)
    seed = Seed()


def render_images(threshold: float, seed: int) -> Html:
    dataset, thumbnails = demo.generate_images(), []
    for index in np.random.default_rng([seed, demo.REPEAT_COUNT]).integers(demo.N_IMAGES, size=IMAGE_COUNT).tolist():
        set_mask, present = dataset.scores[index] <= threshold, dataset.present[index]
        missed = np.flatnonzero(present & ~set_mask)
        outcome = f"misses {', '.join(map(str, missed))}" if len(missed) else "all found"
        color = ERROR if len(missed) else COVERED
        thumbnails.append(Thumbnail(dataset.load_image(index), [format_set(set_mask, range(10), 8), outcome], color))
    return render_gallery(
        thumbnails, f"Which digits are in the image? Sets at λ = {format_signed(threshold, 3)}", size=72
    )


def render_risk(state: PageState, control: RiskControl, threshold: float) -> charts.Chart:
    clipped, adjusted_name = min(threshold, 1), f"estimate from {state.n} images, adjusted"
    return charts.Chart(
        "The risk falls as λ grows",
        [
            charts.plot_line(demo.THRESHOLDS, demo.compute_true_risk(state.loss).round(4), EXCLUDED, "true"),
            charts.plot_line(demo.THRESHOLDS, control.adjusted_risk.round(4), SINGLE, adjusted_name, shape="hv"),
            charts.plot_points(
                [clipped], [demo.interpolate_risk(state.loss, threshold)], TEXT, size=11, cliponaxis=False
            ),
        ],
        charts.make_axis("Threshold λ", (0, 1)),
        charts.make_axis(LOSSES[state.loss], (0, 0.55 if state.loss == "share" else 0.9), tickformat=".0%"),
        marks=[charts.plot_hline(state.alpha, "α"), charts.plot_vline(clipped, "λ", dash="dot")],
        height=HEIGHT,
        click=None if state.calibrated else charts.SetSliders(x="threshold"),
    )


def render_repeats(state: PageState) -> charts.Chart:
    risks = demo.simulate_risks(state.loss, state.n, state.alpha, state.seed)
    width, above = max(2 * state.alpha, risks.max()) / 24, risks > state.alpha
    edges = state.alpha + width * np.arange(-12, 25)
    error = 2 * risks.std(ddof=1) / np.sqrt(demo.REPEAT_COUNT)
    return charts.Chart(
        f"{demo.REPEAT_COUNT} calibrations: mean risk {format_percent(risks.mean())} ± {format_percent(error)}",
        [
            charts.plot_bars(edges[:-1], np.histogram(risks[mask], edges)[0], color, name, width=0.9 * width, offset=0)
            for mask, color, name in ((~above, COVERED, "at most α"), (above, ERROR, f"{above.sum()} above"))
        ],
        charts.make_axis("True risk", (0, 25 * width), tickformat=".3~%"),
        charts.make_axis("Calibrations"),
        marks=[charts.plot_vline(state.alpha, "α")],
        height=HEIGHT,
        layout={"barmode": "stack"},
    )


def render_summary(loss: str, threshold: float) -> Html:
    def create_risk_stat(key: str, label: str, note: str) -> Stat:
        return Stat(
            label, format_percent(float(demo.interpolate_risk(key, threshold))), note, SINGLE if key == loss else None
        )

    extra_digits = demo.generate_images().compute_mean_false_positives(threshold)
    return render_stats(
        create_risk_stat("share", "False negative rate", "of an image's digits are missed"),
        create_risk_stat("any", "Any digit missed", f"of all {demo.N_IMAGES:,} images"),
        Stat("Extra digits", f"{extra_digits:.2f}", "false positives per set"),
    )


def render_calculation(state: PageState, control: RiskControl, threshold: float) -> Html:
    def format_adjusted_risk(index: int) -> str:
        total = round(control.risk[index] * state.n, 2)
        return (
            f"At λ = {demo.THRESHOLDS[index]:.3f}: (total loss + 1) / (n + 1) = (**{total:.2f}** + 1) / "
            f"(**{state.n}** + 1) = **{(total + 1) / (state.n + 1):.2%}**"
        )

    index = demo.find_threshold_index(threshold)
    if not state.calibrated or np.isinf(threshold):
        return render_formula(format_adjusted_risk(index))
    lower = [f"{format_adjusted_risk(index - 1)}, which is too high"] if index else []
    return render_formula(*lower, f"{format_adjusted_risk(index)}, the first value that is at most α")


def render(state: PageState) -> Blocks:
    control = demo.calibrate_risk(state.loss, state.n, state.seed)
    manual_threshold = demo.THRESHOLDS[demo.find_threshold_index(state.threshold)]
    threshold = control.threshold(state.alpha) if state.calibrated else manual_threshold
    return [
        render_named_row(risk=render_risk(state, control, threshold), repeats=lambda: render_repeats(state)),
        NamedBlock("risk", render_calculation(state, control, threshold)),
        NamedBlock("pictures", render_images(threshold, state.seed)),
        render_shortfall(control.format_shortfall(state.alpha)) if state.calibrated else None,
        NamedBlock("summary" if state.step >= len(LESSON.steps) else "pictures", render_summary(state.loss, threshold)),
    ]


LESSON = Lesson(
    path="risk-control",
    question="What if an answer can be partly wrong?",
    intro="When an image has several true labels, a set can miss some or all of them. **Conformal risk control** "
    "bounds the average of any **loss** that decreases as the sets grow. This average is called the **risk**.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Several labels",
            "A weak model classifies each quarter of the image. A digit is in the set if its score, 1 − its highest "
            "probability, is at most λ. Increase λ: fewer digits are missed, but there are more false positives.",
            "pictures",
            controls=["threshold"],
        ),
        Step(
            "Choose λ",
            "The loss of an image is the fraction of its digits that are missed. Average it over 100 labelled images "
            "plus one imaginary image with a loss of 1. Choose the smallest λ for which this average is at most α.",
            "risk",
            {"calibrated": True},
            controls=["alpha"],
        ),
        Step(
            "On average",
            "Repeat this with new calibration images. The mean risk is just below α, as guaranteed, but many "
            "individual calibrations are above it. More images reduce the spread.",
            "repeats",
            {"calibrated": True},
            controls=["n"],
        ),
        Step(
            "Another loss",
            "If the loss is 1 whenever any digit is missed, you get ordinary conformal prediction again. It is "
            "stricter, and gives more false positives. Choose the loss that reflects the real cost of errors.",
            "summary",
            {"calibrated": True, "loss": "any"},
            controls=["loss"],
        ),
    ],
    free_play="Let calibration choose λ from 8 images, then from 9. Why can 8 never be enough at α = 0.1?",
    takeaway="Conformal methods are not limited to coverage. Any bounded loss that decreases as the threshold grows "
    "can be kept at or below α on average. Anything that is not in the loss, such as extra labels, is not "
    "controlled.",
    guarantee="Suppose that each example's loss L(λ) lies between 0 and 1, never increases with λ, and is 0 when the "
    f"set contains everything. Let λ̂ be the smallest value on a fixed grid with (L_{{1}}(λ) + … + "
    f"L_{{n}}(λ) + 1) / (n + 1) ≤ α. If the n calibration examples and the new one are exchangeable, then "
    f"**E[L_{{n+1}}(λ̂)] ≤ α**.\n\nThe expectation is also over the calibration set, so it does not bound "
    "the risk of one calibration, or the loss of one image. The fraction of a set's labels that are wrong "
    "can increase with λ, so it cannot be controlled this way.\n\nCalibration images are sampled from "
    f"{demo.N_IMAGES:,} images made of held-out digits, and the true risk is the mean over all of them.",
    references=[
        Reference(
            "Angelopoulos, Bates, Fisch, Lei and Schuster",
            2024,
            "Conformal risk control",
            "https://arxiv.org/abs/2208.02814",
        )
    ],
    quiz=Quiz(
        "The false negative rate is controlled at α = 0.1. What is guaranteed?",
        [
            Answer("90% of images have all their digits found", "That is the stricter loss, “any digit missed”."),
            Answer(
                "No image has over 10% of its digits missed", "It is an average. One image can have them all missed."
            ),
            Answer("90% of the digits in a set are really there", "Extra digits cost nothing under this loss."),
            Answer(
                "On average, at most 10% of an image's digits are missed",
                "The average is over both new images and calibration sets.",
                is_correct=True,
            ),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
