"""The stress test's charts and the stored results behind them."""

import pytest

from ecpc_core.digits.shifts import Shift
from ecpc_core.digits.splits import pictures_of
from ecpc_core.experiments.stress import SWEEPS, load_sweep_profiles, predict_sweep
from ecpc_core.metrics import set_metrics
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.controls import IMAGE_MODELS
from ecpc_ui.views.playground.examples import NOISY
from ecpc_ui.views.stress_test.figures import StressFigures


@pytest.mark.parametrize("model", IMAGE_MODELS)
@pytest.mark.parametrize("sweep", SWEEPS)
def test_stored_unshifted_metrics_match_pretrained_model(model, sweep):
    stored, expected = (
        load_sweep_profiles(sweep, model)[0].get_metrics(0.01),
        load_pretrained(model).test_profile.get_metrics(0.01),
    )
    assert vars(stored) == pytest.approx(vars(expected), abs=3e-4)


def test_stored_shifted_metrics_match_recomputed_metrics():
    model = load_pretrained("mnist-logistic")
    digits = pictures_of(model).test
    sets = model.predict(Shift(rotation=90).apply(digits.images)).sets(0.01)
    stored = load_sweep_profiles("rotation", "mnist-logistic")[SWEEPS["rotation"].amounts.index(90)].get_metrics(0.01)
    assert vars(stored) == pytest.approx(vars(set_metrics(sets, digits.labels)), abs=3e-4)


@pytest.mark.parametrize("model", ["mnist", "fashion"])
def test_outcome_rates_sum_to_one(model):
    assert sum(
        layer["y"] for layer in StressFigures("noise", model, 1, 0.01).render_outcomes().traces
    ) == pytest.approx(1)


@pytest.mark.parametrize("model", ["mnist", "fashion"])
def test_noise_enlarges_sets_and_then_empties_them(model):
    _, empty, several, _ = (layer["y"] for layer in StressFigures("noise", model, 1, 0.01).render_outcomes().traces)
    assert several.max() > several[0] + 0.15
    assert empty[-1] > 0.95


def test_changing_alpha_does_not_run_network(monkeypatch):
    before = StressFigures("noise", "mnist-logistic", 5, 0.01).render_filmstrip()
    monkeypatch.setattr(load_pretrained("mnist-logistic").network, "forward", None)
    figures = StressFigures("noise", "mnist-logistic", 5, 0.3)
    assert figures.render_filmstrip() != before
    assert all(
        render().traces
        for render in (
            figures.render_probabilities,
            figures.render_coverage,
            figures.render_outcomes,
            figures.render_separation,
        )
    )


def test_noisy_example_set_grows_before_becoming_empty():
    sizes = predict_sweep("noise", "mnist", NOISY["digit"])[1].sets(0.01).sum(axis=1)
    assert (sizes[0], sizes[-1]) == (1, 0)
    assert sizes.max() > 1
