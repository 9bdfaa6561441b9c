"""Split conformal classification around any estimator."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import encode_labels, select_true_label
from ecpc_core.conformal.calibration import Calibration, ClassCalibration
from ecpc_core.conformal.estimators import SetClassifier
from ecpc_core.conformal.measures import ProbabilityMeasure, Score, fit_measure_copy, to_measure
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.conformal.significance import Seed
from ecpc_core.conformal.torch_modules import is_torch_module
from ecpc_core.conformal.validation import get_column_names, merge_classes, reorder_if_permuted, validate_labels
from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_values

MIN_FREQUENT_COUNT = 5  # a label with this many calibration examples is unlikely to be absent from training


class _UncalibratedPrediction(SetPrediction):
    """The top labels of a fitted classifier. scikit-learn's model selection scores them, and never calibrates."""

    def __init__(self, scores: np.ndarray, classes: np.ndarray) -> None:
        self._scores, self.classes = scores, classes

    def __len__(self) -> int:
        return len(self._scores)

    @property
    def p_values(self) -> np.ndarray:  # type: ignore[override]
        raise InputError("SplitClassifier is not ready: call calibrate first. Until then it has only best_labels.")

    @property
    def best_columns(self) -> np.ndarray:
        return self._scores.argmin(axis=1)


class SplitClassifier(SetClassifier):
    """Split conformal classification: call ``fit`` on a training set, then ``calibrate`` on a held-out set.

    A set contains the true label with probability at least 1 − α, if calibration and test examples are exchangeable.

    Source: Papadopoulos et al., 2002.

    Args:
        estimator: A scikit-learn classifier, a trained PyTorch module that returns logits, or a ``Measure``. A fitted
            estimator needs no ``fit``.
        score: Maps (m, K) probabilities to (m, K) scores. Defaults to ``hinge``; must be None with a ``Measure``.
        by_class: Whether the guarantee holds within each class. A class absent from calibration is then in every set.

    Attributes:
        classes_: (K,) sorted labels.
        measure_: The fitted ``Measure``.
        calibration_: The ``Calibration`` or ``ClassCalibration`` that ``calibrate`` built.

    >>> from ecpc_core.conformal.neighbours import NeighbourRatio
    >>> classifier = SplitClassifier(NeighbourRatio()).fit([[0], [10]], ["cat", "dog"])
    >>> classifier.calibrate([[1], [2], [7]], ["cat", "cat", "dog"]).predict([[1.5]]).labels(alpha=0.25)
    [['cat']]
    """

    calibration_: Calibration | ClassCalibration | None
    _column_names: list[str] | None = None

    def __init__(self, estimator: Any, score: Score | None = None, *, by_class: bool = False) -> None:
        self.estimator, self.score, self.by_class = estimator, score, by_class

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a clone of ``estimator``, discard any calibration, and return self.

        Args:
            X: n examples.
            y: (n,) labels: all numbers or all strings.
            sample_weight: (n,) training weights.

        Raises:
            InputError: If the labels or parameters are invalid, or the estimator rejects the data.
        """
        template = to_measure(self.estimator, self._score_function)
        self.measure_ = self._fitted_measure = fit_measure_copy(template, X, validate_labels(y, X), sample_weight)
        self.classes_, self.calibration_ = merge_classes(self.measure_.get_classes()), None
        self._column_names = get_column_names(X)
        return self

    def calibrate(self, X: Any, y: ArrayLike, classes: ArrayLike = ()) -> Self:
        """Calibrate on held-out examples, and return self. A label unknown to the model scores ∞, with a warning.

        Args:
            X: n examples that were not used for training.
            y: (n,) labels.
            classes: Additional labels, which score ∞ without a warning. For a model without ``classes_``, the label of
                each output column instead; a PyTorch module's default to 0 to K − 1.

        Raises:
            InputError: If the model is not fitted, or ``y`` appears to encode the classes differently from the model.
        """
        labels = validate_labels(y, X)
        measure = getattr(self, "_fitted_measure", None) or to_measure(self.estimator, self._score_function)
        if isinstance(measure, ProbabilityMeasure):
            measure = measure.bind_classes(X, classes)
        self._check_calibration_labels(labels, measure.get_classes(), classes)
        classes = merge_classes(measure.get_classes(), labels, classes)
        columns = encode_labels(labels, classes)
        scores = select_true_label(measure.score_classes(X, classes), columns)
        self.measure_, self.classes_, self._column_names = measure, classes, get_column_names(X)
        self.calibration_ = (
            ClassCalibration(scores, columns, classes.tolist()) if self.by_class else Calibration(scores)
        )
        return self

    def predict(self, X: Any, *, smoothed: bool = False, seed: Seed = None) -> SetPrediction:
        """Compute the p-value of every label.

        Args:
            X: m examples.
            smoothed: Whether to break ties at random, with one uniform draw per row.
            seed: Seed or generator of those draws.

        Returns:
            (m, K) p-values over ``classes_``. Between ``fit`` and ``calibrate``, only ``best_labels`` is available, and
            reading p-values or sets raises ``InputError``.

        Raises:
            InputError: If called before both ``fit`` and ``calibrate``, or the estimator rejects ``X``.
        """
        if hasattr(self, "measure_") and self.calibration_ is None:
            return _UncalibratedPrediction(self._compute_scores(X), self.classes_)
        calibration = self._require_fitted("calibration_", "calibrate")
        p_values = calibration.p_values(self._compute_scores(X), smoothed=smoothed, seed=seed)
        return SetPrediction(p_values, self.classes_, calibration.format_shortfall, smoothed)

    def predict_set(self, X: Any, alpha: float) -> np.ndarray:
        # Comparing with a threshold gives the same sets as p-values do, in half the time.
        return self._require_fitted("calibration_", "calibrate").sets(self._compute_scores(X), alpha)

    def _compute_scores(self, X: Any) -> np.ndarray:
        return self.measure_.score_classes(reorder_if_permuted(X, self._column_names), self.classes_)

    def _check_calibration_labels(
        self, labels: np.ndarray, model_classes: np.ndarray, extra_classes: ArrayLike
    ) -> None:
        """Warn about labels absent from training. Reject them if they suggest a different encoding of the classes."""
        expected, trained = set(merge_classes(model_classes, extra_classes).tolist()), model_classes.tolist()
        observed, counts = np.unique(labels, return_counts=True)
        unknown = np.array([label not in expected for label in observed.tolist()], bool)
        if not unknown.any():
            return
        message = f"The model knows {trained}, but not the calibration labels {quote_values(observed[unknown])}."
        if is_torch_module(self.estimator):
            raise InputError(f"{message} Pass classes=[...] to calibrate, with the label of each of its outputs.")
        if unknown.all() or (counts[unknown].max() >= MIN_FREQUENT_COUNT and set(trained) - set(observed.tolist())):
            raise InputError(f"{message} Use one label encoding throughout, or list new labels in classes=[...].")
        warnings.warn(f"{message} They score ∞. If that is intended, list them in classes=[...].", stacklevel=3)
