import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from ecpc_core.conformal.venn_abers import ProbabilityPair, VennAbers
from ecpc_core.errors import InputError


def refit_isotonic(outputs, outcomes, output, assumed_outcome):
    return IsotonicRegression().fit([*outputs, output], [*outcomes, assumed_outcome]).predict([output])[0]


def compute_max_min(outputs, outcomes, output, assumed_outcome):
    """Isotonic regression by its definition: the largest, over starts, of the smallest mean over ends."""
    x, y = np.append(outputs, output), np.append(outcomes, assumed_outcome)
    return max(min(y[(a <= x) & (x <= b)].mean() for b in set(x[x >= output])) for a in set(x[x <= output]))


@pytest.mark.parametrize("seed", range(40))
def test_probabilities_match_max_min_formula_with_ties(seed):
    rng = np.random.default_rng(seed)
    outputs = rng.integers(0, 7, seed % 20).astype(float)
    outcomes = (rng.random(len(outputs)) < rng.random() + rng.normal() * (outputs - 3) / 6).astype(int)
    test_inputs = np.arange(-1, 7.5, 0.5)
    pair = VennAbers(outputs, outcomes).predict(test_inputs)
    assert pair.low == pytest.approx([compute_max_min(outputs, outcomes, output, 0) for output in test_inputs])
    assert pair.high == pytest.approx([compute_max_min(outputs, outcomes, output, 1) for output in test_inputs])


def test_probabilities_match_refitted_isotonic_regression():
    rng = np.random.default_rng(0)
    outputs, test_inputs = rng.random(2000), rng.random(25)
    outcomes = (rng.random(2000) < outputs**2).astype(int)
    pair = VennAbers(outputs, outcomes).predict(test_inputs)
    assert pair.low == pytest.approx([refit_isotonic(outputs, outcomes, output, 0) for output in test_inputs])
    assert pair.high == pytest.approx([refit_isotonic(outputs, outcomes, output, 1) for output in test_inputs])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("decimals", [1, 2, 12])
def test_probabilities_match_venn_abers_package(decimals):
    with np.errstate():  # importing it changes NumPy's error handling
        import venn_abers

    rng = np.random.default_rng(decimals)
    outputs, test_inputs = rng.random((2, 500)).round(decimals)
    outcomes = (rng.random(500) < outputs).astype(int)
    reference = venn_abers.VennAbers()
    reference.fit(np.column_stack([1 - outputs, outputs]), outcomes)
    merged, both = reference.predict_proba(np.column_stack([1 - test_inputs, test_inputs]))
    pair = VennAbers(outputs, outcomes).predict(test_inputs)
    np.testing.assert_allclose(np.column_stack([pair.low, pair.high]), both, atol=1e-12)
    np.testing.assert_allclose(pair.merged(), merged[:, 1], atol=1e-12)


def test_probability_of_true_outcome_is_perfectly_calibrated():
    """Over all choices of which example is the new one, those given probability q have outcome 1 at the rate q."""
    rng = np.random.default_rng(1)
    outputs = rng.random(120)
    outcomes = rng.random(120) < 0.5 + 0.4 * np.sin(5 * outputs)
    pairs = [VennAbers(np.delete(outputs, i), np.delete(outcomes, i)).predict(outputs[i]) for i in range(120)]
    selected = np.round([pair.high if outcome else pair.low for pair, outcome in zip(pairs, outcomes, strict=True)], 10)
    for probability in set(selected):
        assert outcomes[selected == probability].mean() == pytest.approx(probability)


def test_merged_probability_has_equal_regret_for_both_outcomes():
    pair = ProbabilityPair(np.array([0.2]), np.array([0.7]))
    log, squared = pair.merged("log"), pair.merged("squared")
    assert np.log(0.7 / log) == pytest.approx(np.log(0.8 / (1 - log)))
    assert (1 - squared) ** 2 - 0.3**2 == pytest.approx(squared**2 - 0.2**2)


def test_outcomes_accept_booleans_and_signs():
    highs = [VennAbers([1, 2, 3], y).predict(1.5).high for y in ([0, 0, 1], [-1, -1, 1], [False, False, True])]
    assert highs == [0.5, 0.5, 0.5]


@pytest.mark.parametrize(
    ("outputs", "outcomes"),
    [([1, 2], [1, 2]), ([1, 2], ["no", "yes"]), ([1, 2], [1]), ([1, np.nan], [0, 1]), ([1, 2, 3], [-1, 0, 1])],
)
def test_invalid_calibration_data_is_rejected(outputs, outcomes):
    with pytest.raises(InputError):
        VennAbers(outputs, outcomes)
