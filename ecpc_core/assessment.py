"""Evaluation of a calibrated model, shared by the commands, the pages, the report and the experiments."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.calibration import Calibration, ClassCalibration
from ecpc_core.conformal.coverage import coverage_range, detect_undercoverage
from ecpc_core.conformal.significance import suppress_small_calibration_warning, validate_alpha
from ecpc_core.conformal.units import compute_unit_weights, count_units
from ecpc_core.decision import Caseload, Cases
from ecpc_core.metrics import SetMetrics, brier, entropy, set_metrics
from ecpc_core.models.predictor import Prediction, Predictor
from ecpc_core.models.spec import Split

OFFICIAL_TEST_SET = "the official test set"


@dataclass(frozen=True)
class GroupCoverage:
    """Empirical coverage within one class or group.

    Attributes:
        label: Name of the class or group.
        n: Number of examples in it.
        coverage: Fraction of its sets that contain the true label, or None if ``n`` is 0.
        falls_short: Whether the coverage is significantly below 1 − alpha.
    """

    label: str
    n: int
    coverage: float | None
    falls_short: bool


@dataclass(frozen=True)
class Measurement(SetMetrics):
    """The ``SetMetrics`` of ``n`` labelled examples at one error rate, with coverage diagnostics.

    If the examples come in units, every unit counts equally in the rates, and ranges follow the number of units.

    Attributes:
        coverage: Fraction of sets that contain the true label.
        alpha: The error rate.
        n_calibration: Number of calibration examples.
        expected_coverage: Central 95% interval of the coverage over random splits, assuming no tied scores.
        accuracy: Top-1 accuracy.
        set_sizes: Number of sets of size 0, 1, 2, ...
        by_class: Coverage of each class, in column order.
        calibrated_by_class: Whether the calibration is class-conditional.
        notice: Explanation of why a label is in every set, if the calibration set is too small for ``alpha``.
        covered: (n,) booleans: whether each set contains the true label.
        units: (n,) unit index of each example, or None if they are independent.
        calibration_unit_count: Number of independent units among the calibration examples.
        split_info: How the model's examples were split, and whether coverage is guaranteed.
    """

    coverage: float
    alpha: float
    n_calibration: int
    expected_coverage: tuple[float, float]
    accuracy: float
    set_sizes: list[int]
    by_class: list[GroupCoverage]
    calibrated_by_class: bool
    notice: str | None
    covered: np.ndarray = field(repr=False, compare=False)
    units: np.ndarray | None = field(repr=False, compare=False)
    calibration_unit_count: int = field(repr=False, compare=False)
    split_info: Split = field(repr=False, compare=False)

    @property
    def has_valid_range(self) -> bool:
        """Whether ``expected_coverage`` applies: there is a guarantee, and the examples' units are known if needed."""
        return self.split_info.supports_inference(self.units)

    @property
    def coverage_summary(self) -> str:
        """A phrase that compares ``coverage`` with ``expected_coverage``."""
        lower, upper = self.expected_coverage
        if not self.split_info.is_guaranteed:
            return "measured, not guaranteed" + ", and well below the target" * (self.coverage < lower)
        if self.coverage < lower:
            return (
                "below the expected range. This happens in 1 of 40 random splits, or when the test data comes from a "
                "different distribution"
            )
        if self.coverage > upper:
            return "above the expected range. This happens in 1 of 40 random splits, or when many scores are tied"
        return "within the expected range"

    @property
    def short_classes(self) -> list[GroupCoverage]:
        """The under-covered classes, by ascending coverage."""
        return sorted((entry for entry in self.by_class if entry.falls_short), key=lambda entry: entry.coverage or 0)

    def compute_group_coverage(self, names: Sequence[str], groups: np.ndarray) -> list[GroupCoverage]:
        """Return the coverage within each group, which is not guaranteed.

        Args:
            names: Group names.
            groups: (n,) index into ``names`` of each example's group.
        """
        return _compute_group_coverage(names, groups, self.covered, self.units, self.calibration_unit_count, self.alpha)


def measure_prediction(
    prediction: Prediction, labels: np.ndarray, alpha: float, units: np.ndarray | None = None
) -> Measurement:
    """Compute coverage, set sizes and per-class coverage, for (n,) true column indices and optional unit indices."""
    alpha, calibration, classes = validate_alpha(alpha), prediction.calibration, prediction.classes.tolist()
    sets = _compute_sets_silently(prediction, alpha)
    covered, sizes = select_true_label(sets, labels), np.einsum("ij->i", sets, dtype=np.intp)
    correct = prediction.best_columns == labels
    rates: dict[str, Any] = vars(set_metrics(sets, labels, range(len(classes)))) | {"accuracy": float(np.mean(correct))}
    if units is not None:
        rates |= average_over_units(covered, sizes, correct, units)
    n_calibration = calibration.sizes if isinstance(calibration, ClassCalibration) else calibration.unit_count
    return Measurement(
        **rates,
        alpha=alpha,
        n_calibration=len(calibration),
        expected_coverage=_compute_expected_coverage(calibration, labels, units, alpha),
        set_sizes=np.bincount(sizes, minlength=3).tolist(),
        by_class=_compute_group_coverage(classes, labels, covered, units, n_calibration, alpha),
        calibrated_by_class=isinstance(calibration, ClassCalibration),
        notice=calibration.format_shortfall(alpha),
        covered=covered,
        units=units,
        calibration_unit_count=calibration.unit_count,
        split_info=prediction.split_info,
    )


def average_over_units(
    covered: np.ndarray, sizes: np.ndarray, correct: np.ndarray, units: np.ndarray
) -> dict[str, float]:
    """Return the rates of a ``Measurement`` from (n,) outcomes, with equal weight for each of the ``units``."""
    outcomes = {
        "coverage": covered,
        "mean_set_size": sizes,
        "singleton_share": sizes == 1,
        "empty_share": sizes == 0,
        "several_share": sizes > 1,
        "right_singleton_share": (sizes == 1) & covered,
        "wrong_singleton_share": (sizes == 1) & ~covered,
        "accuracy": correct,
    }
    weights = compute_unit_weights(units)
    return {name: float(np.average(values, weights=weights)) for name, values in outcomes.items()}


def _compute_expected_coverage(
    calibration: Calibration | ClassCalibration, labels: np.ndarray, units: np.ndarray | None, alpha: float
) -> tuple[float, float]:
    """Return the range for one example per unit, which is the widest: a unit's examples can all be equal."""
    unit_count = count_units(units, len(labels))
    if isinstance(calibration, Calibration):
        return coverage_range(calibration.unit_count, unit_count, alpha)
    class_counts = _sum_over_units(labels, len(calibration.sizes), units, np.ones(len(labels))).round().astype(int)
    lower, upper = coverage_range(calibration.sizes, class_counts, alpha)
    if class_counts.sum() == unit_count:
        return lower, upper
    # A unit with several classes was counted once for each, so widen the range to that of the pooled units.
    pooled_lower, pooled_upper = coverage_range(calibration.unit_count, unit_count, alpha)
    return min(lower, pooled_lower), max(upper, pooled_upper)


def compute_metrics(
    prediction: Prediction, labels: np.ndarray | None, alpha: float, units: np.ndarray | None = None
) -> dict[str, Any]:
    """Return the metrics of ``measure_prediction`` and the alpha-independent means, as JSON values.

    If ``labels`` is None, as for out-of-distribution input, the metrics that need labels are None or omitted.
    """
    means = {
        "entropy": entropy(prediction.probabilities),
        "mean_credibility": prediction.credibility,
        "mean_confidence": prediction.confidence,
        "mean_uncertainty": prediction.uncertainty,
    }
    if labels is None:
        metrics = asdict(set_metrics(_compute_sets_silently(prediction, alpha)))
    else:
        measurement = measure_prediction(prediction, labels, alpha, units)
        metrics = {entry.name: getattr(measurement, entry.name) for entry in fields(measurement) if entry.compare}
        metrics["by_class"] = [asdict(entry) for entry in measurement.by_class]
        means["brier"] = brier(prediction.probabilities, labels, range(len(prediction.classes)))
        means["mean_true_label_p_value"] = select_true_label(prediction.p_values, labels)
    return metrics | {key: None if values is None else float(values.mean()) for key, values in means.items()}


@dataclass(frozen=True, eq=False)
class Assessment:
    """A model evaluated on its test split, which is disjoint from its training and calibration data.

    Create one with ``of_predictor``.

    Attributes:
        predictor: The calibrated model.
        model: The name or path that it was loaded from, if any.
    """

    predictor: Predictor
    model: str | None = None

    @staticmethod
    def of_predictor(predictor: Predictor, model: str | None = None) -> Assessment:
        """Return the assessment of a model of any type.

        Args:
            predictor: The calibrated model.
            model: The name or path that it was loaded from, which the report cites.
        """
        return Assessment(predictor, model)

    @property
    def name(self) -> str:
        """The model's name."""
        return self.predictor.spec.name

    @property
    def classes(self) -> tuple[str, ...]:
        """The K class names, in column order."""
        return self.predictor.classes

    @property
    def prediction(self) -> Prediction:
        """The prediction for the n test examples."""
        return self.predictor.test_prediction

    @property
    def labels(self) -> np.ndarray:
        """(n,) column indices of the test examples' true classes."""
        return self.predictor.test_set.labels

    @property
    def n_calibration(self) -> int:
        """The number of calibration examples."""
        return len(self.predictor.calibration)

    @property
    def description(self) -> dict[str, str]:
        """Details of the data and the model by heading, for pages and the report."""
        spec = self.predictor.spec
        details = {
            name: detail for name, detail in self.predictor.model_type.describe_model(self.predictor).items() if detail
        }
        calibration_mode = "Per class, so that every class is covered" if spec.by_class else "All classes together"
        return details | {"Score": spec.head.score, "Calibration": calibration_mode}

    def recalibrate(self, score: str | None = None, by_class: bool | None = None) -> Self:
        """Return an assessment of the same split after ``Predictor.recalibrate``.

        Args:
            score: Name of the nonconformity score. None keeps the current one.
            by_class: Whether to calibrate each class separately. None keeps the current setting.

        Raises:
            InputError: The model does not support ``score``.
        """
        return replace(self, predictor=self.predictor.recalibrate(score, by_class))

    def measure(self, alpha: float) -> Measurement:
        """Return coverage, set sizes and per-class coverage, computed from the stored logits.

        Args:
            alpha: Error rate in (0, 1).

        Raises:
            InputError: ``alpha`` is out of range.
        """
        return measure_prediction(self.prediction, self.labels, alpha, self.predictor.test_set.units)

    def compute_metrics(self, alpha: float) -> dict[str, Any]:
        """Return every metric as JSON values, as the commands print them with ``--json``.

        Accuracy and Brier score come from ``official_metrics`` if it is not empty.

        Args:
            alpha: Error rate in (0, 1).

        Raises:
            InputError: ``alpha`` is out of range.
        """
        identity = {"model": self.name, "score": self.predictor.spec.head.score}
        accuracy_source = {"accuracy_measured_on": OFFICIAL_TEST_SET if self.official_metrics else "the test split"}
        split = self.predictor.spec.split_info
        guarantee = {"split_method": split.method, "guarantee": split.guarantee, "split_statement": split.statement}
        metrics = compute_metrics(self.prediction, self.labels, alpha, self.predictor.test_set.units)
        return identity | metrics | self.official_metrics | accuracy_source | guarantee

    @cached_property
    def official_metrics(self) -> dict[str, float]:
        """Accuracy and Brier score on the dataset's official test set, or an empty dict if it has none."""
        if (official_test_set := self.predictor.model_type.load_official_test(self.predictor)) is None:
            return {}
        prediction = self.predictor.from_logits(official_test_set.logits)
        return {
            "accuracy": float(np.mean(prediction.best_columns == official_test_set.labels)),
            "brier": float(brier(prediction.probabilities, official_test_set.labels, range(len(self.classes))).mean()),
        }

    def caseload(self, foreign_share: float = 0.0) -> Caseload:
        """Return the test examples as a ``Caseload``, for cost analysis.

        Args:
            foreign_share: Fraction of out-of-distribution cases to mix in, in [0, 1]. If the model type has no such
                input, the worst case is assumed: the model does not detect it.

        Raises:
            InputError: ``foreign_share`` is out of range.
        """
        return Caseload(*self._cases, self._ood_cases if foreign_share else None, foreign_share)

    @cached_property
    def _cases(self) -> tuple[Cases, Cases]:
        examples = self.predictor.calibration_set
        prediction = self.predictor.from_logits(examples.logits)
        test = Cases.from_prediction(self.prediction, self.labels, units=self.predictor.test_set.units)
        return test, Cases.from_prediction(prediction, examples.labels, leave_one_out=True, units=examples.units)

    @cached_property
    def _ood_cases(self) -> Cases | None:
        prediction = self.predictor.predict_ood()
        return None if prediction is None else Cases.from_prediction(prediction)


def _compute_sets_silently(prediction: Prediction, alpha: float) -> np.ndarray:
    """Suppress ``SmallCalibrationWarning``, whose text ``Measurement.notice`` carries."""
    with suppress_small_calibration_warning():
        return prediction.sets(alpha)


def _compute_group_coverage(
    names: Sequence[str],
    groups: np.ndarray,
    covered: np.ndarray,
    units: np.ndarray | None,
    n_calibration: int | np.ndarray,
    alpha: float,
) -> list[GroupCoverage]:
    unit_counts, covered_counts = (
        _sum_over_units(groups, len(names), units, values) for values in (np.ones(len(groups)), covered)
    )
    shortfall_mask = detect_undercoverage(covered_counts, unit_counts, n_calibration, alpha)
    return [
        GroupCoverage(
            names[index],
            n,
            float(covered_counts[index] / unit_counts[index]) if n else None,
            bool(shortfall_mask[index]),
        )
        for index, n in enumerate(np.bincount(groups, minlength=len(names)).tolist())
    ]


def _sum_over_units(groups: np.ndarray, group_count: int, units: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    """Return, for each group, the sum over its units of their mean of the (n,) ``values``."""
    if units is not None:
        values = values * compute_unit_weights(units.astype(np.int64) * group_count + groups)
    return np.bincount(groups, values, minlength=group_count)
