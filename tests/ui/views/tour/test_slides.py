"""The claim in each slide's title holds for the data on the slide."""

import numpy as np
import pytest

from ecpc_core.assessment import Assessment
from ecpc_core.decision import DEFAULT_COSTS
from ecpc_core.digits.datasets import FASHION, MNIST
from ecpc_core.experiments.stress import SWEEPS, load_sweep_profiles
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.components.serialization import to_json
from ecpc_ui.views.playground.examples import MISCLASSIFIED, SHOE
from ecpc_ui.views.tour.slides import SLIDES, TourState


def render_slide(name, **values):
    return to_json(serialize_blocks(SLIDES[name][1](TourState(**values))))


def test_first_slide_hides_true_label():
    assert next(iter(SLIDES)) == "guess"
    assert "true label" not in render_slide("guess")


def test_softmax_network_misclassifies_digit_with_high_probability():
    digit = MNIST.held_out[[MISCLASSIFIED["digit"]]]
    probabilities = load_pretrained("mnist-softmax").predict(digit.images).probabilities[0]
    assert probabilities.argmax() != digit.labels[0]
    assert probabilities.max() > 0.999


def test_set_slide_shows_two_labels():
    assert "It is a 4 or a 9" in render_slide("set")


def test_smaller_alpha_gives_larger_sets():
    small, medium, large = (render_slide("trade", alpha=alpha) for alpha in (0.002, 0.01, 0.1))
    assert small.count(", ") > medium.count(", ") > large.count(", ")


def test_softmax_network_is_confident_on_ood_image():
    assert load_pretrained("mnist-softmax").predict(FASHION.held_out[[SHOE["item"]]].images).probabilities.max() > 0.95


def test_default_model_rejects_ood_image():
    assert "I don&#x27;t know" in render_slide("shoe", item=SHOE["item"])


def test_coverage_is_in_expected_range_without_shift():
    assert "lands inside" in render_slide("promise", alpha=0.01)


def test_coverage_drops_under_rotation():
    assert (
        load_sweep_profiles("rotation", "mnist")[SWEEPS["rotation"].amounts.index(45)].get_metrics(0.01).coverage < 0.9
    )


def test_cost_slide_matches_choose_alpha_recommendation():
    expected = Assessment.of_predictor(load_pretrained("fashion")).caseload().choose(DEFAULT_COSTS)
    assert 0 < expected.winner.reviews < 10_000
    assert f"{expected.saving:.0%} cheaper than {expected.baseline.name}" in expected.verdict
    assert f"<strong>{expected.saving:.0%}</strong> cheaper than {expected.baseline.name}" in render_slide("cost")


@pytest.mark.parametrize("alpha", [0.0001, 0.0002, 0.01, 0.5])
def test_coverage_marker_is_within_log_axes(alpha):
    chart = SLIDES["promise"][1](TourState(alpha=alpha))[0].blocks[1]
    marker = chart.traces[-1]
    for (value,), axis in ((marker["x"], chart.x), (marker["y"], chart.y)):
        assert axis["range"][0] <= np.log10(value) <= axis["range"][1]


def test_rotation_between_measured_angles_is_named():
    assert "closest to 50" in render_slide("limit", rotation=50)
    assert "closest" not in render_slide("limit", rotation=45)
