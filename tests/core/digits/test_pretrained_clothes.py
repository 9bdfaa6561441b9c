"""Checks of the pretrained clothes model against the model card."""

import numpy as np
import pytest

from ecpc_core import Assessment
from ecpc_core.digits.datasets import CLOTHING_CLASSES, fashion_test, mnist_test
from ecpc_core.digits.shifts import PAPER_NOISE, add_noise
from ecpc_core.metrics import set_metrics
from ecpc_core.models.pretrained import load_pretrained
from tests.support import digit_probes as probes


@pytest.fixture(scope="module")
def metrics():
    return Assessment.of_predictor(load_pretrained("fashion")).compute_metrics(0.01)


def test_classes_are_fashion_mnist_classes():
    assert load_pretrained("fashion").classes == CLOTHING_CLASSES


def test_accuracy_meets_model_card(metrics):
    assert metrics["accuracy"] >= 0.93


def test_sets_are_small_on_average(metrics):
    assert metrics["mean_set_size"] <= 1.35


def test_multi_label_sets_are_common(metrics):
    assert metrics["several_share"] >= 0.15


@pytest.mark.parametrize(
    ("load_images", "min_empty_rate"),
    [
        (lambda: mnist_test()[:1000].images, 0.99),
        (lambda: probes.generate_letters(300, prepared=False), 0.98),
        (lambda: probes.generate_letters(300, prepared=True), 0.98),
        (lambda: add_noise(fashion_test()[:300].images, *PAPER_NOISE), 0.99),
        (lambda: np.stack([np.zeros((28, 28)), np.ones((28, 28))]), 1),
    ],
    ids=["digits", "raw letters", "prepared letters", "noise", "blanks"],
)
def test_ood_input_gets_empty_set(load_images, min_empty_rate):
    assert set_metrics(load_pretrained("fashion").predict(load_images()).sets(0.01)).empty_share >= min_empty_rate
