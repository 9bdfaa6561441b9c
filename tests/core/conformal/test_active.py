from itertools import islice

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from ecpc_core.conformal.active import compute_error_changes, p_value_gap, query_stream, stopping_point
from ecpc_core.conformal.neighbours import NeighbourRatio
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.errors import InputError


def make_problem(seed, n=400):
    points = np.random.default_rng(seed).normal(size=(n, 2))
    points[:2] = [[-1, 0.5], [1, 0]]
    return points, np.where(points.sum(axis=1) > 0, "up", "down")


def run_queries(model, points, labels, threshold, ask=None):
    start, calibration = (points[:2], labels[:2]), (points[2:60], labels[2:60])
    return query_stream(model, start, calibration, points[60:], ask or labels[60:].item, threshold)


@pytest.mark.parametrize("threshold", [0.02, 0.3])
def test_queries_match_sequential_brute_force(threshold):
    points, labels = make_problem(0)
    labelled_indices, expected = [0, 1], []

    def compute_score(point, label):
        distances = np.linalg.norm(points[labelled_indices] - point, axis=1)
        return distances[labels[labelled_indices] == label].min() / distances[labels[labelled_indices] != label].min()

    for row in range(60, 400):
        calibration = np.array([compute_score(points[i], labels[i]) for i in range(2, 60)])
        up, down = ((1 + sum(calibration >= compute_score(points[row], label))) / 59 for label in ("up", "down"))
        if abs(up - down) < threshold:
            labelled_indices.append(row)
            expected.append((row - 60, np.mean([compute_score(points[i], labels[i]) > 1 for i in range(2, 60)])))
    assert len(expected) > 3
    assert [
        (query.position, query.error) for query in run_queries(NeighbourRatio(), points, labels, threshold)
    ] == expected


def test_labels_are_requested_lazily():
    points, labels = make_problem(1)
    requested_indices = []

    def request_label(position):
        requested_indices.append(position)
        return labels[60 + position]

    queries = list(islice(run_queries(LogisticRegression(), points, labels, 0.2, request_label), 5))
    assert requested_indices == [query.position for query in queries]
    assert len(requested_indices) == 5


@pytest.mark.parametrize(("threshold", "expected"), [(0, []), (1, list(range(30)))])
def test_extreme_threshold_queries_none_or_all(threshold, expected):
    queries = run_queries(NeighbourRatio(), *make_problem(2, n=90), threshold)
    assert [query.position for query in queries] == expected


def test_threshold_above_one_is_rejected():
    with pytest.raises(InputError, match="threshold"):
        next(run_queries(NeighbourRatio(), *make_problem(2, n=90), 5))


def test_small_gap_queries_outperform_random_queries():
    def measure_error(seed, threshold):
        *_, last = islice(run_queries(NeighbourRatio(), *make_problem(seed, 1000), threshold), 25)
        points, labels = make_problem(100 + seed)
        return np.mean(np.where(last.classifier.measure_.scores(points).argmin(axis=1), "up", "down") != labels)

    assert np.mean([measure_error(seed, 0.1) for seed in range(10)]) < 0.7 * np.mean(
        [measure_error(seed, 1) for seed in range(10)]
    )


def test_error_changes_compare_consecutive_windows():
    errors = np.random.default_rng(3).random(30)
    expected = [abs(errors[end - 4 : end].mean() - errors[end - 8 : end - 4].mean()) for end in range(8, 31)]
    assert compute_error_changes(errors, 4) == pytest.approx([np.inf] * 7 + expected)


@pytest.mark.parametrize(("window", "expected"), [(1, 2), (2, None)])
def test_single_flat_step_stops_only_window_of_one(window, expected):
    assert stopping_point([0.5, 0.5, 0.4, 0.3, 0.2, 0.1], 0.01, window) == expected


def test_stopping_point_of_no_queries_is_none():
    assert stopping_point([], 0.01) is None


def test_p_value_gap_has_no_rounding_error():
    upper = np.arange(11, 101)
    assert (p_value_gap(SetPrediction(np.column_stack([upper, upper - 10]) / 100)) == 0.1).all()


def test_change_equal_to_tolerance_does_not_stop():
    assert stopping_point([0.3, 0.2], tolerance=0.1, window=1) is None
