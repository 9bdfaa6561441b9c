"""Weighted mixtures of in-distribution and out-of-distribution cases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.units import encode_units
from ecpc_core.decision.cases import Cases
from ecpc_core.decision.outcomes import Costs

OUTCOME_FIELDS = ("right_singleton_share", "wrong_singleton_share", "several_share", "empty_share")


@dataclass(frozen=True, eq=False)
class Mixture:
    """Pairs of cases and their total weight. The in-distribution component comes first."""

    components: tuple[tuple[Cases, float], ...]

    def compute_outcome_rates(self, alphas: np.ndarray) -> np.ndarray:
        """Return the (4, len(alphas)) rates of right singletons, wrong singletons, larger sets and empty sets."""
        sweeps = [(cases.profile.sweep_alphas(alphas), weight) for cases, weight in self.components]
        return np.array([sum(weight * sweep[name] for sweep, weight in sweeps) for name in OUTCOME_FIELDS])

    def concatenate(self, get_values: Callable[[Cases], ArrayLike]) -> np.ndarray:
        """Concatenate each component's ``get_values(cases)`` along the last axis."""
        return np.concatenate([get_values(cases) for cases, _ in self.components], axis=-1)

    @cached_property
    def weights(self) -> np.ndarray:
        """(n,) case weights, which sum to 1."""
        return np.concatenate([cases.weights * (weight / cases.weights.sum()) for cases, weight in self.components])

    @cached_property
    def units(self) -> np.ndarray | None:
        """(n,) unit indices, or None if all cases are independent. An out-of-distribution case is its own unit."""
        if (units := self.components[0][0].units) is None:
            return None
        return np.append(encode_units(units, len(units)), np.arange(len(units), len(self.weights)))

    @cached_property
    def is_wrong(self) -> np.ndarray:
        return ~self.concatenate(lambda cases: cases.is_correct)

    def compute_threshold_errors(self, review_rate: np.ndarray) -> np.ndarray:
        """Return the mistake rate that remains when the least confident ``review_rate`` of the cases is reviewed."""
        _, case_rates, mistake_rates = self._cumulative_rates
        return mistake_rates[-1] - np.interp(review_rate, case_rates, mistake_rates)

    def compute_threshold_costs(self, costs: Costs) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct confidences, and the mean cost per case with each as the threshold."""
        levels, case_rates, mistake_rates = self._cumulative_rates
        return levels, costs.compute_total(mistake_rates[-1] - mistake_rates[1:], case_rates[1:])

    def select_least_confident(self, review_rate: float) -> tuple[float, np.ndarray]:
        """Return the threshold that gives ``review_rate``, and each case's (n,) probability of review.

        Cases that tie at the threshold are reviewed at random, with equal probability.
        """
        levels, case_rates, _ = self._cumulative_rates
        last_index = int(np.clip(case_rates.searchsorted(review_rate - 1e-12) - 1, 0, len(levels) - 1))
        tie_probability = np.interp(review_rate, case_rates[last_index : last_index + 2], [0, 1]).round(6)
        confidence, threshold = self.concatenate(lambda cases: cases.confidence), levels[last_index]
        return float(threshold), (confidence < threshold) + tie_probability * (confidence == threshold)

    @cached_property
    def _cumulative_rates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct confidences, and the cumulative rates of cases and of mistakes, both starting at 0."""
        levels, level_indices = np.unique(self.concatenate(lambda cases: cases.confidence), return_inverse=True)
        cases, mistakes = (np.bincount(level_indices + 1, self.weights * mask).cumsum() for mask in (1, self.is_wrong))
        return levels, cases, mistakes
