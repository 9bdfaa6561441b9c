"""The result of a conformal classifier, and the text form of a prediction set."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ecpc_core.conformal.arrays import encode_labels, validate_floats
from ecpc_core.conformal.evaluation import SetMetrics, set_metrics
from ecpc_core.conformal.significance import compute_set_mask, warn_small_calibration
from ecpc_core.errors import InputError

ShortfallFormatter = Callable[[float], str | None]


class SetPrediction:
    """The p-values of n examples and K labels, which give the sets at any alpha without running the model again.

    Args:
        p_values: (n, K) p-values.
        classes: (K,) label of each column. Defaults to 0 to K − 1.
        format_shortfall: Maps alpha to the warning that ``sets`` issues for too few calibration examples, or to None.
        smoothed: Whether the p-values are smoothed.

    Raises:
        InputError: If ``p_values`` is not a matrix, contains NaN, or does not have one column per class.

    >>> answer = SetPrediction(np.array([[0.75, 0.25, 0.01]]), ["cat", "dog", "emu"])
    >>> answer.labels(0.1), answer.best_labels.tolist(), answer.credibility.tolist(), answer.confidence.tolist()
    ([['cat', 'dog']], ['cat'], [0.75], [0.75])
    """

    _format_shortfall: ShortfallFormatter | None = None

    def __init__(
        self,
        p_values: ArrayLike,
        classes: ArrayLike | None = None,
        format_shortfall: ShortfallFormatter | None = None,
        smoothed: bool = False,
    ) -> None:
        self.p_values = validate_floats(p_values, "the p-values", ndim=2)
        self.classes: np.ndarray = np.arange(self.p_values.shape[1]) if classes is None else np.asarray(classes)
        if self.classes.shape != self.p_values.shape[1:]:
            raise InputError(
                f"There are {self.classes.size} classes but the p-values have shape {self.p_values.shape}."
            )
        self._format_shortfall, self._smoothed = format_shortfall, smoothed

    def __len__(self) -> int:
        return len(self.p_values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        """Return ``best_labels``, so that scikit-learn's metrics and scorers accept a prediction."""
        return np.asarray(self.best_labels, dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self):,} examples, classes={self.classes.tolist()})"

    def sets(self, alpha: float) -> np.ndarray:
        """Compute prediction sets. Issue a ``SmallCalibrationWarning`` if there are too few examples for ``alpha``.

        Args:
            alpha: Error rate.

        Returns:
            (n, K) booleans: True where the p-value exceeds ``alpha``.

        Raises:
            InputError: If ``alpha`` is outside (0, 1).
        """
        if self._format_shortfall and (message := self._format_shortfall(alpha)):
            smoothing_note = " Only the draw that smooths a p-value can still exclude one." if self._smoothed else ""
            warn_small_calibration(message + smoothing_note)
        return compute_set_mask(self.p_values, alpha)

    def labels(self, alpha: float) -> list[list[Any]]:
        """List the labels in each prediction set.

        Args:
            alpha: Error rate.

        Returns:
            n lists of labels, in the order of ``classes``.

        Raises:
            InputError: If ``alpha`` is outside (0, 1).
        """
        return [self.classes[set_mask].tolist() for set_mask in self.sets(alpha)]

    def columns(self, labels: ArrayLike) -> np.ndarray:
        """Map labels to column indices.

        Args:
            labels: (m,) labels.

        Returns:
            (m,) indices into ``classes``.

        Raises:
            InputError: If a label is not in ``classes``.
        """
        return encode_labels(labels, self.classes)

    def evaluate(self, labels: ArrayLike | None, alpha: float) -> SetMetrics:
        """Measure the prediction sets.

        Args:
            labels: (n,) true labels, or None to measure only the sizes.
            alpha: Error rate.

        Returns:
            Coverage and set sizes.

        Raises:
            InputError: If n is 0, ``labels`` does not match the rows or ``classes``, or ``alpha`` is outside (0, 1).
        """
        return set_metrics(self.sets(alpha), labels, self.classes)

    @property
    def best_columns(self) -> np.ndarray:
        """(n,) column index of each example's top label."""
        return self.p_values.argmax(axis=1)

    @property
    def best_labels(self) -> np.ndarray:
        """(n,) top label of each example. This point prediction has no coverage guarantee."""
        return self.classes[self.best_columns]

    @property
    def credibility(self) -> np.ndarray:
        """(n,) largest p-value. The set is empty for every alpha at or above it."""
        return self.p_values.max(axis=1)

    @property
    def confidence(self) -> np.ndarray:
        """(n,) one minus the second-largest p-value. It is high when every other label is implausible."""
        if self.p_values.shape[1] < 2:
            return np.ones(len(self))
        return 1 - np.partition(self.p_values, -2, axis=1)[:, -2]


def format_set(set_mask: np.ndarray, classes: Sequence[object] | np.ndarray, max_labels: int | None = None) -> str:
    """Format the labels that ``set_mask`` selects in braces, or their count if it exceeds ``max_labels``.

    >>> format_set(np.array([True, False, True]), ["cat", "dog", "emu, wild"])
    '{cat, "emu, wild"}'
    >>> format_set(np.ones(5, bool), range(5), max_labels=3)
    '5 labels'
    """
    names = [str(classes[column]) for column in np.flatnonzero(set_mask).tolist()]
    if max_labels is not None and len(names) > max_labels:
        return f"{len(names):,} labels"
    return "{" + ", ".join(f'"{name}"' if "," in name else name for name in names) + "}"
