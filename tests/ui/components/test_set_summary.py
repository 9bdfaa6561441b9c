"""Sentences that explain a prediction set."""

import numpy as np
import pytest

from ecpc_core.evidential.head import SOFTMAX
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.pretrained import load_pretrained
from ecpc_core.models.spec import HeldOutSet, ModelSpec
from ecpc_ui.components.set_summary import ABSTENTION, PredictionExplainer, add_article, summarize_set

DIGITS = list("0123456789")


@pytest.mark.parametrize(
    ("labels", "unfamiliar", "expected"),
    [
        ("7", False, "It is a 7"),
        ("8", False, "It is an 8"),
        ("35", False, "It is a 3 or a 5"),
        ("", True, "Unfamiliar"),
        ("", False, "A smaller α keeps more"),
        ("7", True, "I don't know Unfamiliar"),
        ("35", True, "I don't know Unfamiliar"),
        (DIGITS, True, "I don't know Unfamiliar"),
    ],
)
def test_summarize_set_returns_expected_text(labels, unfamiliar, expected):
    summary = summarize_set(np.isin(DIGITS, list(labels)), DIGITS, unfamiliar, add_article)
    assert expected in f"{summary.sentence} {summary.reason}"


@pytest.mark.parametrize("alpha", [0.0001, 0.01, 0.012, 0.02, 0.03, 0.05, 0.5])
def test_unfamiliar_photo_is_reported_at_every_alpha(alpha):
    model = load_pretrained("trashnet")
    logits = model.model_type.ood_input.compute_logits(model)
    unfamiliar_logits = logits[model.from_logits(logits).unfamiliar]
    assert len(unfamiliar_logits)
    for row in unfamiliar_logits:
        summary = PredictionExplainer(model.from_logits(row[None])).explain(alpha)
        assert (summary.sentence, summary.reason[:10]) == (ABSTENTION, "Unfamiliar")


def explain_cat(cat_probabilities, probability, alpha, by_class=False):
    """Calibrate on cats with ``cat_probabilities`` and on 3 emus, and explain an input's ``probability`` of cat."""

    def to_logits(cat):
        return np.log([cat, 0.99 * (1 - cat), 0.01 * (1 - cat)])

    logits = np.array([*map(to_logits, cat_probabilities), *[np.log([0.01, 0.01, 0.98])] * 3])
    held_out = HeldOutSet(logits, np.array([0] * len(cat_probabilities) + [2] * 3))
    spec = ModelSpec("synthetic", ("cat", "dog", "emu"), "none", SOFTMAX, seed=0, by_class=by_class)
    prediction = Predictor(spec, None, held_out, held_out).from_logits(to_logits(probability)[None])
    return PredictionExplainer(prediction).explain(alpha)


TYPICAL = np.linspace(0.9, 0.99, 25).tolist()


def test_too_few_examples_are_named_as_cause():
    assert "too few calibration examples to rule out any label" in explain_cat(TYPICAL, 0.95, 0.01).reason


def test_undersized_classes_are_named():
    assert "to rule out dog or emu at" in explain_cat(TYPICAL, 0.95, 0.1, by_class=True).reason


def test_input_that_fits_no_label_gets_no_answer():
    assert explain_cat(TYPICAL, 0.5, 0.01).reason.startswith("No label fits this input.")


@pytest.mark.parametrize(("count", "alpha", "expected"), [(1, 0.05, "One unusual"), (2, 0.08, "2 unusual")])
def test_outlier_that_sets_threshold_is_named_as_cause(count, alpha, expected):
    assert explain_cat([*TYPICAL, *[1e-5] * count], 0.95, alpha).reason.startswith(expected)


def test_outlier_is_not_reported_above_its_alpha():
    assert not explain_cat([*TYPICAL, 1e-5], 0.95, 0.1).has_warning


def test_ordinary_ambiguity_has_no_warning():
    summary = explain_cat(np.linspace(0.3, 0.99, 25), 0.68, 0.05)
    assert (summary.sentence, summary.has_warning) == ("It is cat or dog", False)
