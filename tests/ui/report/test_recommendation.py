import numpy as np

from ecpc_core.decision import Costs
from ecpc_core.predictions.calibration import calibrate_predictions
from ecpc_ui.report.recommendation import render_cost_chart
from tests.support.synthetic_predictions import build_fraud_predictions


def test_cost_chart_has_nonzero_scale_for_perfect_model():
    probability = np.random.default_rng(0).random(600)
    caseload = calibrate_predictions(build_fraud_predictions(probability, probability > 0.5)).caseload()
    recommendation = caseload.choose(Costs(100, 5))
    assert recommendation.winner is recommendation.trust
    assert recommendation.sets.cost < render_cost_chart(caseload, recommendation, 0.1).y["range"][1] > 100
