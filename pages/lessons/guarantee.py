"""Coverage over 1,000 random splits, compared with its exact beta-binomial distribution."""

from ecpc_core.conformal.significance import format_shortfall
from ecpc_core.demos import guarantee as demo
from ecpc_core.demos.pool import CLOTHES_MODEL
from ecpc_ui.components import charts, palette
from ecpc_ui.components.blocks import Blocks, Html, Stat, render_formula, render_stats
from ecpc_ui.components.controls import Choice, Seed, Slider, make_alpha_slider
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.views.course.content import CONDITIONAL_VALIDITY, GENTLE_INTRODUCTION, Answer, Quiz
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState

MODELS = {
    CLOTHES_MODEL: "Clothes: neural network",
    "mnist": "Digits: neural network",
    "mnist-logistic": "Digits: logistic regression",
    demo.RANDOM_MODEL: "Random scores",
}
HEIGHT = 270


class PageState(LessonState):
    n = Slider("Calibration examples, n", 100, 1, demo.MAX_CALIBRATION, log=True)
    m = Slider("Test examples, m", 1000, 1, demo.MAX_TEST, log=True)
    alpha = make_alpha_slider(0.1)
    quality = Choice("Model", CLOTHES_MODEL, MODELS)
    seed = Seed("Draw 1,000 new splits")


def render_histogram(trials: demo.CoverageTrials, alpha: float) -> charts.Chart:
    x, color = trials.bin_centers, palette.COVERED.with_opacity(0.6)
    bars = charts.plot_bars(x, trials.observed, color, "measured", width=0.9 * trials.bin_width)
    line = charts.plot_line(x, trials.predicted, palette.TEXT, "theory", width=2, mode="lines+markers")
    return charts.Chart(
        f"{demo.SPLIT_COUNT:,} random splits",
        [bars, line | {"marker": {"size": 4}}],
        charts.make_axis("Coverage on the test examples", tickformat=".3~%"),
        charts.make_axis("Splits", rangemode="tozero"),
        marks=[charts.plot_vline(1 - alpha, "1 − α")],
        height=HEIGHT,
    )


def render_funnel(trials: demo.CoverageTrials, state: PageState) -> charts.Chart:
    sizes, low, high = demo.compute_coverage_funnel(state.m, state.alpha)
    return charts.Chart(
        "Sampling error shrinks with n",
        [
            charts.plot_band(sizes, low, high, palette.COVERED, "95% of splits"),
            charts.plot_line([state.n] * 2, trials.central_range, palette.COVERED, width=4, mode="lines+markers"),
        ],
        charts.make_axis("Calibration examples", [0.9, 1.15 * demo.MAX_CALIBRATION], log=True),
        charts.make_axis("Coverage", tickformat=".3~%"),
        marks=[charts.plot_hline(1 - state.alpha)],
        height=HEIGHT,
        click=charts.SetSliders(x="n"),
    )


def render_summary(trials: demo.CoverageTrials, alpha: float) -> Html:
    low, high = trials.central_range
    coverage, empty_rate = format_percent(trials.coverages.mean()), format_percent(trials.empty_rate, 0)
    return render_stats(
        Stat("Mean coverage", coverage, f"guaranteed: {format_coverage(alpha)}", palette.COVERED),
        Stat("Mean set size", f"{trials.mean_set_size:.2f}", f"of 10; {empty_rate} are empty"),
        Stat("Expected range", f"{100 * low:.1f}–{format_percent(high)}", "for 95% of splits"),
        Stat("Splits below 1 − α", format_percent(trials.undercoverage_rate, 0), "from sampling error alone"),
    )


def render(state: PageState) -> Blocks:
    trials = demo.simulate_coverage(state.quality, state.n, state.m, state.alpha, state.seed)
    shortfall_message = format_shortfall(state.n, state.alpha)
    expected, observed = format_percent(trials.expected, 2), format_percent(trials.coverages.mean(), 2)
    distribution = (
        "The number covered follows BetaBinomial(m, k, n + 1 − k) = "
        f"BetaBinomial(**{state.m}**, **{trials.rank}**, **{state.n + 1 - trials.rank}**)"
    )
    return [
        render_named_row(
            [3, 2], splits=render_histogram(trials, state.alpha), funnel=lambda: render_funnel(trials, state)
        ),
        NamedBlock("figures", render_summary(trials, state.alpha)),
        render_formula(
            f"Expected coverage = rank k / (n + 1) = **{trials.rank:,}** / **{state.n + 1:,}** = "
            f"**{expected}**. These splits average **{observed}**",
            *([] if shortfall_message or state.step == 1 else [distribution]),
        ),
        render_shortfall(shortfall_message),
    ]


LESSON = Lesson(
    path="guarantee",
    question="What exactly is guaranteed?",
    intro="Shuffle real images, calibrate on n of them, and measure coverage on m others. That is one **split**. "
    "Shuffling makes the images **exchangeable** (every ordering is equally likely), which is the only "
    "assumption.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "On average",
            "Here are a thousand splits with a target of 90%. Their **mean** coverage meets the guarantee, but many "
            "individual splits fall below it through sampling error.",
            "splits",
            controls=["seed"],
        ),
        Step(
            "Exact distribution",
            "The curve is not fitted to the bars. It is the **beta-binomial** distribution, which depends only on n, "
            "m and α. With 20 calibration examples, a single split can be far from the target.",
            "splits",
            {"n": 20},
            controls=["n"],
        ),
        Step(
            "More examples",
            "More calibration examples reduce the sampling error, but do not increase coverage. At n = 2,000, most of "
            "the remaining spread comes from the 1,000 test examples.",
            "funnel",
            {"n": 2000},
            controls=["n"],
        ),
        Step(
            "Any model",
            "This model scores labels at random, yet its coverage has the same distribution. The price is that its "
            "sets contain nine of the ten labels. Try the other models.",
            "figures",
            {"quality": demo.RANDOM_MODEL},
            controls=["quality"],
        ),
    ],
    free_play="How many calibration examples keep the expected range within 87% to 93%? What happens with n = 5?",
    takeaway="For any model, coverage is at least 1 − α on average over calibration sets. More calibration examples "
    "bring your own result closer to that average. A better model gives smaller sets, not higher coverage.",
    guarantee="Let k = ⌈(n + 1)(1 − α)⌉ ≤ n, and assume that there are no tied scores. For exchangeable examples, the "
    "**marginal coverage** is exactly **k / (n + 1) ≥ 1 − α**.\n\nIf the examples are also independent, the "
    "coverage given the calibration set follows Beta(k, n + 1 − k), and the number covered among m test "
    "examples follows BetaBinomial(m, k, n + 1 − k). Ties can only increase coverage.",
    references=[CONDITIONAL_VALIDITY, GENTLE_INTRODUCTION],
    quiz=Quiz(
        "You ask for 90% coverage with 100 calibration examples, and measure 87% on 1,000 new ones. What can you "
        "conclude?",
        [
            Answer("The code is broken: 90% was guaranteed", "The guarantee is about the mean over calibration sets."),
            Answer("The data cannot be exchangeable", "It could be: in step 1, shuffled data often gives 87%."),
            Answer("The model is too weak", "A weak model gives larger sets, but the same coverage."),
            Answer(
                "Nothing: this is ordinary sampling error",
                "87% is well inside the expected range for n = 100.",
                is_correct=True,
            ),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
