"""Stream-based active learning on the p-value gap, and its stopping rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import to_vector, validate_floats
from ecpc_core.conformal.measures import Measure
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.conformal.split import SplitClassifier
from ecpc_core.conformal.validation import get_column_names, validate_count, validate_features, validate_labels
from ecpc_core.errors import InputError

BATCH_SIZE = 64  # examples per model call; those after a query are rescored with the refitted model
ROUNDING_DECIMALS = 12  # without rounding, 0.3 − 0.2 compares as less than 0.1


@dataclass(frozen=True)
class Query:
    """One label request of ``query_stream``.

    Attributes:
        position: Index of the example in the stream.
        gap: The example's p-value gap before its label was known.
        classifier: The classifier, refitted with this label and recalibrated.
        error: That classifier's error rate on the calibration examples.
    """

    position: int
    gap: float
    classifier: SplitClassifier
    error: float


def p_value_gap(prediction: SetPrediction) -> np.ndarray:
    """Compute the largest p-value minus the second-largest. A gap near 0 means an ambiguous or unfamiliar input.

    Args:
        prediction: p-values of n examples.

    Returns:
        (n,) gaps, rounded to 12 decimals.

    >>> p_value_gap(SetPrediction(np.array([[0.5, 0.375, 0.01]]))).tolist()
    [0.125]
    """
    sorted_p_values = np.sort(np.pad(prediction.p_values, ((0, 0), (1, 0))), axis=1)
    return (sorted_p_values[:, -1] - sorted_p_values[:, -2]).round(ROUNDING_DECIMALS)


def query_stream(
    estimator: Any,
    start: tuple[ArrayLike, ArrayLike],
    calibration: tuple[ArrayLike, ArrayLike],
    stream: ArrayLike,
    ask: Callable[[int], Any],
    threshold: float = 0.1,
) -> Iterator[Query]:
    """Iterate over unlabelled examples, and query the label of each whose p-value gap is below ``threshold``.

    This is a heuristic with no guarantee. The queries depend on the calibration examples, so recalibrate the final
    model on fresh examples before relying on its sets.

    Source: after Ho and Wechsler, 2008.

    Args:
        estimator: A scikit-learn classifier or a ``Measure``.
        start: The initial training set: (n, d) numeric features and (n,) labels.
        calibration: The calibration set, in the same form.
        stream: (T, d) unlabelled examples, in order.
        ask: Returns the label at an index of ``stream``. It is called only when the iterator advances.
        threshold: From 0, which queries no label, to 1, which queries every label.

    Yields:
        One ``Query`` per requested label.

    Raises:
        InputError: On first iteration, if ``threshold`` is outside [0, 1] or the features or labels are invalid.
    """
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold must be between 0 and 1; got {threshold}.")
    features, labels = validate_features(start[0]), list(to_vector(start[1]))
    stream_features, calibration_features = (
        validate_features(X, features.shape[1], get_column_names(start[0])) for X in (stream, calibration[0])
    )
    calibration_labels = validate_labels(calibration[1], calibration_features)

    def fit_classifier() -> SplitClassifier:
        fitted = SplitClassifier(estimator).fit(features, labels)
        return fitted.calibrate(calibration_features, calibration_labels, classes=calibration_labels)

    classifier, position = fit_classifier(), 0
    while position < len(stream_features):
        gaps = p_value_gap(classifier.predict(stream_features[position : position + BATCH_SIZE]))
        query_offsets = np.flatnonzero(gaps < round(threshold, ROUNDING_DECIMALS))
        if not len(query_offsets):
            position += BATCH_SIZE
            continue
        position += int(query_offsets[0])
        features, labels = np.vstack([features, stream_features[position]]), [*labels, ask(position)]
        classifier = fit_classifier()
        error = _compute_error_rate(classifier.measure_, calibration_features, calibration_labels)
        yield Query(position, float(gaps[query_offsets[0]]), classifier, error)
        position += 1


def compute_error_changes(errors: ArrayLike, window: int = 10) -> np.ndarray:
    """Compute, after each query, the absolute change between the means of the last two windows of errors.

    Args:
        errors: (T,) error rates, one per query.
        window: Number of errors in each window.

    Returns:
        (T,) changes. The first ``2 * window - 1`` are infinite.

    Raises:
        InputError: If ``errors`` is not a finite vector, or ``window`` is not a positive integer.

    >>> compute_error_changes([0.5, 0.5, 0.25, 0.25, 0.25], window=2).tolist()
    [inf, inf, inf, 0.25, 0.125]
    """
    values, window = validate_floats(errors, "the errors", ndim=1, finite=True), validate_count(window, "window")
    changes = np.full(len(values), np.inf)
    if len(values) >= 2 * window:
        means = np.lib.stride_tricks.sliding_window_view(values, window).mean(axis=1)
        changes[2 * window - 1 :] = np.abs(means[window:] - means[:-window]).round(ROUNDING_DECIMALS)
    return changes


def stopping_point(errors: ArrayLike, tolerance: float = 0.005, window: int = 10) -> int | None:
    """Find the number of queries after which the windowed mean error first changes by less than ``tolerance``.

    Args:
        errors: (T,) error rates, one per query.
        tolerance: A smaller change counts as convergence.
        window: Number of errors in each window. With 1, a single query that changes nothing stops the learning.

    Returns:
        The number of queries, or None if the error has not converged.

    Raises:
        InputError: If ``errors`` is not a finite vector, or ``window`` is not a positive integer.

    >>> stopping_point([0.5, 0.5, 0.25, 0.25, 0.25, 0.25], tolerance=0.01, window=2)
    6
    """
    converged_indices = np.flatnonzero(compute_error_changes(errors, window) < tolerance)
    return int(converged_indices[0]) + 1 if len(converged_indices) else None


def _compute_error_rate(measure: Measure, X: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean(measure.get_classes()[measure.scores(X).argmin(axis=1)] != y))
