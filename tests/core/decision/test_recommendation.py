from ecpc_core import load_predictor
from ecpc_core.assessment import Assessment
from ecpc_core.decision import Costs
from ecpc_core.predictions.calibration import calibrate_predictions
from tests.support.tables import make_predictions


def test_expensive_mistakes_on_titanic_recommend_reviewing_everything():
    recommendation = Assessment.of_predictor(load_predictor("titanic")).caseload().choose(Costs(1000, 5))
    assert recommendation.review_all.cost == 50_000 >= recommendation.winner.cost
    assert "reviewing everything" in recommendation.verdict
    assert recommendation.winner is recommendation.review_all or recommendation.verdict.endswith("is the safe choice.")


def test_verdict_states_significant_saving():
    recommendation = calibrate_predictions(make_predictions(4000)).caseload().choose(Costs(10, 3))
    assert recommendation.baseline not in (recommendation.winner, *recommendation.indistinguishable)
    assert f"{recommendation.saving:.0%} cheaper than {recommendation.baseline.name}" in recommendation.verdict


def test_trust_policy_wins_for_perfect_model():
    table = make_predictions(4000)
    perfect = table.assign(label=table.drop(columns="label").idxmax(axis=1))
    recommendation = calibrate_predictions(perfect).caseload().choose(Costs(10, 3))
    assert (recommendation.winner, recommendation.winner.cost) == (recommendation.trust, 0)
