import numpy as np
import pytest

from ecpc_core.demos import adaptive_sets

pytestmark = pytest.mark.parametrize("seed", range(4))


def evaluate_all_methods(seed):
    return [adaptive_sets.evaluate_method(method, True, 0.02, 0.05, seed) for method in adaptive_sets.METHODS]


def test_all_methods_have_marginal_coverage(seed):
    assert [metrics.overall.coverage for metrics in evaluate_all_methods(seed)] == pytest.approx([0.95] * 3, abs=0.01)


def test_hinge_overcovers_easy_and_undercovers_hard_images(seed):
    hinge, _, _ = evaluate_all_methods(seed)
    assert hinge.coverages[0] > 0.99
    assert hinge.coverages[2:].max() < 0.87


def test_aps_covers_all_difficulties_equally(seed):
    _, aps, _ = evaluate_all_methods(seed)
    assert aps.coverages == pytest.approx([0.95] * 4, abs=0.035)


def test_raps_set_size_is_between_hinge_and_aps(seed):
    hinge, aps, raps = evaluate_all_methods(seed)
    assert hinge.overall.mean_set_size < raps.overall.mean_set_size < aps.overall.mean_set_size


def test_aps_set_size_adapts_to_difficulty(seed):
    hinge, aps, _ = evaluate_all_methods(seed)
    assert aps.mean_sizes[-1] > hinge.mean_sizes[-1] + 0.5
    assert aps.mean_sizes[0] < 1


def test_raps_reduces_the_maximum_set_size(seed):
    _, aps, raps = evaluate_all_methods(seed)
    assert raps.max_set_size < aps.max_set_size


def test_large_raps_penalty_causes_conditional_undercoverage(seed):
    assert adaptive_sets.evaluate_method("raps", True, 0.2, 0.05, seed).coverages.min() < 0.85


def test_large_hinge_sets_undercover(seed):
    strata = adaptive_sets.evaluate_method("hinge", True, 0, 0.02, seed).by_size
    assert 0.03 < 1 - np.average(strata.coverage[1:], weights=strata.counts[1:]) < 0.06


def test_aps_covers_every_set_size(seed):
    assert adaptive_sets.evaluate_method("aps", True, 0, 0.02, seed).by_size.worst > 0.97
