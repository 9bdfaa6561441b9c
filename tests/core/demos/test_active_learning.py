from itertools import islice

import numpy as np
import pytest

from ecpc_core.conformal.active import query_stream
from ecpc_core.conformal.neighbours import NeighbourRatio
from ecpc_core.demos import active_learning

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")


@pytest.mark.parametrize("threshold", [0, 0.03, 0.1, 1])
def test_queries_match_query_stream(threshold):
    (held_out, stream), get_labels = (
        active_learning.sample_calibration_and_stream(1),
        active_learning.compute_true_labels,
    )
    start, calibration = ((points, get_labels(points)) for points in (active_learning.INITIAL_POINTS, held_out))
    queries = query_stream(NeighbourRatio(), start, calibration, stream, get_labels(stream).item, threshold)
    run = active_learning.simulate_active_learning(threshold, seed=1)
    expected = [(query.position + 1, query.gap, query.error) for query in islice(queries, active_learning.MAX_QUERIES)]
    assert np.allclose(list(zip(run.examples_seen, run.gaps, run.calibration_errors, strict=True)), expected)


@pytest.mark.parametrize("query_count", [0, 7, 100])
def test_learning_curve_matches_refitted_classifier(query_count):
    run, train = (
        active_learning.simulate_active_learning(0.1, seed=0),
        slice(len(active_learning.INITIAL_POINTS) + query_count),
    )
    predicted = NeighbourRatio().fit(run.points[train], run.labels[train]).scores(active_learning.GRID).argmin(axis=1)
    assert run.test_errors[query_count] == np.mean(
        predicted != active_learning.compute_true_labels(active_learning.GRID)
    )


def test_active_queries_outperform_random_queries():
    final_errors = [active_learning.simulate_active_learning(0.1, seed).test_errors[-1] for seed in range(5)]
    assert np.mean(final_errors) < 0.7 * active_learning.compute_random_baseline()[1, -1]
