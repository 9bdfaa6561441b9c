"""Split conformal calibration: marginal, by category and by class, and leave-one-out p-values."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import convert_tensor, select_true_label, to_vector, validate_floats
from ecpc_core.conformal.significance import (
    Seed,
    compute_p_value,
    compute_set_mask,
    compute_threshold_rank,
    draw_tie_breakers,
    examples_needed,
    format_shortfall,
    warn_small_calibration,
)
from ecpc_core.conformal.units import UnitTailWeights, count_units, encode_units, name_units
from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_values


class Calibration:
    """The true-label scores of held-out examples, against which candidate scores are ranked.

    Larger scores mean less conforming. A set contains the true label with probability at least 1 − α, if calibration
    and test examples are exchangeable and the scoring model was trained on neither.

    With ``units``, every unit has the same total weight (hierarchical conformal prediction). Only the units need to be
    exchangeable, and the guarantee is for a random example of a new unit.

    Source: Papadopoulos et al., 2002; Lee, Barber and Willett, 2023.

    Args:
        scores: (n,) true-label scores of the calibration examples.
        units: (n,) identifier of each example's unit, such as its patient. None makes each example its own unit.

    Attributes:
        scores: (n,) the scores, sorted and read-only.
        units: (n,) unit indices in the order of the arguments, or None.
        unit_count: Number of units, which determines the smallest p-value.

    Raises:
        InputError: If ``scores`` is not a numeric vector, or contains NaN.

    >>> calibration = Calibration([2 / 5, 1 / 5, 1 / 4, 1 / 3])
    >>> calibration.p_values([[1 / 3, 0.9]]).tolist()
    [[0.6, 0.2]]
    >>> calibration.sets([[1 / 3, 0.9]], alpha=0.2).tolist()
    [[True, False]]
    """

    def __init__(self, scores: ArrayLike, units: ArrayLike | None = None) -> None:
        values = validate_floats(scores, "the calibration scores", ndim=1)
        self.scores = np.sort(values)
        self.scores.flags.writeable = False
        self.units = None if units is None else encode_units(units, len(values))
        self.unit_count = count_units(self.units, len(values))
        self._weights = None if self.units is None else UnitTailWeights(self.units[values.argsort()])

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"Calibration({len(self):,} scores)"

    def p_values(self, candidates: ArrayLike, *, smoothed: bool = False, seed: Seed = None) -> np.ndarray:
        """Compute the p-value of each candidate score.

        Args:
            candidates: Scores of any shape, usually (m, K) with one column per label.
            smoothed: Whether to break ties at random, with one uniform draw per row.
            seed: Seed or generator of those draws. Equal seeds repeat them; None makes fresh ones.

        Returns:
            p-values in the shape of ``candidates``.

        Raises:
            InputError: If ``candidates`` is not numeric, or contains NaN.
        """
        scores = validate_floats(candidates, "the candidate scores")
        return self._compute_p_values(scores, draw_tie_breakers(scores.shape, seed) if smoothed else None)

    def format_shortfall(self, alpha: float) -> str | None:
        """Describe why every set is full, if the calibration set is too small.

        Args:
            alpha: Error rate in (0, 1).

        Returns:
            The message, or None if there are enough examples.
        """
        return format_shortfall(self.unit_count, alpha, noun=name_units(self.units))

    def threshold(self, alpha: float) -> float:
        """Compute the largest score that a prediction set includes.

        Args:
            alpha: Error rate.

        Returns:
            The threshold. It is infinite, with a ``SmallCalibrationWarning``, if the calibration set is too small.

        Raises:
            InputError: If ``alpha`` is outside (0, 1).
        """
        if warn_small_calibration(self.format_shortfall(alpha)):
            return np.inf
        if self._weights is not None:
            return float(self.scores[compute_set_mask(self._weights.p_values, alpha).sum() - 1])
        return float(self.scores[compute_threshold_rank(len(self), alpha) - 1])

    def sets(self, candidates: ArrayLike, alpha: float) -> np.ndarray:
        """Compute prediction sets: exactly the candidates whose p-value exceeds ``alpha``.

        Args:
            candidates: Scores of any shape, usually (m, K).
            alpha: Error rate.

        Returns:
            Booleans in the shape of ``candidates``.

        Raises:
            InputError: If ``candidates`` contains NaN, or ``alpha`` is outside (0, 1).
        """
        return validate_floats(candidates, "the candidate scores") <= self.threshold(alpha)

    def _compute_p_values(self, scores: np.ndarray, tau: np.ndarray | None) -> np.ndarray:
        if self._weights is not None:
            with_ties = self._weights.p_values[np.searchsorted(self.scores, scores, side="left")]
            if tau is None:
                return with_ties
            greater = self._weights.p_values[np.searchsorted(self.scores, scores, side="right")]
            return tau * with_ties + (1 - tau) * (greater - self._weights.p_values[-1])
        n = len(self)
        greater_or_equal_count = n - np.searchsorted(self.scores, scores, side="left")
        if tau is None:
            return compute_p_value(greater_or_equal_count, 0, n)
        greater_count = n - np.searchsorted(self.scores, scores, side="right")
        return compute_p_value(greater_count, greater_or_equal_count - greater_count, n, tau)

    def _compute_p_values_without_own_unit(self, scores: np.ndarray, units: np.ndarray) -> np.ndarray:
        assert self._weights is not None
        return self._weights.compute_p_values_without(np.searchsorted(self.scores, scores), units)


class MondrianCalibration:
    """One ``Calibration`` per category, so that the guarantee holds within each category.

    For class-conditional sets, calibrate with the true labels and pass each column's class as the candidates'
    ``categories``. For groups, pass each row's group with shape (m, 1). A candidate whose category is absent from the
    calibration set is always included.

    Source: Vovk, 2012.

    Args:
        scores: (n,) true-label scores of the calibration examples.
        categories: (n,) hashable category of each example.
        units: (n,) identifier of each example's unit, as in ``Calibration``. Weights are equal within a category.

    Attributes:
        calibrations: The ``Calibration`` of each category.

    Raises:
        InputError: If the shapes differ, or either argument contains NaN.

    >>> by_class = MondrianCalibration([0.1, 0.2, 0.3, 0.9], ["cat", "cat", "cat", "dog"])
    >>> by_class.p_values([[0.5, 0.5, 0.5]], ["cat", "dog", "emu"]).tolist()
    [[0.25, 1.0, 1.0]]
    """

    def __init__(self, scores: ArrayLike, categories: ArrayLike, units: ArrayLike | None = None) -> None:
        values = validate_floats(scores, "the calibration scores", ndim=1)
        names = to_vector(np.asarray(convert_tensor(categories), dtype=object))
        if names.shape != values.shape:
            raise InputError(f"There are {len(values):,} scores but the categories have shape {names.shape}.")
        self.units = None if units is None else encode_units(units, len(values))
        self.calibrations = {
            name: Calibration(values[rows], None if self.units is None else self.units[rows])
            for name, rows in _group_indices(names, values.shape)
        }

    def __repr__(self) -> str:
        return f"MondrianCalibration(sizes={ {name: len(part) for name, part in self.calibrations.items()} })"

    def __getitem__(self, category: Hashable) -> Calibration:
        return self.calibrations.get(category) or Calibration([])

    def p_values(
        self, candidates: ArrayLike, categories: ArrayLike, *, smoothed: bool = False, seed: Seed = None
    ) -> np.ndarray:
        """Compute the p-value of each candidate within its category.

        Args:
            candidates: Scores of any shape, usually (m, K).
            categories: Categories that broadcast to the shape of ``candidates``.
            smoothed: Whether to break ties at random, with one uniform draw per row.
            seed: Seed or generator of those draws.

        Returns:
            p-values in the shape of ``candidates``.

        Raises:
            InputError: If ``categories`` does not broadcast, or either array contains NaN.
        """
        scores = validate_floats(candidates, "the candidate scores")
        tau = np.broadcast_to(draw_tie_breakers(scores.shape, seed), scores.shape).ravel() if smoothed else None
        flat, p_values = scores.ravel(), np.ones(scores.size)
        for name, indices in _group_indices(categories, scores.shape):
            if name in self.calibrations:
                p_values[indices] = self[name]._compute_p_values(flat[indices], None if tau is None else tau[indices])
        return p_values.reshape(scores.shape)

    def format_shortfall(self, categories: ArrayLike, alpha: float) -> str | None:
        """Describe which categories have too few calibration examples.

        Args:
            categories: The categories to check, in any shape.
            alpha: Error rate in (0, 1).

        Returns:
            The message, or None if each has enough examples.
        """
        names = np.asarray(convert_tensor(categories), dtype=object).ravel()
        sizes = {name: self[name].unit_count for name in dict.fromkeys(names)}
        return _format_group_shortfall(sizes, "category", "always kept", alpha, name_units(self.units))

    def sets(self, candidates: ArrayLike, categories: ArrayLike, alpha: float) -> np.ndarray:
        """Compute prediction sets by category. Issue a ``SmallCalibrationWarning`` if a category is too small.

        Args:
            candidates: Scores of any shape, usually (m, K).
            categories: Categories that broadcast to the shape of ``candidates``.
            alpha: Error rate.

        Returns:
            Booleans in the shape of ``candidates``.

        Raises:
            InputError: If ``categories`` does not broadcast, an array contains NaN, or ``alpha`` is outside (0, 1).
        """
        warn_small_calibration(self.format_shortfall(categories, alpha))
        return compute_set_mask(self.p_values(candidates, categories), alpha)


class ClassCalibration:
    """Class-conditional calibration with the interface of ``Calibration``, for (m, K) candidates.

    Coverage is at least 1 − α within each class, even under label shift.

    Source: Vovk, 2012.

    Args:
        scores: (n,) true-label scores of the calibration examples.
        columns: (n,) true class of each example, as an index into ``classes``.
        classes: (K,) label of each candidate column.
        units: (n,) identifier of each example's unit, as in ``Calibration``. Weights are equal within a class.

    Attributes:
        sizes: (K,) number of calibration examples in each class, or of units that have one.
        units: (n,) unit indices, or None.
        unit_count: Number of units in all classes.

    Raises:
        InputError: If ``scores`` and ``columns`` differ in shape, or contain NaN.

    >>> ClassCalibration([0.1, 0.2, 0.3, 0.9], [0, 0, 0, 1], ["cat", "dog"]).p_values([[0.5, 0.5]]).tolist()
    [[0.25, 1.0]]
    """

    def __init__(
        self, scores: ArrayLike, columns: ArrayLike, classes: Sequence[Hashable], units: ArrayLike | None = None
    ) -> None:
        self.classes, self._mondrian = list(classes), MondrianCalibration(scores, columns, units)
        self.sizes = np.array([self._mondrian[column].unit_count for column in range(len(classes))])
        self.units, self.unit_count = self._mondrian.units, count_units(self._mondrian.units, len(self))

    def __len__(self) -> int:
        return sum(len(self._mondrian[column]) for column in range(len(self.classes)))

    def __repr__(self) -> str:
        return f"ClassCalibration({len(self):,} scores, classes={self.classes})"

    def p_values(self, candidates: ArrayLike, *, smoothed: bool = False, seed: Seed = None) -> np.ndarray:
        """Compute the p-value of each candidate among the calibration examples of its column's class.

        Args:
            candidates: (m, K) scores.
            smoothed: Whether to break ties at random, with one uniform draw per row.
            seed: Seed or generator of those draws.

        Returns:
            (m, K) p-values.

        Raises:
            InputError: If ``candidates`` contains NaN, or does not have K columns.
        """
        return self._mondrian.p_values(candidates, np.arange(len(self.classes)), smoothed=smoothed, seed=seed)

    def format_shortfall(self, alpha: float) -> str | None:
        """Describe which classes are in every set because they have too few calibration examples.

        Args:
            alpha: Error rate in (0, 1).

        Returns:
            The message, or None if each class has enough examples.
        """
        sizes = dict(zip(self.classes, self.sizes.tolist(), strict=True))
        return _format_group_shortfall(sizes, "class", "in every set", alpha, name_units(self.units))

    def sets(self, candidates: ArrayLike, alpha: float) -> np.ndarray:
        """Compute prediction sets by class. Issue a ``SmallCalibrationWarning`` if a class is too small.

        Args:
            candidates: (m, K) scores.
            alpha: Error rate.

        Returns:
            (m, K) booleans.

        Raises:
            InputError: If ``candidates`` contains NaN, or ``alpha`` is outside (0, 1).
        """
        warn_small_calibration(self.format_shortfall(alpha))
        parts = (self._mondrian[column] for column in range(len(self.classes)))
        thresholds = [np.inf if part.format_shortfall(alpha) else part.threshold(alpha) for part in parts]
        return validate_floats(candidates, "the candidate scores") <= np.array(thresholds)


def _format_group_shortfall(
    sizes: dict[Hashable, int], group_type: str, consequence: str, alpha: float, noun: str
) -> str | None:
    min_count = examples_needed(alpha)
    if not (undersized := [name for name, size in sizes.items() if size < min_count]):
        return None
    requirement = f"At α = {alpha:g}, each {group_type} needs {min_count:,} calibration {noun}."
    clause = f"has {sizes[undersized[0]]:,}, so it is" if len(undersized) == 1 else "have fewer, so they are"
    return f"{requirement} {quote_values(undersized)} {clause} {consequence}."


def _group_indices(categories: ArrayLike, shape: tuple[int, ...]) -> list[tuple[Hashable, np.ndarray]]:
    """Pair each category with its flat indices, after broadcasting ``categories`` to ``shape``."""
    category_array = np.asarray(convert_tensor(categories), dtype=object)
    code_by_category: dict[Hashable, int] = {}
    flat_codes = [code_by_category.setdefault(name, len(code_by_category)) for name in category_array.ravel()]
    if any(name != name for name in code_by_category):
        raise InputError("Found NaN in the categories; encode missing values as a separate category.")
    try:
        codes = np.broadcast_to(np.array(flat_codes, np.intp).reshape(category_array.shape), shape).ravel()
    except ValueError as error:
        raise InputError(f"Cannot broadcast categories of shape {category_array.shape} to shape {shape}.") from error
    ends = np.cumsum(np.bincount(codes, minlength=len(code_by_category)))
    return list(zip(code_by_category, np.split(np.argsort(codes, kind="stable"), ends), strict=False))


def compute_leave_one_out_p_values(
    calibration: Calibration | ClassCalibration, scores: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Rank each calibration example among the others, so that its own prediction set has the coverage guarantee.

    If the calibration has units, an example's whole unit is left out.

    Args:
        calibration: The calibration that contains these examples, in the same order.
        scores: (n, K) scores of every label.
        labels: (n,) column index of each true label.

    Returns:
        (n, K) p-values.

    >>> scores = np.array([[0.1, 0.9], [0.2, 0.8]])
    >>> compute_leave_one_out_p_values(Calibration(scores[:, 0]), scores, np.array([0, 0])).tolist()
    [[1.0, 0.5], [0.5, 0.5]]
    """
    if calibration.units is not None:
        return _compute_leave_unit_out_p_values(calibration, calibration.units, scores, labels)
    reference_count: np.ndarray
    if isinstance(calibration, ClassCalibration):
        reference_count, in_reference = calibration.sizes, labels[:, None] == np.arange(scores.shape[1])
    else:
        reference_count, in_reference = np.array(len(calibration)), np.array(True)
    greater_or_equal_count = np.rint(calibration.p_values(scores) * (reference_count + 1)) - 1
    includes_self = in_reference & (select_true_label(scores, labels)[:, None] >= scores)
    return compute_p_value(greater_or_equal_count - includes_self, 0, reference_count - in_reference)


def _compute_leave_unit_out_p_values(
    calibration: Calibration | ClassCalibration, units: np.ndarray, scores: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    if isinstance(calibration, Calibration):
        return calibration._compute_p_values_without_own_unit(scores, units[:, None])
    p_values = calibration.p_values(scores)
    for column in np.unique(labels).tolist():
        members = np.unique(units[labels == column])
        rows = np.isin(units, members)
        p_values[rows, column] = calibration._mondrian[column]._compute_p_values_without_own_unit(
            scores[rows, column], members.searchsorted(units[rows])
        )
    return p_values
