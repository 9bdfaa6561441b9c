import numpy as np
import pytest
from crepes import ConformalClassifier
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture

from ecpc_core.conformal.anomalies import AnomalyDetector, NeighbourDistance
from ecpc_core.errors import InputError, SmallCalibrationWarning

TRAIN, CALIBRATION, TEST = np.random.default_rng(0).integers(0, 6, (3, 39, 2))  # small integers, for many ties


def compute_reference_scores(rows):
    return np.array([sum(sorted(np.linalg.norm(TRAIN - row, axis=1))[:3]) for row in rows])


@pytest.fixture(scope="module")
def detector():
    return AnomalyDetector(NeighbourDistance(3)).fit(TRAIN).calibrate(CALIBRATION)


def test_p_values_match_brute_force(detector):
    scores = compute_reference_scores(CALIBRATION)
    expected = [(1 + sum(scores >= score)) / 40 for score in compute_reference_scores(TEST)]
    assert detector.p_values(TEST).tolist() == expected


def test_p_values_match_crepes(detector):
    reference = ConformalClassifier().fit(compute_reference_scores(CALIBRATION))
    expected = reference.predict_p(compute_reference_scores(TEST)[:, None], smoothing=False)[:, 0]
    assert detector.p_values(TEST) == pytest.approx(expected)


def test_alarms_are_p_values_at_most_alpha(detector):
    p_values = detector.p_values(TEST)
    for alpha in set(p_values) - {1}:
        assert detector.alarms(TEST, alpha).tolist() == (p_values <= alpha).tolist()


parametrize_models = pytest.mark.parametrize(
    "model", [None, GaussianMixture(random_state=0), IsolationForest(n_estimators=10, random_state=0)]
)


@parametrize_models
def test_false_alarm_rate_is_alpha(model):
    rng = np.random.default_rng(1)
    detector = AnomalyDetector(model).fit(rng.normal(size=(200, 3)))
    alarms = [detector.calibrate(rng.normal(size=(49, 3))).alarms(rng.normal(size=(100, 3)), 0.1) for _ in range(150)]
    assert np.mean(alarms) == pytest.approx(0.1, abs=0.013)  # three standard errors


@parametrize_models
def test_distant_points_raise_alarms(model):
    rng = np.random.default_rng(1)
    detector = AnomalyDetector(model).fit(rng.normal(size=(200, 3))).calibrate(rng.normal(size=(49, 3)))
    assert detector.alarms(rng.normal(size=(50, 3)) + 8, 0.1).all()


def test_small_calibration_set_warns_instead_of_alarming():
    detector = AnomalyDetector(NeighbourDistance(1)).fit([[0]]).calibrate([[1], [2]])
    with pytest.warns(SmallCalibrationWarning, match="9 calibration examples"):
        assert not detector.alarms([[100]], 0.1).any()


def test_fit_does_not_modify_estimator():
    model = NeighbourDistance(1)
    AnomalyDetector(model).fit([[0]]).calibrate([[1]]).fit([[5]])
    assert not hasattr(model, "points_")


def test_fit_discards_calibration():
    detector = AnomalyDetector(NeighbourDistance(1)).fit([[0]]).calibrate([[1]]).fit([[5]])
    with pytest.raises(InputError, match="calibrate"):
        detector.p_values([[0]])


@pytest.mark.parametrize(
    "call",
    [
        lambda: AnomalyDetector(LogisticRegression()).calibrate([[1]]),
        lambda: AnomalyDetector().calibrate([[1]]),
        lambda: AnomalyDetector().fit([[1], [2]]),
    ],
)
def test_unusable_estimator_is_rejected(call):
    with pytest.raises(InputError):
        call()
