import numpy as np
import pytest

from ecpc_core.evidential.head import SOFTMAX, Head, compute_share_score
from ecpc_core.evidential.opinion import Opinion

EVIDENCE = np.exp(np.random.default_rng(0).normal(3, 4, (200, 10)))


@pytest.mark.parametrize("head", [SOFTMAX, Head(clip=100)])
def test_confident_scores_do_not_tie(head):
    logits = np.zeros((2000, 10), np.float32)
    logits[:, 0] = np.linspace(17, 60, 2000)
    _, _, scores = head.decode(logits)
    assert scores.dtype == np.float64
    assert (np.diff(scores[:, 0]) < 0).all()


def test_ecpc_score_sums_probabilities_of_other_labels():
    _, _, scores = Head(activation="relu").decode(np.array([[6.0, 1.0, 0.0]]))
    np.testing.assert_allclose(scores, [[0.3, 0.8, 0.9]])


def test_share_score_matches_formula():
    uncertainty = Opinion(EVIDENCE).uncertainty[:, None]
    fraction = EVIDENCE / EVIDENCE.sum(axis=1, keepdims=True)
    assert compute_share_score(Opinion(EVIDENCE)) == pytest.approx(
        1 / fraction + 7000 * uncertainty / (1 - uncertainty)
    )


def test_share_score_ranks_labels_by_probability_without_ties():
    opinion = Opinion(EVIDENCE)
    sorted_scores = np.take_along_axis(compute_share_score(opinion), np.argsort(-opinion.probabilities), axis=1)
    assert (np.diff(sorted_scores) > 0).all()


def test_share_score_is_invariant_to_label_order():
    assert np.array_equal(
        compute_share_score(Opinion(EVIDENCE[:, ::-1]))[:, ::-1], compute_share_score(Opinion(EVIDENCE))
    )


def test_share_score_is_finite_and_higher_without_evidence():
    _, _, scores = Head("relu", score="share").decode(np.array([[-1.0, -1.0], [5.0, -1.0]]))
    assert np.isfinite(scores).all()
    assert scores[0].min() > scores[1].min()
