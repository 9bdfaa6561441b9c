"""Splitting of examples into training, calibration and test parts.

A seed identifies a split: checkpoints store only the seed, so the indices that it gives must never change.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ecpc_core.conformal.significance import examples_needed
from ecpc_core.conformal.units import count_units, encode_units
from ecpc_core.conformal.validation import validate_seed
from ecpc_core.errors import InputError
from ecpc_core.models import spec
from ecpc_core.models.spec import is_imbalanced

HELD_OUT_FRACTION = 0.2  # of a stratified split, for each of calibration and test
STRATIFIED_ALPHA = 0.05  # the error rate for which a stratified split chooses its per-class calibration sizes
# The training, calibration and test fractions of ``split_rows``, ``split_stratified`` and ``split_in_half``.
ROW_FRACTIONS, STRATIFIED_FRACTIONS, HALF_FRACTIONS = (0.64, 0.16, 0.2), (0.6, 0.2, 0.2), (0.0, 0.5, 0.5)
MIN_TRAIN_FRACTION, MIN_TEST_FRACTION = 0.25, 0.1  # of the units, when calibration needs more than its fraction
TIME_BLOCK_COUNT = 10  # periods of the training part that validation leaves out whole

type Fractions = tuple[float, float, float]


class Split(NamedTuple):
    """Disjoint index arrays of the three parts."""

    train: np.ndarray
    calibration: np.ndarray
    test: np.ndarray

    @property
    def sizes(self) -> dict[str, int]:
        """The number of examples in each part, under the keys of a manifest's ``split``."""
        return {name: len(indices) for name, indices in self._asdict().items()}


@dataclass(frozen=True, eq=False)
class Dependence:
    """How n examples depend on each other: through ``units``, through ``times``, or not at all.

    Attributes:
        basis: Completes "Split by ...", such as "column 'patient_id'". Checkpoints store it, so it names no value.
        units: (n,) sortable identifier of each example's unit.
        times: (n,) numbers that increase with time. They are ignored if ``units`` is given.
        leakage: A clause that says why the guarantee cannot be claimed, if it cannot.
    """

    basis: str = ""
    units: np.ndarray | None = None
    times: np.ndarray | None = None
    leakage: str = ""

    @property
    def is_independent(self) -> bool:
        return self.units is None and self.times is None

    @property
    def statement(self) -> str:
        """The sentence that a model with this split has as ``spec.split_info.statement``."""
        return msgspec.convert(self.to_manifest(), spec.Split).statement

    def split_examples(
        self,
        seed: int,
        alpha: float,
        fractions: Fractions,
        *,
        labels: np.ndarray | None = None,
        by_class: bool = False,
        train_mask: np.ndarray | None = None,
    ) -> Split:
        """Call ``split_units`` or ``split_by_time``. The examples must not be independent."""
        if self.units is not None:
            return split_units(
                self.units, seed, alpha, fractions, labels=labels, by_class=by_class, train_mask=train_mask
            )
        assert self.times is not None
        return split_by_time(self.times, alpha, fractions)

    def select_rows(self, rows: np.ndarray) -> Dependence:
        """Return the dependence among the examples at the indices ``rows``."""
        units, times = (None if values is None else values[rows] for values in (self.units, self.times))
        return replace(self, units=units, times=times)

    def select_units(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the ``units`` of a ``HeldOutSet`` of ``rows``, numbered by first appearance to hide identifiers."""
        if self.units is None:
            return None
        _, first_indices, indices = np.unique(self.units[rows], return_index=True, return_inverse=True)
        return first_indices.argsort().argsort()[indices]

    def select_validation_units(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the unit indices, or consecutive periods, that validation within training ``rows`` leaves out."""
        if self.units is not None or self.times is None:
            return self.select_units(rows)
        return encode_units(
            self.times[rows].argsort(kind="stable").argsort() * TIME_BLOCK_COUNT // len(rows), len(rows)
        )

    def to_manifest(self) -> dict[str, Any]:
        """Return the keys of a manifest's ``split`` that ``ModelSpec.split_info`` turns into its ``statement``."""
        keys: dict[str, Any] = {"leakage": self.leakage} if self.leakage else {}
        if self.units is not None:
            return keys | {"method": "units", "basis": self.basis, "unit_count": count_units(self.units, 0)}
        return keys if self.times is None else keys | {"method": "time", "basis": self.basis}


def split_units(
    units: np.ndarray,
    seed: int,
    alpha: float,
    fractions: Fractions,
    *,
    labels: np.ndarray | None = None,
    by_class: bool = False,
    train_mask: np.ndarray | None = None,
) -> Split:
    """Assign whole units to the parts at random, and return sorted example indices.

    Args:
        units: (n,) sortable identifier of each example's unit.
        seed: Seed of the assignment.
        alpha: Error rate. Calibration gets enough units for it, if training and test can spare them.
        fractions: The training, calibration and test fractions of the units outside ``train_mask``.
        labels: (n,) class indices. If given, training gets a proportional sample of each class, and at least one unit.
        by_class: Whether each class of ``labels`` is calibrated separately, and so needs its own units.
        train_mask: (n,) booleans. Every unit with a True example goes to training.

    Raises:
        InputError: There are too few units to give one to each part.

    >>> split_units(np.arange(40).repeat(3), 0, 0.05, STRATIFIED_FRACTIONS).sizes
    {'train': 48, 'calibration': 57, 'test': 15}
    """
    validate_seed(seed)
    rng, indices = np.random.default_rng(seed), encode_units(units, len(units))
    order = rng.permutation(np.unique(indices))
    if train_mask is not None:
        order = order[~np.isin(order, indices[train_mask])]
    if len(order) < (min_count := np.count_nonzero(fractions)):
        raise InputError(f"The split needs at least {min_count} independent groups, and the data has {len(order)}.")
    rarest_fraction = 1.0
    if labels is not None:
        unit_labels = _choose_unit_labels(indices, labels)[order]
        order = order[_interleave_classes(unit_labels)]
        if by_class:
            rarest_fraction = np.unique(unit_labels, return_counts=True)[1].min() / len(order)
    train_count, calibration_count = _choose_unit_counts(len(order), alpha, fractions, rarest_fraction)
    held_out = order[train_count:] if by_class else rng.permutation(order[train_count:])
    parts = np.zeros(indices.max() + 1, int)
    parts[held_out[:calibration_count]], parts[held_out[calibration_count:]] = 1, 2
    return Split(*(np.flatnonzero(parts[indices] == part) for part in range(3)))


def _choose_unit_labels(indices: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each unit's stratum: of the classes that it contains, the one with the fewest examples overall."""
    rarity = np.bincount(labels).argsort(kind="stable").argsort()
    strata = np.full(indices.max() + 1, len(rarity))
    np.minimum.at(strata, indices, rarity[labels])
    return strata


def _interleave_classes(labels: np.ndarray) -> np.ndarray:
    """Return a permutation that starts with one element of each class, and then keeps their proportions."""
    by_class = labels.argsort(kind="stable")
    rank_in_class = np.empty(len(labels))
    rank_in_class[by_class] = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return ((rank_in_class + 0.5) / np.bincount(labels)[labels] * (rank_in_class > 0)).argsort(kind="stable")


def _choose_unit_counts(
    count: int, alpha: float, fractions: Fractions, rarest_fraction: float = 1.0
) -> tuple[int, int]:
    """Return the training and calibration sizes for ``count`` units.

    With the minimum calibration size, a single example determines the threshold, so up to a third of the units are
    spent to get twice as many.
    """
    train_fraction, calibration_fraction, test_fraction = fractions
    min_train_count = math.ceil(MIN_TRAIN_FRACTION * count) if train_fraction else 0
    max_count = count - min_train_count - math.ceil(MIN_TEST_FRACTION * count)
    min_count = examples_needed(alpha)
    preferred_count = min(math.ceil((2 * min_count + 1) / rarest_fraction), count // 3)
    calibration_count = max(int(calibration_fraction * count), preferred_count, min_count * (min_count <= max_count), 1)
    remaining_count = count - calibration_count
    test_count = max(round(remaining_count * test_fraction / (train_fraction + test_fraction)), 1)
    return remaining_count - test_count, calibration_count


def split_by_time(times: np.ndarray, alpha: float, fractions: Fractions) -> Split:
    """Return sorted indices of the earliest examples for training, the next for calibration and the latest for test.

    Examples with equal ``times`` stay together. ``alpha`` and ``fractions`` are as in ``split_units``.

    Raises:
        InputError: There are too few distinct times to give one to each part.

    >>> [part.tolist() for part in split_by_time(np.array([4, 3, 2, 2, 1, 0]), 0.5, HALF_FRACTIONS)]
    [[], [4, 5], [0, 1, 2, 3]]
    """
    _, indices, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(counts) < (min_count := np.count_nonzero(fractions)):
        raise InputError(f"A split by time needs at least {min_count} different times, and the data has {len(counts)}.")
    train_count, calibration_count = _choose_unit_counts(len(times), alpha, fractions)
    starts = np.append(0, counts.cumsum())
    first = int(np.clip(np.abs(starts - train_count).argmin(), min(train_count, 1), len(counts) - 2))
    second = int(np.clip(np.abs(starts - starts[first] - calibration_count).argmin(), first + 1, len(counts) - 1))
    parts = np.searchsorted([first, second], indices, side="right")
    return Split(*(np.flatnonzero(parts == part) for part in range(3)))


def split_rows(row_count: int, seed: int) -> Split:
    """Return sorted training, calibration and test indices: 20% test, and 20% of the remainder calibration.

    >>> [len(part) for part in split_rows(712, seed=0)]
    [455, 114, 143]
    """
    validate_seed(seed)
    test, rest = np.split(np.random.default_rng(seed).permutation(row_count), [math.ceil(row_count / 5)])
    calibration, train = np.split(rest, [math.ceil(len(rest) / 5)])
    return Split(np.sort(train), np.sort(calibration), np.sort(test))


def split_in_half(indices: np.ndarray, seed: int) -> Split:
    """Split ``indices`` at random into sorted calibration and test halves, for a model that is already trained.

    >>> split_in_half(np.arange(7), seed=0).sizes
    {'train': 0, 'calibration': 3, 'test': 4}
    """
    shuffled = np.random.default_rng(seed).permutation(indices)
    return Split(*map(np.sort, np.split(shuffled, [0, len(indices) // 2])))


def split_stratified(labels: np.ndarray, seed: int, by_class: bool | None = None) -> Split:
    """Return shuffled train, calibration and test indices: about 60%, 20% and 20% of each class.

    Unless ``by_class``, which defaults to ``is_imbalanced``, the held-out examples are then reassigned without
    stratification. In both cases a test example is exchangeable with the calibration examples that rank it.

    >>> [len(part) for part in split_stratified(np.repeat([0, 1], 100), seed=0)]
    [120, 40, 40]
    """
    rng, counts = np.random.default_rng(seed), np.bincount(labels)
    by_class, parts = is_imbalanced(counts) if by_class is None else by_class, np.zeros(len(labels), int)
    for label, count in enumerate(counts.tolist()):
        test_count = round(HELD_OUT_FRACTION * count)
        calibration_count = _choose_calibration_size(count) if by_class else test_count
        sizes = [count - calibration_count - test_count, calibration_count, test_count]
        parts[labels == label] = rng.permutation(np.repeat([0, 1, 2], sizes))
    if not by_class:
        parts[parts > 0] = rng.permutation(parts[parts > 0])
    return Split(*(rng.permutation(np.flatnonzero(parts == part)) for part in range(3)))


def _choose_calibration_size(count: int) -> int:
    """Return the calibration size, up to a third, for a separately calibrated class of ``count`` examples.

    Sizes 19, 39, 59, … give exactly the nominal coverage at ``STRATIFIED_ALPHA``; other sizes give higher coverage and
    larger sets. From 39 upwards, a single outlier cannot determine the threshold.

    >>> [_choose_calibration_size(count) for count in (30, 60, 137, 594)]
    [6, 19, 39, 119]
    """
    step, default_size = round(1 / STRATIFIED_ALPHA), round(HELD_OUT_FRACTION * count)
    target_size = max(default_size, 2 * step - 1)
    return min(range(step - 1, count // 3 + 1, step), key=lambda size: abs(size - target_size), default=default_size)


def compute_min_rows(alpha: float) -> int:
    """Return the minimum row count at which the calibration part of ``split_rows`` can exclude a label at ``alpha``.

    >>> compute_min_rows(0.1)
    52
    """
    return math.ceil((5 * examples_needed(alpha) - 4) * 5 / 4)


def format_row_shortfall(row_count: int, alpha: float) -> str | None:
    """Return a message with the number of labelled rows that ``alpha`` requires, or None if there are enough."""
    if row_count >= (min_rows := compute_min_rows(alpha)):
        return None
    return (
        f"At α = {alpha:g}, {min_rows:,} labelled rows are needed, so that {examples_needed(alpha):,} of them can "
        f"calibrate, and the table has {row_count:,}."
    )
