"""The payload of the prediction block."""

import numpy as np
import pytest

from ecpc_core.evidential.head import Head
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import HeldOutSet, ModelSpec
from ecpc_ui.components.prediction_view import PredictionView


@pytest.fixture(scope="module", params=[2, 3, 10, 100])
def prediction(request):
    class_count = request.param
    classes = tuple(f"<b>class {index}" for index in range(class_count))
    rng = np.random.default_rng(0)
    held_out = HeldOutSet(rng.normal(10, 2, (999, class_count)), rng.integers(class_count, size=999))
    spec = ModelSpec("synthetic", classes, "none", Head(clip=40, score="share"), seed=0)
    evidence = np.random.default_rng(class_count).lognormal(10, 2, class_count)
    return Predictor(spec, None, held_out, held_out).from_logits(np.log([evidence]))


@pytest.fixture(scope="module")
def payload(prediction):
    return PredictionView(prediction, true_label=1).serialize()


@pytest.fixture(scope="module")
def entries_by_alpha(prediction, payload):
    """The entry of ``payload["sets"]`` that the browser selects, on a grid of α and exactly at each p-value."""
    p_values = prediction.p_values[0]
    alphas = [*np.geomspace(0.002, 0.5, 40), *p_values[(p_values > 0.002) & (p_values <= 0.5)]]
    return {alpha: [entry for entry in payload["sets"] if entry["at"] <= alpha][-1] for alpha in alphas}


def test_precomputed_sets_match_library(prediction, entries_by_alpha):
    for alpha, entry in entries_by_alpha.items():
        assert entry["labels"] == ",".join(prediction.labels(alpha)[0])


def test_true_label_is_marked_only_when_covered(prediction, entries_by_alpha):
    for alpha, entry in entries_by_alpha.items():
        assert ("✓ in the set" in entry["html"]) == prediction.sets(alpha)[0, 1]


def test_class_names_are_escaped(payload):
    for entry in payload["sets"]:
        assert "<b><b>" not in entry["html"] + payload["doubt"]["marks"]


def test_bars_show_ten_largest_p_values(prediction, payload):
    assert sorted(p_value for _, p_value in payload["fits"]) == sorted(prediction.p_values[0])[-10:]


def test_simplex_is_line_only_for_two_classes(prediction, payload):
    assert payload["doubt"]["shape"] == ("line" if len(prediction.classes) == 2 else "triangle")
