"""Outcome rates, unit costs, and the integer counts from which displayed costs are computed."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.errors import InputError

# All error rates with two significant digits from 0.0001 to 0.5, so that the recommended one is easy to quote.
ALPHAS = np.array([digits / 10**decimals for decimals in (5, 4, 3, 2) for digits in range(10, 100)][:-49])
REFERENCE_COUNT = 10_000
MAX_COST = 1e12


@dataclass(frozen=True)
class Costs:
    """Unit costs, in any one currency.

    Attributes:
        mistake: The cost of one wrong automatic answer.
        review: The cost of one human review.

    Raises:
        InputError: If a cost is outside [0, 1e12].
    """

    mistake: float
    review: float

    def __post_init__(self) -> None:
        if not (0 <= self.mistake <= MAX_COST and 0 <= self.review <= MAX_COST):
            raise InputError(f"Costs must lie between 0 and 1e12; got {self.mistake:g} and {self.review:g}.")

    def compute_total(self, mistakes: ArrayLike, reviews: ArrayLike) -> np.ndarray:
        """Compute the total cost.

        Args:
            mistakes: Counts or rates of mistakes, of any shape.
            reviews: Counts or rates of reviews, broadcastable against ``mistakes``.

        Returns:
            The costs, in the broadcast shape.
        """
        return np.asarray(mistakes) * float(self.mistake) + np.asarray(reviews) * float(self.review)


DEFAULT_COSTS = Costs(mistake=100, review=5)
DEFAULT_ERROR_LIMIT = 0.01


@dataclass(frozen=True)
class Outcomes:
    """The fractions of all cases with each outcome. The first four sum to 1.

    Attributes:
        right: The set is the true label alone.
        wrong: The set is one wrong label.
        several: The set has several labels.
        empty: The set is empty.
        coverage: The fraction of the in-distribution cases whose set contains the true label.
    """

    right: float
    wrong: float
    several: float
    empty: float
    coverage: float

    @property
    def automated(self) -> float:
        """The fraction of cases whose set is a singleton."""
        return self.right + self.wrong

    @property
    def reviewed(self) -> float:
        """The fraction of cases whose set is empty or has several labels."""
        return self.several + self.empty

    @property
    def automated_error_rate(self) -> float | None:
        """The error rate of the singleton sets, which alpha does not bound; None if there are none."""
        return self.wrong / self.automated if self.automated else None

    def cost(self, costs: Costs) -> float:
        """Return the mean cost per case, computed from the integers of ``counts``.

        Args:
            costs: The unit costs.
        """
        return float(costs.compute_total(*round_counts(self.wrong, self.reviewed))) / REFERENCE_COUNT

    def counts(self, total: int = REFERENCE_COUNT) -> dict[str, int]:
        """Round the fractions to integer counts.

        Args:
            total: The number of cases, to which the counts sum.

        Returns:
            The counts under the keys ``right``, ``wrong``, ``several`` and ``empty``.

        >>> Outcomes(1 / 3, 1 / 3, 1 / 3, 0, coverage=0.6).counts(100)
        {'right': 34, 'wrong': 33, 'several': 33, 'empty': 0}
        """
        wrong, reviewed = map(int, round_counts(self.wrong, self.reviewed, total))
        empty = round(reviewed * self.empty / self.reviewed) if reviewed else 0
        return {"right": total - wrong - reviewed, "wrong": wrong, "several": reviewed - empty, "empty": empty}


def round_counts(wrong: ArrayLike, reviewed: ArrayLike, total: int = REFERENCE_COUNT) -> tuple[np.ndarray, np.ndarray]:
    """Convert rates to integer counts of mistakes and reviews in ``total`` cases. Every displayed cost uses these.

    A nonzero mistake rate never rounds to 0, since one mistake may cost more than all the reviews.
    """
    # Remove floating-point noise, so that equal rates summed in different orders round identically.
    mistakes, reviews = (np.round(np.asarray(rate) * total, 6) for rate in (wrong, reviewed))
    mistakes = np.maximum(np.rint(mistakes), mistakes > 0)
    return mistakes.astype(int), np.minimum(np.rint(reviews), total - mistakes).astype(int)


def format_cost(amount: float, digits: int = 15) -> str:
    """Return a cost as text, with thousands separators and no exponent.

    Args:
        amount: A cost of any magnitude.
        digits: The maximum number of significant digits.

    >>> format_cost(3 * 0.1), format_cost(2.5e13), format_cost(12345, digits=2)
    ('0.3', '25,000,000,000,000', '12,000')
    """
    return f"{Decimal(f'{amount:.{digits}g}'):,f}"
