from types import SimpleNamespace

import pytest
import torch

from ecpc_core.digits.datasets import load_mnist_development
from ecpc_core.evidential.training import Schedule
from ecpc_core.experiments import mnist, pipeline
from ecpc_core.experiments.pipeline import create_elbo_objective
from ecpc_core.experiments.registry import EXPERIMENTS, RunContext


@pytest.fixture(scope="module", params=["mnist-convnet", "mnist-dropout", "mnist-bayesian"])
def small_run(request):
    """One experiment, trained for two epochs on 640 digits."""
    train, validation = load_mnist_development()
    parts = {"load_mnist_train": train[:640], "load_mnist_calibration": validation[:5], "mnist_test": validation[5:35]}
    with pytest.MonkeyPatch.context() as monkeypatch:
        for function, part in (parts | {"fashion_test": validation[:2]}).items():
            monkeypatch.setattr(mnist, function, lambda part=part: part)
        for schedule in ("EVIDENTIAL_SCHEDULE", "BASELINE_SCHEDULE"):
            monkeypatch.setattr(mnist, schedule, Schedule(epochs=2, batch_size=32, learning_rate=2e-3))
        # At full weight the prior would dominate the likelihood of 640 examples.
        monkeypatch.setattr(
            pipeline, "create_elbo_objective", lambda network, _: create_elbo_objective(network, 48_000)
        )
        fractions, initial_state = [], torch.get_rng_state()
        result = EXPERIMENTS[request.param].run(RunContext(progress=lambda _, fraction: fractions.append(fraction)))
    return SimpleNamespace(result=result, fractions=fractions, rng_states=(initial_state, torch.get_rng_state()))


def test_experiment_learns_from_a_small_sample(small_run):
    assert small_run.result["test"]["accuracy"] > 0.3


def test_ood_data_has_no_coverage(small_run):
    assert small_run.result["foreign"]["coverage"] is None


def test_experiment_reports_progress_per_epoch(small_run):
    assert small_run.fractions == [0.5, 1.0]


def test_experiment_preserves_global_rng_state(small_run):
    assert torch.equal(*small_run.rng_states)
