"""Decoding of a model's outputs (evidence, logits or probabilities) into probabilities and nonconformity scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ecpc_core.conformal.arrays import compute_softmax, sum_sorted
from ecpc_core.conformal.scores import SCORES, hinge
from ecpc_core.errors import InputError
from ecpc_core.evidential.opinion import Opinion

TIE_RATIO = 4.0
TRAILING_PENALTY = 0.04
UNCERTAINTY_WEIGHT = 7000.0  # W, chosen on validation digits
SOFTMAX_OUTPUT, PROBABILITY_OUTPUT = "softmax", "probabilities"


def compute_familiarity_score(opinion: Opinion) -> np.ndarray:
    """Return (..., K) scores: the out-of-distribution odds u / (1 − u), plus a penalty for trailing the top label.

    Labels within ``TIE_RATIO`` of the top label's evidence tie, so an ambiguous input gets several labels and an
    out-of-distribution input gets none. Like any fixed score, it preserves the split conformal guarantee.

    >>> compute_familiarity_score(Opinion(np.array([[600.0, 300.0, 100.0]]))).round(3).tolist()
    [[0.003, 0.003, 0.019]]
    """
    evidence = np.maximum(opinion.evidence, 1e-100)
    trailing = np.log(evidence.max(axis=-1, keepdims=True) / (TIE_RATIO * evidence)).clip(min=0)
    return evidence.shape[-1] / sum_sorted(evidence) + TRAILING_PENALTY * trailing


def compute_share_score(opinion: Opinion) -> np.ndarray:
    """Return the (..., K) scores 1 / b + W · u / (1 − u), for a label's evidence fraction b and the uncertainty u.

    The first term orders the labels by probability, without ties. The second, the out-of-distribution odds, is equal
    for all labels. So an ambiguous input gets several labels, and an out-of-distribution input gets none.

    >>> compute_share_score(Opinion(np.array([[20_000.0, 10_000.0]]))).round(2).tolist()
    [[1.97, 3.47]]
    """
    evidence = np.maximum(opinion.evidence, 1e-100)
    total = sum_sorted(evidence)
    return total / evidence + UNCERTAINTY_WEIGHT * evidence.shape[-1] / total


# Checkpoints store these names: add new scores, never alter existing ones. ``SCORES`` has those for any model.
EVIDENTIAL_SCORES: dict[str, Callable[[Opinion], np.ndarray]] = {
    "ecpc": lambda opinion: hinge(opinion.probabilities),
    "familiarity": compute_familiarity_score,
    "share": compute_share_score,
}


@dataclass(frozen=True)
class Head:
    """The interpretation of a model's outputs. The field names are stored in checkpoint manifests.

    Attributes:
        activation: An evidence function, "softmax" for ordinary logits, or "probabilities" for probabilities.
        clip: The bound on the absolute logits for the "exp" activation.
        score: The nonconformity score, one of ``score_names``.
    """

    activation: str = "exp"
    clip: int | float = 10.0  # a union, so that a manifest's integer is decoded unchanged
    score: str = "ecpc"

    def __post_init__(self) -> None:
        if self.is_evidential:
            from ecpc_core.evidential.inference import ACTIVATIONS  # only evidential models need torch

            if self.activation not in ACTIVATIONS:
                raise InputError(f"Unknown activation {self.activation!r}; choose from {', '.join(ACTIVATIONS)}.")
        if self.score not in self.score_names:
            raise InputError(f"This model has no score {self.score!r}; choose from {', '.join(self.score_names)}.")

    @property
    def is_evidential(self) -> bool:
        return self.activation not in (SOFTMAX_OUTPUT, PROBABILITY_OUTPUT)

    @property
    def score_names(self) -> list[str]:
        """The nonconformity scores that this model supports."""
        return [*(EVIDENTIAL_SCORES if self.is_evidential else ()), *SCORES]

    def decode(self, outputs: np.ndarray) -> tuple[np.ndarray, Opinion | None, np.ndarray]:
        """Return float64 (n, K) probabilities, the opinion (None unless evidential), and (n, K) scores."""
        values = np.asarray(outputs, dtype=np.float64)
        if self.is_evidential:
            opinion = self._compute_opinion(values)
            if self.score in EVIDENTIAL_SCORES:
                return opinion.probabilities, opinion, EVIDENTIAL_SCORES[self.score](opinion)
            return opinion.probabilities, opinion, SCORES[self.score](opinion.probabilities)
        if self.activation == PROBABILITY_OUTPUT:
            return values, None, _round_mantissa(SCORES[self.score](values))
        probabilities = compute_softmax(values)
        return probabilities, None, SCORES[self.score](probabilities)

    def _compute_opinion(self, logits: np.ndarray) -> Opinion:
        import torch

        from ecpc_core.evidential.inference import compute_evidence

        return Opinion(compute_evidence(torch.tensor(logits), self.activation, self.clip).numpy())


def _round_mantissa(scores: np.ndarray) -> np.ndarray:
    """Round in place to 44 of 53 mantissa bits, so that sums such as 0.1 + 0.2 and 0.3 tie."""
    bits = scores.view(np.int64)
    bits += 2**8
    bits &= -(2**9)
    return scores


SOFTMAX = Head(activation=SOFTMAX_OUTPUT, score="hinge")
