"""Full conformal prediction, and what it costs beside split and cross-conformal."""

import numpy as np

from ecpc_core.conformal.coverage import cross_coverage_bound
from ecpc_core.conformal.significance import compute_set_mask, format_shortfall
from ecpc_core.demos import full_conformal as demo
from ecpc_core.demos.spiral import CLASSES
from ecpc_ui.components.blocks import Blocks, Html, Row, render_caption, render_formula, render_note, render_table
from ecpc_ui.components.charts import AddPoint, Chart, SetSliders, make_axis, plot_bars, plot_line, plot_points
from ecpc_ui.components.controls import Choice, Points, Seed, Slider, make_alpha_slider
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.palette import EXCLUDED, MULTIPLE, MUTED, SERIES, SINGLE, TEXT
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.views.course.content import TUTORIAL, Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.plots import CLASS_COLORS, create_star_sliders, format_class_set, render_set_map

MAX_BAR_HEIGHT = 3.0  # scores are unbounded, so bar heights approach this value asymptotically
ROW_HEIGHT = 4.4  # one hypothesis, including its annotation
HEIGHT = 290
LINE_STYLES = ((SINGLE, "solid"), (SERIES[3], "dot"), (SERIES[4], "solid"))
TABLE_SIZE, TABLE_TEST_SIZE = 20, 1000


class PageState(LessonState):
    alpha = make_alpha_slider(0.1)
    n = Slider("Sampled points", 24, 0, 60)
    k = Choice("Neighbours, k", "1", {k: k for k in "135"})
    click = Choice("Click to place", "star", {"star": "★", "0": "A", "1": "B", "2": "C"})
    x, y = create_star_sliders(1.6, 1.2, when=("click", {"star"}))
    points = Points("Your points", [], when=("click", {"0", "1", "2"}))
    seed = Seed()


def render(state: PageState) -> Blocks:
    trial = demo.predict_point(state.n, state.seed, state.points, (state.x, state.y), int(state.k))
    set_mask, total = compute_set_mask(trial.p_values, state.alpha), len(trial.labels) + 1
    click = SetSliders("x", "y") if state.click == "star" else AddPoint("points", "click")
    sets, star = compute_set_mask(trial.grid_p_values, state.alpha), (state.x, state.y)
    p_value_text = ", ".join(
        f"p({name}) = **{count}** / **{total}** {'>' if is_included else '≤'} {state.alpha:g}"
        for name, count, is_included in zip(CLASSES, trial.rank_counts, set_mask, strict=True)
    )
    set_chart = render_set_map(
        sets, trial.points, trial.labels, star, title="Prediction set at each point", click=click, height=HEIGHT
    )
    return [
        render_named_row(map=set_chart, hypotheses=render_hypotheses(trial, set_mask)),
        render_formula(
            "Score = distance to the k nearest points with the same label ÷ distance to the k nearest with a "
            "different one",
            f"{p_value_text}. The set at ★ is **{format_class_set(set_mask)}**",
        ),
        render_shortfall(format_shortfall(total - 1, state.alpha)) or render_warning(trial),
        NamedBlock("comparison", lambda: render_comparison(state)),
        NamedBlock("comparison", render_cross_bound(state.alpha)),
    ]


def render_hypotheses(trial: demo.PointPrediction, set_mask: np.ndarray) -> Chart:
    total, traces, annotations = trial.scores.shape[1], [], []
    for index, (name, scores) in enumerate(zip(CLASSES, trial.scores, strict=True)):
        baseline, rank = -ROW_HEIGHT * index, total - trial.rank_counts[index]
        heights, ranks = (MAX_BAR_HEIGHT - MAX_BAR_HEIGHT / (1.02 + np.sort(scores))).round(3), np.arange(total)
        for mask, color in ((ranks < rank, EXCLUDED.with_opacity(0.45)), (ranks >= rank, CLASS_COLORS[index])):
            traces.append(plot_bars(ranks[mask], heights[mask], color, base=baseline, width=0.8, hoverinfo="skip"))
        traces.append(
            plot_points([rank], [baseline + heights[rank] + 0.5], TEXT, size=14, symbol="star", hoverinfo="skip")
        )
        status, color = ("in the set", SINGLE) if set_mask[index] else ("excluded", MUTED)
        text = f"<b>If ★ is {name}</b><br>p = {trial.rank_counts[index]}/{total}<br>{status}"
        position = {"xref": "paper", "x": 0, "xanchor": "left", "y": baseline + MAX_BAR_HEIGHT + 0.6, "yanchor": "top"}
        style = {"align": "left", "showarrow": False, "font": {"color": color, "size": 15}}
        annotations.append(position | {"text": text} | style)
    return Chart(
        "All points ranked by score, for each candidate label",
        traces,
        make_axis("Low → high score", (total - 1.45 * max(total, 12), total), showticklabels=False, showgrid=False),
        make_axis(range=(-2 * ROW_HEIGHT, ROW_HEIGHT - 0.3), visible=False),
        height=HEIGHT,
        legend=[("coloured bars score at least as high as ★", CLASS_COLORS[0])],
        layout={"annotations": annotations, "barmode": "overlay", "margin": {"l": 4, "r": 4, "t": 4, "b": 24}},
    )


def render_warning(trial: demo.PointPrediction) -> Html | None:
    if len(set(trial.labels)) == 1:
        note_text = "This score needs points from at least two classes."
    elif np.isinf(trial.scores[:, :-1]).any():
        note_text = (
            "A point scores ∞ if it has too few neighbours or coincides with another class. These ties make the sets "
            "larger."
        )
    else:
        return None
    return render_note(note_text, MULTIPLE)


def render_cross_bound(alpha: float) -> Html:
    bound = cross_coverage_bound(TABLE_SIZE, demo.FOLDS, alpha)
    return render_formula(
        f"With {demo.FOLDS} folds of {TABLE_SIZE} points, cross-conformal guarantees a coverage of only",
        f"max(0, 1 − 2 × **{alpha:g}** − 2 × (1 − **{alpha:g}**) × (**{demo.FOLDS}** − 1) / "
        f"(**{TABLE_SIZE}** + **{demo.FOLDS}**)) = **{format_percent(bound)}**",
    )


def render_comparison(state: PageState) -> Row:
    results = {n: demo.compare_methods(n, state.alpha) for n in demo.SAMPLES_BY_SIZE}
    curves = [
        plot_line(list(results), [item[name][1].mean_set_size for item in results.values()], color, name, dash=dash)
        | {"mode": "lines+markers"}
        for name, (color, dash) in zip(demo.METHODS, LINE_STYLES, strict=True)
    ]
    x_axis, fits = make_axis("Labelled points", tickvals=list(results)), demo.count_fits(TABLE_TEST_SIZE)
    rows = [
        [
            name,
            f"{format_percent(coverage.mean, 0)} ± {format_percent(coverage.error, 0)}",
            f"{sets.mean_set_size:.2f}",
            format_percent(sets.empty_share, 0),
            f"{fits[name]:,}",
        ]
        for name, (coverage, sets) in results[TABLE_SIZE].items()
    ]
    title = f"With {TABLE_SIZE} labelled points, over {demo.SAMPLES_BY_SIZE[TABLE_SIZE]} random samples"
    methods = (
        "**Split** trains on half of the points and calibrates on the rest. **Cross** calibrates on each of "
        f"{demo.FOLDS} folds in turn. **Fits** is the number of models trained to predict {TABLE_TEST_SIZE:,} new "
        "points. Nearest neighbours need no refitting, which is why the map updates instantly."
    )
    chart = Chart(
        "Set size of each method, with k = 1", curves, x_axis, make_axis("Mean set size", (0, 3.1)), height=230
    )
    return Row([chart, [render_table(["", "Coverage", "Size", "Empty", "Fits"], rows, title), render_caption(methods)]])


LESSON = Lesson(
    path="full-conformal",
    question="What if you have no data to spare for calibration?",
    intro="**Full** (or **transductive**) conformal prediction tries each label in turn. It assigns the label to the "
    "new point ★, scores *all* the points again, and checks whether ★ stands out.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "No split",
            "These 24 points are used for both training and calibration. A point has a high score if it is far from "
            "its own class and close to another. Click the map to move ★.",
            "map",
        ),
        Step(
            "Try each label",
            "Each row assumes one label for ★ and ranks all 25 points. The p-value is the fraction of points that "
            "score at least as high as ★. Here only C fits.",
            "hypotheses",
        ),
        Step(
            "One outlier",
            "We added one B next to ★. Now B is typical there, and C is not. Undo it to compare, or click to add more "
            "points.",
            "map",
            {"points": [(1.7, 1.3, 1)], "click": "1"},
            controls=["points"],
        ),
        Step(
            "Is it worth it?",
            "With few points, full conformal gives smaller sets than split conformal, which trains on only half of "
            "them. At 80 points the advantage is almost gone, but it still needs many more model fits.",
            "comparison",
        ),
    ],
    free_play="Set the sampled points to 0 and α to 0.2, then place some As, Bs and Cs. When is a label first ruled "
    "out?",
    takeaway="Full conformal prediction uses every example for both training and calibration, so it gives smaller "
    "sets when data is scarce. The cost is a refit for every new point and label. With plenty of data, split "
    "conformal is almost as good.",
    guarantee="Suppose that the n labelled examples and (X, Y) are exchangeable, and that the scores do not depend on "
    "the order of the n + 1 examples. Then the full conformal set satisfies **P(Y ∈ C(X)) ≥ 1 − α**. Points "
    "that you place by hand are not exchangeable with ★.\n\n**Cross-conformal** prediction with K equal "
    "folds has a weaker bound: 1 − 2α − 2(1 − α)(K − 1) / (n + K). This approaches 1 − 2α only when n is "
    "much larger than K. In practice, its coverage is usually close to 1 − α.",
    references=[
        TUTORIAL,
        Reference(
            "Gasparin and Ramdas",
            2025,
            "Improving the statistical efficiency of cross-conformal prediction",
            "https://arxiv.org/abs/2503.01495",
        ),
    ],
    quiz=Quiz(
        "Why must the labelled points be scored again for each candidate label?",
        [
            Answer("To get smaller sets", "It is needed for the guarantee, and it can make sets larger."),
            Answer("Because their labels may be wrong", "Their labels stay the same. Only their neighbours change."),
            Answer(
                "So that ★ is treated like any other point",
                "With its true label, ★ is then equally likely to have any rank. That is the whole proof.",
                is_correct=True,
            ),
            Answer(
                "No need: the training scores would do", "A model gives its own training points unfairly low scores."
            ),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
