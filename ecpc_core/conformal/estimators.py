"""Base classes of the conformal estimators, and functions that fit and call the wrapped estimators."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import has_fit_parameter

from ecpc_core.conformal.arrays import convert_tensor
from ecpc_core.conformal.evaluation import SetMetrics, set_metrics
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.conformal.torch_modules import is_torch_module, run_torch_module
from ecpc_core.conformal.validation import (
    get_column_names,
    reorder_if_permuted,
    validate_features,
    validate_labels,
    validate_targets,
)
from ecpc_core.errors import InputError


class Estimator(BaseEstimator):
    """Base class with scikit-learn's conventions: ``get_params``, ``clone``, ``repr``, fitted attributes in ``_``."""

    def _require_fitted(self, attribute: str, step: str = "fit") -> Any:
        if getattr(self, attribute, None) is None:
            raise InputError(f"{type(self).__name__} is not ready: call {step} first.")
        return getattr(self, attribute)

    def _validate_fit_features(self, X: ArrayLike) -> np.ndarray:
        """Return a validated copy of (n, d) features, and record their count and names for prediction time."""
        rows, names = validate_features(X), get_column_names(X)
        self.n_features_in_ = rows.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        return rows.copy()

    def _validate_predict_features(self, X: ArrayLike) -> np.ndarray:
        return validate_features(X, self._require_fitted("n_features_in_"), getattr(self, "feature_names_in_", None))

    def _get_estimator(self, parameter: str = "estimator") -> Any:
        """Return the clone that ``fit`` trained or, before ``fit``, the constructor argument named ``parameter``."""
        return getattr(self, f"{parameter}_", getattr(self, parameter))


def fit_clone(estimator: Any, X: Any, y: np.ndarray | None, sample_weight: ArrayLike | None = None) -> Any:
    """Fit and return a clone of ``estimator``. In a pipeline, the last step receives ``sample_weight``."""
    if not hasattr(estimator, "fit"):
        raise InputError(f"{type(estimator).__name__} has no fit method. Train it yourself, then call calibrate.")
    cloned = clone(estimator, safe=False)
    with _translate_errors(estimator):
        cloned.fit(convert_tensor(X), *(() if y is None else (y,)), **build_weight_kwargs(cloned, X, sample_weight))
    return cloned


def build_weight_kwargs(estimator: Any, X: Any, sample_weight: ArrayLike | None) -> dict[str, np.ndarray]:
    """Build the keyword arguments that pass ``sample_weight`` to ``estimator.fit``; empty if it is None."""
    if sample_weight is None:
        return {}
    if isinstance(estimator, Pipeline):
        step, final_estimator = estimator.steps[-1]
        kwargs = build_weight_kwargs(final_estimator, X, sample_weight)
        return {f"{step}__{name}": weights for name, weights in kwargs.items()}
    if not any(has_fit_parameter(estimator, name) for name in ("sample_weight", "params", "fit_params", "kwargs")):
        raise InputError(f"{type(estimator).__name__}.fit takes no sample_weight.")
    return {"sample_weight": validate_targets(sample_weight, X, "sample weights")}


def call_estimator(estimator: Any, method: str, X: Any) -> Any:
    """Call ``method`` of an estimator on ``X``, with named columns in training order, or run a PyTorch module."""
    if is_torch_module(estimator):
        return run_torch_module(estimator, X)
    if not hasattr(estimator, method):
        raise InputError(f"{type(estimator).__name__} has no {method} method.")
    with _translate_errors(estimator):
        features = reorder_if_permuted(X, getattr(estimator, "feature_names_in_", None))
        return getattr(estimator, method)(convert_tensor(features))


@contextmanager
def _translate_errors(estimator: Any) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except NotFittedError as error:
        raise InputError(f"{type(estimator).__name__} is not fitted: call fit first.") from error
    except ValueError as error:
        raise InputError(f"{type(estimator).__name__} rejected the input: {error}") from error


class SetClassifier(Estimator, ABC):
    """Base class of the split, cross-conformal and full classifiers.

    Attributes:
        classes_: (K,) sorted label of each output column.
    """

    classes_: np.ndarray
    _score_function: Callable[[np.ndarray], np.ndarray] | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags, tags.target_tags.required = "classifier", ClassifierTags(), True
        return tags

    @property
    def score(self) -> Any:
        """scikit-learn's method ``score(X, y)``: the accuracy of ``best_labels``.

        The constructor parameter of the same name is set by assignment or ``set_params``, and read by ``get_params``.
        """
        return self._compute_accuracy

    @score.setter
    def score(self, score_function: Any) -> None:
        self._score_function = score_function

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the constructor parameters.

        Args:
            deep: Whether to include those of the wrapped estimator.

        Returns:
            The values by name. ``score`` is the nonconformity score.
        """
        parameters = super().get_params(deep)
        return parameters | {"score": self._score_function} if "score" in parameters else parameters

    def _compute_accuracy(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return float(accuracy_score(validate_labels(y, X), self.predict(X).best_labels, sample_weight=sample_weight))

    @abstractmethod
    def predict(self, X: Any) -> SetPrediction:
        """Compute the p-value of every label.

        Args:
            X: m examples.

        Returns:
            (m, K) p-values over ``classes_``, which give the sets at any alpha.

        Raises:
            InputError: If the classifier is not fitted, or ``X`` does not match the training features.
        """

    def predict_set(self, X: Any, alpha: float) -> np.ndarray:
        """Compute prediction sets. Issue a ``SmallCalibrationWarning`` if there are too few examples for ``alpha``.

        Args:
            X: m examples.
            alpha: Error rate.

        Returns:
            (m, K) booleans over ``classes_``.

        Raises:
            InputError: If the classifier is not fitted, ``X`` is invalid, or ``alpha`` is outside (0, 1).
        """
        return self.predict(X).sets(alpha)

    def evaluate(self, X: Any, y: ArrayLike, alpha: float) -> SetMetrics:
        """Measure prediction sets on test examples.

        Args:
            X: m examples.
            y: (m,) true labels.
            alpha: Error rate.

        Returns:
            Coverage and set sizes.

        Raises:
            InputError: If a label is not in ``classes_``, or as in ``predict_set``.
        """
        return set_metrics(self.predict_set(X, alpha), y, self.classes_)
