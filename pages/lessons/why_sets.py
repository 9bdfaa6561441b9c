"""Softmax sets against conformal sets, for an overconfident network."""

from collections.abc import Callable

from ecpc_core.conformal.significance import format_shortfall
from ecpc_core.demos import why_sets as demo
from ecpc_core.digits.datasets import mnist_test
from ecpc_ui.components import charts, palette
from ecpc_ui.components.blocks import Blocks, Details, Html, Row, Thumbnail, render_formula, render_gallery, render_text
from ecpc_ui.components.controls import Seed, Slider, make_alpha_slider
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.views.course.content import GENTLE_INTRODUCTION, Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Reciprocal, Step, render_named_row
from ecpc_ui.views.course.lesson import Lesson, LessonState

SOFTMAX, CONFORMAL = palette.SERIES[0], palette.COVERED
CONFORMAL_FROM_STEP, TEMPERATURE_FROM_STEP = 3, 4
MIN_TEMPERATURE, MAX_TEMPERATURE = 0.15, 20


class PageState(LessonState):
    alpha = make_alpha_slider(0.05)
    temperature = Slider("Temperature", 1.0, MIN_TEMPERATURE, MAX_TEMPERATURE, 0.01, log=True)
    seed = Seed()
    boldness = Reciprocal("", "", "temperature")


def render_mistakes(claims: demo.ConfidentPredictions) -> Html:
    thumbnails = []
    for index, image in enumerate(mnist_test()[claims.rows].images):
        confidence = format_percent(claims.probabilities[index]) if claims.probabilities[index] < 0.9999 else "> 99.99%"
        labels = f"{claims.true_labels[index]} read as {claims.predicted_labels[index]}"
        thumbnails.append(Thumbnail(image, [labels, confidence], palette.ERROR))
    title = "Wrong, with at least 99% confidence" if thumbnails else "No mistakes with at least 99% confidence"
    return render_gallery(thumbnails, title, size=72)


def render_error_rate(error_count: int, count: int) -> Html:
    ratio = f"**{error_count:,}** / **{count:,}** = **{format_percent(error_count / count)}**"
    return render_formula(f"Error rate of the predictions with at least 99% confidence = {ratio}")


def render_misses(comparison: demo.Comparison, state: PageState) -> charts.Chart:
    series = [("Softmax", comparison.softmax, SOFTMAX), ("Conformal", comparison.conformal, CONFORMAL)]
    names, records, colors = zip(*series[: 1 + (state.step >= CONFORMAL_FROM_STEP)], strict=True)
    misses, (low, high) = [record.misses for record in records], demo.compute_miss_range(state.alpha)
    text_options = {"text": [f"{count:,}" for count in misses], "textposition": "outside", "cliponaxis": False}
    return charts.Chart(
        f"Sets that miss the true label, of {demo.N_TEST:,}",
        [charts.plot_bars(misses, names, list(colors), orientation="h", width=0.6, hoverinfo="skip") | text_options],
        charts.make_axis("", [0, 1.2 * max(*misses, high, 5)]),
        charts.make_axis("", [1.5, -0.5]),
        marks=[charts.plot_vspan(low, high, palette.MUTED), charts.plot_vline(state.alpha * demo.N_TEST, "target")],
        height=140,
        legend=[(f"sampling error: {low:,} to {high:,}", palette.MUTED.with_opacity(0.3))],
        layout={"margin": {"l": 72, "r": 12, "t": 20, "b": 22}},
    )


def render_temperature_sweep(
    title: str, measure: Callable[[demo.SetResult], float], state: PageState, band: tuple[int, int] | None = None
) -> charts.Chart:
    temperatures = sorted({*demo.TEMPERATURES, state.temperature})
    curve = [demo.compare_sets(temperature, state.alpha, state.seed) for temperature in temperatures]
    softmax, conformal = [measure(item.softmax) for item in curve], [measure(item.conformal) for item in curve]
    ticks = {"tickvals": [0.25, 0.5, 1, 2, 5, 10, 20], "ticktext": ["¼", "½", "1", "2", "5", "10", "20"]}
    return charts.Chart(
        title,
        [
            charts.plot_band(temperatures, *band, palette.MUTED, "sampling error") if band else None,
            charts.plot_line(temperatures, softmax, SOFTMAX, "softmax"),
            charts.plot_line(temperatures, conformal, CONFORMAL, "conformal"),
        ],
        charts.make_axis("Temperature (1 = as trained)", [temperatures[0], MAX_TEMPERATURE], log=True, **ticks),
        charts.make_axis("", [0, 1.15 * max(*softmax, *conformal, *(band or ()), 1)]),
        marks=[
            charts.plot_vline(state.temperature, color=palette.MUTED, dash="dot"),
            charts.plot_hline(state.alpha * demo.N_TEST) if band else None,
        ],
        height=220,
        click=charts.SetSliders(x="temperature"),
        layout={"margin": {"l": 40, "r": 12, "t": 8, "b": 44}},
    )


def render_validity(state: PageState) -> charts.Chart:
    return render_temperature_sweep(
        "Validity: misses", lambda record: record.misses, state, demo.compute_miss_range(state.alpha)
    )


def render_efficiency(state: PageState) -> charts.Chart:
    return render_temperature_sweep("Efficiency: mean set size", lambda record: record.mean_set_size, state)


def render_other_guarantees() -> Details:
    support_counts = range(0, 2200, 40)
    one_digit, all_digits = marked = demo.compute_usps_bounds(demo.USPS_SUPPORT_VECTORS)
    sources = f"""
**Uncertainty has three sources.** The data can be ambiguous: some 4s look like 9s. The model may have seen too little
data. And the distribution can shift: tomorrow's digits may differ from today's.

**Bayesian** probabilities account for the first two, but only if the model and its prior are correct.

**PAC** ("probably approximately correct") bounds need no prior, but they are loose and say nothing about individual
predictions. For a support vector machine trained on {demo.USPS_SIZE:,} digits, the Littlestone-Warmuth bound on the
error rate is **{one_digit:.2f}** for one digit against the rest, and **{all_digits:.2f}** for all ten, even with one
term left out. Random guessing has an error rate of 0.9.

**Conformal** prediction assumes only that old and new examples are **exchangeable**, meaning that every ordering of
them is equally likely. It therefore handles the first two sources, but not distribution shift.
"""
    labels = {"mode": "markers+text", "text": [f"{bound:.2f}" for bound in marked], "textposition": "top left"}
    chart = charts.Chart(
        "PAC bounds quickly become uninformative",
        [
            charts.plot_line(support_counts, demo.compute_usps_bounds(support_counts), palette.MUTED),
            charts.plot_points(demo.USPS_SUPPORT_VECTORS, marked, palette.TEXT, size=10) | labels,
        ],
        charts.make_axis("Support vectors (dots: published counts for USPS digits)"),
        charts.make_axis("Bound on the error rate", [0, 1]),
        height=280,
    )
    return Details("Aside: Bayesian and PAC guarantees", [Row([render_text(sources), chart])])


def render_calculation(comparison: demo.Comparison, state: PageState) -> Html:
    lines = [
        f"Target number of misses = α × test digits = **{state.alpha:g}** × **{demo.N_TEST:,}** = "
        f"**{state.alpha * demo.N_TEST:,g}**",
        f"At temperature **{state.temperature:g}**, softmax sets miss **{comparison.softmax.misses:,}** with "
        f"**{comparison.softmax.mean_set_size:.2f}** labels each, and conformal sets miss "
        f"**{comparison.conformal.misses:,}** with **{comparison.conformal.mean_set_size:.2f}**",
    ]
    return render_formula(*lines[: 1 + (state.step >= TEMPERATURE_FROM_STEP)])


def render(state: PageState) -> Blocks:
    claims = demo.find_confident_predictions(state.temperature, state.seed)
    comparison = demo.compare_sets(state.temperature, state.alpha, state.seed)
    return [
        NamedBlock("mistakes", render_mistakes(claims)),
        NamedBlock("mistakes", render_error_rate(claims.error_count, claims.count) if claims.count else None),
        NamedBlock("misses", render_misses(comparison, state) if state.step < TEMPERATURE_FROM_STEP else None),
        render_named_row(validity=lambda: render_validity(state), efficiency=lambda: render_efficiency(state)),
        NamedBlock("misses", render_calculation(comparison, state)),
        render_shortfall(format_shortfall(demo.N_CALIBRATION, state.alpha)),
        NamedBlock("aside", render_other_guarantees),
    ]


LESSON = Lesson(
    path="why-sets",
    question="When a network says 99%, can you believe it?",
    intro="A **prediction set** lists the labels that might be correct. It should miss the true label in at most a "
    "fraction **α** of cases, and you choose α.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Overconfidence",
            f"This small network was trained until it had memorised {demo.N_TRAINING:,} digits. On new digits its "
            "**softmax** probabilities often reach 99%, yet far more than 1 in 100 of those predictions are wrong.",
            "mistakes",
        ),
        Step(
            "Softmax sets",
            "For α = 0.05, add the most likely labels until their probabilities sum to 95%. These **softmax sets** "
            "miss about twice as often as they should, far more than sampling error (the grey band) can explain.",
            "misses",
        ),
        Step(
            "Conformal sets",
            f"**Conformal sets** use the same network, but first calibrate it on {demo.N_CALIBRATION:,} other "
            "labelled digits. Draw new samples: the number of misses stays in the band about 19 times out of 20.",
            "misses",
            controls=["seed"],
        ),
        Step(
            "Temperature",
            "A higher **temperature** flattens the probabilities without changing the top label. Softmax sets are on "
            "target only near one temperature, while conformal sets are on target at all of them.",
            "validity",
            {"temperature": 7.0},
            controls=["temperature"],
        ),
        Step(
            "Set size",
            "At a higher temperature, softmax sets rarely miss, but only because they list many labels. We want sets "
            "that are **valid** (they miss at most α of the time) and **efficient** (as small as possible).",
            "efficiency",
            {"temperature": 14.0},
            controls=["temperature"],
        ),
    ],
    free_play="Find the temperature at which softmax sets are on target for α = 0.05. Does it still work for α = 0.01?",
    takeaway="A model's probabilities come with no guarantee. First ask for sets that are **valid**, meaning that "
    "they miss at most α of the time. Then make them **efficient**, that is, as small as possible.",
    guarantee="Suppose that the n calibration examples and a new example (X, Y) are exchangeable, and that the model "
    "was trained on none of them. Then the conformal set C satisfies **P(Y ∈ C(X)) ≥ 1 − α** for any model, "
    "temperature and n. The probability is over both the calibration examples and the new "
    "example.\n\nSoftmax sets have this coverage if the model's probabilities are correct, which nothing "
    "ensures. Temperature scaling, which divides the logits by a number fitted on held-out data, often "
    "helps but guarantees nothing.",
    references=[
        GENTLE_INTRODUCTION,
        Reference(
            "Guo, Pleiss, Sun and Weinberger",
            2017,
            "On calibration of modern neural networks",
            "https://arxiv.org/abs/1706.04599",
        ),
    ],
    quiz=Quiz(
        "You apply conformal prediction to an overconfident network. What changes?",
        [
            Answer("Its top predictions become more accurate", "The network is not modified, so they stay the same."),
            Answer("Its probabilities become trustworthy", "They do not change. The guarantee is about the sets."),
            Answer(
                "Its sets grow until they miss only as often as you allow",
                "Calibration on held-out examples decides how many labels to include.",
                is_correct=True,
            ),
            Answer("Nothing: the method needs a well-calibrated model", "It is valid for any model, as step 3 shows."),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
