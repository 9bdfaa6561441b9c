"""The two answers that the playground compares: a single best guess, and the prediction set at every α."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from ecpc_ui.components.prediction_view import enumerate_sets
from ecpc_ui.components.set_summary import ABSTENTION, PredictionExplainer, SetSummary, add_article

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Prediction

# The text of the mark on an answer, and whether the answer is correct. None if the true label is unknown.
type Outcome = tuple[str, bool] | None
# The reason ("" if the sentence needs none), the name of the color, and the outcome.
type SetNote = tuple[str, str, Outcome]


class GuessPayload(TypedDict):
    label: str
    sentence: str
    outcome: Outcome


class SetsPayload(TypedDict):
    """Each of ``steps`` is (lowest α, sentence, index into ``notes``). Its set is the labels with a p-value above α."""

    classes: list[str]
    pValues: list[float]
    steps: list[tuple[float, str, int]]
    notes: list[SetNote]


def serialize_guess(prediction: Prediction, true_label: int | str | None) -> GuessPayload:
    """Return the most probable label of the first input. ``true_label`` is as in ``ModelInput``."""
    probabilities = prediction.probabilities[0]
    column = int(probabilities.argmax())
    label = str(prediction.classes[column])
    outcome = None if true_label is None else ("Correct", True) if column == true_label else ("Wrong", False)
    # More digits would not fit on one line.
    percent = "over 99%" if probabilities[column] >= 0.995 else f"{probabilities[column]:.0%}"
    sentence = f"It is {add_article(label)}, {percent} sure"
    return {"label": label, "sentence": sentence, "outcome": outcome}


def serialize_sets(prediction: Prediction, true_label: int | str | None) -> SetsPayload:
    """Return every set of the first input that the α slider can reach. Equal notes are sent once."""
    explainer = PredictionExplainer(prediction, add_article)
    note_indices: dict[SetNote, int] = {}
    steps = []
    for alpha, _ in enumerate_sets(explainer.p_values):
        summary = explainer.explain(alpha)
        reason = summary.reason if summary.sentence == ABSTENTION or summary.has_warning else ""
        note = (reason, summary.color.name, _judge_set(summary, true_label))
        steps.append((alpha, summary.sentence, note_indices.setdefault(note, len(note_indices))))
    p_values = np.asarray(explainer.p_values).tolist()
    return {"classes": explainer.classes, "pValues": p_values, "steps": steps, "notes": list(note_indices)}


def format_true_label(true_label: int | str | None, classes: Sequence[str]) -> str:
    if true_label is None:
        return ""
    return f"This is {true_label}" if isinstance(true_label, str) else f"True label: {classes[true_label]}"


def _judge_set(summary: SetSummary, true_label: int | str | None) -> Outcome:
    if true_label is None:
        return None
    if isinstance(true_label, str):
        return ("Right to abstain", True) if summary.sentence == ABSTENTION else ("Wrong", False)
    name = summary.classes[true_label]
    return (f"Contains {name}", True) if summary.set_mask[true_label] else (f"Misses {name}", False)
