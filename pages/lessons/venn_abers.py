"""Venn-Abers calibration of a miscalibrated model's probabilities."""

from ecpc_core.conformal.binary import Reliability
from ecpc_core.conformal.venn_abers import ProbabilityPair
from ecpc_core.demos import venn_abers as demo
from ecpc_ui.components import charts, palette
from ecpc_ui.components.blocks import Blocks, Stat, render_formula, render_note, render_stats
from ecpc_ui.components.controls import Seed, Slider
from ecpc_ui.components.markup import format_percent
from ecpc_ui.views.course.content import Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Reciprocal, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState

MODEL, CALIBRATED = palette.SERIES[0], palette.COVERED
DIAGONAL = charts.plot_line([0, 1], [0, 1], palette.TEXT, dash="dash", width=1.5, hoverinfo="skip")


class PageState(LessonState):
    temperature = Slider("Model temperature", 0.33, 0.15, 5.0, 0.01, log=True)
    lean = Slider("Model bias towards “odd”", 0.0, -3.0, 3.0, 0.1)
    n = Slider("Calibration examples", 1000, 1, demo.MAX_CALIBRATION, log=True)
    claim = Slider("Model output for one digit", 0.9, 0.01, 0.99, 0.01)
    seed = Seed("New calibration examples")
    boldness = Reciprocal("", "", "temperature")


def create_percent_axis(title: str) -> charts.Spec:
    return charts.make_axis(title, [-0.04, 1.04], tickformat=".0%")


def create_reliability_trace(diagram: Reliability, color: palette.Color, name: str) -> charts.Spec:
    marker = {"size": 3 + diagram.counts**0.28, "color": color, "opacity": 1}
    return charts.plot_line(diagram.predicted, diagram.observed, color, name, mode="lines+markers", marker=marker)


def render(state: PageState) -> Blocks:
    run = demo.simulate_calibration(state.n, state.temperature, state.lean, state.claim, state.seed)
    rounded = ProbabilityPair(run.probe.low.round(3), run.probe.high.round(3))
    low, high, merged = rounded.low, rounded.high, rounded.merged()
    diagram = charts.Chart(
        "Reliability diagram",
        [
            DIAGONAL,
            create_reliability_trace(run.raw, MODEL, "the model"),
            create_reliability_trace(run.calibrated, CALIBRATED, "Venn-Abers") if state.step > 1 else None,
        ],
        create_percent_axis("Predicted probability of “odd”"),
        create_percent_axis(f"Fraction odd, of {demo.N_TEST:,} new digits"),
        height=280,
    )
    mapping = charts.Chart(
        "The calibration map",
        [
            DIAGONAL,
            charts.plot_band(demo.RAW_PROBABILITIES, run.curve.low, run.curve.high, CALIBRATED, "p₀ to p₁"),
            charts.plot_line(demo.RAW_PROBABILITIES, run.curve.merged(), CALIBRATED, "merged"),
            charts.plot_line([state.claim] * 2, [low, high], palette.TEXT, mode="lines+markers"),
        ],
        create_percent_axis("Model probability"),
        create_percent_axis("Venn-Abers probability"),
        height=280,
        click=charts.SetSliders(x="claim"),
    )
    summary_stats = render_stats(
        Stat("Model calibration error", format_percent(run.raw.gap), "mean distance from the diagonal", MODEL),
        Stat("Venn-Abers calibration error", format_percent(run.calibrated.gap), "after merging p₀ and p₁", CALIBRATED),
        Stat(
            f"When the model says {state.claim:.0%}",
            f"{low:.1%} to {high:.1%}",
            f"p₁ − p₀ averages {format_percent(run.mean_width)} over all digits",
        ),
    )
    merging = (
        f"Merged p = p₁ / (1 − p₀ + p₁) = **{high:.3f}** / (1 − **{low:.3f}** + **{high:.3f}**) = **{merged:.3f}**"
    )
    return [
        render_named_row(diagram=diagram, repair=mapping),
        NamedBlock("repair", summary_stats),
        NamedBlock("repair", render_formula(merging)),
        render_note("The calibration digits are all odd or all even, so p₀ and p₁ stay far apart.")
        if run.one_outcome_only
        else None,
    ]


LESSON = Lesson(
    path="venn-abers",
    question="Can 70% be made to mean 70%?",
    intro="Probabilities are **calibrated** if events predicted at 70% happen 70% of the time. Here a model predicts "
    "whether a blurred digit is odd.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Overconfident",
            "A **reliability diagram** plots predicted probabilities against observed frequencies. A low "
            "**temperature** pushes the probabilities towards 0 and 1, away from the diagonal.",
            "diagram",
            controls=["temperature"],
        ),
        Step(
            "Two fits",
            "**Venn-Abers** fits an increasing step function to the calibration data (**isotonic regression**). It "
            "does this twice: with the new digit labelled even, which gives p₀, and labelled odd, which gives p₁.",
            "repair",
            controls=["claim"],
        ),
        Step(
            "Calibrated",
            "The calibrated curve is close to the diagonal, even for this underconfident and biased model. Change the "
            "bias: the green curve does not move, because only the order of the outputs matters.",
            "diagram",
            {"temperature": 2.5, "lean": 1.5},
            controls=["lean"],
        ),
        Step(
            "Little data",
            "With 30 calibration examples, p₀ and p₁ are far apart, which shows how little is known. Add examples, "
            "and they converge.",
            "repair",
            {"n": 30},
            controls=["n"],
        ),
    ],
    free_play="Set the temperature to 1, where the model is almost calibrated. With how few examples does "
    "Venn-Abers make it worse?",
    takeaway="For any model, the Venn-Abers probability that assumed the true label is perfectly calibrated. When the "
    "two probabilities are close, you can use either. When they are far apart, you need more data.",
    guarantee="Suppose that the calibration examples and (X, Y) are independent draws from one distribution, with Y "
    "either 0 or 1. Then p_{Y}, the probability that assumed the true label, is perfectly calibrated: **E[Y "
    "| p_{Y}] = p_{Y}**.\n\nYou do not know which of the two it is. The merged probability has no "
    "guarantee, and the pair is not a confidence interval for this digit's true probability.",
    references=[Reference("Vovk and Petej", 2014, "Venn-Abers predictors", "https://arxiv.org/abs/1211.0025")],
    quiz=Quiz(
        "Venn-Abers returns p₀ = 0.2 and p₁ = 0.8. What does that tell you?",
        [
            Answer("The true probability is surely between them", "The pair is not a confidence interval."),
            Answer(
                "Even has probability 0.2, and odd 0.8",
                "Both are probabilities of odd, under different assumed labels.",
            ),
            Answer(
                "Few calibration examples had an output like this",
                "That is why a single extra example changes the fit so much.",
                is_correct=True,
            ),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
