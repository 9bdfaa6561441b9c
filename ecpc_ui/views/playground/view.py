"""The playground's render function: the input image, both answers, and the explanation if it is in view."""

import base64
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict

import numpy as np

from ecpc_core.digits.splits import load_pretrained_on_split, pictures_of
from ecpc_core.evidential.opinion import Opinion
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.blocks import Blocks
from ecpc_ui.components.serialization import BlockPayload
from ecpc_ui.components.uncertainty_gauges import GaugesPayload, UncertaintyBaseline, serialize_gauges
from ecpc_ui.views.playground.answers import (
    GuessPayload,
    SetsPayload,
    format_true_label,
    serialize_guess,
    serialize_sets,
)
from ecpc_ui.views.playground.evidence import render_evidence, render_number_comparison
from ecpc_ui.views.playground.inputs import (
    CLOTHES_TAB,
    DATASET_TABS,
    DIGIT_TAB,
    IN_CALIBRATION_SET,
    ModelInput,
    PlaygroundState,
    get_model_tab,
    resolve_input,
)

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Prediction

SOFTMAX_MODEL = "mnist-softmax"
# The headings of the best guess and of the set.
ANSWER_TITLES = {
    "mnist": ("Ordinary network", "Our model"),
    "mnist-paper": ("Ordinary network", "The paper's model"),
    SOFTMAX_MODEL: ("Ordinary network", "Same network, with sets"),
    "mnist-logistic": ("Ordinary network", "Logistic regression"),
    "fashion": ("Forced to guess", "Clothes model"),
}
# The browser replaces the placeholder with 1 − α.
GUARANTEE = "Guarantee: on average, {coverage} of sets contain the true label."


@dataclass(frozen=True)
class Comparison:
    """The selected model's ``prediction``, and the one from which the single best guess is taken."""

    model_input: ModelInput
    prediction: Prediction
    guess: Prediction


def render(state: PlaygroundState) -> Blocks:
    if (model_input := resolve_input(state)) is None:
        return [PlaygroundView(state)]
    model, images = load_pretrained_on_split(state.model, state.split), model_input.image[None]
    prediction = model.predict(images)
    is_own_guess = state.model in (SOFTMAX_MODEL, CLOTHES_TAB.model)
    guess = prediction if is_own_guess else load_pretrained(SOFTMAX_MODEL).predict(images)
    view = PlaygroundView(state, Comparison(model_input, prediction, guess))
    if not state.explanation_visible:
        return [view]
    evidence = render_evidence(model_input.image, prediction, model.spec.head.score) if state.numbers else ()
    return [view, render_number_comparison(prediction, None if is_own_guess else guess), *evidence]


class AnswerPayload(TypedDict):
    truth: str
    guarantee: str
    guess: GuessPayload
    sets: SetsPayload
    doubt: GaugesPayload


class PlaygroundPayload(BlockPayload):
    """``pixels`` and ``answer`` are absent until something has been drawn or uploaded."""

    kind: Literal["scene"]
    titles: tuple[str, str]
    ask: dict[str, str] | None
    another: dict[str, str] | None
    pixels: NotRequired[str]
    answer: NotRequired[AnswerPayload]


@dataclass(frozen=True)
class PlaygroundView:
    """The block whose fields playground.js places around the page. It is sent on every frame, so it has no markup."""

    state: PlaygroundState
    comparison: Comparison | None = None

    def serialize(self) -> PlaygroundPayload:
        titles, ask, another = ANSWER_TITLES[self.state.model], self._suggest_other_model(), self._get_next_example()
        payload = PlaygroundPayload(kind="scene", titles=titles, ask=ask, another=another)
        if self.comparison is not None:
            pixels = to_display_pixels(self.comparison.model_input.image, self.state.noise_mean)
            payload["pixels"] = base64.b64encode(pixels).decode()
            payload["answer"] = self._serialize_answer(self.comparison)
        return payload

    def _serialize_answer(self, comparison: Comparison) -> AnswerPayload:
        prediction, true_label = comparison.prediction, comparison.model_input.true_label
        classes, baseline = prediction.classes.tolist(), _get_typical_uncertainty(self.state.model)
        opinion = None if prediction.evidence is None else Opinion(prediction.evidence[0])
        return {
            "truth": format_true_label(true_label, classes),
            "guarantee": _format_guarantee(comparison.model_input.no_guarantee_reason),
            "guess": serialize_guess(comparison.guess, true_label),
            "sets": serialize_sets(prediction, true_label),
            "doubt": serialize_gauges(prediction.probabilities[0], opinion, classes, baseline),
        }

    def _suggest_other_model(self) -> dict[str, str] | None:
        """Return the button that switches to the other model, if the current tab's input may suit that model."""
        other = DIGIT_TAB if get_model_tab(self.state.model) is CLOTHES_TAB else CLOTHES_TAB
        is_relevant = self.state.source in (other.source, "upload") or (self.state.source, other) == ("draw", DIGIT_TAB)
        return {"model": other.model, "label": f"Ask the {other.noun} model"} if is_relevant else None

    def _get_next_example(self) -> dict[str, str] | None:
        """Return the control value of the next image in the test split, which all pretrained models share."""
        if (tab := DATASET_TABS.get(self.state.source)) is None:
            return None
        indices = _get_test_indices(self.state.model, self.state.split)
        return {tab.key: str(indices[indices.searchsorted(getattr(self.state, tab.key), "right") % len(indices)])}


def to_display_pixels(image: np.ndarray, noise_mean: float) -> bytes:
    """Return gray levels for the canvas, clipped rather than rescaled so that extreme noise does not lower contrast."""
    return np.round(255 * (image / (1 + noise_mean)).clip(0, 1)).astype(np.uint8).tobytes()


@cache
def _get_typical_uncertainty(model: str) -> UncertaintyBaseline:
    return UncertaintyBaseline.from_opinion(load_pretrained(model).test_prediction.opinion)


@cache
def _get_test_indices(model: str, split: str) -> np.ndarray:
    return np.sort(pictures_of(load_pretrained_on_split(model, split)).test_numbers)


def _format_guarantee(no_guarantee_reason: str | None) -> str:
    if no_guarantee_reason is None:
        return GUARANTEE
    lead = "Not a fair test" if no_guarantee_reason == IN_CALIBRATION_SET else "No guarantee"
    return f"{lead}: this image {no_guarantee_reason}."
