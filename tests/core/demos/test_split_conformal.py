import numpy as np
import pytest

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.demos import split_conformal

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")

CASES = [(39, 0.05), (149, 0.18), (5, 0.1), (1, 0.5)]


@pytest.mark.parametrize(("n", "alpha", "rank"), [(39, 0.05, 38), (149, 0.18, 123), (5, 0.1, 6), (1, 0.5, 1)])
def test_threshold_is_the_score_at_the_conformal_rank(n, alpha, rank):
    trace = split_conformal.trace_split_conformal(n, alpha, 0.97, seed=0)
    assert trace.rank == rank
    assert trace.threshold == [*sorted(trace.scores), np.inf][rank - 1]


@pytest.mark.parametrize(("n", "alpha"), CASES)
def test_set_matches_p_values(n, alpha):
    trace = split_conformal.trace_split_conformal(n, alpha, 0.97, seed=0)
    assert trace.set_mask.tolist() == (Calibration(trace.scores).p_values(trace.candidate_scores) > alpha).tolist()


@pytest.mark.parametrize(("n", "alpha"), CASES)
def test_calibration_excludes_the_test_image(n, alpha):
    trace = split_conformal.trace_split_conformal(n, alpha, 0.97, seed=0)
    assert trace.row not in trace.rows
