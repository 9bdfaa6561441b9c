"""Feature selection and model selection by nonconformity scores."""

from ecpc_core.demos import selection as demo
from ecpc_core.digits.datasets import IMAGE_SIZE
from ecpc_ui.components.blocks import Blocks, Stat, render_formula, render_note, render_stats
from ecpc_ui.components.charts import Chart, SetSliders, make_axis, plot_bars, plot_hline, plot_line, plot_points
from ecpc_ui.components.controls import Choice, Slider
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.palette import COVERED, ERROR, EXCLUDED, MUTED, SERIES, TEXT
from ecpc_ui.components.set_summary import add_article
from ecpc_ui.views.course.content import Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.plots import INSET_X_DOMAIN, create_inset_layout

PAIRS = {"4-9": (4, 9), "3-5": (3, 5), "7-9": (7, 9)}
MODEL_NAMES = [str(count) for count in demo.PIXEL_COUNTS]
SELECTED_COLOR = SERIES[0]
FEATURES, MODELS = ("part", {"features"}), ("part", {"models"})


class PageState(LessonState):
    part = Choice("Select", "features", {"features": "Features", "models": "Models"})
    pair = Choice("Digit pair", "4-9", {key: f"{a} or {b}" for key, (a, b) in PAIRS.items()})
    pixels = Slider("Pixels selected", 32, 1, demo.PIXEL_COUNTS[-1], log=True, when=FEATURES)
    doubt = Slider("Digit difficulty", 85, 0, 100, when=MODELS)
    n = Slider("Validation examples", demo.MAX_VALIDATION, 1, demo.MAX_VALIDATION, log=True, when=MODELS)


def render_feature_selection(pair: tuple[int, int], count: int) -> Blocks:
    models, selected = demo.fit_candidates(pair), demo.select_pixels(pair, count)
    colorscale = [[0, SELECTED_COLOR], [1, SELECTED_COLOR.with_opacity(0.03)]]
    grid = {"type": "heatmap", "x": [*range(IMAGE_SIZE)], "y": [*range(IMAGE_SIZE)]}
    pixel_map = Chart(
        f"Pixels that distinguish {pair[0]} from {pair[1]}",
        [
            grid | {"z": models.strangeness.round(3), "colorscale": colorscale, "showscale": False, "hoverinfo": "z"},
            plot_points(selected.columns, selected.rows, TEXT, size=4.5, hoverinfo="skip"),
        ],
        make_axis("", [-0.5, 27.5], visible=False),
        make_axis("", [27.5, -0.5], visible=False, scaleanchor="x"),
        legend=[("low strangeness", SELECTED_COLOR), ("selected", TEXT)],
        height=270,
        layout={"margin": {"l": 0, "r": 0, "t": 4, "b": 8}},
    )
    errors = Chart(
        "Error by number of pixels",
        [
            plot_line(demo.PIXEL_COUNTS, models.random_errors, MUTED, "random pixels"),
            plot_line(demo.PIXEL_COUNTS, models.errors, SELECTED_COLOR, "lowest strangeness"),
            plot_points([count], [selected.error], SELECTED_COLOR, size=12),
        ],
        make_axis("Pixels selected", [0.9, 285], log=True, tickvals=demo.PIXEL_COUNTS),
        make_axis("Test error", [0, 0.5], tickformat=".0%"),
        height=270,
        click=SetSliders(x="pixels"),
    )
    summary_stats = render_stats(
        Stat("Error with selected pixels", format_percent(selected.error), f"{count} of 784 pixels", SELECTED_COLOR),
        Stat(
            "Error with random pixels",
            format_percent(selected.random_error),
            "same number, from non-blank pixels",
            MUTED,
        ),
    )
    return [
        render_named_row([2, 3], one=pixel_map, all=errors),
        NamedBlock("all", summary_stats),
        render_formula(
            "Strangeness of a pixel = mean of (value − its class's mean)² / the pixel's variance.",
            f"Selected: from **{selected.strangeness[0]:.2f}** to **{selected.strangeness[-1]:.2f}**. An "
            f"uninformative pixel scores 1. Only the {demo.N_TRAINING} training digits are used.",
        ),
    ]


def render_model_selection(pair: tuple[int, int], n: int, difficulty: float) -> Blocks:
    run = demo.select_model(pair, n, difficulty)
    models, choice, row = run.candidates, run.choice, run.row
    chosen, outcome, critical = choice.model[row], choice.outcome[row], choice.critical_epsilon[row]
    true_label = int(models.outcomes[row])
    hypotheses = [
        plot_points(
            MODEL_NAMES,
            choice.epsilons[row, :, side],
            SERIES[side],
            f"if it is {add_article(pair[side])}",
            size=11,
            symbol=symbol,
        )
        for side, symbol in enumerate(("circle", "square"))
    ]
    text_options = {"mode": "markers+text", "text": ["critical"], "textposition": "bottom center", "cliponaxis": False}
    highest = max(choice.epsilons[row].max(), 0.1)
    epsilons = Chart(
        f"The lowest ε is rejected (true label: {pair[true_label]})",
        [
            *hypotheses,
            plot_points([MODEL_NAMES[chosen]], [critical], TEXT, size=22, symbol="circle-open") | text_options,
        ],
        make_axis("Model (number of pixels)", domain=INSET_X_DOMAIN),
        make_axis("ε (lower fits worse)", [-0.17 * highest, 1.1 * highest]),
        height=270,
        layout=create_inset_layout(models.images[row]),
    )
    errors = Chart(
        "Test error of each model",
        [plot_bars(MODEL_NAMES, models.errors, EXCLUDED.with_opacity(0.6))],
        make_axis("Model (number of pixels)"),
        make_axis("Error", tickformat=".0%"),
        marks=[plot_hline(run.error, "by critical ε")],
        height=270,
    )
    answer = Stat(
        "Answer",
        str(pair[outcome]),
        f"the {MODEL_NAMES[chosen]}-pixel model rejects {pair[1 - outcome]}",
        COVERED if outcome == true_label else ERROR,
    )
    return [
        render_named_row([3, 2], one=epsilons, all=errors),
        render_stats(
            answer,
            Stat("Error with critical ε", format_percent(run.error), "a model is chosen for each digit"),
            Stat("Error of the best single model", format_percent(models.errors.min()), "known only in hindsight"),
        ),
        render_formula(
            f"ε = fraction of the **{n}** validation margins (the output in favour of the label) at or below this one. "
            f"Smallest: **{round(critical * n)}** / **{n}** = **{critical:.3f}**",
            f"As a valid p-value: min(1, models × (count + 1) / (n + 1)) = min(1, **{len(MODEL_NAMES)}** × "
            f"(**{round(critical * n)}** + 1) / **{n + 1}**) = **{choice.p_values[row, 1 - outcome]:.3f}**",
        ),
        render_note("With so few validation examples, many ε values are tied at 0 and the choice is unreliable.")
        if n < 30
        else None,
    ]


def render(state: PageState) -> Blocks:
    if state.part == "features":
        return render_feature_selection(PAIRS[state.pair], state.pixels)
    return render_model_selection(PAIRS[state.pair], state.n, state.doubt / 100)


LESSON = Lesson(
    path="selection",
    question="Can scores be used to select features and models?",
    intro="A nonconformity score, also called **strangeness**, can rank more than labels. Here it "
    "selects the pixels that distinguish two digits, and then a model.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Features",
            "A good **feature** (here, a pixel) varies little within each class, so its strangeness is low. The best "
            "pixels are at the top, where a 9 is closed and a 4 is open.",
            "one",
            controls=["pixels"],
        ),
        Step(
            "A few are enough",
            "A model that uses the four pixels with the lowest strangeness makes far fewer errors than one that uses "
            "four random pixels.",
            "all",
            {"pixels": 4},
            controls=["pixels"],
        ),
        Step(
            "Models",
            "Nine models each compute **ε** for both labels: the fraction of **validation** examples whose true label "
            "fits even worse. The smallest ε is called **critical**, and that model rejects that label.",
            "one",
            {"part": "models"},
            controls=["doubt"],
        ),
        Step(
            "Near the best",
            "Selecting a model for each digit, without cross-validation, is almost as accurate as the best single "
            "model, which we only know in hindsight.",
            "all",
            {"part": "models"},
            controls=["pair"],
        ),
    ],
    free_play="Select models, and reduce the number of validation examples. When does the selection become unreliable?",
    takeaway="Scores can rank features and models as well as labels, but selection can bias the results. Select "
    "features on the training data only, and when you choose among several models, multiply the p-value by "
    "their number.",
    guarantee="The smallest ε is not a p-value, because the best of many tries looks better than it really is. With M "
    "models and n exchangeable validation examples, let c be the smallest count, over the models, of "
    "validation margins at or below the label's margin. Then p = min(1, M × (c + 1) / (n + 1)) satisfies "
    "**P(p(Y) ≤ α) ≤ α**, by the union bound (the Bonferroni correction).\n\nFeature selection has no "
    "guarantee of its own. If it uses only the training data, any later calibration is still valid.",
    references=[
        Reference(
            "Hardoon, Hussain and Shawe-Taylor",
            2009,
            "A nonconformity approach to model selection for SVMs",
            "https://arxiv.org/abs/0909.2332",
        )
    ],
    quiz=Quiz(
        "You try nine models, and one gives the label 4 a p-value of 0.02. Can you rule out a 4 at α = 0.05?",
        [
            Answer(
                "Yes: each model's p-value is valid", "Each one is valid on its own, but the minimum of nine is not."
            ),
            Answer(
                "No: the corrected p-value is 0.18", "Multiply by the number of models that you tried.", is_correct=True
            ),
            Answer(
                "No: a small p-value is evidence for the 4",
                "It is evidence against: true labels rarely fit this badly.",
            ),
        ],
    ),
)

if __name__ == "__main__":
    for digits in PAIRS.values():
        demo.fit_candidates(digits)  # warm the cache, so that no control change waits for it
    LESSON.show()
