"""The p-values, probabilities and labels on which policies are evaluated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.calibration import Calibration, ClassCalibration, compute_leave_one_out_p_values
from ecpc_core.conformal.selective import SelectiveCalibration
from ecpc_core.conformal.significance import validate_alpha
from ecpc_core.conformal.units import compute_unit_weights, sample_one_per_unit
from ecpc_core.metrics import SetProfile


class CalibratedPrediction(Protocol):
    """The (n, K) arrays of a model's prediction, and the calibration that ranked its scores."""

    calibration: Calibration | ClassCalibration
    probabilities: np.ndarray
    scores: np.ndarray

    @property
    def p_values(self) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Cases:
    """A model's outputs for n cases with K classes.

    Attributes:
        p_values: (n, K) conformal p-values.
        probabilities: (n, K) class probabilities.
        labels: (n,) true class indices; None for out-of-distribution input.
        min_alpha: The smallest error rate at which the calibration can exclude every label.
        units: (n,) unit indices, if the cases come in units. Every unit then counts equally.
    """

    p_values: np.ndarray
    probabilities: np.ndarray
    labels: np.ndarray | None
    min_alpha: float = 0.0
    units: np.ndarray | None = None

    @classmethod
    def from_prediction(
        cls,
        prediction: CalibratedPrediction,
        labels: np.ndarray | None = None,
        *,
        leave_one_out: bool = False,
        units: np.ndarray | None = None,
    ) -> Cases:
        """Return the cases of a model's prediction.

        Args:
            prediction: The prediction for n inputs.
            labels: (n,) true class indices; None for out-of-distribution input.
            leave_one_out: Whether the inputs are the calibration examples, so that each is ranked among the others.
            units: (n,) unit indices, or None for independent inputs.
        """
        calibration, probabilities = prediction.calibration, prediction.probabilities
        calibration_size = (
            int(calibration.sizes.min()) if isinstance(calibration, ClassCalibration) else calibration.unit_count
        )
        if leave_one_out and labels is not None:
            # Leaving one example out shrinks the calibration set by one, which raises the minimum alpha.
            return cls(
                compute_leave_one_out_p_values(calibration, prediction.scores, labels),
                probabilities,
                labels,
                1 / max(calibration_size, 1),
                units,
            )
        return cls(prediction.p_values, probabilities, labels, 1 / (calibration_size + 1), units)

    def __len__(self) -> int:
        return len(self.p_values)

    @cached_property
    def profile(self) -> SetProfile:
        """The set metrics of these cases at every alpha."""
        return SetProfile.from_p_values(self.p_values, self.labels, units=self.units)

    @cached_property
    def weights(self) -> np.ndarray:
        """(n,) weights that sum to 1 within each unit; all 1 for independent cases."""
        return np.ones(len(self)) if self.units is None else compute_unit_weights(self.units)

    @cached_property
    def confidence(self) -> np.ndarray:
        """(n,) top probabilities, to which a confidence threshold applies."""
        return self.probabilities.max(axis=1)

    @cached_property
    def is_correct(self) -> np.ndarray:
        """(n,) mask of the cases whose most probable label is the true one."""
        return np.zeros(len(self), bool) if self.labels is None else self.probabilities.argmax(axis=1) == self.labels

    @cached_property
    def selective(self) -> SelectiveCalibration:
        """The error bounds of thresholds on ``confidence``. They need independent cases, so one per unit is used."""
        rows = sample_one_per_unit(self.units, len(self))
        return SelectiveCalibration(self.confidence[rows], self.is_correct[rows])

    def get_outcome_masks(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Classify the sets at ``alpha``.

        Args:
            alpha: The error rate of the sets.

        Returns:
            Two (n,) masks: the set is a wrong singleton; the set is not a singleton.

        Raises:
            InputError: If ``alpha`` is not a valid error rate.
        """
        (first, second, true), alpha = self._decisive_p_values, validate_alpha(alpha)
        automatic = (first > alpha) & (second <= alpha)
        return automatic & (true <= alpha), ~automatic

    @cached_property
    def as_ood(self) -> Cases:
        """The same outputs with no true label, so that every answer counts as wrong."""
        return replace(self, labels=None)

    @cached_property
    def halves(self) -> tuple[Cases, Cases]:
        """The cases at even indices, and those at odd indices."""
        even, odd = (
            Cases(self.p_values[rows], self.probabilities[rows], None if self.labels is None else self.labels[rows])
            for rows in (slice(0, None, 2), slice(1, None, 2))
        )
        return even, odd

    @cached_property
    def _decisive_p_values(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        second, first = np.sort(self.p_values, axis=1)[:, -2:].T.copy()
        return (
            first,
            second,
            np.zeros(len(self)) if self.labels is None else select_true_label(self.p_values, self.labels),
        )
