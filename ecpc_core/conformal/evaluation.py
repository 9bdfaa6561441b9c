"""Coverage and size metrics of sets and intervals. ``ecpc_core.metrics`` exports them with the other metrics."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import (
    COLUMN_DTYPE,
    convert_tensor,
    encode_labels,
    select_true_label,
    to_vector,
    validate_columns,
    validate_floats,
)
from ecpc_core.conformal.validation import validate_targets
from ecpc_core.errors import InputError


@dataclass(frozen=True)
class SetMetrics:
    """Coverage and sizes of prediction sets. Fields that need true labels are None without them.

    Attributes:
        n: Number of examples.
        coverage: Fraction of sets that contain the true label; PSCP in the ECPC paper.
        mean_set_size: MPSW in the ECPC paper. Empty sets lower it, so report it with ``empty_share``.
        singleton_share: Fraction of sets with one label; OneC in the ECPC paper.
        empty_share: Fraction of sets with no label.
        several_share: Fraction of sets with two or more labels.
        right_singleton_share: Fraction of sets that contain only the true label.
        wrong_singleton_share: Fraction of sets that contain only a false label.
    """

    n: int
    coverage: float | None
    mean_set_size: float
    singleton_share: float
    empty_share: float
    several_share: float
    right_singleton_share: float | None
    wrong_singleton_share: float | None


@dataclass(frozen=True)
class StratifiedCoverage:
    """Coverage in each of the B non-empty bands of set sizes.

    Attributes:
        min_sizes: (B,) smallest set size of each band.
        counts: (B,) number of examples.
        coverage: (B,) fraction of them that are covered.
    """

    min_sizes: np.ndarray
    counts: np.ndarray
    coverage: np.ndarray

    @property
    def worst(self) -> float:
        """The lowest coverage of any band. It is 0 for a band of only empty sets, and noisy for a small band."""
        return float(self.coverage.min())


@dataclass(frozen=True)
class IntervalMetrics:
    """Coverage and widths of prediction intervals. An empty interval has width 0.

    Attributes:
        n: Number of examples.
        coverage: Fraction of intervals that contain their target.
        mean_width: Mean interval width.
        median_width: Median interval width.
    """

    n: int
    coverage: float
    mean_width: float
    median_width: float


def set_metrics(sets: ArrayLike, labels: ArrayLike | None = None, classes: ArrayLike | None = None) -> SetMetrics:
    """Measure prediction sets.

    Args:
        sets: (n, K) booleans.
        labels: (n,) true labels, or None to measure only the sizes.
        classes: (K,) label of each column; ``range(K)`` if ``labels`` are column indices. Optional if each of 0 to
            K − 1 occurs in ``labels``, or if they come from ``SetPrediction.columns``.

    Returns:
        Coverage and set sizes.

    Raises:
        InputError: If ``sets`` is empty or not a boolean matrix, or a label's column is unknown or ambiguous.

    >>> measured = set_metrics([[True, False], [False, False]], ["cat", "cat"], classes=["cat", "dog"])
    >>> measured.coverage, measured.mean_set_size, measured.empty_share
    (0.5, 0.5, 0.5)
    """
    set_mask, sizes = _validate_sets(sets)
    is_singleton = sizes == 1
    covered = None if labels is None else _select_covered(set_mask, labels, classes)
    return SetMetrics(
        n=len(set_mask),
        coverage=None if covered is None else float(covered.mean()),
        mean_set_size=float(sizes.mean()),
        singleton_share=float(is_singleton.mean()),
        empty_share=float((sizes == 0).mean()),
        several_share=float((sizes > 1).mean()),
        right_singleton_share=None if covered is None else float((is_singleton & covered).mean()),
        wrong_singleton_share=None if covered is None else float((is_singleton & ~covered).mean()),
    )


def coverage_by_size(
    sets: ArrayLike, labels: ArrayLike, classes: ArrayLike | None = None, bands: ArrayLike | None = None
) -> StratifiedCoverage:
    """Measure size-stratified coverage (Angelopoulos et al., 2021). No guarantee holds within a band.

    Args:
        sets: (n, K) booleans.
        labels: (n,) true labels.
        classes: (K,) label of each column, as in ``set_metrics``.
        bands: Smallest size of each band: (0, 2, 4) means 0-1, 2-3, and 4 or more. Defaults to one band per size.

    Returns:
        The coverage of each non-empty band.

    Raises:
        InputError: As in ``set_metrics``.

    >>> by_size = coverage_by_size([[True, False], [True, False], [True, True]], [0, 1, 1])
    >>> by_size.min_sizes.tolist(), by_size.counts.tolist(), by_size.coverage.tolist(), by_size.worst
    ([1, 2], [2, 1], [0.5, 1.0], 0.5)
    """
    set_mask, sizes = _validate_sets(sets)
    min_sizes = np.arange(set_mask.shape[1] + 1) if bands is None else np.union1d(bands, [0])
    band = np.searchsorted(min_sizes, sizes, side="right") - 1
    counts = np.bincount(band)
    covered = np.bincount(band, _select_covered(set_mask, labels, classes))
    nonempty = np.flatnonzero(counts)
    return StratifiedCoverage(min_sizes[nonempty], counts[nonempty], covered[nonempty] / counts[nonempty])


def interval_metrics(intervals: ArrayLike, y: ArrayLike) -> IntervalMetrics:
    """Measure prediction intervals.

    Args:
        intervals: (n, 2) lower and upper endpoints of closed intervals.
        y: (n,) true targets.

    Returns:
        Coverage and widths.

    Raises:
        InputError: If n is 0, a shape is wrong, an endpoint is NaN, or a target is not finite.

    >>> interval_metrics([[0, 2], [1, 5]], [2, 0])
    IntervalMetrics(n=2, coverage=0.5, mean_width=3.0, median_width=3.0)
    """
    bounds = validate_floats(intervals, "the intervals", ndim=2)
    if not len(bounds) or bounds.shape[1] != 2:
        raise InputError(f"intervals must have shape (n, 2) with n ≥ 1; got shape {bounds.shape}.")
    (low, high), targets = bounds.T, validate_targets(y, bounds)
    covered, widths = (low <= targets) & (targets <= high), np.maximum(high - low, 0)
    return IntervalMetrics(len(bounds), float(covered.mean()), float(widths.mean()), float(np.median(widths)))


def resolve_label_columns(labels: ArrayLike, classes: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray:
    """Resolve each label to its column index in an (n, K) array, with ``classes`` as in ``set_metrics``."""
    values, column_range = to_vector(labels), range(shape[1])
    if classes is None:
        # Labels 1 and 2 could be the last two of the classes 0-2, or the first two of 1-3.
        if values.dtype.metadata != COLUMN_DTYPE.metadata and set(values.ravel().tolist()) != set(column_range):
            raise InputError(
                f"These labels do not show which of the {shape[1]} columns is which class. Give classes= the label "
                f"of each column, such as prediction.classes, or range({shape[1]}) if the labels are column numbers."
            )
        classes = column_range
    if np.shape(classes) != shape[1:]:
        raise InputError(f"There are {shape[1]} columns but the classes have shape {np.shape(classes)}.")
    are_columns = isinstance(classes, range) and classes == column_range and values.dtype.kind in "iu"
    return validate_columns(values if are_columns else encode_labels(values, classes), shape)


def _select_covered(set_mask: np.ndarray, labels: ArrayLike, classes: ArrayLike | None) -> np.ndarray:
    return select_true_label(set_mask, resolve_label_columns(labels, classes, set_mask.shape))


def _validate_sets(sets: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    array = np.asarray(convert_tensor(sets), dtype=None if hasattr(sets, "shape") else object)
    if not len(array):
        raise InputError("There are no examples to measure.")
    if array.ndim != 2 or (array.dtype != bool and not ((array == 0) | (array == 1)).all()):
        raise InputError("sets must be an (n, K) array of booleans, as returned by prediction.sets(alpha).")
    set_mask = array.astype(bool, copy=False)
    return set_mask, np.einsum("ij->i", set_mask, dtype=np.intp)
