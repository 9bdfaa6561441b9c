"""A trained model with its calibration: input -> logits -> scores -> p-values -> sets."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.calibration import Calibration, ClassCalibration
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.conformal.significance import compute_set_mask, validate_alpha
from ecpc_core.metrics import SetProfile
from ecpc_core.models.registry import ModelType, get_model_type
from ecpc_core.models.spec import HeldOutSet, ModelSpec

if TYPE_CHECKING:
    from torch import nn

# An alias is evaluated lazily, so ``inspect.signature(Predictor)`` works without torch.
type Network = nn.Module


class Prediction(SetPrediction):
    """A model's prediction for n inputs and K classes.

    With class-conditional calibration, an unfamiliar input never gets a singleton set.

    Args:
        predictor: The calibrated model.
        logits: (n, K) outputs of its ``logits`` method.

    Attributes:
        classes: (K,) class names, in column order.
        calibration: The calibration that ranks the scores.
        split_info: How the model's examples were split, and whether coverage is guaranteed.
        probabilities: (n, K) class probabilities.
        scores: (n, K) nonconformity scores.
        opinion: The Dirichlet opinions, or None if the model is not evidential.
    """

    def __init__(self, predictor: Predictor, logits: np.ndarray) -> None:
        self.classes, self.calibration = np.array(predictor.classes), predictor.calibration
        self.split_info = predictor.spec.split_info
        self.probabilities, self.opinion, self.scores = predictor.spec.head.decode(logits)
        # Per-class thresholds could otherwise yield a singleton for an input with no evidence.
        self._tied_rows = np.flatnonzero(self.unfamiliar & predictor.spec.by_class)

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def p_values(self) -> np.ndarray:  # type: ignore[override]
        """(n, K) p-values, computed lazily because they dominate the cost; ``sets()`` uses thresholds."""
        p_values = self.calibration.p_values(self.scores)
        p_values[self._tied_rows] = _tie_top_two(p_values[self._tied_rows])
        return p_values

    def sets(self, alpha: float) -> np.ndarray:
        """Return the (n, K) boolean mask of the labels in each set.

        Args:
            alpha: Error rate in (0, 1).

        Raises:
            InputError: ``alpha`` is out of range.
        """
        sets = self.calibration.sets(self.scores, alpha)
        if len(self._tied_rows):
            p_values = _tie_top_two(self.calibration.p_values(self.scores[self._tied_rows]))
            sets[self._tied_rows] = compute_set_mask(p_values, alpha)
        return sets

    @property
    def best_columns(self) -> np.ndarray:
        """(n,) column indices of the most probable classes."""
        return self.probabilities.argmax(axis=1)

    @property
    def evidence(self) -> np.ndarray | None:
        """(n, K) evidence, or None if the model is not evidential."""
        return None if self.opinion is None else self.opinion.evidence

    @property
    def uncertainty(self) -> np.ndarray | None:
        """(n,) K over the Dirichlet strength, or None if the model is not evidential."""
        return None if self.opinion is None else self.opinion.uncertainty

    @property
    def unfamiliar(self) -> np.ndarray:
        """(n,) booleans, as ``Opinion.unfamiliar``. All False if the model is not evidential."""
        return np.zeros(len(self), bool) if self.opinion is None else self.opinion.unfamiliar


def _tie_top_two(p_values: np.ndarray) -> np.ndarray:
    """Raise each row's second-largest p-value to its largest. Increasing a p-value preserves validity."""
    second_largest, largest = np.hsplit(np.sort(p_values, axis=1)[:, -2:], 2)
    return np.where(p_values >= second_largest, largest, p_values)


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """A calibrated model, as returned by ``load_predictor`` and the training functions.

    For inputs exchangeable with the calibration examples, a set contains the true label with probability at least
    1 − α, and within each class if ``spec.by_class`` is set. Logits are stored instead of scores, so recalibration and
    evaluation need no forward pass. ``spec.split_info.statement`` qualifies the guarantee for dependent examples.

    Attributes:
        spec: The metadata.
        network: The trained network, or None for a calibration of another model's predictions.
        calibration_set: Logits and labels of the calibration split.
        test_set: Logits and labels of the test split.
    """

    spec: ModelSpec
    network: Network | None
    calibration_set: HeldOutSet
    test_set: HeldOutSet
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def __repr__(self) -> str:
        return (
            f"Predictor({self.spec.name!r}, classes={list(self.classes)}, score={self.spec.head.score!r}, "
            f"n_calibration={len(self.calibration)}, by_class={self.spec.by_class})"
        )

    @property
    def classes(self) -> tuple[str, ...]:
        """The K class names, in column order."""
        return self.spec.classes

    @property
    def default_alpha(self) -> float:
        """The error rate that the model was made for, or else its type's default."""
        return self.spec.alpha or self.model_type.default_alpha

    @cached_property
    def model_type(self) -> ModelType[Predictor]:
        """The registered type of this model."""
        return get_model_type(self.spec.type_name)

    @cached_property
    def encoder(self) -> Callable[[Any], np.ndarray]:
        """The function that validates inputs and converts them to the network's input array."""
        return self.model_type.build_encoder(self.spec)

    @cached_property
    def calibration(self) -> Calibration | ClassCalibration:
        """The true-label scores of the calibration split, pooled or by class."""
        logits, labels = self.calibration_set.logits, self.calibration_set.labels
        variants = [logits]
        if noise := self.model_type.get_logit_noise(self.spec):
            # Use the maximum score over logits ± noise, so that rounding cannot break a tie.
            perturbation = np.where(labels[:, None] == np.arange(len(self.classes)), noise, -noise)
            variants = [logits - perturbation, logits + perturbation]
        scores = np.max([select_true_label(self.spec.head.decode(variant)[2], labels) for variant in variants], axis=0)
        units = self.calibration_set.units
        return (
            ClassCalibration(scores, labels, self.classes, units) if self.spec.by_class else Calibration(scores, units)
        )

    @cached_property
    def test_prediction(self) -> Prediction:
        """The prediction for the test split, whose true column indices are ``test_set.labels``."""
        return self.from_logits(self.test_set.logits)

    @cached_property
    def test_profile(self) -> SetProfile:
        """The test split's coverage and set sizes at every alpha."""
        n_calibration = None if self.spec.by_class or self.calibration.units is not None else len(self.calibration)
        return SetProfile.from_p_values(
            self.test_prediction.p_values, self.test_set.labels, n_calibration, self.test_set.units
        )

    def predict_ood(self) -> Prediction | None:
        """Return the cached prediction for the type's out-of-distribution input, or None. It is thread-safe."""
        with self._lock:
            return self._ood_prediction

    def predict(self, inputs: Any) -> Prediction:
        """Return the prediction for a batch of n inputs.

        Args:
            inputs: By model type: an (n, 28, 28) array with ink 1 on background 0, a DataFrame of rows or of
                probabilities, a list of PIL images, a list of strings, or an (n, d) array of embeddings.

        Raises:
            InputError: ``inputs`` has the wrong type, shape, columns or range for this model.
        """
        return self.from_logits(self.logits(inputs))

    def logits(self, inputs: Any) -> np.ndarray:
        """Return the model's (n, K) outputs.

        Args:
            inputs: A batch of n inputs, as for ``predict``.

        Raises:
            InputError: ``inputs`` is invalid for this model.
        """
        if self.network is None:
            return self.encoder(inputs)
        from ecpc_core.evidential.inference import compute_logits  # deferred: it imports torch

        return compute_logits(self.network, self.encoder(inputs))

    def from_logits(self, logits: np.ndarray) -> Prediction:
        """Return the prediction for precomputed outputs.

        Args:
            logits: (n, K) outputs, as returned by ``logits``.
        """
        return Prediction(self, logits)

    def recalibrate(self, score: str | None = None, by_class: bool | None = None) -> Predictor:
        """Return a predictor with the same network and splits, and another calibration.

        Args:
            score: Name of the nonconformity score. None keeps the current one.
            by_class: Whether to calibrate each class separately. None keeps the current setting.

        Raises:
            InputError: The model does not support ``score``.
        """
        head = replace(self.spec.head, score=score or self.spec.head.score)
        spec = replace(self.spec, head=head, by_class=self.spec.by_class if by_class is None else by_class)
        return self if spec == self.spec else replace(self, spec=spec)

    def with_alpha(self, alpha: float | None) -> Predictor:
        """Return the same model with another ``default_alpha``, which its checkpoint stores.

        Args:
            alpha: Error rate in (0, 1). None keeps the current one.

        Raises:
            InputError: ``alpha`` is out of range.
        """
        return self if alpha is None else replace(self, spec=replace(self.spec, alpha=validate_alpha(alpha)))

    @cached_property
    def _ood_prediction(self) -> Prediction | None:
        return self.from_logits(self.model_type.ood_input.compute_logits(self)) if self.model_type.ood_input else None
