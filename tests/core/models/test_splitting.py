"""Splitting of examples into training, calibration and test parts."""

import numpy as np
import pytest

from ecpc_core.conformal.significance import examples_needed
from ecpc_core.models.splitting import compute_min_rows, split_in_half, split_rows, split_stratified


@pytest.mark.parametrize("alpha", [0.3, 0.1, 0.05, 0.013, 0.001])
def test_min_rows_is_smallest_sufficient_count(alpha):
    too_few, enough = (len(split_rows(compute_min_rows(alpha) - missing, 0)[1]) for missing in (1, 0))
    assert too_few < examples_needed(alpha) <= enough


@pytest.fixture(params=[(5, 5), (100, 100, 100), (500, 60), (594, 137), (400, 5)])
def labels(request):
    return np.repeat(range(len(request.param)), request.param)


def test_split_stratified_partitions_examples(labels):
    train, calibration, test = split_stratified(labels, seed=1)
    assert sorted([*train, *calibration, *test]) == list(range(len(labels)))
    assert len(test) and len(calibration)


def test_split_stratified_trains_on_every_class(labels):
    train, _, _ = split_stratified(labels, seed=1)
    assert (np.bincount(labels[train]) >= 0.4 * np.bincount(labels)).all()


@pytest.mark.parametrize(
    ("split", "examples", "expected"),
    [
        (split_rows, 10, [[1, 3, 4, 5, 7, 8], [0, 2], [6, 9]]),
        (split_in_half, np.arange(1, 18, 2), [[], [1, 3, 5, 15], [7, 9, 11, 13, 17]]),
        (split_stratified, np.repeat([0, 1], 5), [[7, 6, 1, 8, 4, 2], [0, 5], [3, 9]]),
    ],
)
def test_seed_gives_released_indices(split, examples, expected):
    assert [indices.tolist() for indices in split(examples, seed=3)] == expected
