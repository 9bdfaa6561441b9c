"""Dirichlet densities over the top two or three classes, for plotting."""

import math

import numpy as np

# Simplex vertices of the first, second and third class, as fractions of image width and height, with y pointing down.
TRIANGLE = np.array([[0.5, 0.0], [0.0, 1.0], [1.0, 1.0]])
LINE = np.array([[0.0, 0.5], [1.0, 0.5]])


def find_top_classes(weights: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the ``count`` largest of (K,) ``weights``, in descending order.

    The renormalized probabilities of a subset of classes follow a Dirichlet with that subset's concentrations.

    >>> find_top_classes(np.array([1.0, 9.0, 0.0, 4.0]), 3).tolist()
    [1, 3, 0]
    """
    return np.argsort(-weights, kind="stable")[:count]


def compute_log_normalizer(evidence: np.ndarray) -> float:
    """Return c such that exp(c + ``evidence`` @ log p) is Dirichlet(``evidence`` + 1)'s density over the uniform's.

    >>> round(math.exp(compute_log_normalizer(np.array([1.0, 0.0, 0.0]))), 9)
    3.0
    """
    class_count = len(evidence)
    log_beta = sum(map(math.lgamma, evidence + 1)) - math.lgamma(evidence.sum() + class_count)
    return -log_beta - math.lgamma(class_count)


def cap_evidence(evidence: np.ndarray, max_total: float) -> np.ndarray:
    """Scale ``evidence`` down to a total of at most ``max_total``, which widens the density and preserves its mode.

    >>> cap_evidence(np.array([3000.0, 1000.0, 0.0]), 40).tolist()
    [30.0, 10.0, 0.0]
    """
    return evidence * (max_total / max(float(evidence.sum()), max_total))
