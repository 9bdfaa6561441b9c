"""A Dirichlet distribution over three labels, and its ECPC prediction set."""

from ecpc_core.conformal.significance import format_shortfall
from ecpc_core.demos import evidence as demo
from ecpc_ui.components.blocks import Blocks, Html, Row, render_caption, render_formula
from ecpc_ui.components.charts import Chart, make_axis, plot_bars, plot_hline, plot_line, plot_points
from ecpc_ui.components.controls import Slider, make_alpha_slider
from ecpc_ui.components.palette import EMPTY, EXCLUDED, MULTIPLE, SINGLE, SURFACE, TEXT
from ecpc_ui.components.set_summary import add_article, render_set_summary, render_shortfall
from ecpc_ui.views.course.content import EVIDENTIAL_LEARNING, GENTLE_INTRODUCTION, Answer, Quiz
from ecpc_ui.views.course.guide import NamedBlock, Step
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.number_format import choose_decimals

ANIMALS = ("cat", "dog", "fox")
SET_FROM_STEP = 4
ZONES = {"empty": EMPTY, "one label": SINGLE, "several": MULTIPLE}


class PageState(LessonState):
    cat = Slider("Evidence for cat", 12, 0, 60, 0.5)
    dog = Slider("Evidence for dog", 2, 0, 60, 0.5)
    fox = Slider("Evidence for fox", 1, 0, 60, 0.5)
    alpha = make_alpha_slider(0.1)


def render_triangle(simplex: demo.SimplexResult, has_zones: bool) -> Chart:
    colors = [*ZONES.values(), MULTIPLE] if has_zones else [EXCLUDED]
    # Fill each zone with the background color first, so that translucent fills do not blend.
    zones = [
        plot_line(outline[:, 0], outline[:, 1], fill, width=0, fill="toself", fillcolor=fill, hoverinfo="skip")
        for outline, color in zip(simplex.regions, colors, strict=False)
        for fill in (SURFACE, color.with_opacity(0.25))
        if len(outline)
    ]
    names = {
        "mode": "text",
        "text": ANIMALS,
        "textposition": ["bottom center", "bottom center", "top center"],
        "textfont": {"size": 16, "color": TEXT},
    }
    diamond = {"symbol": "diamond", "size": 14, "color": TEXT, "line": {"color": SURFACE, "width": 2}}
    mean_x, mean_y = simplex.mean
    return Chart(
        "Dirichlet samples, and the set for each mean ◆" if has_zones else "Dirichlet samples and their mean ◆",
        [
            *zones,
            plot_points(
                simplex.samples[:, 0], simplex.samples[:, 1], TEXT.with_opacity(0.45), size=4.5, hoverinfo="skip"
            ),
            plot_points([mean_x], [mean_y], TEXT, hoverinfo="skip", marker=diamond),
            plot_points(demo.CORNERS[:, 0], demo.CORNERS[:, 1], TEXT, hoverinfo="skip") | names,
        ],
        make_axis("", [-0.06, 1.06], visible=False),
        make_axis("", [-0.08, 0.94], visible=False, scaleanchor="x"),
        height=300,
        legend=[(name, color.with_opacity(0.45)) for name, color in ZONES.items() if has_zones],
        layout={"margin": {"l": 0, "r": 0, "t": 0, "b": 0}},
    )


def render_probabilities(simplex: demo.SimplexResult) -> Chart:
    means, (low, high) = simplex.opinion.probabilities, simplex.opinion.compute_interval(0.9)
    whiskers = {"array": (high - means).clip(0), "arrayminus": (means - low).clip(0), "color": TEXT, "thickness": 1.5}
    colors = [SINGLE if is_included else EXCLUDED for is_included in simplex.set_mask]
    return Chart(
        "Mean ◆ with a 90% interval",
        [plot_bars(ANIMALS, means, colors, error_y=whiskers)],
        make_axis("", [-0.5, 3.2]),
        make_axis("Probability", [0, 1.02]),
        marks=[plot_hline(simplex.min_probability, "cutoff")],
        height=190,
        layout={"margin": {"l": 50, "r": 8, "t": 10, "b": 26}},
    )


def render_calculation(simplex: demo.SimplexResult, has_set: bool) -> Html:
    opinion, cutoff = simplex.opinion, simplex.min_probability
    strength, decimals = opinion.strength[0], choose_decimals(cutoff, opinion.probabilities)
    terms = [f"**{evidence:g}** + 1" for evidence in opinion.evidence]
    means = [
        f"{name} ({term}) / {strength:g} = **{mean:.{decimals}f}**"
        + (f" {'≥' if is_included else '<'} {cutoff:.{decimals}f}" if has_set else "")
        for name, term, mean, is_included in zip(ANIMALS, terms, opinion.probabilities, simplex.set_mask, strict=True)
    ]
    return render_formula(
        f"Strength S = {' + '.join(f'({term})' for term in terms)} = **{strength:g}**. "
        f"Uncertainty = labels / S = 3 / **{strength:g}** = **{opinion.uncertainty:.2f}**",
        f"Mean ◆{', compared with the cutoff' if has_set else ''}: {', '.join(means)}",
    )


def render(state: PageState) -> Blocks:
    simplex, has_set = demo.compute_simplex((state.cat, state.dog, state.fox), state.alpha), state.step >= SET_FROM_STEP
    set_card = render_set_summary(simplex.set_mask, ANIMALS, bool(simplex.opinion.unfamiliar), add_article)
    source = (
        f"The cutoff comes from {demo.N_CALIBRATION:,} simulated calibration examples, using the ECPC paper's score, "
        "1 − mean. The playground's default model adds an uncertainty term to every label's score."
    )
    return [
        Row(
            [
                NamedBlock("cloud", render_triangle(simplex, has_set)),
                [NamedBlock("set", render_probabilities(simplex)), NamedBlock("set", set_card)],
            ]
        ),
        render_calculation(simplex, has_set),
        NamedBlock("set", render_shortfall(format_shortfall(demo.N_CALIBRATION, state.alpha))),
        NamedBlock("set", render_caption(source)),
    ]


LESSON = Lesson(
    path="evidence",
    question="Is the input ambiguous, or has the model never seen anything like it?",
    intro="An **evidential** network outputs an amount of **evidence** for each label. This defines a **Dirichlet** "
    "distribution, a range of plausible probabilities.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "The Dirichlet",
            "Each dot is one plausible set of probabilities, and a corner means certainty about one label. Add "
            "evidence for cat: the dots cluster and move towards that corner.",
            "cloud",
            controls=["cat"],
        ),
        Step(
            "Ignorance",
            "With no evidence, all probabilities are plausible and the **uncertainty** is 1. This is **epistemic** "
            "uncertainty, which more data could reduce.",
            "cloud",
            {"cat": 0, "dog": 0, "fox": 0},
        ),
        Step(
            "Conflict",
            "Strong evidence for every label gives the same mean ◆, but a tight cluster: the model is sure that the "
            "input is ambiguous. This is **aleatoric** uncertainty, which more data cannot reduce.",
            "cloud",
            {"cat": 40, "dog": 40, "fox": 40},
        ),
        Step(
            "The set",
            "Evidential conformal prediction (**ECPC**) includes each label whose mean probability reaches a "
            "calibrated cutoff. Here two labels do. Increase α, and the set becomes **empty**.",
            "set",
            {"cat": 30, "dog": 30, "fox": 0, "alpha": 0.02},
            controls=["alpha"],
        ),
    ],
    free_play="Set all the evidence to zero, then lower α until the set changes from empty to all three labels.",
    takeaway="Probabilities alone cannot distinguish ignorance from conflict, but the amount of evidence can. With no "
    "evidence, ECPC returns the empty set, or every label if α is very small. Both mean “I don't know”.",
    guarantee="Evidence e_{1}, …, e_{K} defines a Dirichlet with parameters e_{j} + 1, strength S = Σ (e_{j} + 1), "
    "means (e_{j} + 1) / S and uncertainty K / S. With the score 1 − mean and exchangeable examples, **P(Y "
    "∈ C(X)) ≥ 1 − α**, where an empty set counts as a miss.\n\nThe uncertainty itself has **no "
    "guarantee**. It is a learned output, and nothing forces it to be high on inputs that are unlike the "
    "training data.",
    references=[EVIDENTIAL_LEARNING, GENTLE_INTRODUCTION],
    quiz=Quiz(
        "Two inputs both have mean probabilities ⅓, ⅓, ⅓. What distinguishes ignorance from conflict?",
        [
            Answer("The entropy of those probabilities", "Equal probabilities have equal entropy."),
            Answer("Their prediction sets", "This score uses only the mean, so their sets are the same."),
            Answer("Their total evidence", "It is 0 for ignorance, and large for conflict.", is_correct=True),
            Answer("Nothing can", "That is true of a softmax, but a Dirichlet has one more parameter: its strength."),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
