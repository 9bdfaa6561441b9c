from itertools import combinations, product

import numpy as np
import pytest

from ecpc_core.photos.similarity import measure_groups, normalize_rows, segment_sequence


@pytest.mark.parametrize("seed", range(5))
def test_segmentation_matches_brute_force(seed):
    vectors = normalize_rows(np.random.default_rng(seed).normal(0.3, 1, (8, 3)))

    def compute_objective(runs):
        return sum(vectors[i] @ vectors[j] - 0.1 for i, j in combinations(range(8), 2) if runs[i] == runs[j])

    expected = max(compute_objective(np.cumsum([0, *cuts])) for cuts in product((0, 1), repeat=7))
    assert compute_objective(segment_sequence(vectors, 0.1)) == pytest.approx(expected)


def test_group_similarity_matches_pairwise_mean():
    vectors, groups = normalize_rows(np.random.default_rng(0).normal(size=(6, 4))), np.array([0, 0, 0, 1, 2, 2])
    means = [
        np.mean([vectors[i] @ vectors[j] for j in np.flatnonzero(groups == groups[i]) if j != i])
        for i in (0, 1, 2, 4, 5)
    ]
    assert measure_groups(vectors, groups).mean == pytest.approx(np.mean(means))
