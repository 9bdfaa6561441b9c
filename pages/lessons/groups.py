"""Coverage within classes and groups, with one threshold and with Mondrian calibration."""

from ecpc_core.conformal.significance import examples_needed, format_shortfall
from ecpc_core.demos import groups as demo
from ecpc_ui.components.blocks import Blocks, Html, Stat, render_caption, render_formula, render_stats
from ecpc_ui.components.charts import Chart, Spec, make_axis, plot_bars, plot_hline
from ecpc_ui.components.controls import Choice, Slider, Toggle, make_alpha_slider
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.palette import COVERED, ERROR, EXCLUDED, SERIES, Color
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.views.course.content import CONDITIONAL_VALIDITY, Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState

POPULATIONS = {
    "clothes": "Clothes, by class",
    "digits": "Digits, by class",
    "fates": "Titanic, by outcome",
    "passengers": "Titanic, by sex and ticket class",
}
HEIGHT = 270


class PageState(LessonState):
    mondrian = Toggle("Mondrian (one threshold each)", False)
    population = Choice("Categories", "clothes", POPULATIONS)
    alpha = make_alpha_slider(0.1)
    n = Slider("Calibration examples", demo.MAX_CALIBRATION, 1, demo.MAX_CALIBRATION, log=True)


def create_category_axis(names: tuple[str, ...]) -> Spec:
    return make_axis(dtick=1, tickangle=-50 if len("".join(names)) > 20 else 0)


def choose_colors(result: demo.CategoryMetrics, alpha: float) -> list[Color]:
    return [
        ERROR if is_short else COVERED if coverage >= 1 - alpha else EXCLUDED
        for coverage, is_short in zip(result.coverages, result.is_undercovered, strict=True)
    ]


def render_coverage(comparison: demo.GroupComparison, result: demo.CategoryMetrics, alpha: float) -> Chart:
    nominal, lowest = 1 - alpha, min(comparison.pooled.coverages.min(), comparison.mondrian.coverages.min(), 1 - alpha)
    colors = choose_colors(result, alpha)
    values = {
        "text": [format_percent(coverage, 0) for coverage in result.coverages],
        "textposition": "outside",
        "cliponaxis": False,
    }
    return Chart(
        "Coverage in each category",
        [plot_bars(comparison.names, result.coverages - nominal, colors, base=nominal) | values],
        create_category_axis(comparison.names),
        make_axis("Coverage", [lowest - 0.15 * (1 - lowest) - 0.002, 1 + 0.05 * (1 - lowest)], tickformat=".3~%"),
        marks=[plot_hline(nominal)],
        legend=[("on target", COVERED), ("within sampling error", EXCLUDED), ("too low", ERROR)],
        height=HEIGHT,
        layout={"margin": {"l": 58, "r": 12, "t": 20, "b": 70}},
    )


def render_sizes(comparison: demo.GroupComparison) -> Chart:
    largest = max(comparison.pooled.set_sizes.max(), comparison.mondrian.set_sizes.max(), 1)
    return Chart(
        "Mean set size",
        [
            plot_bars(comparison.names, comparison.pooled.set_sizes, EXCLUDED, "one threshold"),
            plot_bars(comparison.names, comparison.mondrian.set_sizes, SERIES[0], "Mondrian"),
        ],
        create_category_axis(comparison.names),
        make_axis("", [0, 1.05 * largest]),
        height=HEIGHT,
        layout={"margin": {"l": 34, "r": 12, "t": 20, "b": 70}},
    )


def render_calculation(names: tuple[str, ...], result: demo.CategoryMetrics) -> Html:
    worst = result.coverages.argmin()
    covered, cases = result.covered[worst], result.counts[worst]
    others_covered, other_cases = result.covered.sum() - covered, result.counts.sum() - cases
    worst_coverage = format_percent(covered / cases)
    return render_formula(
        f"Lowest (“{names[worst]}”): covered / cases = **{covered:,}** / **{cases:,}** = **{worst_coverage}**",
        f"Overall: (**{covered:,}** + **{others_covered:,}**) / (**{cases:,}** + **{other_cases:,}**) = "
        f"**{format_percent(result.coverage)}**",
    )


def render(state: PageState) -> Blocks:
    comparison = demo.compare_groups(state.population, state.n, state.alpha)
    result = comparison.mondrian if state.mondrian else comparison.pooled
    shortfall_message = format_shortfall(state.n, state.alpha)
    if state.mondrian and comparison.undersized_count and not shortfall_message:
        shortfall_message = (
            f"Each category now needs at least {examples_needed(state.alpha):,} calibration examples of its own. With "
            f"fewer, no label can be ruled out for it. Here that typically affects {comparison.undersized_count} of "
            f"the {len(comparison.names)} categories."
        )
    nominal = f"guaranteed: {format_coverage(state.alpha)}"
    summary_stats = render_stats(
        Stat("Overall coverage", format_percent(result.coverage), nominal, COVERED),
        Stat("Mean set size", f"{result.set_size:.2f}", f"{format_percent(result.empty_rate, 0)} of sets are empty"),
        Stat("Thresholds", str(len(comparison.names) if state.mondrian else 1)),
    )
    return [
        render_named_row(
            [3, 2], coverage=render_coverage(comparison, result, state.alpha), sizes=render_sizes(comparison)
        ),
        render_calculation(comparison.names, result),
        render_shortfall(shortfall_message),
        NamedBlock("sizes", summary_stats),
        render_caption(
            f"Totals over {demo.SPLIT_COUNT} random splits with {demo.N_TEST} test examples each. Clothes are "
            "classified by a neural network, and digits and passengers by linear models."
        ),
    ]


LESSON = Lesson(
    path="groups",
    question="Covered on average, but who is left out?",
    intro="The guarantee is **marginal**: it is an average over all cases. A single threshold can overcover the easy "
    "cases and undercover the hard ones.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Uneven coverage",
            "Overall, these sets have the guaranteed 90% coverage. But trousers and bags are almost always covered, "
            "while shirts are missed far more often.",
            "coverage",
        ),
        Step(
            "Mondrian",
            "**Mondrian** calibration gives each category its own threshold. When the categories are classes, it is "
            "called **per-class calibration**. Now every class is on target, up to sampling error. Switch it off and "
            "on to compare.",
            "coverage",
            {"mondrian": True},
            controls=["mondrian"],
        ),
        Step(
            "The price",
            "The hard classes now have higher thresholds, so shirts and similar clothes get larger sets. Lower α, and "
            "the difference grows.",
            "sizes",
            {"mondrian": True},
            controls=["alpha"],
        ),
        Step(
            "Too little data",
            "Each category now needs enough examples of its own. With only about six per class, most labels can never "
            "be ruled out.",
            "sizes",
            {"mondrian": True, "n": 60},
            controls=["n"],
        ),
        Step(
            "Other groups",
            "A category can be any group that you define in advance. On the Titanic, a single threshold undercovers "
            "some groups of passengers. Switch Mondrian on to fix that.",
            "coverage",
            {"population": "passengers"},
            controls=["mondrian"],
        ),
    ],
    free_play="Choose “Titanic, by outcome”. Which outcome is missed more often, and how much larger do the sets get "
    "when you fix it?",
    takeaway="The standard guarantee is an average over all cases. Mondrian calibration extends it to each category "
    "that you define in advance, but needs more calibration examples and often gives larger sets. No useful "
    "method can guarantee coverage for each individual.",
    guarantee="Before calibration, fix a category g(x, y), such as the label or a group that x belongs to. Rank each "
    "candidate among the calibration examples in its own category. For exchangeable examples, **P(Y ∈ C(X) "
    "| g(X, Y) = c) ≥ 1 − α for every category c**.\n\nThis says nothing about other groups, or about "
    "subgroups of a category. For continuous inputs, coverage conditional on each x is impossible without "
    "further assumptions, unless the sets are uninformative.",
    references=[
        CONDITIONAL_VALIDITY,
        Reference(
            "Barber, Candès, Ramdas and Tibshirani",
            2019,
            "The limits of distribution-free conditional predictive inference",
            "https://arxiv.org/abs/1903.04684",
        ),
    ],
    quiz=Quiz(
        "One patient in a hundred is ill. Could sets with 95% coverage miss every one of them?",
        [
            Answer(
                "Yes",
                "They are only 1% of cases, well within the 5% allowed. Use per-class calibration.",
                is_correct=True,
            ),
            Answer("No: each patient is covered with probability 95%", "95% is the average over patients."),
            Answer(
                "Only with a small calibration set", "More examples make the average more stable, but not more even."
            ),
            Answer("Only if the data has shifted", "Step 1 shows an undercovered class on perfectly shuffled data."),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
