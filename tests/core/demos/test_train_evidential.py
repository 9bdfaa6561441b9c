from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from ecpc_core.conformal.coverage import coverage_range
from ecpc_core.demos import train_evidential as demo
from ecpc_core.demos.small_network import LossConfig
from ecpc_core.demos.spiral import find_cell_index
from ecpc_core.evidential.decomposition import entropy_parts
from ecpc_core.evidential.inference import ACTIVATIONS
from ecpc_core.evidential.losses import LOSSES

DEFAULT_CONFIG = demo.TrainingConfig("clouds", (), "none", LossConfig("digamma", "exp", 0.1, 50), 0)
OVERLAP, CENTER_OF_C, FAR_RIGHT, FAR_LEFT = (
    find_cell_index(point, demo.GRID_SIZE) for point in ((-0.6, 1.15), (0.9, -1.3), (5, -3.5), (-5, -3.5))
)
for_each_seed = pytest.mark.parametrize("seed", range(3))


def train_network(epoch=demo.EPOCHS, calibrated=False, **changes):
    return demo.compute_frame(replace(DEFAULT_CONFIG, **changes), epoch, (0, 0), 0.1, calibrated, epoch + 1)


def test_frame_is_independent_of_request_order_and_concurrency():
    config = replace(DEFAULT_CONFIG, seed=77)
    with ThreadPoolExecutor(4) as executor:
        list(
            executor.map(
                lambda epoch: demo.compute_frame(config, epoch, (1, 1), 0.2, True), [3, 40, 11, 60, 25, 60, 60]
            )
        )
    shared = train_network(30, seed=77)
    demo._create_run.cache_clear()
    isolated = train_network(30, seed=77)
    assert shared.run is not isolated.run
    assert shared.losses == isolated.losses
    assert np.array_equal(shared.opinion.evidence, isolated.opinion.evidence)


@for_each_seed
def test_untrained_network_is_uncertain_everywhere(seed):
    assert train_network(0, seed=seed).opinion.uncertainty.min() > 0.75


@for_each_seed
def test_training_reduces_loss(seed):
    losses = train_network(seed=seed).losses
    assert losses[-1] < losses[0] / 3


@for_each_seed
def test_training_reduces_set_size(seed):
    assert train_network(seed=seed).mean_set_size < train_network(0, seed=seed).mean_set_size - 1


@for_each_seed
def test_aleatoric_uncertainty_is_high_where_classes_overlap(seed):
    parts = entropy_parts(train_network(seed=seed).opinion)
    assert parts.aleatoric[OVERLAP] > 0.4 > 0.05 > parts.aleatoric[CENTER_OF_C]


@for_each_seed
def test_network_without_outliers_is_confident_far_from_data(seed):
    result = train_network(seed=seed)
    parts = entropy_parts(result.opinion)
    assert parts.epistemic[FAR_RIGHT] < parts.epistemic[OVERLAP] / 10
    assert result.opinion.uncertainty[FAR_RIGHT] < 0.01
    assert result.far_confidence_rate > 0.9


@pytest.mark.parametrize("activation", ["softplus", "relu"])
def test_every_activation_is_confident_far_from_data(activation):
    result = train_network(loss_config=replace(DEFAULT_CONFIG.loss_config, activation=activation))
    assert result.opinion.uncertainty[FAR_RIGHT] < 0.05


@for_each_seed
def test_surrounding_outliers_remove_confidence_only_far_from_data(seed):
    result = train_network(seed=seed, outliers="around")
    assert result.far_confidence_rate < 0.05
    assert not result.opinion.unfamiliar[CENTER_OF_C]


@for_each_seed
def test_one_sided_outliers_raise_uncertainty_on_that_side_only(seed):
    assert train_network(seed=seed, outliers="left").opinion.unfamiliar[[FAR_LEFT, FAR_RIGHT]].tolist() == [True, False]


@for_each_seed
@pytest.mark.parametrize("points", [(), ((0, 0, 0), (0.3, 0, 1), (3, 3, 2))])
def test_calibrated_sets_cover_at_every_epoch(seed, points):
    low, high = coverage_range(demo.N_CALIBRATION, demo.N_TEST, 0.1, level=0.9999)
    changes = {"seed": seed, "outliers": "around", "user_points": points, "preset": "none" if points else "clouds"}
    for epoch in (0, 5, 40):
        assert low <= train_network(epoch, True, **changes).coverage <= high


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_and_activation_learns(loss, activation):
    result = train_network(60, loss_config=LossConfig(loss, activation, 0.1, 50))
    assert result.losses[-1] < 0.6 * result.losses[0]
    assert result.opinion.probabilities[CENTER_OF_C, 2] > 0.8
