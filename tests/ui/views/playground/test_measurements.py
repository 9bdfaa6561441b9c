import json

import numpy as np
import pytest

from ecpc_core.assessment import Assessment
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.views.playground import view
from ecpc_ui.views.playground.inputs import PlaygroundState
from ecpc_ui.views.playground.measurements import serialize_measurements
from tests.support.playground_client import PLAYGROUND


@pytest.fixture(scope="module", params=["mnist", "fashion"])
def model(request):
    return request.param


@pytest.fixture(scope="module")
def by_alpha(model):
    return {entry["at"]: entry for entry in json.loads(serialize_measurements(model, 0.0123))["byAlpha"]}


@pytest.fixture(scope="module")
def strip(model):
    return json.loads(serialize_measurements(model, 0.01))["strip"]


def test_metrics_cover_current_alpha_and_every_slider_stop(by_alpha):
    assert set(by_alpha) == {0.0123, *PlaygroundState.alpha.serialize()["stops"]}


@pytest.mark.parametrize("alpha", [0.001, 0.0123, 0.1, 0.5])
def test_metrics_match_assessment(model, by_alpha, alpha):
    expected, entry = Assessment.of_predictor(load_pretrained(model)).measure(alpha), by_alpha[alpha]
    low, high = expected.expected_coverage
    assert f"measured {expected.coverage:.2%}" in entry["promise"]
    assert f" {low:.2%} and {high:.2%}." in entry["promise"]
    assert ("lands inside" in entry["promise"]) == (low <= expected.coverage <= high)
    assert f"{expected.mean_set_size:.2f}" in entry["shares"]


def test_strip_sets_change_across_whole_alpha_range(strip):
    breakpoints = [step["at"] for thumbnail in strip for step in thumbnail["sets"][1:]]
    assert np.histogram(breakpoints, np.geomspace(0.0001, 0.5, 7))[0].min() > 0


def test_strip_thumbnail_opens_input_with_same_sets(model, strip):
    for thumbnail in strip:
        (scene,) = serialize_blocks(view.render(PLAYGROUND.parse_state(thumbnail["values"] | {"model": model})[0]))
        expected = [step["at"] for step in thumbnail["sets"]]
        assert [step[0] for step in scene["answer"]["sets"]["steps"]] == pytest.approx(expected, abs=2e-4)
