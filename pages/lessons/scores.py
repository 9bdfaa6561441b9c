"""Ten nonconformity scores as maps of sets, and ten criteria of efficiency."""

import numpy as np

from ecpc_core.conformal.efficiency import CRITERIA
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_core.demos import scores as demo
from ecpc_core.demos.spiral import CLASSES, find_cell_index
from ecpc_ui.components.blocks import (
    Blocks,
    Details,
    Stat,
    render_caption,
    render_emphasis,
    render_formula,
    render_stats,
    render_table,
)
from ecpc_ui.components.charts import Chart, SetSliders, make_axis, plot_bars
from ecpc_ui.components.controls import Choice, make_alpha_slider
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.palette import COVERED, EMPTY, EXCLUDED, MULTIPLE, TEXT
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.site import build_url
from ecpc_ui.views.course.content import GENTLE_INTRODUCTION, Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.number_format import choose_decimals, format_signed
from ecpc_ui.views.course.plots import create_star_sliders, format_class_set, render_set_map

HEIGHT = 280
RULES = {
    "Hinge": "1 − the label's probability, from a small neural network",
    "Margin": "the highest probability of any other label − this label's probability",
    "APS": "the total probability of all more likely labels + a random fraction of this label's probability",
    "RAPS": f"the APS score + a penalty of {demo.RAPS_PENALTY} for each rank below the top",
    "k-NN": f"total distance to the {demo.NEIGHBOR_COUNT} nearest points with this label ÷ the same for other labels",
    "SVM": "exp(−d), where d is this label's smallest margin against another label in a support vector machine",
    "Neural": "the sum of the network's other outputs ÷ its output for this label",
    "Logistic": "1 ÷ the label's probability, from logistic regression",
    "Boosting": "the weighted fraction of boosted trees that vote against this label",
    "Forest": "how rarely the point shares a random forest's leaves with points of this label (standardised)",
}


class PageState(LessonState):
    score = Choice("Score", "Hinge", {name: name for name in demo.SCORES})
    alpha = make_alpha_slider(0.05)
    criterion = Choice("Compare by", "OE", {name: f"{name}: {meaning}" for name, meaning in CRITERIA.items()})
    x, y = create_star_sliders(0.2, 0.3)


def render(state: PageState) -> Blocks:
    scored, measured = demo.compute_score_map(state.score), demo.evaluate_score(state.score, state.alpha)
    star, shortfall_message = (state.x, state.y), scored.calibration.format_shortfall(state.alpha)
    sets, cell = compute_set_mask(scored.p_values, state.alpha), find_cell_index(star, demo.GRID_SIZE)
    threshold = np.inf if shortfall_message else scored.calibration.threshold(state.alpha)
    decimals = choose_decimals(threshold, scored.scores[cell], 3)
    at_star = ", ".join(
        f"{name} **{format_signed(score, decimals)}** {'≤' if included else '>'} {format_signed(threshold, decimals)}"
        for name, score, included in zip(CLASSES, scored.scores[cell], sets[cell], strict=True)
    )
    (points, labels), click = demo.sample_training_points(), SetSliders("x", "y")
    set_chart = render_set_map(
        sets, points, labels, star, title="Prediction set at each point", click=click, height=HEIGHT
    )
    return [
        render_named_row(map=set_chart, ranking=lambda: render_ranking(state)),
        render_stats(
            Stat(
                "Coverage",
                format_percent(measured.coverage or 0),
                f"guaranteed: {format_coverage(state.alpha)}",
                COVERED,
            ),
            Stat("Mean set size", f"{measured.mean_set_size:.3f}", f"on {demo.N_TEST:,} new points"),
            Stat("Several labels", format_percent(measured.several_share), color=MULTIPLE),
            Stat("Empty sets", format_percent(measured.empty_share), "they lower the mean size", EMPTY),
        ),
        render_formula(
            f"{state.score} score = {RULES[state.score]}",
            f"At ★, compared with the threshold: {at_star}. The set is **{format_class_set(sets[cell])}**",
        ),
        render_shortfall(shortfall_message),
        NamedBlock("criteria", lambda: render_criteria(state)),
    ]


def format_criterion(value: float) -> str:
    """Format a criterion. The chart and the table both use this, so that they round identically."""
    return f"{value:.3f}"


def render_ranking(state: PageState) -> Chart:
    values = demo.compute_criteria(state.alpha)[:, list(CRITERIA).index(state.criterion)]
    colors = [TEXT if name == state.score else EXCLUDED for name in demo.SCORES]
    text_options = {
        "text": [*map(format_criterion, values)],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    return Chart(
        f"{CRITERIA[state.criterion][0].upper()}{CRITERIA[state.criterion][1:]}: lower is better",
        [plot_bars(values, demo.SCORES, colors, orientation="h") | text_options],
        make_axis(range=(0, max(values.max(), 0.01) * 1.25), visible=False),
        make_axis(autorange="reversed"),
        height=HEIGHT,
        layout={"margin": {"l": 64, "r": 4, "t": 4, "b": 4}},
    )


def render_criteria(state: PageState) -> Details:
    texts = np.vectorize(format_criterion)(demo.compute_criteria(state.alpha))
    rounded, rows = texts.astype(float), []
    best = (rounded == rounded.min(axis=0)) & (rounded < rounded.max(axis=0))
    for name, row, marks in zip(demo.SCORES, texts.tolist(), best, strict=True):
        cells = [render_emphasis(text) if is_best else text for text, is_best in zip(row, marks, strict=True)]
        rows.append([name, format_percent(demo.evaluate_score(name, state.alpha).coverage or 0), *cells])
    return Details(
        "All scores under all ten criteria",
        [
            render_table(["Score", "Coverage", *CRITERIA], rows, "The best value of each criterion is highlighted"),
            render_caption(" · ".join(f"**{name}** {meaning}" for name, meaning in CRITERIA.items())),
        ],
    )


LESSON = Lesson(
    path="scores",
    question="Does the choice of score matter?",
    intro="Every **nonconformity score** gives the same coverage guarantee. Scores differ in **efficiency**: how few "
    "wrong labels they include.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "A map of sets",
            "The map shows the set that a new point would get at each position, using the **hinge** score of a small "
            "network. Sets are larger where the classes meet. Click to move ★.",
            "map",
        ),
        Step(
            "A poor model",
            "Logistic regression has straight boundaries, which cannot follow the spiral. Coverage still holds, but "
            "the region with several labels is wider.",
            "map",
            {"score": "Logistic"},
        ),
        Step(
            "Only order matters",
            "This score has different values from hinge, but ranks all points and labels in the same order. So it "
            "gives exactly the same sets, and the two bars are equal.",
            "ranking",
            {"score": "Neural"},
        ),
        Step(
            "Beyond size",
            "**APS** (adaptive prediction sets) gives larger sets, and its random term makes the map speckled. It has "
            f"a different goal: [similar coverage for easy and hard cases]({build_url('adaptive-sets')}).",
            "map",
            {"score": "APS", "alpha": 0.1},
            controls=["score"],
        ),
    ],
    free_play="Change the criterion and α. Is one score always the best? Does any score lose its coverage?",
    takeaway="Coverage comes from calibration, whichever score you use. The score determines how large the sets are, "
    "and which inputs get the large ones. Choose it on data that you will not use for calibration.",
    guarantee="For **any** score s(x, y) that is fixed before the calibration examples are seen, exchangeability "
    "gives **P(Y ∈ C(X)) ≥ 1 − α**. A score may be randomised, as long as every example is treated the same "
    "way. Applying a strictly increasing function to s does not change the sets.\n\nNothing is guaranteed "
    "about set size. Choosing the score that looks best on the calibration examples invalidates the "
    "guarantee.",
    references=[
        GENTLE_INTRODUCTION,
        Reference(
            "Vovk, Nouretdinov, Fedorova, Petej and Gammerman",
            2017,
            "Criteria of efficiency for set-valued classification",
            "https://doi.org/10.1007/s10472-017-9540-3",
        ),
    ],
    quiz=Quiz(
        "You square every hinge score, then calibrate again. What happens to the sets?",
        [
            Answer("They grow, as scores below 1 get smaller", "The threshold is squared along with the scores."),
            Answer("Nothing", "Only the order of the scores matters, and squaring preserves it.", is_correct=True),
            Answer("They lose their guarantee", "It holds for any score that is fixed before calibration."),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
