"""Correcting a known covariate shift by recalibration or by weighted conformal prediction."""

import numpy as np

from ecpc_core.conformal.prediction import format_set
from ecpc_core.conformal.significance import format_shortfall
from ecpc_core.demos import known_shift as demo
from ecpc_core.demos import shifted_digits
from ecpc_ui.components import charts
from ecpc_ui.components.blocks import Blocks, Html, Thumbnail, render_formula, render_gallery, render_note
from ecpc_ui.components.controls import Choice, Seed, Slider, make_alpha_slider
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.palette import COVERED, ERROR, EXCLUDED, MULTIPLE, TEXT
from ecpc_ui.components.set_summary import get_outcome_color, render_shortfall
from ecpc_ui.views.course.content import Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState

CORRECTIONS = {"none": "Uncorrected", "recalibrate": "Recalibrated", "weight": "Weighted"}
FAULTS = {"turned": "Rotated", "noisy": "Noisy"}
ASSUMED_PERCENTS = np.array([1, *range(5, 100, 5), 99])
HEIGHT, IMAGE_COUNT, GALLERY_STEP = 220, 10, 5


class PageState(LessonState):
    repair = Choice("Correction", "none", {"none": "None", "recalibrate": "Recalibrate", "weight": "Reweight"})
    now = Slider("Faulty digits now", 80, 0, 100, unit="%")
    before = Slider("Faulty at calibration", 10, 0, 90, unit="%")
    labelled = Slider("New labels for recalibration", 500, 10, 3000, log=True)
    assumed = Slider("Assumed faulty rate", 80, 1, 99, unit="%")
    fault = Choice("Faulty digits are", "turned", FAULTS)
    alpha = make_alpha_slider(0.1)
    seed = Seed()


def render_corrections(bars: dict[str, tuple[demo.PopulationMetrics, float]], alpha: float) -> charts.Chart:
    """Plot ``bars``, which maps each label to its outcome and effective calibration size, for the sampling error."""
    coverages, sizes, examples = np.array([(item.coverage, item.mean_set_size, n) for item, n in bars.values()]).T
    margin = 3 * np.sqrt(alpha * (1 - alpha) / examples)
    colors = [ERROR if is_short else COVERED for is_short in coverages < 1 - alpha - margin]
    labels = [
        f"{format_percent(coverage)}<br>{size:.1f} labels" for coverage, size in zip(coverages, sizes, strict=True)
    ]
    inside = {"textposition": "inside", "insidetextanchor": "start", "textangle": 0, "textfont": {"size": 14}}
    return charts.Chart(
        "Coverage and mean set size",
        [charts.plot_bars(list(bars), coverages, colors, text=labels) | inside],
        charts.make_axis(tickangle=0, tickfont={"size": 11.5}),
        charts.make_axis("Coverage", (0, 1.02), tickformat=".0%"),
        marks=[charts.plot_hline(1 - alpha, format_coverage(alpha))],
        legend=[("within sampling error", COVERED), ("too low", ERROR)],
        height=HEIGHT,
        layout={"margin": {"l": 58, "r": 4, "t": 12, "b": 26}, "bargap": 0.12},
    )


def render_weight_sweep(scenario: demo.ShiftScenario, state: PageState) -> charts.Chart:
    outcomes = [scenario.evaluate_weighted(assumed / 100) for assumed in ASSUMED_PERCENTS]
    chosen = scenario.evaluate_weighted(state.assumed / 100)
    sizes = [item.mean_set_size for item in outcomes]
    lowest = min(0.6, *(item.coverage - 0.02 for item in outcomes))
    right_axis = charts.make_axis(
        "Labels per set", (0, 10.2), overlaying="y", side="right", showgrid=False, fixedrange=True
    )
    return charts.Chart(
        "The effect of wrong weights",
        [
            charts.plot_line(ASSUMED_PERCENTS, [item.coverage for item in outcomes], COVERED, "coverage"),
            charts.plot_line(ASSUMED_PERCENTS, sizes, MULTIPLE, "set size", yaxis="y2", dash="dash"),
            charts.plot_points([state.assumed], [chosen.coverage], TEXT, size=12, cliponaxis=False),
        ],
        charts.make_axis(f"Assumed fraction of {FAULTS[state.fault].lower()} digits", (0, 100), ticksuffix="%"),
        charts.make_axis("Coverage", (max(lowest, 0), 1.01), tickformat=".0%"),
        marks=[charts.plot_hline(1 - state.alpha), charts.plot_vline(state.now, "actual", EXCLUDED, "solid")],
        height=HEIGHT,
        click=charts.SetSliders(x="assumed"),
        layout={
            "yaxis2": right_axis | {"zeroline": False, "tickmode": "linear", "dtick": 2},
            "margin": {"l": 58, "r": 42, "t": 20, "b": 44},
        },
    )


def render_images(scenario: demo.ShiftScenario, outcome: demo.PopulationMetrics, repair: str) -> Html:
    thumbnails = []
    for image, scanner, row in scenario.sample_images(IMAGE_COUNT):
        set_mask = scenario.scores[scanner, row] <= outcome.thresholds[scanner]
        true_label = shifted_digits.load_labels()[row]
        lines = [format_set(set_mask, range(10), 3), "covered" if set_mask[true_label] else f"misses {true_label}"]
        thumbnails.append(Thumbnail(image, lines, get_outcome_color(set_mask, true_label)))
    return render_gallery(thumbnails, f"{CORRECTIONS[repair]}: digits after the shift, and their sets", size=56)


def render_calculation(state: PageState, scenario: demo.ShiftScenario, outcome: demo.PopulationMetrics) -> Html:
    now, assumed, before = state.now / 100, state.assumed, state.before
    for digits in range(1, 6):  # add decimals until the displayed sum equals the bar's label
        clean, shifted = outcome.coverages.round(digits + 2)
        if (total := f"{(1 - now) * clean + now * shifted:.1%}") == f"{outcome.coverage:.1%}":
            break
    mixed = (
        f"Coverage = clean + {FAULTS[state.fault].lower()} = **{1 - now:.2f}** × **{clean:.{digits}%}** + "
        f"**{now:.2f}** × **{shifted:.{digits}%}** = **{total}**"
    )
    if state.repair != "weight":
        return render_formula(mixed)
    clean_weight, shifted_weight = scenario.compute_weights(assumed / 100)
    ratio = f"**{assumed}%** / **{before}%** = **{shifted_weight:.2f}**" if before else "**∞**"
    return render_formula(
        f"Weight = new fraction / old fraction. Clean: **{100 - assumed}%** / **{100 - before}%** = "
        f"**{clean_weight:.2f}**. {FAULTS[state.fault]}: {ratio}",
        f"The effective sample size of the {demo.N_CALIBRATION:,} weighted examples, (Σw)² / Σw², is "
        f"**{scenario.compute_effective_size(assumed / 100):,.0f}**",
        mixed,
    )


def render(state: PageState) -> Blocks:
    scenario = demo.ShiftScenario(state.fault, state.before / 100, state.now / 100, state.alpha, state.seed)
    assumed = state.assumed / 100
    outcomes = {
        "none": (scenario.evaluate_uncorrected(), float(demo.N_CALIBRATION)),
        "recalibrate": (scenario.evaluate_recalibrated(state.labelled), state.labelled),
        "weight": (scenario.evaluate_weighted(assumed), scenario.compute_effective_size(assumed)),
    }
    corrections = list(CORRECTIONS)[: state.step]
    bars = {"Before": (scenario.evaluate_unshifted(), float(demo.N_CALIBRATION))}
    bars |= {CORRECTIONS[key]: outcomes[key] for key in corrections}
    outcome, n = outcomes[state.repair][0], state.labelled if state.repair == "recalibrate" else demo.N_CALIBRATION
    is_outweighed = np.isinf(outcome.thresholds).any() and not format_shortfall(n, state.alpha)
    outweighed = "If a new digit has more than a fraction α of the total weight, its set contains every label."
    return [
        render_named_row(
            repairs=render_corrections(bars, state.alpha), guesses=lambda: render_weight_sweep(scenario, state)
        ),
        render_shortfall(format_shortfall(n, state.alpha)),
        NamedBlock(
            "pictures" if state.step >= GALLERY_STEP else "repairs", render_images(scenario, outcome, state.repair)
        ),
        render_note(outweighed, MULTIPLE) if is_outweighed else None,
        render_calculation(state, scenario, outcome),
    ]


LESSON = Lesson(
    path="known-shift",
    question="The data has shifted. Can we restore the guarantee?",
    intro="A simple model classifies digits from two scanners. The faulty one rotates them by 30°, and more and more "
    "digits come from it. This is a **covariate shift**.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "The shift",
            "At calibration, 10% of the digits were rotated. Now 80% are. Coverage falls far below the target, and "
            "there is no warning: the sets are as small as before.",
            "repairs",
            controls=["now"],
        ),
        Step(
            "Recalibrate",
            "Label 500 of the new digits and calibrate on those. This corrects any shift, as long as the data does "
            "not change again. The model has not improved, so the sets have to grow.",
            "repairs",
            {"repair": "recalibrate"},
            controls=["labelled"],
        ),
        Step(
            "Or reweight",
            "**Weighted conformal prediction** needs no new labels. It weights each old example by how much more "
            "common its kind has become. This is valid if only the proportions have changed, and you know by how much.",
            "repairs",
            {"repair": "weight"},
            controls=["seed"],
        ),
        Step(
            "Wrong weights",
            "If you assume 30% when the real rate is 80%, coverage is too low again, and nothing warns you. If you "
            "assume too much, the sets are larger than necessary.",
            "guesses",
            {"repair": "weight", "assumed": 30},
            controls=["assumed"],
        ),
        Step(
            "Never seen",
            "If the calibration set had no rotated digits, there is nothing to reweight. A rotated digit gets "
            "infinite weight, and its set contains all ten labels. Only new labelled data can help.",
            "pictures",
            {"repair": "weight", "before": 0},
            controls=["before"],
        ),
    ],
    free_play="Reweight with 2% faulty digits at calibration, and draw several samples. How many new labels would "
    "give equally stable results?",
    takeaway="You can correct a shift with new labels, or with weights if you know exactly how the proportions have "
    "changed. Either way, the sets grow to reflect the model's errors. Wrong weights fail without warning.",
    guarantee="**Recalibration** is ordinary split conformal prediction: if the new calibration examples and (X, Y) "
    "are exchangeable, P(Y ∈ C(X)) ≥ 1 − α.\n\n**Weighting.** Suppose that the examples are independent and "
    "the distribution of Y given X is unchanged, and let w(x) be the true ratio of the new density of X to "
    f"the old one. With p(y) = (w(X) + Σ w(X_{{i}}) 1[s_{{i}} ≥ s(X, y)]) / (w(X) + Σ w(X_{{i}})), the set "
    "of labels with p(y) > α satisfies **P(Y ∈ C(X)) ≥ 1 − α**, on average over calibration sets. Here X is "
    "an image together with its scanner, which is why w is known. **Estimated weights have no such "
    "guarantee**, and it also fails if the scanner starts to rotate digits further.\n\nCalibration digits "
    f"are sampled from {shifted_digits.POPULATION_SIZE:,} held-out digits, and coverage is measured on all "
    "of them.",
    references=[
        Reference(
            "Tibshirani, Barber, Candès and Ramdas",
            2019,
            "Conformal prediction under covariate shift",
            "https://arxiv.org/abs/1904.06019",
        )
    ],
    quiz=Quiz(
        "Which of these changes can reweighting correct without new labels?",
        [
            Answer(
                "A new camera, unlike any in the calibration set", "No old example is representative of its images."
            ),
            Answer(
                "Doctors now label the same scans differently",
                "Reweighting assumes that the labels of a given input do not change.",
            ),
            Answer(
                "Older patients rise from 20% to a known 60%",
                "Only the proportions have changed, and the ratio is known.",
                is_correct=True,
            ),
            Answer(
                "Any change, if the calibration set is large",
                "More old examples tell you nothing about new kinds of input.",
            ),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
