import pytest

from ecpc_core.demos import evidence


def test_ignorance_has_higher_variance_than_conflict():
    ignorance, conflict = evidence.compute_simplex((0, 0, 0), 0.1), evidence.compute_simplex((40, 40, 40), 0.1)
    assert ignorance.samples.std(axis=0).min() > 4 * conflict.samples.std(axis=0).max()


def test_samples_average_to_the_dirichlet_mean():
    conflict = evidence.compute_simplex((40, 40, 40), 0.1)
    assert conflict.samples.mean(axis=0) == pytest.approx(conflict.mean, abs=0.01)


@pytest.mark.parametrize("amount", [0, 40])
def test_equal_evidence_gives_the_empty_set(amount):
    assert not evidence.compute_simplex((amount, amount, amount), 0.1).set_mask.any()


def test_ignorance_gives_the_full_set_at_small_alpha():
    assert evidence.compute_simplex((0, 0, 0), 0.005).set_mask.all()


def test_dominant_evidence_gives_a_singleton():
    assert evidence.compute_simplex((30, 1, 0), 0.1).set_mask.tolist() == [True, False, False]
