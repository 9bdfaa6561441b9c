"""The tour's slides. All predictions and metrics on them are computed from the pretrained models."""

from collections.abc import Callable
from functools import cache
from html import escape

import numpy as np

from ecpc_core.decision import DEFAULT_COSTS, Recommendation, format_cost
from ecpc_core.digits.datasets import FASHION, MNIST
from ecpc_core.digits.shifts import Shift
from ecpc_core.digits.splits import pictures_of
from ecpc_core.experiments.stress import SWEEPS, load_sweep_profiles
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.blocks import (
    Blocks,
    Html,
    Row,
    Stat,
    Thumbnail,
    render_caption,
    render_gallery,
    render_stats,
    render_text,
    to_data_url,
)
from ecpc_ui.components.charts import Chart, Spec, make_axis, plot_line, plot_points, plot_vline
from ecpc_ui.components.controls import Slider, Steps, make_alpha_slider
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.palette import ERROR, MULTIPLE, TEXT
from ecpc_ui.components.panel import State
from ecpc_ui.components.set_summary import add_article, format_softmax_claim, get_outcome_color, render_set_summary
from ecpc_ui.report.outcomes import load_pretrained_assessment
from ecpc_ui.site import build_url
from ecpc_ui.views.playground.examples import CLEAN, MISCLASSIFIED, SHOE
from ecpc_ui.views.playground.measurements import format_coverage_band, format_short_set, select_by_difficulty
from ecpc_ui.views.stress_test.figures import StressFigures

# Slides without an α slider use the model's default α.
DEFAULT_ALPHA = 0.01
GALLERY_SIZE = 8
MIN_PLOTTED_RATE = 0.00005  # a log axis cannot show 0, so lower miss rates are drawn here


def render_image(image: np.ndarray, label: str = "") -> Html:
    return Html(f'<div class="exhibit"><img src="{to_data_url(image)}" alt="The input">{escape(label)}</div>')


def render_softmax_answer(image: np.ndarray) -> Html:
    claim = format_softmax_claim(load_pretrained("mnist-softmax").predict(image[None]).probabilities[0])
    return Html(f'<div class="speaker" data-announce>An ordinary network says{claim}</div>')


def render_set_answer(image: np.ndarray) -> Html:
    model = load_pretrained("mnist")
    prediction = model.predict(image[None])
    card = render_set_summary(prediction.sets(DEFAULT_ALPHA)[0], model.classes, prediction.unfamiliar[0], add_article)
    return Html(f'<div class="speaker">Our model says{card.html}</div>')


def render_saving(recommendation: Recommendation) -> Html:
    """Render the best policy's saving beside a bar for each policy's cost."""
    max_cost = recommendation.ranking[-1].cost
    bars = "".join(
        f"<p>{escape(policy.name[0].upper() + policy.name[1:])}<b>{format_cost(policy.cost)}</b></p>"
        f'<i class="{"winner" * (policy is recommendation.winner)}" style="width:{policy.cost / max_cost:.1%}"></i>'
        for policy in reversed(recommendation.ranking)
    )
    return Html(
        f'<div class="saving"><p data-announce><strong>{recommendation.saving:.0%}</strong> cheaper than'
        f' {escape(recommendation.baseline.name)}</p><figure class="card">'
        f"<figcaption>The cost of 10,000 cases</figcaption>{bars}</figure></div>"
    )


def render_guess_slide(_: TourState) -> Blocks:
    image, _label = _load_misclassified_digit()
    question = render_text("Someone wrote this by hand.\n\n**Take a vote in the room** before you continue.")
    return [Row([render_image(image), question], [2, 3])]


def render_mistake_slide(_: TourState) -> Blocks:
    image, label = _load_misclassified_digit()
    message = render_text(
        "The network is wrong, yet just as confident as when it is right. Mistakes like this are rare, and we picked "
        "this one on purpose. But a single answer does not tell you **when** to double-check."
    )
    return [Row([render_image(image, f"True label: {label}"), [render_softmax_answer(image), message]], [2, 3])]


def render_set_slide(_: TourState) -> Blocks:
    image, _label = _load_misclassified_digit()
    message = render_text(
        "**Conformal prediction** returns a **set** of all the labels that cannot be ruled out. A clear digit gets "
        "one label. An ambiguous one gets several, so a person knows to check it."
    )
    return [Row([render_image(image, "The same digit"), [render_set_answer(image), message]], [2, 3])]


def render_tradeoff_slide(state: TourState) -> Blocks:
    model, rows = load_pretrained("fashion"), _select_gallery_rows()
    measured, clothes = model.test_profile.get_metrics(state.alpha), pictures_of(model).test[rows]
    sets = model.from_logits(model.test_set.logits[rows]).sets(state.alpha)
    thumbnails = [
        Thumbnail(image, [format_short_set(set_mask, model.classes, label)], get_outcome_color(set_mask, label))
        for image, label, set_mask in zip(clothes.images, clothes.labels, sets, strict=True)
    ]
    return [
        render_text(
            "**α** is the fraction of sets allowed to miss the true label. Drag it: **fewer misses mean larger sets.**"
        ),
        render_stats(
            Stat("Sets that miss", format_percent(1 - (measured.coverage or 0), 2), color=ERROR),
            Stat("Several labels", format_percent(measured.several_share), color=MULTIPLE),
            Stat("Mean set size", f"{measured.mean_set_size:.2f}"),
        ),
        render_gallery(
            thumbnails, f"The clothes model on {len(rows)} of {measured.n:,} test images, from hard to easy"
        ),
    ]


def render_ood_slide(state: TourState) -> Blocks:
    item = FASHION.held_out[[state.item]]
    image, name = item.images[0], add_article(FASHION.classes[item.labels[0]])
    model_note = render_caption("Our model can reject it because it was also trained on non-digits.")
    answers = [render_softmax_answer(image), render_set_answer(image), model_note]
    return [Row([render_image(image, f"This is {name}"), answers], [2, 3])]


def render_coverage_slide(state: TourState) -> Blocks:
    profile, alphas = load_pretrained("mnist").test_profile, np.append(np.geomspace(0.0001, 0.5, 60), state.alpha)
    missed = 1 - profile.sweep_alphas(alphas)["coverage"]
    plotted = np.maximum(missed, MIN_PLOTTED_RATE)
    axis_options: Spec = {"range": [MIN_PLOTTED_RATE, 0.6], "log": True, "tickformat": "~%", "ticklabelstandoff": 6}
    label = {"mode": "markers+text", "text": [format_percent(missed[-1], 2)], "textposition": "top center"}
    chart = Chart(
        "Sets that miss the true label",
        [
            plot_line(alphas[:-1], alphas[:-1], TEXT, "allowed", dash="dash", width=2),
            plot_line(alphas[:-1], plotted[:-1], ERROR, "measured", width=4, hoverinfo="skip"),
            plot_points(alphas[-1:], plotted[-1:], ERROR, size=18, cliponaxis=False, hoverinfo="skip") | label,
        ],
        make_axis("α", **axis_options),
        make_axis("", **axis_options),
        height=250,
    )
    band = Html(f'<div class="promise" data-announce>{format_coverage_band("mnist", state.alpha)}</div>')
    return [Row([band, chart])]


def render_shift_slide(state: TourState) -> Blocks:
    amounts = SWEEPS["rotation"].amounts
    step = int(np.abs(np.subtract(amounts, state.rotation)).argmin())
    (image,) = Shift(rotation=state.rotation).apply(MNIST.held_out[[CLEAN["digit"]]].images)
    measured = load_sweep_profiles("rotation", "mnist")[step].get_metrics(DEFAULT_ALPHA)
    figures = StressFigures("rotation", "mnist", CLEAN["digit"], DEFAULT_ALPHA)
    covered, empty = round(measured.coverage or 0, 3), round(measured.empty_share, 3)
    angle = f"{amounts[step]}°"
    if amounts[step] != state.rotation:
        angle += f" (the measured angle closest to {state.rotation}°)"
    outcome = (
        f"At {angle}, **{covered:.1%}** of sets contain the true label, {empty:.1%} say “I don't know”, and"
        f" {abs(1 - covered - empty):.1%} have only wrong labels."
    )
    return [
        render_text(f"The {format_coverage(DEFAULT_ALPHA)} guarantee holds only for unrotated digits.\n\n{outcome}"),
        Row([render_image(image), figures.render_coverage(plot_vline(amounts[step], dash="solid"))], [2, 5]),
    ]


def render_cost_slide(_: TourState) -> Blocks:
    recommendation = compute_recommendation()
    alpha = recommendation.alpha or DEFAULT_ALPHA
    next_link = build_url("choose-alpha", model="fashion", alpha=alpha, **vars(DEFAULT_COSTS))
    return [
        render_saving(recommendation),
        render_caption(
            f"Sorting clothes. {recommendation.verdict} Sets also give a guarantee and a shortlist. Next, [try your "
            f"own costs]({next_link}) or [draw a digit]({build_url('playground', source='draw')})."
        ),
    ]


SLIDES: dict[str, tuple[str, Callable[[TourState], Blocks]]] = {
    "guess": ("Which digit is this?", render_guess_slide),
    "mistake": ("A model can be confident and wrong", render_mistake_slide),
    "set": ("Let it give more than one answer", render_set_slide),
    "trade": ("You choose the error rate", render_tradeoff_slide),
    "shoe": ("What if the image is not a digit?", render_ood_slide),
    "promise": ("Does the guarantee hold?", render_coverage_slide),
    "limit": ("Where the guarantee ends", render_shift_slide),
    "cost": ("Send uncertain cases to a person", render_cost_slide),
}


class TourState(State):
    step = Steps("Tour", "guess", {key: title for key, (title, _) in SLIDES.items()})
    alpha = make_alpha_slider(0.01, when=("step", {"trade", "promise"}))
    item = Slider("Try other clothes", SHOE["item"], 0, 9999, when=("step", {"shoe"}))
    rotation = Slider("Rotate the digits", 45, 0, 360, 15, unit="°", when=("step", {"limit"}))


@cache
def compute_recommendation() -> Recommendation:
    """Return the recommendation that the Choose α page gives for the Fashion-MNIST model."""
    return load_pretrained_assessment("fashion").caseload().choose(DEFAULT_COSTS)


@cache
def _select_gallery_rows() -> list[int]:
    model = load_pretrained("fashion")
    return select_by_difficulty(model.test_prediction.p_values, model.test_set.labels, GALLERY_SIZE)


def _load_misclassified_digit() -> tuple[np.ndarray, int]:
    digit = MNIST.held_out[[MISCLASSIFIED["digit"]]]
    return digit.images[0], int(digit.labels[0])
