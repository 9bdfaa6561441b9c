"""Conformal p-values: of all ten labels for one image, and of the true label over the test set."""

import numpy as np

from ecpc_core.conformal.prediction import format_set
from ecpc_core.demos import p_values as demo
from ecpc_core.demos.pool import CLOTHES_MODEL, load_pool
from ecpc_core.digits.datasets import CLOTHING_CLASSES
from ecpc_ui.components.blocks import Blocks, Details, Html, Stat, render_formula, render_stats, render_text
from ecpc_ui.components.charts import Chart, SetSliders, make_axis, plot_bars, plot_hline, plot_vline
from ecpc_ui.components.controls import Choice, Slider, Toggle, make_alpha_slider
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.palette import COVERED, ERROR, EXCLUDED, SINGLE
from ecpc_ui.components.set_summary import get_outcome_color
from ecpc_ui.views.course.content import TUTORIAL, Answer, Quiz
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.plots import INSET_X_DOMAIN, create_inset_layout

DECIMALS = {"exact": None, "hundredths": 2, "tenths": 1}
HEIGHT = 260
MARTIN_LOF = """
Kolmogorov called a sequence random if it has no short description. Martin-Löf showed that this is the same as passing
every computable statistical test, and that one universal test can replace them all. That test is not computable, so
conformal prediction uses a practical one: append the new example with a candidate label, and check whether it stands
out. Choosing a score means choosing a test. A poor score rejects few wrong labels, but no score rejects the true label
too often.
"""


class PageState(LessonState):
    alpha = make_alpha_slider(0.03)
    doubt = Slider("Image difficulty", 95, 0, 100)
    rounding = Choice("Round scores to create ties", "exact", {"exact": "No", "hundredths": "0.01", "tenths": "0.1"})
    smoothed = Toggle("Smoothing (random tie-breaking)", False)


def render_p_values(ranking: demo.LabelRanking, alpha: float) -> Chart:
    p_values, set_mask = ranking.prediction.p_values[0], ranking.prediction.sets(alpha)[0]
    order = (-p_values).argsort(kind="stable")
    colors = [SINGLE if set_mask[label] else EXCLUDED for label in order]
    return Chart(
        f"One image (true label: {CLOTHING_CLASSES[ranking.true_label]})",
        [plot_bars(np.array(CLOTHING_CLASSES)[order], p_values[order], colors)],
        make_axis(domain=INSET_X_DOMAIN, tickangle=-50, dtick=1),
        make_axis("p-value", [0.00005, 1.2], log=True),
        marks=[plot_hline(alpha, f"α = {alpha:g}") | {"x1": INSET_X_DOMAIN[1]}],
        height=HEIGHT,
        legend=[("in the set", SINGLE)],
        click=SetSliders(y="alpha"),
        layout=create_inset_layout(load_pool(CLOTHES_MODEL).load_images([ranking.row])[0], left=66, bottom=60),
    )


def render_histogram(missed: np.ndarray, covered: np.ndarray, alpha: float) -> Chart:
    width, max_height = demo.BIN_EDGES[1], (missed + covered).max() / demo.N_TEST
    return Chart(
        f"True-label p-values of {demo.N_TEST:,} images",
        [
            plot_bars(demo.BIN_EDGES[:-1], counts / demo.N_TEST, color, name, width=0.92 * width, offset=0.04 * width)
            for counts, color, name in ((missed, ERROR, "missed"), (covered, COVERED, "covered"))
        ],
        make_axis("p-value", [0, 1]),
        make_axis("Fraction of images", [0, max(0.1, 1.1 * max_height)], tickformat=".0%"),
        marks=[plot_vline(alpha, "α"), plot_hline(width, dash="dot")],
        height=HEIGHT,
        layout={"barmode": "stack"},
    )


def render_calculation(ranking: demo.LabelRanking, smoothed: bool) -> Html:
    best, total = ranking.best_label, demo.N_CALIBRATION + 1
    ties, tie_terms = "tied + 1", f"**{ranking.tie_counts[best]:,}** + 1"
    if smoothed:
        ties, tie_terms = f"τ × ({ties})", f"**{ranking.tau:g}** × ({tie_terms})"
    p_value = np.format_float_positional(ranking.prediction.p_values[0, best], 6, trim="-")
    return render_formula(
        f"p({CLOTHING_CLASSES[best]}) = (larger + {ties}) / (n + 1) = "
        f"(**{ranking.greater_counts[best]:,}** + {tie_terms}) / **{total:,}** = **{p_value}**"
    )


def render_summary(ranking: demo.LabelRanking, alpha: float) -> Html:
    prediction = ranking.prediction
    set_mask = prediction.sets(alpha)[0]
    color = get_outcome_color(set_mask, ranking.true_label)
    return render_stats(
        Stat("Credibility", format_percent(prediction.credibility[0], 2), "the largest p-value"),
        Stat("Confidence", format_percent(prediction.confidence[0], 2), "1 − the second-largest p-value"),
        Stat("Prediction set", format_set(set_mask, CLOTHING_CLASSES, 2), f"at α = {alpha:g}", color),
    )


def render(state: PageState) -> Blocks:
    ranking = demo.rank_labels(state.doubt / 100, DECIMALS[state.rounding], state.smoothed)
    missed, covered = demo.compute_histogram(state.alpha, DECIMALS[state.rounding], state.smoothed)
    misses = f"**{missed.sum():,}** / **{demo.N_TEST:,}** = **{format_percent(missed.sum() / demo.N_TEST, 2)}**"
    return [
        render_named_row(
            labels=render_p_values(ranking, state.alpha), uniform=render_histogram(missed, covered, state.alpha)
        ),
        render_calculation(ranking, state.smoothed),
        NamedBlock(
            "uniform", render_formula(f"True labels with p ≤ α: {misses}, against a target of {100 * state.alpha:g}%")
        ),
        NamedBlock("summary", render_summary(ranking, state.alpha)),
    ]


LESSON = Lesson(
    path="p-values",
    question="How surprising would this label be?",
    intro="Suppose that a label is correct. Its **p-value** is the fraction of examples (the calibration set plus "
    "this one) whose nonconformity score is at least as large.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Every α at once",
            "The set contains every label whose p-value is greater than α. Move α: the bars do not change, and a "
            "smaller α can only add labels.",
            "labels",
            controls=["alpha"],
        ),
        Step(
            "Credibility",
            "**Credibility** is the largest p-value, and **confidence** is 1 minus the second largest. On the hardest "
            "image even the best label fits poorly, so credibility is low and the set is empty.",
            "summary",
            {"doubt": 100, "alpha": 0.1},
            controls=["doubt"],
        ),
        Step(
            "Uniform",
            "Over many images, the p-value of the true label is uniformly distributed between 0 and 1. So it is at "
            "most α, and the set misses, in a fraction α of cases.",
            "uniform",
            {"alpha": 0.1},
            controls=["alpha"],
        ),
        Step(
            "Ties",
            "Rounded scores are often tied. Ties count as “at least as large”, so p-values pile up at 1. This is "
            "valid but conservative: the sets miss far less often than the 50% allowed.",
            "uniform",
            {"rounding": "tenths", "alpha": 0.5},
        ),
        Step(
            "Smoothing",
            "**Smoothing** counts only a random fraction τ of the ties, with a new τ for each image. The distribution "
            "is uniform again.",
            "uniform",
            {"rounding": "tenths", "smoothed": True, "alpha": 0.5},
            controls=["smoothed"],
        ),
    ],
    free_play="Find an image with high confidence and low credibility. If someone asked what it shows, what would you "
    "say?",
    takeaway="Without ties, the p-value of the true label is uniform between 0 and 1, so it is at most α in a "
    "fraction α of cases. One list of p-values gives the sets for every α, and these sets are nested.",
    guarantee="With calibration scores s_{1}, …, s_{n}, let p(y) = (1 + #{i : s_{i} ≥ s(X, y)}) / (n + 1). If the "
    "calibration examples and (X, Y) are exchangeable, then **P(p(Y) ≤ α) ≤ α for every α**.\n\nThe "
    "smoothed p-value is (#{s_{i} > s} + τ × (1 + #{s_{i} = s})) / (n + 1), with τ uniform on (0, 1). It "
    "turns the inequality into an equality. In both cases, α must be chosen before looking at the new "
    "example's p-values.",
    references=[TUTORIAL],
    asides=[Details("Aside: why “a test of randomness”?", [render_text(MARTIN_LOF)])],
    quiz=Quiz(
        "A label has a p-value of 0.3. What does that mean?",
        [
            Answer(
                "It has a 30% chance of being right",
                "True labels get p-values anywhere between 0 and 1, including 0.3.",
            ),
            Answer(
                "30% of true labels score at least this high",
                "So it is in the set for any α below 0.3.",
                is_correct=True,
            ),
            Answer(
                "The other labels' p-values add up to 0.7",
                "Each label is a separate test, so p-values need not add up to 1.",
            ),
            Answer(
                "It is not significant, so it leaves the set",
                "Only a small p-value removes a label, so this one stays.",
            ),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
