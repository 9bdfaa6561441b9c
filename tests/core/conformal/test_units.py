"""Calibration with equal weight per unit, against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

from ecpc_core.conformal.calibration import Calibration, ClassCalibration, compute_leave_one_out_p_values
from ecpc_core.errors import InputError, SmallCalibrationWarning

CANDIDATES = np.arange(-1, 14) / 2


def compute_exact_p_value(scores, units, candidate, tau=1):
    members = [scores[units == unit] for unit in set(units.tolist())]
    greater = sum(Fraction(int((member > candidate).sum()), len(member)) for member in members)
    tied = sum(Fraction(int((member == candidate).sum()), len(member)) for member in members)
    return (greater + tau * (tied + 1)) / (len(members) + 1)


def make_examples(sizes, seed=0):
    rng = np.random.default_rng(seed)
    units = rng.permutation(np.arange(len(sizes)).repeat(sizes)) * 7
    return rng.integers(6, size=len(units)).astype(float), units


@pytest.mark.parametrize("sizes", [[10] * 19, [3] * 9, range(1, 10), range(1, 60)], ids=str)
def test_p_values_and_sets_match_exact_arithmetic(sizes):
    scores, units = make_examples(list(sizes))
    calibration = Calibration(scores, units)
    expected = [compute_exact_p_value(scores, units, candidate) for candidate in CANDIDATES]
    assert calibration.p_values(CANDIDATES).tolist() == list(map(float, expected))
    for alpha in {Fraction(1, 10), Fraction(3, 10), *(p for p in expected if p < 1)}:
        assert calibration.sets(CANDIDATES, float(alpha)).tolist() == [p > alpha for p in expected]


def test_smoothed_p_values_match_exact_arithmetic():
    scores, units = make_examples([1, 2, 3, 7])
    taus = 1 - np.random.default_rng(5).random(len(CANDIDATES))
    expected = [compute_exact_p_value(scores, units, *pair) for pair in zip(CANDIDATES, taus, strict=True)]
    np.testing.assert_allclose(Calibration(scores, units).p_values(CANDIDATES, smoothed=True, seed=5), expected)


def test_singleton_units_give_ordinary_p_values():
    scores, units = make_examples([1] * 30)
    assert np.array_equal(Calibration(scores, units).p_values(CANDIDATES), Calibration(scores).p_values(CANDIDATES))


@pytest.mark.parametrize("alpha", [0.1, 0.25, 0.5])
def test_coverage_of_each_unit_by_the_others_averages_at_least_the_target(alpha):
    scores, units = make_examples([1, 1, 2, 3, 5, 8, 13, 21, 34, 2, 1, 40])
    scores += np.bincount(units)[units]
    covered = [
        Calibration(scores[units != unit], units[units != unit]).sets(scores[units == unit], alpha).mean()
        for unit in np.unique(units)
    ]
    assert np.mean(covered) >= 1 - alpha


def test_class_calibration_weights_units_within_each_class():
    scores, units = make_examples(range(1, 12))
    labels = np.random.default_rng(1).integers(2, size=len(units))
    p_values = ClassCalibration(scores, labels, "ab", units).p_values(np.column_stack([CANDIDATES] * 2))
    for label in range(2):
        expected = [compute_exact_p_value(scores[labels == label], units[labels == label], s) for s in CANDIDATES]
        assert p_values[:, label].tolist() == list(map(float, expected))


@pytest.mark.parametrize("by_class", [False, True])
def test_leave_one_out_p_values_leave_the_whole_unit_out(by_class):
    _, units = make_examples(range(1, 9))
    rng = np.random.default_rng(1)
    scores, labels = rng.integers(5, size=(len(units), 3)).astype(float), rng.integers(3, size=len(units))
    true_scores = scores[np.arange(len(units)), labels]

    def calibrate(rows):
        if by_class:
            return ClassCalibration(true_scores[rows], labels[rows], "abc", units[rows])
        return Calibration(true_scores[rows], units[rows])

    expected = [calibrate(units != unit).p_values(scores[[row]])[0] for row, unit in enumerate(units)]
    assert np.array_equal(compute_leave_one_out_p_values(calibrate(units >= 0), scores, labels), expected)


def test_shortfall_counts_units():
    with pytest.warns(SmallCalibrationWarning, match="9 calibration groups are needed. With 8"):
        assert Calibration(*make_examples([50] * 8)).threshold(0.1) == np.inf


def test_calibration_rejects_units_of_wrong_length():
    with pytest.raises(InputError, match="one per example"):
        Calibration([0.1, 0.2], [0])
