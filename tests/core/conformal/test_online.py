import numpy as np
import pytest
from crepes import ConformalClassifier
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ecpc_core.conformal.online import online_p_values, teacher
from ecpc_core.errors import InputError
from tests.support.conformal_data import make_random_schedule


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(0, 40), st.integers(0, 5), st.booleans(), st.sampled_from([1, 2, 4, 1000]))
def test_p_values_match_brute_force(seed, length, n_initial, smoothed, levels):
    rng = np.random.default_rng(seed)
    values = np.append(np.arange(levels), np.inf)
    scores, initial = rng.choice(values, (length, 3)), rng.choice(values, n_initial)
    labels, schedule = rng.integers(3, size=length), make_random_schedule(rng, length)
    true_scores = scores[np.arange(length), labels]
    taus = 1 - np.random.default_rng(7).random(length) if smoothed else np.ones(length)
    expected = np.empty((length, 3))
    for step, column in np.ndindex(expected.shape):
        bag, candidate_score = (
            np.concatenate([initial, true_scores[schedule <= step], [scores[step, column]]]),
            scores[step, column],
        )
        expected[step, column] = (bag > candidate_score).mean() + taus[step] * (bag == candidate_score).mean()
    options = {"known_from": schedule, "initial": initial, "smoothed": smoothed, "seed": 7}
    assert online_p_values(scores, labels, **options) == pytest.approx(expected)
    assert online_p_values(true_scores, **options) == pytest.approx(expected[np.arange(length), labels])


def test_p_values_match_crepes():
    rng = np.random.default_rng(0)
    scores, labels, initial = rng.random((80, 3)).round(1), rng.integers(3, size=80), rng.random(10).round(1)
    expected = ConformalClassifier().fit(initial).predict_p_online(scores, np.arange(3), labels, smoothing=False)
    assert online_p_values(scores, labels, initial=initial, smoothed=False) == pytest.approx(expected)


def test_smoothed_p_values_are_iid_uniform_with_ties():
    p_values = online_p_values(np.random.default_rng(0).integers(3, size=5000), seed=1)
    assert 0 < p_values.min() <= p_values.max() <= 1
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert stats.pearsonr(p_values[1:], p_values[:-1]).pvalue > 0.01


@pytest.mark.parametrize("schedule_options", [{"delay": 200}, {"every": 20}, {"delay": 50, "every": 5}])
def test_delayed_and_sparse_labels_keep_long_run_error_rate(schedule_options):
    p_values = online_p_values(
        np.random.default_rng(0).random(100_000), known_from=teacher(100_000, **schedule_options)
    )
    assert (p_values <= 0.1).mean() == pytest.approx(0.1, abs=0.015)


def test_label_known_at_own_step_is_rejected():
    with pytest.raises(InputError, match="after its own"):
        online_p_values([1, 2], known_from=[0, 1])
