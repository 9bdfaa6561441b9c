import numpy as np
import pytest
from crepes import extras
from mapie.classification import SplitConformalClassifier
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.scores import aps, hinge, inverse_probability, margin, output_ratio, raps
from ecpc_core.conformal.split import SplitClassifier
from ecpc_core.errors import InputError

SCORES = [hinge, margin, aps, raps, output_ratio, inverse_probability]
PROBABILITIES = np.random.default_rng(0).dirichlet(np.ones(5), 60)
X, Y = make_classification(400, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)


@pytest.mark.parametrize(("score", "reference"), [(hinge, extras.hinge), (margin, extras.margin)])
def test_score_matches_crepes(score, reference):
    assert score(PROBABILITIES) == pytest.approx(reference(PROBABILITIES))


def test_randomized_raps_matches_definition_with_ties():
    tied = np.random.default_rng(1).multinomial(8, np.ones(5) / 5, 60) / 8
    fractions = 1 - np.random.default_rng(2).random(60)
    expected = [
        [
            row[row > value].sum() + fraction * value + 0.3 * max((row >= value).sum() - 2, 0) * (value < row.max())
            for value in row
        ]
        for row, fraction in zip(tied, fractions, strict=True)
    ]
    assert raps(tied, np.random.default_rng(2), penalty=0.3, free_ranks=2) == pytest.approx(np.array(expected))


def fit_mapie(score_name):
    model = LogisticRegression().fit(X[:100], Y[:100])
    reference = SplitConformalClassifier(model, confidence_level=0.7, conformity_score=score_name, random_state=0)
    return model, reference.conformalize(X[100:249], Y[100:249])


def test_hinge_sets_match_mapie():
    model, reference = fit_mapie("lac")
    sets = SplitClassifier(model, hinge).calibrate(X[100:249], Y[100:249]).predict(X[249:]).sets(0.3)
    assert (sets == reference.predict_set(X[249:])[1][:, :, 0]).all()


def test_aps_matches_mapie_up_to_randomization():
    model, reference = fit_mapie("aps")
    # MAPIE adds a uniform fraction of the label's own probability to the deterministic score.
    probabilities, true_index = model.predict_proba(X[100:249]), (np.arange(149), Y[100:249])
    difference = reference._mapie_classifier.conformity_scores_.ravel() - aps(probabilities)[true_index]
    fractions = difference / probabilities[true_index]
    assert 0 < fractions.min() <= fractions.max() < 1
    assert fractions.mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("score", SCORES)
def test_float32_probabilities_give_float64_scores(score):
    assert score(softmax(17 * np.eye(4, dtype=np.float32), axis=1)).dtype == np.float64


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("logit_gap", [17, 40, 1000])
def test_saturated_correct_model_gives_singletons(score, logit_gap):
    scores = score(softmax(logit_gap * np.eye(4, dtype=np.float32), axis=1)[np.arange(40) % 4])
    sets = Calibration(scores[np.arange(40), np.arange(40) % 4]).sets(scores[:4], 0.1)
    assert (sets == np.eye(4, dtype=bool)).all()


@pytest.mark.parametrize("score", SCORES)
def test_uniform_probabilities_give_full_sets(score):
    scores = score(np.full((30, 7), 1 / 7))
    assert Calibration(scores[:, 0]).sets(scores, 0.2).all()


@pytest.mark.parametrize("score", SCORES)
def test_logits_are_rejected(score):
    with pytest.raises(InputError, match="logits"):
        score([[2.0, -1.0]])


@pytest.mark.parametrize("outputs", [[[3.0, 1.0]], [[0.9, 0.8]], [[0.2], [0.7]], [[0.0, 0.0]]])
def test_unnormalized_probabilities_are_rejected(outputs):
    with pytest.raises(InputError, match="Probabilities"):
        hinge(outputs)


@pytest.mark.parametrize("score", [aps, raps])
@pytest.mark.parametrize("n_classes", [2, 4, 10])
@pytest.mark.parametrize("alpha", [0.02, 0.1, 0.5])
def test_one_hot_row_gives_singleton_with_uncertain_calibration(score, n_classes, alpha):
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.full(n_classes, 3), 500)
    labels = rng.multinomial(1, probabilities).argmax(axis=1)
    calibration = Calibration(score(probabilities)[np.arange(500), labels])
    assert (calibration.sets(score(np.eye(n_classes)), alpha) == np.eye(n_classes, dtype=bool)).all()


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    return np.vstack([rng.dirichlet(np.full(12, 0.2), 40), rng.multinomial(10, np.ones(12) / 12, 10) / 10])


@pytest.mark.parametrize("score", SCORES)
def test_score_is_independent_of_column_order(score, rows):
    order = np.random.default_rng(0).permutation(12)
    assert (score(rows[:, order]) == score(rows)[:, order]).all()


@pytest.mark.parametrize("score", SCORES)
def test_score_is_independent_of_memory_layout(score, rows):
    assert (score(np.asfortranarray(rows)) == score(rows)).all()


@pytest.mark.parametrize("score", SCORES)
def test_score_is_independent_of_other_rows(score, rows):
    assert (np.vstack([score(row[None]) for row in rows]) == score(rows)).all()


@pytest.mark.parametrize("score", SCORES)
def test_score_accepts_empty_batch(score, rows):
    assert score(rows[:0]).shape == (0, 12)


def test_inverse_probability_matches_logistic_closed_form():
    model = LogisticRegression().fit(X, Y == 0)
    logits = model.decision_function(X)
    assert inverse_probability(model.predict_proba(X)) == pytest.approx(1 + np.exp(np.c_[logits, -logits]))


@pytest.mark.parametrize("score", [output_ratio, inverse_probability])
def test_monotone_score_gives_hinge_p_values(score):
    model = LogisticRegression().fit(X[:100], Y[:100])
    predictions = [SplitClassifier(model, s).calibrate(X[100:300], Y[100:300]).predict(X[300:]) for s in (score, hinge)]
    assert (predictions[0].p_values == predictions[1].p_values).all()
