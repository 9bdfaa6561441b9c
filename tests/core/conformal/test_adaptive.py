import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecpc_core.conformal.adaptive import adaptive_conformal
from ecpc_core.conformal.calibration import Calibration
from ecpc_core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")
TIED_SCORES = st.lists(st.integers(0, 8), min_size=1, max_size=40)
ARGUMENTS = (
    TIED_SCORES,
    TIED_SCORES,
    st.sampled_from([0.125, 0.5, 0.875]),
    st.sampled_from([1 / 16, 0.5, 2]),
    st.booleans(),
)


@settings(max_examples=60)
@given(*ARGUMENTS)
def test_run_matches_recursion(stream, calibration, alpha, gamma, sliding):
    run, level = adaptive_conformal(stream, calibration, alpha, gamma, sliding=sliding), alpha
    for step, score in enumerate(stream):
        missed = (1 + sum(other >= score for other in calibration)) / (len(calibration) + 1) <= level
        assert (run.levels[step], run.missed[step], score > run.thresholds[step]) == (level, missed, missed)
        level, calibration = level + gamma * (alpha - missed), [*calibration[1:], score] if sliding else calibration


@settings(max_examples=60)
@given(*ARGUMENTS)
def test_miss_rate_stays_within_bound(stream, calibration, alpha, gamma, sliding):
    run = adaptive_conformal(stream, calibration, alpha, gamma, sliding=sliding)
    assert (np.abs(run.miss_rate - alpha) <= run.bound).all()


@pytest.fixture(scope="module")
def drifting_scores():
    rng = np.random.default_rng(0)
    return rng.normal(size=99), rng.normal(size=5000) + np.linspace(0, 5, 5000)


def test_zero_gamma_keeps_split_threshold_under_drift(drifting_scores):
    calibration, stream = drifting_scores
    run = adaptive_conformal(stream, calibration, 0.29, gamma=0)
    assert (run.thresholds == Calibration(calibration).threshold(0.29)).all()
    assert run.miss_rate[-1] > 0.7


def test_positive_gamma_tracks_drift(drifting_scores):
    calibration, stream = drifting_scores
    run = adaptive_conformal(stream, calibration, 0.29, gamma=0.02)
    assert abs(run.miss_rate[-1] - 0.29) <= run.bound[-1] == pytest.approx(0.0073)


def test_negative_gamma_is_rejected():
    with pytest.raises(InputError, match="step size"):
        adaptive_conformal([1], [1], 0.5, gamma=-1)
