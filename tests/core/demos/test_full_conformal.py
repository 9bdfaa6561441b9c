import numpy as np

from ecpc_core.demos import full_conformal


def test_rank_counts_determine_p_values():
    prediction = full_conformal.predict_point(24, 0, np.empty((0, 3)), (1.6, 1.2), 1)
    assert (prediction.rank_counts / 25 == prediction.p_values).all()


def test_mislabeled_neighbor_changes_the_set():
    clean = full_conformal.predict_point(24, 0, np.empty((0, 3)), (1.6, 1.2), 1)
    mislabeled = full_conformal.predict_point(24, 0, np.array([[1.7, 1.3, 1]]), (1.6, 1.2), 1)
    assert (clean.p_values > 0.1).tolist() == [False, False, True]
    assert (mislabeled.p_values > 0.1).tolist() == [False, True, False]


def test_all_methods_are_valid_on_small_samples():
    assert all(
        coverage.mean + 1.5 * coverage.error >= 0.9 for coverage, _ in full_conformal.compare_methods(20, 0.1).values()
    )


def test_size_advantage_over_split_vanishes_on_large_samples():
    results = [full_conformal.compare_methods(n, 0.1) for n in (20, 80)]
    differences = [result["Split"][1].mean_set_size - result["Full"][1].mean_set_size for result in results]
    assert differences[0] > 0.2 > abs(differences[1])
