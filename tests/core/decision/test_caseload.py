from dataclasses import astuple, replace

import numpy as np
import pytest

from ecpc_core.assessment import Assessment
from ecpc_core.decision import ALPHAS, REFERENCE_COUNT, Caseload, Cases, Costs
from ecpc_core.metrics import SetProfile, set_metrics
from ecpc_core.predictions.calibration import calibrate_predictions
from tests.support.synthetic_predictions import sample_rare_fraud_predictions
from tests.support.tables import make_predictions

COSTS = Costs(mistake=20, review=3)


@pytest.fixture(scope="module")
def assessment():
    return calibrate_predictions(make_predictions(1998))


@pytest.fixture(scope="module")
def caseload(assessment):
    return assessment.caseload()


@pytest.fixture(scope="module")
def tied_caseload():
    """A caseload whose p-values coincide with values of ALPHAS."""
    rng = np.random.default_rng(0)
    p_values, labels = rng.integers(1, 51, (500, 4)) / 100, rng.integers(4, size=500)
    cases = Cases(p_values, p_values, labels)
    return Caseload(cases, cases)


@pytest.fixture(scope="module")
def ood_caseload(caseload):
    """20% OOD cases, whose sets at α = 0.1 are 25% singletons, 25% pairs and 50% empty."""
    p_values = np.repeat([[0.9, 0.01], [0.01, 0.01], [0.01, 0.02], [0.5, 0.5]], 2, axis=0)
    return Caseload(caseload.test, caseload.calibration, Cases(p_values, p_values, None), 0.2)


@pytest.fixture(scope="module")
def rare_class_caseload():
    return calibrate_predictions(sample_rare_fraud_predictions()).caseload()


@pytest.fixture(scope="module")
def resampled_recommendations():
    """Pairs of a recommendation on 200 cases and the population cost of its α."""
    population = calibrate_predictions(make_predictions(60_000)).caseload()
    recommendations = [
        Caseload(select_rows(population.test, rows), select_rows(population.calibration, rows)).choose(COSTS)
        for rows in np.arange(30_000).reshape(150, -1)
    ]
    return [(each, REFERENCE_COUNT * population.outcomes(each.alpha).cost(COSTS)) for each in recommendations]


def select_rows(cases, rows):
    return replace(
        cases, p_values=cases.p_values[rows], probabilities=cases.probabilities[rows], labels=cases.labels[rows]
    )


def compute_mean_cost(cases, alpha):
    sets = cases.p_values > alpha
    return np.where(sets.sum(axis=1) == 1, 20 * ~sets[np.arange(len(sets)), cases.labels], 3).mean()


def test_outcomes_match_set_metrics_when_p_value_equals_alpha(tied_caseload):
    cases = tied_caseload.test
    for alpha in ALPHAS:
        metrics = set_metrics(cases.p_values > alpha, cases.labels)
        singletons = (metrics.right_singleton_share, metrics.wrong_singleton_share)
        expected = (*singletons, metrics.several_share, metrics.empty_share, metrics.coverage)
        assert astuple(tied_caseload.outcomes(alpha)) == pytest.approx(expected)


def test_outcome_counts_sum_to_total(tied_caseload):
    assert {sum(tied_caseload.outcomes(alpha).counts().values()) for alpha in ALPHAS} == {10_000}


def test_profile_matches_set_metrics_for_class_conditional_p_values(assessment):
    by_class = Assessment.of_predictor(assessment.predictor.recalibrate(by_class=True))
    profile = SetProfile.from_p_values(by_class.prediction.p_values, by_class.labels)
    for alpha in (0.004, 0.05, 0.3, *profile.levels[[5, 40]]):
        assert profile.get_metrics(alpha) == set_metrics(by_class.prediction.p_values > alpha, by_class.labels)


def test_ood_cases_enter_outcomes_but_not_coverage(caseload, ood_caseload):
    before, after = caseload.outcomes(0.1), ood_caseload.outcomes(0.1)
    expected = (0.8 * before.right, 0.8 * before.wrong + 0.05, 0.8 * before.several + 0.05, 0.8 * before.empty + 0.1)
    assert astuple(after) == pytest.approx((*expected, before.coverage))


def test_trust_policy_counts_every_ood_case_as_mistake(caseload, ood_caseload):
    expected = 0.8 * caseload.choose(COSTS).trust.mistakes + 2000
    assert ood_caseload.choose(COSTS).trust.mistakes == pytest.approx(expected, abs=1)


def test_model_without_ood_cases_is_assumed_not_to_detect_them(assessment, caseload):
    ood_outcomes = assessment.caseload(1).outcomes(0.1)
    assert (ood_outcomes.right, ood_outcomes.wrong) == (0, pytest.approx(caseload.outcomes(0.1).automated))


def test_choose_minimizes_calibration_cost(caseload):
    min_cost = min(compute_mean_cost(caseload.calibration, alpha) for alpha in caseload.alphas)
    assert 0.95 * compute_mean_cost(caseload.calibration, caseload.choose(COSTS).alpha) <= min_cost


def test_choose_reports_test_cost(caseload):
    recommendation = caseload.choose(COSTS)
    expected = compute_mean_cost(caseload.test, recommendation.alpha)
    assert recommendation.cost == pytest.approx(expected, abs=23 / 2 / REFERENCE_COUNT)


def test_chosen_alpha_is_independent_of_test_cases(caseload):
    truncated = replace(caseload, test=select_rows(caseload.test, slice(30)))
    assert truncated.choose(COSTS).alpha == caseload.choose(COSTS).alpha


@pytest.mark.parametrize("seed", range(5))
def test_choose_prefers_smaller_alpha_of_two_equivalent_minima(seed):
    caseload = calibrate_predictions(make_predictions(4000, ("cat", "dog"), seed)).caseload()
    assert caseload.outcomes(caseload.choose(COSTS).alpha).empty == 0


@pytest.mark.parametrize("ood_fraction", [0, 0.07])
def test_outcomes_policies_and_cost_curves_agree(assessment, ood_fraction):
    caseload = assessment.caseload(ood_fraction)
    for alpha, *curves in zip(caseload.alphas, *caseload.compute_cost_curves(COSTS), strict=True):
        counts, (sets, threshold) = caseload.outcomes(alpha).counts(), caseload.compare(alpha, COSTS)
        assert (sets.mistakes, sets.reviews) == (counts["wrong"], counts["several"] + counts["empty"])
        assert threshold.reviews == sets.reviews
        assert curves == [sets.cost, threshold.cost]
        assert sets.cost == 20 * sets.mistakes + 3 * sets.reviews


def test_threshold_reviews_least_confident_cases(assessment, caseload):
    sets, threshold = caseload.compare(0.1, COSTS)
    automated = np.argsort(assessment.prediction.probabilities.max(axis=1))[sets.reviewed.sum() :]
    assert threshold.wrong.sum() == (assessment.prediction.best_columns != assessment.labels)[automated].sum()
    assert np.array_equal(threshold.reviewed, caseload.test.confidence <= threshold.confidence)


def test_threshold_reviews_tied_cases_with_equal_probability():
    p_values = np.array([[0.9, 0.9], *[[0.9, 0.01]] * 3])
    cases = Cases(p_values, np.tile([0.8, 0.2], (4, 1)), np.array([1, 0, 0, 0]))
    sets, threshold = Caseload(cases, cases).compare(0.1, COSTS)
    assert (sets.reviews, sets.mistakes, threshold.reviews, threshold.mistakes) == (2500, 0, 2500, 1875)


def test_unmatched_threshold_wins_for_rare_class(rare_class_caseload):
    recommendation = rare_class_caseload.choose(costs := Costs(100, 5))
    assert recommendation.winner is recommendation.threshold
    assert recommendation.threshold.cost < rare_class_caseload.compare(recommendation.alpha, costs)[1].cost


def test_unmatched_threshold_minimizes_calibration_cost(rare_class_caseload):
    threshold, examples = rare_class_caseload.choose(Costs(100, 5)).threshold, rare_class_caseload.calibration

    def compute_cost(level):
        return np.where(examples.confidence <= level, 5, 100 * ~examples.is_correct).sum()

    assert compute_cost(threshold.confidence) == min(map(compute_cost, examples.confidence))
    assert np.array_equal(threshold.reviewed, rare_class_caseload.test.confidence <= threshold.confidence)


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("row_count", [8, 40, 300])
def test_choose_considers_only_supported_alphas(row_count, by_class):
    model = calibrate_predictions(make_predictions(row_count)).predictor.recalibrate(by_class=by_class)
    caseload = Assessment.of_predictor(model).caseload()
    assert not any(map(model.calibration.format_shortfall, caseload.alphas))
    assert caseload.choose(Costs(1e9, 1)).alpha in (caseload.alphas.tolist() or [None])


def test_margin_covers_population_cost(resampled_recommendations):
    is_covered = [abs(each.sets.cost - true_cost) <= each.sets.margin for each, true_cost in resampled_recommendations]
    assert np.mean(is_covered) >= 0.93


def test_false_significant_savings_are_rare(resampled_recommendations):
    false_positives = [
        each.sets.is_significantly_cheaper(each.review_all) and true_cost >= each.review_all.cost
        for each, true_cost in resampled_recommendations
    ]
    assert np.mean(false_positives) <= 0.025
