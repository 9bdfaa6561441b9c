"""Examples that come in units, such as the rows of one patient. Every unit has the same total weight."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.errors import InputError


def encode_units(units: ArrayLike, example_count: int) -> np.ndarray:
    """Return (n,) consecutive indices from 0 for (n,) sortable unit identifiers."""
    values = np.asarray(units)
    if values.shape != (example_count,):
        raise InputError(f"units must have shape ({example_count},), one per example; got {values.shape}.")
    return np.unique(values, return_inverse=True)[1]


def count_units(units: np.ndarray | None, example_count: int) -> int:
    """Count the distinct ``units``. If None, each example is its own unit."""
    return example_count if units is None else len(np.unique(units))


def name_units(units: np.ndarray | None) -> str:
    return "examples" if units is None else "groups"


def compute_unit_weights(units: np.ndarray) -> np.ndarray:
    """Return (n,) weights that sum to 1 within each unit.

    >>> compute_unit_weights(np.array([7, 3, 7])).tolist()
    [0.5, 1.0, 0.5]
    """
    _, indices, sizes = np.unique(units, return_inverse=True, return_counts=True)
    return 1 / sizes[indices]


def sample_one_per_unit(units: np.ndarray | None, example_count: int) -> np.ndarray:
    """Return the index of one example of each unit, chosen independently of the data. Such examples are independent."""
    if units is None:
        return np.arange(example_count)
    order = np.random.default_rng(0).permutation(example_count)
    return order[np.unique(units[order], return_index=True)[1]]


class UnitTailWeights:
    """Exact weighted p-values of n sorted scores, given the (n,) unit index of each.

    Weights are integers on a common denominator, so a p-value is correctly rounded, and one that equals α never
    exceeds it. A *rank* is the number of scores below a candidate.
    """

    def __init__(self, sorted_units: np.ndarray) -> None:
        sizes = np.bincount(sorted_units)
        self._unit_count, self._scale = len(sizes), math.lcm(*np.unique(sizes).tolist())
        dtype = np.int64 if self._scale * (len(sizes) + 1) < 2**53 else object
        self._weights = self._scale // sizes.astype(dtype)
        self._tail = np.append(np.cumsum(self._weights[sorted_units[::-1]])[::-1], 0)
        self._keys = np.sort(sorted_units * len(self._tail) + np.arange(len(sorted_units)))
        self.p_values = ((self._scale + self._tail) / (self._scale * (len(sizes) + 1))).astype(float)

    def compute_p_values_without(self, ranks: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Return the p-value at each of ``ranks`` after removing the corresponding one of ``units``."""
        offsets = units * len(self._tail)
        own_counts = self._keys.searchsorted(offsets + len(self._tail)) - self._keys.searchsorted(offsets + ranks)
        numerators = self._scale + self._tail[ranks] - own_counts * self._weights[units]
        return (numerators / (self._scale * self._unit_count)).astype(float)
