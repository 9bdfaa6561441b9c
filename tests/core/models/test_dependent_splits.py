"""Splits by unit and by time, and what a model with such a split reports and stores."""

import numpy as np
import pytest

from ecpc_core import InputError
from ecpc_core.assessment import Assessment
from ecpc_core.conformal.coverage import coverage_range
from ecpc_core.decision import DEFAULT_COSTS
from ecpc_core.evidential.head import PROBABILITY_OUTPUT, Head
from ecpc_core.models.checkpoints import load_predictor_zip, save_predictor_zip
from ecpc_core.models.drift import check_drift
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import HeldOutSet, ModelSpec
from ecpc_core.models.splitting import HALF_FRACTIONS, ROW_FRACTIONS, Dependence, split_by_time, split_units
from ecpc_core.predictions.calibration import calibrate_predictions
from ecpc_ui.report import report_html
from tests.support.tables import make_predictions

UNITS = np.arange(40).repeat(np.arange(40) % 5 + 1)
TABLE = make_predictions(400)
PROBABILITIES = TABLE[["cat", "dog", "emu"]].to_numpy()
LABELS = TABLE["label"].map({"cat": 0, "dog": 1, "emu": 2}).to_numpy()


def build_predictor(dependence, rows):
    """Calibrate on the ``rows`` below 200 of ``TABLE``, and test on the others."""
    inputs = calibrate_predictions(TABLE).predictor.spec.inputs
    head = Head(PROBABILITY_OUTPUT, score="hinge")
    spec = ModelSpec("m", ("cat", "dog", "emu"), "none", head, 0, inputs=inputs, split=dependence.to_manifest())
    parts = (np.flatnonzero(rows < 200), np.flatnonzero(rows >= 200))
    held_out = (
        HeldOutSet(PROBABILITIES[rows[part]], LABELS[rows[part]], dependence.select_units(part)) for part in parts
    )
    return Predictor(spec, None, *held_out)


@pytest.fixture(scope="module")
def copied():
    """A model whose units are 1 to 7 copies of each row, so it must behave exactly like ``original``."""
    rows = np.arange(400).repeat(np.arange(400) % 7 + 1)
    return Assessment(build_predictor(Dependence("row", rows), rows))


@pytest.fixture(scope="module")
def original():
    return Assessment(build_predictor(Dependence(), np.arange(400)))


def test_split_units_partitions_whole_units():
    parts = split_units(UNITS, 0, 0.1, ROW_FRACTIONS)
    assert sorted(np.concatenate(parts)) == list(range(len(UNITS)))
    assert sum(len(set(UNITS[part])) for part in parts) == 40


@pytest.mark.parametrize(("unit_count", "alpha", "min_count"), [(15, 0.1, 9), (40, 0.05, 19), (200, 0.01, 99)])
def test_split_units_gives_calibration_enough_units(unit_count, alpha, min_count):
    assert len(split_units(np.arange(unit_count), 0, alpha, ROW_FRACTIONS).calibration) >= min_count


@pytest.mark.parametrize("unit_count", range(3, 20))
def test_split_units_leaves_no_part_empty(unit_count):
    assert min(split_units(np.arange(unit_count), 0, 0.1, ROW_FRACTIONS).sizes.values()) > 0


def test_split_units_keeps_masked_units_in_training():
    train_mask = np.arange(len(UNITS)) % 11 == 0
    train = split_units(UNITS, 0, 0.1, HALF_FRACTIONS, train_mask=train_mask).train
    assert np.array_equal(train, np.flatnonzero(np.isin(UNITS, UNITS[train_mask])))


def test_split_units_trains_on_every_class():
    labels = np.minimum(UNITS, 8)
    assert len(set(labels[split_units(UNITS, 0, 0.1, ROW_FRACTIONS, labels=labels).train])) == 9


def test_split_units_rejects_two_units():
    with pytest.raises(InputError, match="at least 3 independent groups"):
        split_units(np.arange(2).repeat(50), 0, 0.1, ROW_FRACTIONS)


def test_split_by_time_orders_parts_strictly():
    times = np.random.default_rng(0).permutation(UNITS)
    train, calibration, test = (times[part] for part in split_by_time(times, 0.1, ROW_FRACTIONS))
    assert train.max() < calibration.min() <= calibration.max() < test.min()


def test_held_out_units_hide_identifiers():
    assert Dependence("id", np.array([907, 15, 907, 44])).select_units(np.arange(4)).tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("by_class", [False, True])
def test_measurement_counts_each_unit_once(copied, original, by_class):
    actual, expected = (assessment.recalibrate(by_class=by_class).measure(0.1) for assessment in (copied, original))
    for name in ("coverage", "mean_set_size", "accuracy", "expected_coverage"):
        assert getattr(actual, name) == pytest.approx(getattr(expected, name))
    assert [entry.coverage for entry in actual.by_class] == pytest.approx(
        [entry.coverage for entry in expected.by_class]
    )


def test_expected_range_follows_unit_count(copied):
    assert copied.measure(0.1).expected_coverage == coverage_range(200, 200, 0.1)


def test_costs_and_error_bound_count_each_unit_once(copied, original):
    actual, expected = (assessment.caseload().choose(DEFAULT_COSTS).sets for assessment in (copied, original))
    assert (actual.alpha, actual.cost, actual.margin) == pytest.approx((expected.alpha, expected.cost, expected.margin))
    assert copied.caseload().limit_errors(0.2).min_limit == original.caseload().limit_errors(0.2).min_limit


def test_drift_tests_one_example_per_unit(copied, original):
    units = np.arange(10).repeat(100)
    drift = check_drift(copied.predictor, PROBABILITIES[units], units)
    assert drift.is_exact
    assert drift.p_value == check_drift(original.predictor, PROBABILITIES[:10]).p_value


def test_drift_claims_no_level_without_the_batch_units(copied):
    assert not check_drift(copied.predictor, PROBABILITIES).is_exact


def test_checkpoint_stores_units_and_alpha(copied):
    loaded = load_predictor_zip(save_predictor_zip(copied.predictor.with_alpha(0.02)), "model.zip")
    assert (loaded.default_alpha, loaded.calibration.unit_count) == (0.02, 200)
    assert np.array_equal(loaded.test_prediction.p_values, copied.prediction.p_values)


@pytest.mark.parametrize("dependence", [Dependence("a clock", times=np.arange(400)), Dependence(leakage="a reason")])
def test_report_claims_no_guarantee_for_measured_coverage(dependence):
    report = report_html(Assessment(build_predictor(dependence, np.arange(400))), 0.1)
    assert dependence.statement in report
    for claim in ("<strong>Guaranteed", "guaranteed on average", "95% confidence", "xpected range", "is a guarantee"):
        assert claim not in report
