"""Decomposition of an opinion's entropy into aleatoric and epistemic uncertainty."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from ecpc_core.evidential.opinion import Opinion


@dataclass(frozen=True)
class EntropyParts:
    """Two terms, in nats, that sum to the entropy of an opinion's mean probabilities.

    Attributes:
        aleatoric: (...) expected entropy of probabilities sampled from the Dirichlet.
        epistemic: (...) mutual information between the label and those probabilities.
    """

    aleatoric: np.ndarray
    epistemic: np.ndarray


def entropy_parts(opinion: Opinion) -> EntropyParts:
    """Decompose the entropy of an opinion's mean probabilities.

    The decomposition is exact for the Dirichlet. Whether the epistemic term reflects the training distribution depends
    on how the network was trained.

    Args:
        opinion: An opinion with (..., K) evidence.

    Returns:
        The ``aleatoric`` and ``epistemic`` terms in nats, each with shape (...).

    >>> parts = entropy_parts(Opinion(np.array([[0.0, 0.0], [999.0, 999.0]])))
    >>> parts.aleatoric.round(3).tolist(), parts.epistemic.round(3).tolist()
    ([0.5, 0.693], [0.193, 0.0])
    """
    mean = opinion.probabilities
    total = -(mean * np.log(mean)).sum(axis=-1)
    aleatoric = (mean * (digamma(opinion.strength + 1) - digamma(opinion.concentration + 1))).sum(axis=-1)
    return EntropyParts(aleatoric, np.maximum(total - aleatoric, 0))
