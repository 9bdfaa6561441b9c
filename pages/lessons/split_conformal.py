"""Split conformal prediction, one stage at a time."""

import numpy as np

from ecpc_core.conformal.prediction import format_set
from ecpc_core.demos import split_conformal as demo
from ecpc_core.demos.pool import CLOTHES_MODEL, load_pool
from ecpc_core.digits.datasets import CLOTHING_CLASSES
from ecpc_ui.components import charts, palette
from ecpc_ui.components.blocks import Blocks, Html, Stat, Thumbnail, render_formula, render_gallery, render_stats
from ecpc_ui.components.controls import Seed, Slider, make_alpha_slider
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.set_summary import get_outcome_color, render_shortfall
from ecpc_ui.views.course.content import CONDITIONAL_VALIDITY, GENTLE_INTRODUCTION, Answer, Quiz
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.number_format import choose_decimals, format_signed
from ecpc_ui.views.course.plots import INSET_X_DOMAIN, create_inset_layout

SCORE, SORT, THRESHOLD, SET = 1, 2, 3, 4
SCORE_RANGE = [-0.03, 1.08]
MAX_IMAGES = 39
HEIGHT = 240


class PageState(LessonState):
    alpha = make_alpha_slider(0.05)
    n = Slider("Calibration examples, n", 39, 1, 300, log=True)
    doubt = Slider("Difficulty of the new image", 95, 0, 100)
    seed = Seed("New calibration examples")


def choose_colors(run: demo.SplitConformalTrace, state: PageState) -> list[palette.Color]:
    if state.step < THRESHOLD:
        return [palette.MUTED] * state.n
    return [palette.COVERED if rank <= run.rank else palette.ERROR for rank in range(1, state.n + 1)]


def render_images(run: demo.SplitConformalTrace, state: PageState) -> Html:
    is_sorted = state.step >= SORT
    indices = np.argsort(run.scores)[-MAX_IMAGES:] if is_sorted else np.arange(state.n)[:MAX_IMAGES]
    images, colors = load_pool(CLOTHES_MODEL).load_images(run.rows[indices]), choose_colors(run, state)[-MAX_IMAGES:]
    thumbnails = [
        Thumbnail(image, [f"{score:.2f}"], color if state.step >= THRESHOLD else None)
        for image, score, color in zip(images, run.scores[indices], colors, strict=True)
    ]
    qualifier = "" if state.n <= MAX_IMAGES else f" (the {'highest' if is_sorted else 'first'} {MAX_IMAGES})"
    return render_gallery(thumbnails, f"Calibration images{qualifier}, with the score of the true label", size=39)


def create_threshold_line(run: demo.SplitConformalTrace, state: PageState) -> charts.Spec | None:
    return charts.plot_hline(run.threshold) if state.step >= THRESHOLD and not run.shortfall else None


def render_sorted_scores(run: demo.SplitConformalTrace, state: PageState) -> charts.Chart:
    ranks, scores, colors = range(1, state.n + 1), np.sort(run.scores), choose_colors(run, state)
    is_dense = state.n > MAX_IMAGES
    label = {"mode": "markers+text", "text": [f"rank {run.rank} "], "textposition": "top left", "cliponaxis": False}
    ring = charts.plot_points([run.rank], [run.threshold], palette.TEXT, size=16, symbol="circle-open") | label
    return charts.Chart(
        "The same scores, sorted",
        [
            None
            if is_dense
            else charts.plot_bars(ranks, scores, [item.with_opacity(0.3) for item in colors], hoverinfo="skip"),
            charts.plot_points(ranks, scores, colors, size=5 if is_dense else 8),
            ring if create_threshold_line(run, state) else None,
        ],
        charts.make_axis("Rank, from lowest to highest score", [0, state.n + 1]),
        charts.make_axis("Score", SCORE_RANGE),
        marks=[create_threshold_line(run, state)],
        height=HEIGHT,
        legend=[("covered", palette.COVERED), ("missed", palette.ERROR)] if state.step >= THRESHOLD else [],
        layout={"margin": {"l": 48, "r": 12, "t": 14, "b": 60}},
    )


def render_candidates(run: demo.SplitConformalTrace, state: PageState) -> charts.Chart:
    colors = [palette.SINGLE if is_included else palette.EXCLUDED for is_included in run.set_mask]
    threshold = create_threshold_line(run, state)
    return charts.Chart(
        f"A new image (true label: {CLOTHING_CLASSES[run.true_label]})",
        [
            charts.plot_bars(
                CLOTHING_CLASSES, run.candidate_scores, [color.with_opacity(0.3) for color in colors], hoverinfo="skip"
            ),
            charts.plot_points(CLOTHING_CLASSES, run.candidate_scores, colors, size=10),
        ],
        charts.make_axis(domain=INSET_X_DOMAIN, tickangle=-50, dtick=1),
        charts.make_axis("", SCORE_RANGE),
        marks=[threshold and threshold | {"x1": INSET_X_DOMAIN[1]}],
        height=HEIGHT,
        legend=[("in the set", palette.SINGLE)],
        layout=create_inset_layout(load_pool(CLOTHES_MODEL).load_images([run.row])[0], left=34, bottom=60),
    )


def render_calculation(run: demo.SplitConformalTrace, state: PageState) -> Html:
    decimals = choose_decimals(run.threshold, run.candidate_scores, 3)
    threshold = format_signed(run.threshold, decimals)
    closest = [
        f"{CLOTHING_CLASSES[label]} **{format_signed(run.candidate_scores[label], decimals)}** "
        f"{'≤' if run.set_mask[label] else '>'} {threshold}"
        for label in np.argsort(run.candidate_scores)[:3]
    ]
    lines = [
        "Score = 1 − the model's probability for the label",
        f"Rank k = ⌈(n + 1) × (1 − α)⌉ = ⌈(**{state.n}** + 1) × (1 − **{state.alpha:g}**)⌉ = **{run.rank}**, where ⌈ ⌉ "
        f"rounds up. The threshold is the k-th smallest score, **{threshold}**",
        f"The lowest scores: {', '.join(closest)}. The set is **{format_set(run.set_mask, CLOTHING_CLASSES, 5)}**",
    ]
    return render_formula(*lines[: max(state.step - 1, 1)])


def render_summary(run: demo.SplitConformalTrace, state: PageState) -> Html:
    measured = run.test_metrics
    empty_rate = format_percent(measured.empty_share, 0)
    return render_stats(
        Stat(
            f"Coverage on {demo.N_TEST:,} test images",
            format_percent(measured.coverage or 0),
            f"guaranteed on average: {format_coverage(state.alpha)}",
            palette.COVERED,
        ),
        Stat("Mean set size", f"{measured.mean_set_size:.2f}", f"{empty_rate} of sets are empty"),
        Stat(
            "Set for this image",
            format_set(run.set_mask, CLOTHING_CLASSES, 2),
            "contains the true label" if run.set_mask[run.true_label] else "misses the true label",
            get_outcome_color(run.set_mask, run.true_label),
        ),
    )


def render(state: PageState) -> Blocks:
    run = demo.trace_split_conformal(state.n, state.alpha, state.doubt / 100, state.seed)
    return [
        NamedBlock("pictures", render_images(run, state)),
        render_named_row(sorted=render_sorted_scores(run, state), new=render_candidates(run, state)),
        render_calculation(run, state),
        render_shortfall(run.shortfall),
        NamedBlock("record", render_summary(run, state)),
    ]


LESSON = Lesson(
    path="split-conformal",
    question="How can any model be given a guarantee?",
    intro="**Split conformal prediction** holds out some labelled examples from training, called the **calibration "
    "set**, and compares each new example with them.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Score",
            "Our model classifies clothes. Each calibration image gets a **nonconformity score**: 1 minus the "
            "probability of its true label. A score near 0 is typical, and a score near 1 means that the model was "
            "badly wrong.",
            "pictures",
        ),
        Step(
            "Sort",
            "Sort the 39 scores. A new image comes from the same distribution, so its score is equally likely to fall "
            "in any of the 40 gaps around them.",
            "sorted",
        ),
        Step(
            "Threshold",
            "For α = 0.05 we need 38 of the 40 gaps, so the 38th score is the **threshold**. Increase α, and the "
            "threshold drops.",
            "sorted",
            controls=["alpha"],
        ),
        Step(
            "Set",
            "For a new image, score all ten labels and keep those at or below the threshold. They form its "
            "**prediction set**. Try easier and harder images.",
            "new",
            controls=["doubt"],
        ),
        Step(
            "Coverage",
            "**Coverage** is the fraction of sets that contain the true label. Draw new calibration examples: it "
            "varies from sample to sample, and averages 95%.",
            "record",
            controls=["seed"],
        ),
    ],
    free_play="Set n to 10. Why is every label in the set? Then find the smallest n that can rule out a label at α = "
    "0.05.",
    takeaway="A new example's score is equally likely to fall in any of the n + 1 gaps around the calibration scores. "
    "So it is at most the k-th smallest score with probability k / (n + 1). That is the whole proof.",
    guarantee="Fix a score s(x, y) without looking at the calibration examples (X_{1}, Y_{1}), …, (X_{n}, Y_{n}). Let "
    "q be the k-th smallest of their scores, with k = ⌈(n + 1)(1 − α)⌉, or ∞ if k > n. Let C(x) = {y : s(x, "
    "y) ≤ q}. If these examples and a new example (X, Y) are exchangeable, then **P(Y ∈ C(X)) ≥ 1 − α**. If "
    "there are no tied scores, this probability is exactly k / (n + 1), which is less than 1 − α + 1 / (n + "
    "1).\n\nNothing is guaranteed for a particular image, or for a particular calibration set.",
    references=[GENTLE_INTRODUCTION, CONDITIONAL_VALIDITY],
    quiz=Quiz(
        "With 20 calibration examples and α = 0.1, which score is the threshold?",
        [
            Answer("The 2nd smallest", "Small scores are the typical ones. This would cover only about 1 case in 10."),
            Answer(
                "The 18th smallest",
                "That is 90% of 20, but the new example counts too, so the coverage would be 18/21.",
            ),
            Answer("The 19th smallest", "(20 + 1) × 0.9 = 18.9, rounded up.", is_correct=True),
            Answer("None: the threshold is 0.9", "1 − α is a fraction of the scores, not a score."),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
