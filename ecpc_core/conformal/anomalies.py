"""Inductive conformal anomaly detection: any detector, with a controlled false-alarm rate."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.estimators import Estimator, call_estimator, fit_clone
from ecpc_core.conformal.neighbours import compute_nearest_distances
from ecpc_core.conformal.validation import count_rows, validate_count
from ecpc_core.errors import InputError


class NeighbourDistance(Estimator):
    """An unsupervised anomaly score: the summed Euclidean distance to the ``k`` nearest training examples.

    Args:
        k: Number of neighbours.
    """

    def __init__(self, k: int = 5) -> None:
        self.k = k

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Store the training examples, and return self.

        Args:
            X: (n, d) normal examples. A DataFrame's columns are later matched by name.
            y: Ignored.

        Raises:
            InputError: If ``k`` is not an integer from 1 to n, or ``X`` is not finite.
        """
        if count_rows(X) < validate_count(self.k, "k"):
            raise InputError(f"k={self.k} requires at least {self.k} training examples; got {count_rows(X)}.")
        self.points_ = self._validate_fit_features(X)
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Compute the negated distance sum. As in scikit-learn, larger means more normal.

        Args:
            X: (m, d) features.

        Returns:
            (m,) scores.

        Raises:
            InputError: If called before ``fit``, or ``X`` does not match the training features.
        """
        queries = self._validate_predict_features(X)
        return -compute_nearest_distances(self.points_, self.k, queries).sum(axis=1)


class AnomalyDetector(Estimator):
    """An anomaly detector whose false-alarm probability is at most α. Call ``fit``, then ``calibrate``.

    The bound holds for normal examples that are exchangeable with the calibration examples. The detection rate has no
    guarantee.

    Source: Laxhammar, 2014.

    Args:
        estimator: Any object with scikit-learn's ``score_samples``, such as IsolationForest, OneClassSVM or
            GaussianMixture. Defaults to ``NeighbourDistance()``. A fitted estimator needs no ``fit``.

    Attributes:
        estimator_: The clone that ``fit`` trained.
        calibration_: The ``Calibration`` that ``calibrate`` built.

    >>> detector = AnomalyDetector(NeighbourDistance(k=1)).fit([[0], [1]]).calibrate([[0.1], [0.5], [1.2]])
    >>> detector.p_values([[0.9], [7]]).tolist(), detector.alarms([[0.9], [7]], alpha=0.25).tolist()
    ([1.0, 0.25], [False, True])
    """

    calibration_: Calibration | None

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train a clone of ``estimator``, discard any calibration, and return self.

        Args:
            X: n normal examples.
            y: Ignored.
            sample_weight: (n,) training weights.

        Raises:
            InputError: If the estimator rejects ``X`` or does not support ``sample_weight``.
        """
        template = NeighbourDistance() if self.estimator is None else self.estimator
        self.estimator_, self.calibration_ = fit_clone(template, X, None, sample_weight), None
        return self

    def calibrate(self, X: Any) -> Self:
        """Calibrate on held-out examples, and return self.

        Args:
            X: n normal examples that were not used for training.

        Raises:
            InputError: If the estimator is not fitted or rejects ``X``.
        """
        self.calibration_ = Calibration(self.scores(X))
        return self

    def scores(self, X: Any) -> np.ndarray:
        """Compute nonconformity scores. Larger means more anomalous.

        Args:
            X: m examples.

        Returns:
            (m,) scores.

        Raises:
            InputError: If the estimator is not fitted, has no ``score_samples``, or rejects ``X``.
        """
        estimator = self._require_fitted("estimator_") if self.estimator is None else self._get_estimator()
        return -validate_floats(call_estimator(estimator, "score_samples", X), "the scores", ndim=1)

    def p_values(self, X: Any) -> np.ndarray:
        """Compute the p-value of the hypothesis that each example is normal.

        Args:
            X: m examples.

        Returns:
            (m,) p-values.

        Raises:
            InputError: If called before ``calibrate``, or the estimator rejects ``X``.
        """
        return self._require_fitted("calibration_", "calibrate").p_values(self.scores(X))

    def alarms(self, X: Any, alpha: float) -> np.ndarray:
        """Flag the examples whose p-value is at most ``alpha``.

        Args:
            X: m examples.
            alpha: False-alarm rate.

        Returns:
            (m,) booleans. All are False, with a ``SmallCalibrationWarning``, if the calibration set is too small.

        Raises:
            InputError: If called before ``calibrate``, or ``alpha`` is outside (0, 1).
        """
        return ~self._require_fitted("calibration_", "calibrate").sets(self.scores(X), alpha)
