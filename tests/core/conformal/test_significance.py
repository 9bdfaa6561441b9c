import math
from fractions import Fraction

import pytest

from ecpc_core.conformal.significance import compute_threshold_rank, examples_needed


def test_threshold_rank_matches_exact_arithmetic():
    for n in (*range(60), 149, 999, 12_000, 9_999_999):
        for hundredths in range(1, 100):
            assert compute_threshold_rank(n, hundredths / 100) == math.ceil((n + 1) * (1 - Fraction(hundredths, 100)))


@pytest.mark.parametrize("alpha", [0.5, 0.3, 1 / 3, 0.1, 1 - 0.9, 0.07, 0.01, 0.0001, 0.99])
def test_examples_needed_is_minimal(alpha):
    n = examples_needed(alpha)
    assert compute_threshold_rank(n, alpha) <= n
    assert compute_threshold_rank(n - 1, alpha) > n - 1
