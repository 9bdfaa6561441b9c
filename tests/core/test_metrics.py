from dataclasses import asdict

import numpy as np
import pytest
from mapie.metrics.classification import classification_ssc
from mapie.metrics.regression import regression_coverage_score, regression_mean_width_score
from scipy import stats
from sklearn.metrics import brier_score_loss, roc_auc_score

from ecpc_core import InputError
from ecpc_core.conformal import SetPrediction, compute_set_mask
from ecpc_core.metrics import (
    SetProfile,
    accuracy,
    brier,
    coverage_by_size,
    efficiency,
    entropy,
    interval_metrics,
    set_metrics,
)


def test_set_metrics_match_manual_counts():
    sets = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 1], [0, 0, 0]], bool)
    assert asdict(set_metrics(sets, [0, 0, 2, 1])) == {
        "n": 4,
        "coverage": 0.5,
        "mean_set_size": 1.25,
        "singleton_share": 0.5,
        "empty_share": 0.25,
        "several_share": 0.25,
        "right_singleton_share": 0.25,
        "wrong_singleton_share": 0.25,
    }


PROBABILITIES = np.random.default_rng(0).dirichlet(np.ones(3), 40)
CLASS_LISTS = [[1, 2, 3], range(1, 4), [0, 2, 4], [-1, 0, 1], ["emu", "cat", "dog"]]
METRICS = [
    lambda *labels: set_metrics(PROBABILITIES > 0.3, *labels),
    lambda *labels: coverage_by_size(PROBABILITIES > 0.3, *labels).coverage.tolist(),
    lambda *labels: accuracy(PROBABILITIES, *labels),
    lambda *labels: brier(PROBABILITIES, *labels).tolist(),
    lambda labels, *classes: efficiency(PROBABILITIES, labels, 0.3, *classes),
]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("classes", CLASS_LISTS)
def test_metric_maps_labels_when_last_class_is_absent(metric, classes):
    columns = np.arange(40) % 2
    labels, expected = np.array(classes)[columns], metric(columns, range(3))
    assert metric(labels, classes) == metric(labels[:, None], classes) == expected
    assert metric(SetPrediction(PROBABILITIES, classes).columns(labels)) == expected


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("classes", CLASS_LISTS)
def test_metric_requires_classes_when_last_class_is_absent(metric, classes):
    with pytest.raises(InputError, match="classes="):
        metric(np.array(classes)[np.arange(40) % 2])


def test_accuracy_accepts_column_vector_of_labels():
    assert accuracy(np.eye(3), [[0], [1], [2]]) == 1


@pytest.mark.parametrize("sets", [PROBABILITIES, [["cat"], ["cat", "dog"]], [True, False]])
def test_set_metrics_rejects_non_boolean_matrix(sets):
    with pytest.raises(InputError, match="booleans"):
        set_metrics(sets)


@pytest.fixture
def random_sets():
    rng = np.random.default_rng(0)
    return rng.random((400, 5)) < 0.5, rng.integers(5, size=400)


def test_coverage_by_size_matches_mapie(random_sets):
    sets, labels = random_sets
    assert coverage_by_size(sets, labels).coverage == pytest.approx(classification_ssc(labels, sets)[0])


def test_banded_coverage_by_size_matches_mapie(random_sets):
    sets, labels = random_sets
    banded = coverage_by_size(sets, labels, bands=[2, 4])
    assert banded.coverage == pytest.approx(classification_ssc(labels, sets, num_bins=3)[0])
    assert (banded.min_sizes.tolist(), banded.counts.sum(), banded.worst) == ([0, 2, 4], 400, banded.coverage[0])


def test_interval_metrics_match_mapie():
    rng = np.random.default_rng(0)
    intervals, targets = np.sort(rng.normal(size=(99, 2))), rng.normal(size=99)
    actual = interval_metrics(intervals, targets)
    assert actual.coverage == regression_coverage_score(targets, intervals[:, :, None])[0]
    assert actual.mean_width == pytest.approx(regression_mean_width_score(intervals[:, :, None])[0])


def test_empty_interval_has_zero_width():
    assert asdict(interval_metrics([[2, 1]], [1.5])) == {"n": 1, "coverage": 0, "mean_width": 0, "median_width": 0}


def test_entropy_matches_scipy():
    probabilities = np.vstack([PROBABILITIES, np.eye(3)])
    np.testing.assert_allclose(entropy(probabilities), stats.entropy(probabilities, axis=1))


def test_brier_matches_sklearn():
    probabilities, labels = np.vstack([PROBABILITIES, np.eye(3)]), np.random.default_rng(0).integers(0, 3, 43)
    assert brier(probabilities, labels).mean() == pytest.approx(brier_score_loss(labels, probabilities))


def test_profile_matches_set_metrics_at_every_alpha():
    rng = np.random.default_rng(0)
    p_values, labels = rng.integers(1, 21, (300, 4)) / 20, rng.integers(0, 4, 300)
    profile = SetProfile.from_p_values(p_values, labels, 19)
    for alpha in np.arange(1, 100) / 100:
        assert asdict(profile.get_metrics(alpha)) == pytest.approx(
            asdict(set_metrics(compute_set_mask(p_values, alpha), labels))
        )


def test_profile_auroc_matches_sklearn():
    rng = np.random.default_rng(0)
    clean, shifted = rng.integers(1, 21, (200, 2)) / 20, rng.integers(1, 15, (200, 2)) / 20
    shifted_profile, clean_profile = (
        SetProfile.from_p_values(values, np.zeros(200, int), 19) for values in (shifted, clean)
    )
    expected = roc_auc_score([1] * 200 + [0] * 200, np.vstack([clean, shifted]).max(axis=1))
    assert shifted_profile.compute_auroc(clean_profile) == pytest.approx(expected)
