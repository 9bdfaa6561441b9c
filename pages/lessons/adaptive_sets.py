"""Adaptive sets: coverage of hinge, APS and RAPS on Fashion-MNIST, by difficulty and by set size."""

import numpy as np

from ecpc_core.demos import adaptive_sets as demo
from ecpc_core.demos.pool import CLOTHES_MODEL, load_pool
from ecpc_core.digits.datasets import CLOTHING_CLASSES
from ecpc_ui.components.blocks import Blocks, Html, Thumbnail, render_formula, render_gallery, render_table
from ecpc_ui.components.charts import Chart, Spec, make_axis, plot_hline, plot_line
from ecpc_ui.components.controls import Choice, Seed, Slider, Toggle, make_alpha_slider
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.palette import SERIES
from ecpc_ui.components.set_summary import add_article, get_outcome_color
from ecpc_ui.views.course.content import Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.number_format import choose_decimals

NAMES = {"hinge": "Hinge", "aps": "APS", "raps": "RAPS"}
STYLES = dict(zip(NAMES, zip(SERIES, ("circle", "square", "diamond"), strict=False), strict=True))
LEVELS = [f"{name} (≥{minimum:.0%})" if minimum else name for name, minimum in demo.DIFFICULTIES.items()]
SIZES = {0: "0 or 1", 2: "2", 3: "3 or more"}
IMAGES_PER_LEVEL = (2, 2, 2, 2)
MIN_CASES, HEIGHT, GALLERY_STEP = 50, 210, 3

Results = dict[str, demo.MethodResult]


class PageState(LessonState):
    method = Choice("Score", "hinge", NAMES)
    alpha = make_alpha_slider(0.05)
    penalty = Slider("RAPS penalty", 0.02, 0, 0.3, 0.01)
    randomised = Toggle("Randomise APS and RAPS", True, help="If this is off, U is 0 and no set is empty.")
    picture = Slider("Example image", 5, 1, sum(IMAGES_PER_LEVEL))
    seed = Seed()


def render_coverage(title: str, axis: Spec, curves: dict[str, tuple], alpha: float) -> Chart:
    """Plot ``curves``, which maps each method to its (categories, coverages)."""
    traces = [
        plot_line(x, y, STYLES[method][0], NAMES[method], mode="lines+markers", cliponaxis=False)
        | {"marker": {"size": 10, "symbol": STYLES[method][1], "color": STYLES[method][0]}}
        for method, (x, y) in curves.items()
    ]
    lowest = min(1 - 2 * alpha, *(y.min() for _, y in curves.values()))
    return Chart(
        title,
        traces,
        axis,
        make_axis("Coverage", (max(0, lowest - 0.1 * (1 - lowest)), 1), tickformat=".3~%"),
        marks=[plot_hline(1 - alpha, format_coverage(alpha))],
        height=HEIGHT,
    )


def render_by_difficulty(results: Results, alpha: float) -> Chart:
    curves = {method: (LEVELS, result.coverages) for method, result in results.items()}
    axis = make_axis("Difficulty (the model's top probability)", tickangle=0, tickfont={"size": 11})
    return render_coverage(f"Coverage by difficulty (n = {demo.N_TEST:,})", axis, curves, alpha)


def render_by_size(results: Results, alpha: float) -> Chart:
    curves = {}
    for method, result in results.items():
        has_enough = result.by_size.counts >= MIN_CASES
        sizes = [SIZES[size] for size in result.by_size.min_sizes[has_enough]]
        curves[method] = sizes, result.by_size.coverage[has_enough]
    axis = make_axis(f"Set size (with at least {MIN_CASES} cases)", (-0.3, 2.3), categoryarray=list(SIZES.values()))
    return render_coverage("Coverage by set size", axis, curves, alpha)


def render_images(state: PageState, scores: np.ndarray, threshold: float) -> Html:
    pool, rows, thumbnails = load_pool(CLOTHES_MODEL), demo.select_examples(state.seed, IMAGES_PER_LEVEL), []
    for number, (row, image) in enumerate(zip(rows, pool.load_images(rows), strict=True), 1):
        set_mask, true_label = scores[row] <= threshold, int(pool.labels[row])
        ranked = scores[row].argsort()[: set_mask.sum()].tolist()
        names = [f"{CLOTHING_CLASSES[label]}{' ✓' * (label == true_label)}" for label in ranked]
        lines = names if len(names) <= 3 else [f"{len(names)} labels{' ✓' * set_mask[true_label].item()}"]
        color = get_outcome_color(set_mask, true_label)
        thumbnails.append(Thumbnail(image, lines or ["empty"], color, values={"picture": str(number)}))
    return render_gallery(
        thumbnails, f"{NAMES[state.method]} sets, from easy to hardest. ✓ marks the true label", size=72
    )


def render_calculation(state: PageState, scores: np.ndarray, threshold: float) -> Html:
    row = demo.select_examples(state.seed, IMAGES_PER_LEVEL)[state.picture - 1]
    true_label, probabilities = load_pool(CLOTHES_MODEL).labels[row], demo.load_probabilities()[row]
    score, true_p = scores[row, true_label], probabilities[true_label]
    higher_p = probabilities[probabilities > true_p]
    digits = min(choose_decimals(threshold, [score], 4), 8)
    if state.method == "hinge":
        rule, terms, total = "1 − its probability", f"1 − **{true_p:.{digits}f}**", 1 - round(true_p, digits)
    else:
        penalty = state.penalty * len(higher_p) if state.method == "raps" else 0
        u = np.clip((score - penalty - higher_p.sum()) / true_p, 0, 1) if state.randomised else 0
        above, u, true_p = (round(float(value), digits) for value in (higher_p.sum(), u, true_p))
        rule = "probability of higher-ranked labels + U × its own"
        terms, total = f"**{above:.{digits}f}** + **{u:.{digits}f}** × **{true_p:.{digits}f}**", above + u * true_p
        if state.method == "raps":
            rule, total = f"{rule} + penalty × ranks below the top", total + penalty
            terms += f" + **{state.penalty:g}** × **{len(higher_p)}**"
    limit = f"The threshold is {threshold:.{digits}f}" if np.isfinite(threshold) else "There is no threshold"
    return render_formula(
        f"Image {state.picture} is {add_article(CLOTHING_CLASSES[true_label])}. Its score = {rule} = {terms} = "
        f"**{total:.{digits}f}**. {limit}, so it is **{'covered' if score <= threshold else 'missed'}**."
    )


def render_comparison(results: Results) -> Html:
    rows = [
        [
            NAMES[method],
            format_percent(result.covered.sum() / demo.N_TEST),
            format_percent(result.coverages.min()),
            result.max_set_size,
            f"{result.overall.mean_set_size:.2f}",
            f"{result.mean_sizes[0]:.2f} → {result.mean_sizes[-1]:.2f}",
            format_percent(result.overall.empty_share),
        ]
        for method, result in results.items()
    ]
    header = ["", "Coverage", "Worst level", "Max size", "Mean size", "Easy → hardest", "Empty"]
    return render_table(header, rows)


def render(state: PageState) -> Blocks:
    is_guided = state.step <= len(LESSON.steps)
    methods = demo.METHODS[: demo.METHODS.index(state.method) + 1] if is_guided else demo.METHODS
    results = {
        method: demo.evaluate_method(method, state.randomised, state.penalty, state.alpha, state.seed)
        for method in methods
    }
    scores = demo.compute_scores(state.method, state.randomised, state.penalty)
    threshold = results[state.method].threshold
    return [
        render_named_row(
            difficulty=render_by_difficulty(results, state.alpha), sizes=render_by_size(results, state.alpha)
        ),
        NamedBlock("table", render_comparison(results)),
        NamedBlock("pictures" if state.step >= GALLERY_STEP else "difficulty", render_images(state, scores, threshold)),
        render_calculation(state, scores, threshold),
    ]


LESSON = Lesson(
    path="adaptive-sets",
    question="Can hard images be covered as well as easy ones?",
    intro="Every score gives the guarantee on average. **Adaptive prediction sets (APS)** aim for the same coverage "
    "on easy and hard images.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Hinge",
            "The **hinge** score covers 95% of these images with very small sets. But it covers nearly all the easy "
            "ones, and its misses fall on the hard ones, where a set is most useful.",
            "difficulty",
            controls=["alpha"],
        ),
        Step(
            "APS",
            "**APS** scores a label by the total probability of all more likely labels, plus a random fraction U of "
            "its own. Coverage is now almost the same at every difficulty.",
            "difficulty",
            {"method": "aps"},
            controls=["alpha"],
        ),
        Step(
            "The price",
            "Hard images get more labels: switch the score to compare. To miss 5% of the easy images as well, APS "
            "randomly gives a few of them an empty set.",
            "pictures",
            {"method": "aps"},
            controls=["method"],
        ),
        Step(
            "By set size",
            "**Size-stratified coverage** checks whether large sets are as reliable as small ones. At α = 0.02, the "
            "larger hinge sets miss about twice as often as they should, while APS stays close to the target.",
            "sizes",
            {"method": "aps", "alpha": 0.02},
        ),
        Step(
            "RAPS",
            "APS can produce very large sets. **Regularised APS (RAPS)** adds a penalty for each rank below the top. "
            "The largest set shrinks, but as the penalty grows, coverage of hard images drops again.",
            "table",
            {"method": "raps"},
            controls=["penalty"],
        ),
    ],
    free_play="Set α to 0.1. What does hinge return for the hardest images? Then switch off randomisation, and see "
    "how much of APS's even coverage depended on it.",
    takeaway="Hinge gives the smallest sets, but undercovers hard cases. APS spreads the misses evenly, with somewhat "
    "larger sets, and RAPS lies in between. Judge a score by its coverage of hard cases as well as its mean "
    "set size.",
    guarantee="For each of the three scores, if the calibration examples and (X, Y) are exchangeable, then **P(Y ∈ "
    "C(X)) ≥ 1 − α**. The RAPS penalty must be chosen without using the calibration examples.\n\nIf the "
    "model's probabilities were exactly correct, the randomised APS score of the true label would be "
    "uniform given X, and coverage would be 1 − α for every input. A real model only approximates this. "
    "**Coverage is not guaranteed for any particular difficulty or set size.**",
    references=[
        Reference(
            "Romano, Sesia and Candès",
            2020,
            "Classification with valid and adaptive coverage",
            "https://arxiv.org/abs/2006.02544",
        ),
        Reference(
            "Angelopoulos, Bates, Malik and Jordan",
            2021,
            "Uncertainty sets for image classifiers using conformal prediction",
            "https://arxiv.org/abs/2009.14193",
        ),
    ],
    quiz=Quiz(
        "At the same α, APS gives larger sets than hinge. What do you get in return?",
        [
            Answer(
                "Higher coverage overall", "Both have overall coverage 1 − α. They differ in which cases they miss."
            ),
            Answer(
                "More even coverage", "Hard images are missed less often, and easy ones more often.", is_correct=True
            ),
            Answer(
                "A guarantee for every image", "That would require the true probabilities. APS only approximates it."
            ),
            Answer("Nothing: smaller is always better", "The smallest sets are achieved by missing the hard cases."),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
