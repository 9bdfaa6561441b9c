"""Policies that divide cases between automation and review, evaluated on the same test cases."""

import math
from dataclasses import dataclass, field

import numpy as np

from ecpc_core.decision.mixture import Mixture
from ecpc_core.decision.outcomes import REFERENCE_COUNT, Costs, round_counts

# A small sample without mistakes has zero empirical variance, so every margin adds two worst-case pseudo-observations.
UNSEEN_CASE_COUNT = 2


@dataclass(frozen=True, eq=False)
class Policy:
    """A policy's outcomes on n test cases, with counts scaled to 10,000 cases.

    Attributes:
        name: A phrase for use in a sentence, such as "reviewing everything".
        mistakes: The number of wrong automatic answers.
        reviews: The number of cases sent to review.
        costs: The unit costs.
        weights: (n,) case weights, which sum to 1.
        wrong: (n,) probabilities of a wrong automatic answer.
        reviewed: (n,) probabilities of review.
        alpha: The error rate, for a set policy.
        confidence: The top probability up to which cases are reviewed, for a threshold policy.
        units: (n,) unit indices, if the cases come in units. Margins then follow the number of units.
    """

    name: str
    mistakes: int
    reviews: int
    costs: Costs
    weights: np.ndarray = field(repr=False)
    wrong: np.ndarray = field(repr=False)
    reviewed: np.ndarray = field(repr=False)
    alpha: float | None = None
    confidence: float | None = None
    units: np.ndarray | None = field(default=None, repr=False)

    @property
    def cost(self) -> float:
        """The exact total cost of ``mistakes`` and ``reviews``."""
        return float(self.costs.compute_total(self.mistakes, self.reviews))

    @property
    def margin(self) -> float:
        """Two standard errors of ``cost``; 0 if every case is reviewed, as that cost is known."""
        unseen_cost = max(self.costs.mistake, self.costs.review * bool(self.reviews))
        return 0.0 if self.reviewed.all() else self._compute_margin(self._case_costs, unseen_cost)

    def is_equivalent_to(self, other: Policy) -> bool:
        """Return whether both policies review the same cases and make the same mistakes.

        Args:
            other: A policy evaluated on the same cases.
        """
        return np.array_equal(self.reviewed, other.reviewed) and np.array_equal(self.wrong, other.wrong)

    def is_significantly_cheaper(self, other: Policy) -> bool:
        """Return whether this policy is cheaper by more than two standard errors of the paired difference.

        Args:
            other: A policy evaluated on the same cases.
        """
        savings = other._case_costs - self._case_costs
        # An unseen case costs most if it is a mistake that `other` reviews, or a review that `other` avoids.
        risks_mistakes, risks_reviews = other.reviews > 0 and self.reviews < REFERENCE_COUNT, self.reviews > 0
        max_loss = max((self.costs.mistake - self.costs.review) * risks_mistakes, self.costs.review * risks_reviews)
        return bool(REFERENCE_COUNT * self.weights @ savings > self._compute_margin(savings, max_loss))

    @property
    def _case_costs(self) -> np.ndarray:
        return self.costs.compute_total(self.wrong, self.reviewed)

    def _compute_margin(self, values: np.ndarray, unseen_value: float) -> float:
        weights, deviations = self.weights, self.weights * (values - self.weights @ values)
        if self.units is not None:
            weights, deviations = np.bincount(self.units, weights), np.bincount(self.units, deviations)
        variance = deviations @ deviations + UNSEEN_CASE_COUNT * (weights.max() * unseen_value) ** 2
        return 2 * REFERENCE_COUNT * math.sqrt(variance)


def build_set_policy(cases: Mixture, costs: Costs, alpha: float) -> Policy:
    """Automate singleton sets, and review all others."""
    wrong, reviewed = cases.concatenate(lambda part: part.get_outcome_masks(alpha))
    return _evaluate_policy(f"sets at α = {alpha:g}", cases, costs, wrong, reviewed, alpha=alpha)


def build_matched_threshold_policy(cases: Mixture, sets: Policy) -> Policy:
    """Review as many cases as ``sets`` does, least confident first, and act on the top label of the rest."""
    return _evaluate_threshold(cases, sets.costs, *cases.select_least_confident(float(cases.weights @ sets.reviewed)))


def build_threshold_policy(cases: Mixture, costs: Costs, confidence: float) -> Policy:
    """Review the cases whose top probability is at most ``confidence``, and act on the top label of the rest."""
    reviewed = 1.0 * cases.concatenate(lambda part: part.confidence <= confidence)
    return _evaluate_threshold(cases, costs, confidence, reviewed)


def build_baselines(cases: Mixture, costs: Costs) -> tuple[Policy, Policy]:
    """Return the policy that reviews no case, and the policy that reviews every case."""
    empty_mask = np.zeros_like(cases.is_wrong)
    trust = _evaluate_policy("trusting the model", cases, costs, cases.is_wrong, empty_mask)
    return trust, _evaluate_policy("reviewing everything", cases, costs, empty_mask, ~empty_mask)


def _evaluate_threshold(cases: Mixture, costs: Costs, confidence: float, reviewed: np.ndarray) -> Policy:
    wrong = cases.is_wrong * (1 - reviewed)
    return _evaluate_policy("a plain confidence threshold", cases, costs, wrong, reviewed, confidence=confidence)


def _evaluate_policy(
    name: str, cases: Mixture, costs: Costs, wrong: np.ndarray, reviewed: np.ndarray, **rule: float
) -> Policy:
    mistakes, reviews = round_counts(cases.weights @ wrong, cases.weights @ reviewed)
    return Policy(name, int(mistakes), int(reviews), costs, cases.weights, wrong, reviewed, units=cases.units, **rule)
