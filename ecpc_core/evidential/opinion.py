"""The Dirichlet distribution (subjective-logic opinion) defined by a network's evidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ecpc_core.conformal.arrays import sum_sorted

UNFAMILIAR_THRESHOLD = 0.5  # above this, the uncertainty exceeds the sum of the beliefs


@dataclass(frozen=True)
class Opinion:
    """A Dirichlet distribution over class probabilities, parameterized by evidence.

    Attributes:
        evidence: (..., K) non-negative float64 evidence for each class. It is not validated.

    >>> opinion = Opinion(np.array([[6.0, 0.0]]))
    >>> opinion.probabilities.tolist(), opinion.uncertainty.tolist()
    ([[0.875, 0.125]], [0.25])
    """

    evidence: np.ndarray

    @cached_property
    def concentration(self) -> np.ndarray:
        """The (..., K) Dirichlet parameters: evidence + 1."""
        return np.asarray(self.evidence, dtype=np.float64) + 1

    @cached_property
    def strength(self) -> np.ndarray:
        """The (..., 1) sum S of the concentration."""
        return sum_sorted(self.concentration)

    @property
    def probabilities(self) -> np.ndarray:
        """The (..., K) mean of the Dirichlet."""
        return self.concentration / self.strength

    @property
    def belief(self) -> np.ndarray:
        """The (..., K) belief masses, evidence / S. Together with the uncertainty they sum to 1."""
        return self.evidence / self.strength

    @property
    def uncertainty(self) -> np.ndarray:
        """The (...) uncertainty mass K / S: 1 without evidence, and approaching 0 as the total evidence grows."""
        return self.concentration.shape[-1] / self.strength[..., 0]

    @property
    def unfamiliar(self) -> np.ndarray:
        """A (...) mask of the out-of-distribution inputs: those whose uncertainty exceeds the sum of the beliefs."""
        return self.uncertainty > UNFAMILIAR_THRESHOLD

    @property
    def dissonance(self) -> np.ndarray:
        """Jøsang's dissonance, with shape (...): 0 if one class has all belief, and up to 1 if it is split evenly.

        >>> Opinion(np.array([[999.0, 999.0], [1998.0, 0.0], [0.0, 0.0]])).dissonance.tolist()
        [0.999, 0.0, 0.0]
        """
        belief, tiny = self.belief, np.finfo(float).tiny
        current, others = belief[..., :, None], belief[..., None, :] * (1 - np.eye(belief.shape[-1]))
        balance = 2 * np.minimum(current, others) / np.maximum(current + others, tiny)
        return (belief * (others * balance).sum(axis=-1) / np.maximum(others.sum(axis=-1), tiny)).sum(axis=-1)

    def compute_interval(self, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Compute a central credible interval for each class probability from its Beta marginal.

        Args:
            level: The probability mass of the interval, between 0 and 1.

        Returns:
            The lower and upper bounds, each with shape (..., K).
        """
        from scipy.special import betaincinv  # deferred: slow to import, and unused by most commands

        current, rest, tail = self.concentration, self.strength - self.concentration, (1 - level) / 2
        return betaincinv(current, rest, tail), betaincinv(current, rest, 1 - tail)
