import numpy as np
import pytest

from ecpc_core.conformal.anomalies import AnomalyDetector, NeighbourDistance
from ecpc_core.demos import anomalies


def test_scores_match_anomaly_detector():
    training, new = np.random.default_rng(0).normal(size=(2, 50, 2))
    detector = AnomalyDetector(NeighbourDistance(7)).fit(training / training.std(axis=0))
    assert anomalies._compute_scores(training, new)[:, 6] == pytest.approx(detector.scores(new / training.std(axis=0)))


@pytest.mark.parametrize("feature_pair", ["telling", "vague"])
def test_false_alarm_rate_equals_alpha_for_any_features(feature_pair):
    result = anomalies.simulate_detection(feature_pair, 5, 99, 0.1, 0)
    assert result.false_alarm_curve == pytest.approx(anomalies.ALPHAS, abs=0.03)
    assert result.false_alarm_rate.mean == pytest.approx(result.false_alarm_curve[10])


def test_informative_features_raise_the_detection_rate():
    informative = anomalies.simulate_detection("telling", 5, 99, 0.1, 0)
    uninformative = anomalies.simulate_detection("vague", 5, 99, 0.1, 0)
    assert informative.detection_rate > 3 * uninformative.detection_rate
