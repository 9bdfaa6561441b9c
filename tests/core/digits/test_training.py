from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ecpc_core import InputError, load_predictor, save_predictor
from ecpc_core.digits.datasets import load_mnist_development
from ecpc_core.digits.recipes import RECIPES
from ecpc_core.digits.training import get_recipe, train_digit_model


def train_model(name, row_count, seed=0, epochs=1, **overrides):
    train, validation = load_mnist_development()
    recipe, held_out = get_recipe(name, epochs, **overrides), (validation[:100], validation[100:200])
    return train_digit_model(name, recipe, seed, train=train[:row_count], held_out=held_out)


@pytest.fixture(scope="module", params=RECIPES)
def seeded_runs(request):
    """Test logits of runs with seeds 1, 1 and 2, and torch's random state before and after them."""
    state_before = torch.get_rng_state()
    logits = [train_model(request.param, 64, seed).test_set.logits for seed in (1, 1, 2)]
    return SimpleNamespace(logits=logits, state_before=state_before, state_after=torch.get_rng_state())


def test_same_seed_gives_same_model(seeded_runs):
    assert np.array_equal(seeded_runs.logits[0], seeded_runs.logits[1])


def test_different_seed_gives_different_model(seeded_runs):
    assert not np.allclose(seeded_runs.logits[0], seeded_runs.logits[2])


def test_training_preserves_global_random_state(seeded_runs):
    assert torch.equal(seeded_runs.state_before, seeded_runs.state_after)


@pytest.mark.parametrize(("loss", "activation"), [("squared", "exp"), ("digamma", "softplus"), ("log", "relu")])
def test_each_loss_and_activation_learns(loss, activation):
    model = train_model("mnist-paper", 2000, epochs=2, loss=loss, activation=activation)
    assert (model.test_set.logits.argmax(axis=1) == model.test_set.labels).mean() > 0.6


def test_logits_are_unchanged_by_save_and_load(tmp_path):
    model, images = (
        train_model("mnist", 64, loss="digamma", activation="softplus"),
        load_mnist_development()[1][:8].images,
    )
    save_predictor(model, tmp_path / "model")
    assert np.array_equal(load_predictor(tmp_path / "model").logits(images), model.logits(images))


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("nist", {}, "no recipe"),
        ("mnist", {"loss": "hinge"}, "Unknown loss"),
        ("mnist", {"activation": "relu"}, "Choose a loss"),
        ("mnist-paper", {"activation": "softmax"}, "Unknown activation"),
        ("mnist-softmax", {"loss": "log"}, "not an evidential model"),
        ("mnist", {"epochs": 0}, "at least 1 epoch"),
        ("mnist", {"seed": -1}, "seed"),
    ],
)
def test_training_rejects_invalid_options(name, overrides, message):
    with pytest.raises(InputError, match=message):
        train_model(name, 64, **overrides)
