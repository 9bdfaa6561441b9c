"""Digits for the paper's figures, selected by a fixed rule that is independent of the predictions."""

import numpy as np

from ecpc_core.digits.datasets import mnist_test
from ecpc_core.digits.shifts import rotated

STRIP_DIGITS = (2, 8)
STRIP_ANGLES = (0, 45, 90, 135, 180, 270)


def build_rotation_strip(digit: int, batch_index: int) -> tuple[int, np.ndarray]:
    """Return the test index of example number ``batch_index`` of ``digit``, and its image at each ``STRIP_ANGLES``."""
    index = int(select_batch(mnist_test().labels == digit, 1, batch_index)[0])
    image = mnist_test()[[index]].images
    return index, np.concatenate([rotated(image, angle) for angle in STRIP_ANGLES])


def select_batch(eligible: np.ndarray, count: int, batch_index: int) -> np.ndarray:
    """Return the indices of one batch of ``count`` eligible examples, wrapping around after the last.

    >>> select_batch(np.array([True, False, True, True]), 2, 1).tolist()
    [3, 0]
    """
    indices = np.flatnonzero(eligible)
    return np.roll(indices, -count * batch_index)[:count]
