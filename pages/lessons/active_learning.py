"""Active learning that queries the points whose two largest p-values are close."""

from ecpc_core.demos import active_learning as demo
from ecpc_ui.components.blocks import Blocks, Html, Stat, render_caption, render_formula, render_note, render_stats
from ecpc_ui.components.charts import Chart, SetSliders, make_axis, plot_band, plot_line, plot_points, plot_vline
from ecpc_ui.components.controls import Seed, Slider
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.palette import EXCLUDED, MUTED, SERIES, TEXT
from ecpc_ui.views.course.content import Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.number_format import choose_decimals

ACTIVE, RANDOM = SERIES[3], MUTED
STOPPING_FROM_STEP = 4
HEIGHT = 270


class PageState(LessonState):
    asked = Slider("Labels queried", 60, 0, demo.MAX_QUERIES)
    threshold = Slider("Query if the gap is below", 0.1, 0.0, 1.0, 0.01)
    tolerance = Slider("Stopping tolerance", 0.005, 0.001, 0.05, 0.001)
    window = Slider("Stopping window", 15, 1, 30)
    seed = Seed("New stream")


def render_map(run: demo.ActiveLearningRun, query_count: int) -> Chart:
    labeled_count = len(demo.INITIAL_POINTS) + query_count
    (x, y), labels = run.points[:labeled_count].T, run.labels[:labeled_count]
    classes = [
        plot_points(x[labels == label], y[labels == label], SERIES[label], size=9, symbol=symbol, hoverinfo="skip")
        for label, symbol in enumerate(("circle", "square", "triangle-up"))
    ]
    borders = [
        plot_line(border[:, 0], border[:, 1], EXCLUDED, width=1.5, hoverinfo="skip")
        for border in demo.compute_boundaries()
    ]
    borders[0]["name"] = "true boundaries"
    newest = plot_points(x[-1:], y[-1:], TEXT, size=19, symbol="circle-open", hoverinfo="skip")
    return Chart(
        "Queried points",
        [*borders, *classes, newest if query_count else None],
        make_axis("", [-1.05, 1.05], visible=False),
        make_axis("", [-1.05, 1.05], visible=False, scaleanchor="x"),
        height=HEIGHT,
        layout={"margin": {"l": 4, "r": 4, "t": 4, "b": 8}},
    )


def render_learning_curves(run: demo.ActiveLearningRun, query_count: int, stop: int | None) -> Chart:
    low, mean, high = demo.compute_random_baseline()
    counts = range(len(mean))
    return Chart(
        "Learning curves",
        [
            plot_band(counts, low, high, RANDOM),
            plot_line(counts, mean, RANDOM, "random queries"),
            plot_line(counts[: len(run.test_errors)], run.test_errors, ACTIVE, "active learning"),
            plot_points([query_count], [run.test_errors[query_count]], ACTIVE, size=12),
        ],
        make_axis("Labels queried", [-1.5, demo.MAX_QUERIES + 1.5]),
        make_axis("Test error", [0, 0.3], tickformat=".0%"),
        marks=[None if stop is None else plot_vline(stop, "stop")],
        height=HEIGHT,
        click=SetSliders(x="asked"),
    )


def render_rules(run: demo.ActiveLearningRun, query_count: int, change: float | None, state: PageState) -> Html:
    gap = f"**{run.gaps[query_count - 1]:g}**" if query_count else "gap"
    change_text = "" if change is None else f"= **{change:.{choose_decimals(state.tolerance, [change], 4)}f}** "
    lines = [
        f"Query if largest p − second largest p = {gap} < **{state.threshold:g}**",
        f"Stop if |mean error over the latest window of **{state.window}** − mean over the previous window| "
        f"{change_text}< **{state.tolerance:g}**",
    ]
    return render_formula(*lines[: 1 + (state.step >= STOPPING_FROM_STEP)])


def render(state: PageState) -> Blocks:
    run = demo.simulate_active_learning(state.threshold, state.seed)
    query_count = min(state.asked, len(run.gaps))
    stop, change = run.find_stopping_point(state.tolerance, state.window) or (None, None)
    has_rule = state.step >= STOPPING_FROM_STEP
    seen = f"queried {query_count} of {run.examples_seen[query_count - 1]:,} points" if query_count else ""
    error, random_error = run.test_errors[query_count], demo.compute_random_baseline()[1, query_count]
    summary_stats = [
        Stat("Error with active learning", format_percent(error), seen or "from three initial labels", ACTIVE),
        Stat("Error with random queries", format_percent(random_error), f"also with {query_count} labels", RANDOM),
        Stat("The rule stops", "never", "within this run")
        if stop is None
        else Stat(
            "The rule stops after", f"{stop} labels", f"with an error of {format_percent(run.test_errors[stop])}"
        ),
    ]
    return [
        render_named_row(
            [2, 3],
            map=render_map(run, query_count),
            learning=render_learning_curves(run, query_count, stop if has_rule else None),
        ),
        NamedBlock("learning", render_stats(*summary_stats[: 2 + has_rule])),
        render_rules(run, query_count, change, state),
        render_note(f"The stream ended: only {query_count} of its {demo.N_STREAM:,} points had p-values this close.")
        if query_count < state.asked
        else None,
        NamedBlock(
            "learning",
            render_caption(
                f"The p-values and the stopping rule use {demo.N_CALIBRATION} calibration examples, whose labels are "
                f"not counted. The band contains 80% of {demo.RANDOM_RUNS} random runs. The rule can stop too early, "
                "because a temporary plateau looks the same as convergence."
            ),
        ),
    ]


LESSON = Lesson(
    path="active-learning",
    question="If labels are expensive, which should you ask for?",
    intro="A nearest-neighbour classifier sees a stream of unlabelled points. In **active learning**, it chooses "
    "which of them to query for a label.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Query when unsure",
            "The learner queries a point only if the **gap** between its two largest p-values is small. Slide through "
            "the queries: they cluster along the class boundaries.",
            "map",
            controls=["asked"],
        ),
        Step(
            "Fewer labels",
            "Labels near a boundary are the most informative, so the error falls faster than with random queries.",
            "learning",
            controls=["seed"],
        ),
        Step(
            "Query everything",
            "With a gap of 1, every point is queried, which is the same as random sampling. Most labels are spent on "
            "points whose class is already clear.",
            "map",
            {"threshold": 1.0},
            controls=["threshold"],
        ),
        Step(
            "When to stop",
            "Learning stops once the error has levelled off. With a window of 1, a single label that changes nothing "
            "stops it far too early. Try a wider window.",
            "learning",
            {"window": 1},
            controls=["window"],
        ),
    ],
    free_play="Query only the points with the very smallest gaps. What do you gain, and how many unlabelled points "
    "does it take?",
    takeaway="Points with close p-values are the most informative to label, so you can often reach the same accuracy "
    "with far fewer labels. This is not guaranteed, and a plateau can trigger the stopping rule too early.",
    guarantee="There is **no guarantee** for the number of labels saved, or for the stopping rule. Both are "
    "heuristics.\n\nCoverage is not guaranteed during learning either, because the queried points were "
    "selected for being hard, and the calibration examples influenced that selection. Calibrate the final "
    "model on a new random sample, and **P(Y ∈ C(X)) ≥ 1 − α** holds again.",
    references=[
        Reference("Ho and Wechsler", 2008, "Query by transduction", "https://ieeexplore.ieee.org/document/4384495")
    ],
    quiz=Quiz(
        "Training is finished, and you want sets with a guarantee. What do you calibrate on?",
        [
            Answer("A new random sample", "Only that is exchangeable with new points.", is_correct=True),
            Answer(
                "The queried points, which have labels",
                "They were selected for being hard, and were used for training.",
            ),
            Answer(
                "The same calibration examples as before", "They influenced the queries, so the model depends on them."
            ),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
