import numpy as np
import pytest
from sklearn.feature_selection import f_classif

from ecpc_core.conformal.selection import choose_models, feature_strangeness, least_strange_features
from ecpc_core.errors import InputError


@pytest.mark.parametrize("seed", range(10))
def test_choose_models_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1, 1], 15)
    validation_outputs, test_inputs = rng.integers(-3, 4, (15, 4)) + signs[:, None], rng.integers(-5, 6, (20, 4))
    choice = choose_models(validation_outputs, signs, test_inputs)
    for row, outputs in enumerate(test_inputs):
        counts = {(f, y): sum(signs * validation_outputs[:, f] <= y * outputs[f]) for f in range(4) for y in (-1, 1)}
        assert choice.critical_epsilon[row] == min(counts.values()) / 15
        assert counts[choice.model[row], 1 - 2 * choice.outcome[row]] == min(counts.values())
        corrected = [min(1, 4 * (min(counts[f, y] for f in range(4)) + 1) / 16) for y in (-1, 1)]
        assert choice.p_values[row].tolist() == corrected


def test_corrected_p_values_are_valid_where_raw_epsilon_is_not():
    rng = np.random.default_rng(0)
    missed, raw_missed = [], []
    for _ in range(200):
        outcomes = rng.integers(0, 2, 299)
        outputs = rng.normal(size=(299, 8)) + (outcomes[:, None] - 0.5)
        choice = choose_models(outputs[:199], outcomes[:199], outputs[199:])
        true_index = np.arange(100), outcomes[199:]
        missed.append(~choice.sets(0.2)[true_index])
        raw_missed.append(choice.epsilons.min(axis=1)[true_index] <= 0.2)
    assert 0.15 < np.mean(missed) <= 0.2
    assert np.mean(raw_missed) > 0.7


def test_feature_ranking_matches_anova():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 200)
    examples = (rng.normal(size=(200, 12)) + labels[:, None] * rng.random(12)) * 10.0 ** rng.integers(-6, 6, 12)
    f_statistic, _ = f_classif(examples, labels)
    assert feature_strangeness(examples, labels) == pytest.approx(1 / (1 + f_statistic * 2 / 197))
    assert least_strange_features(examples, labels, 5).tolist() == np.argsort(-f_statistic)[:5].tolist()


def test_constant_feature_ranks_last():
    examples = [[0.1, 0], [0.1, 1], [0.1, 4]]
    assert feature_strangeness(examples, ["a", "a", "b"])[0] == 1
    assert least_strange_features(examples, ["a", "a", "b"], 1).tolist() == [1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: choose_models([[1, 2]], [1], [[1]]), "as many columns"),
        (lambda: choose_models(np.empty((0, 1)), [], [[1]]), "non-empty"),
        (lambda: least_strange_features([[1], [2]], [0, 1], 2), "count"),
        (lambda: feature_strangeness([[1], [2]], [0]), "2 examples"),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
