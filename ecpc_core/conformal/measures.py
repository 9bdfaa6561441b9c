"""Nonconformity measures: models that are fitted to examples and then score every label of a test example."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import encode_labels, select_true_label, validate_floats
from ecpc_core.conformal.estimators import Estimator, build_weight_kwargs, call_estimator, fit_clone
from ecpc_core.conformal.scores import hinge
from ecpc_core.conformal.torch_modules import is_torch_module, to_probabilities
from ecpc_core.conformal.validation import count_rows, validate_labels
from ecpc_core.errors import InputError

Score = Callable[[np.ndarray], np.ndarray]


class Measure(Estimator, ABC):
    """Base class of nonconformity measures for the split, cross-conformal and full classifiers.

    A subclass implements ``fit`` and ``scores``.
    """

    @abstractmethod
    def fit(self, X: Any, y: np.ndarray) -> Self:
        """Fit the measure, set ``classes_``, and return self. Rebind state instead of mutating it: copies are shallow.

        Args:
            X: n examples.
            y: (n,) labels.
        """

    @abstractmethod
    def scores(self, X: Any) -> np.ndarray:
        """Score every label of each example. Larger means less conforming.

        Args:
            X: m examples.

        Returns:
            (m, K) scores, with one column for each of ``classes_``.
        """

    def score_training_examples(self, X: Any, y: np.ndarray) -> np.ndarray:
        """Score the true labels of the training examples, as full conformal prediction requires.

        Args:
            X: The n examples that were passed to ``fit``.
            y: (n,) their labels.

        Returns:
            (n,) scores.
        """
        return select_true_label(self.scores(X), encode_labels(y, self.get_classes()))

    def score_classes(self, X: Any, classes: np.ndarray) -> np.ndarray:
        """Score a superset of the training classes. A class that was absent from training scores ∞.

        Args:
            X: m examples.
            classes: (C,) labels, which include all of ``classes_``.

        Returns:
            (m, C) scores.

        Raises:
            InputError: If ``scores`` returns NaN or the wrong shape.
        """
        columns = encode_labels(self.get_classes(), classes)
        model_scores = validate_floats(self.scores(X), "the scores")
        if model_scores.shape != (count_rows(X), len(columns)):
            raise InputError(
                f"Got scores of shape {model_scores.shape} for {count_rows(X):,} examples of {len(columns)} classes."
            )
        if np.array_equal(columns, np.arange(len(classes))):
            return model_scores
        scores = np.full((len(model_scores), len(classes)), np.inf)
        scores[:, columns] = model_scores
        return scores

    def get_classes(self) -> np.ndarray:
        """Return the (K,) training classes: ``classes_``, or ``classes`` if the subclass uses that name.

        Raises:
            InputError: If called before ``fit``.
        """
        return np.asarray(self._require_fitted("classes" if hasattr(self, "classes") else "classes_"))


class EstimatorMeasure(Measure):
    """Base class of measures that wrap a scikit-learn ``estimator``. A fitted estimator needs no ``fit``."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a clone of ``estimator`` as ``estimator_``, and return self.

        Args:
            X: n examples.
            y: (n,) labels.
            sample_weight: (n,) training weights.

        Raises:
            InputError: If the labels are invalid, or the estimator rejects the data.
        """
        labels = validate_labels(y, X)
        self.estimator_ = fit_clone(self.estimator, X, labels, sample_weight)
        self.classes_ = getattr(self.estimator_, "classes_", np.unique(labels))
        return self

    def get_classes(self) -> np.ndarray:
        classes = getattr(self, "classes_", getattr(self.estimator, "classes_", None))
        if classes is None:
            raise InputError(f"{type(self.estimator).__name__} is not fitted: call fit first.")
        return np.asarray(classes)


class ProbabilityMeasure(EstimatorMeasure):
    """A ``score`` function, (m, K) -> (m, K), applied to ``predict_proba`` or to a PyTorch module's softmax."""

    def __init__(self, estimator: Any, score: Score = hinge) -> None:
        self.estimator, self.score = estimator, score

    def scores(self, X: Any) -> np.ndarray:
        return self.score(self.predict_probabilities(X))

    def predict_probabilities(self, X: Any) -> np.ndarray:
        """Return (m, K) probabilities. A single output column is the second of two classes, unless K is 1."""
        outputs = call_estimator(self._get_estimator(), "predict_proba", X)
        if is_torch_module(self.estimator):
            return to_probabilities(outputs)
        values = validate_floats(outputs, "the probabilities")
        if values.shape[1:] in ((), (1,)) and len(getattr(self._get_estimator(), "classes_", ())) != 1:
            return np.column_stack([1 - values, values])
        return values

    def bind_classes(self, X: Any, classes: ArrayLike) -> Self:
        """Return a measure with labelled columns. If the model has no ``classes_``, ``classes`` gives them in order."""
        if hasattr(self, "classes_") or hasattr(self.estimator, "classes_"):
            return self
        bound, column_count = copy(self), self.predict_probabilities(X).shape[-1]
        if not np.size(classes) and not is_torch_module(self.estimator):
            raise InputError(
                f"{type(self.estimator).__name__} has no classes_ to label the columns of predict_proba. "
                "Pass classes=[...] to calibrate, in column order."
            )
        bound.classes_ = np.asarray(classes) if np.size(classes) else np.arange(column_count)
        return bound


def to_measure(estimator: Any, score: Score | None = None) -> Measure:
    """Return a ``Measure`` unchanged, or wrap an estimator with ``score``, which defaults to ``hinge``."""
    if isinstance(estimator, Measure):
        if score is not None:
            raise InputError(
                f"{type(estimator).__name__} computes its own scores, so score must be None; got {score!r}."
            )
        return estimator
    if not (hasattr(estimator, "predict_proba") or is_torch_module(estimator)):
        hint = " SvmMargin reads its decision_function." if hasattr(estimator, "decision_function") else ""
        raise InputError(f"{type(estimator).__name__} has no predict_proba, and is not a PyTorch module.{hint}")
    if not (score is None or callable(score)):
        raise InputError(f"score must be a function, such as ecpc_core.conformal.aps; got {score!r}.")
    return ProbabilityMeasure(estimator, score or hinge)


def fit_measure_copy(measure: Measure, X: Any, y: np.ndarray, sample_weight: ArrayLike | None = None) -> Measure:
    """Fit and return a shallow copy of ``measure``."""
    return copy(measure).fit(X, y, **build_weight_kwargs(measure, X, sample_weight))
