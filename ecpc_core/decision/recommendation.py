"""The ranking of policies by test cost, with the significance of their differences."""

from dataclasses import dataclass
from functools import cached_property

from ecpc_core.decision.outcomes import REFERENCE_COUNT, Costs, format_cost
from ecpc_core.decision.policies import Policy


@dataclass(frozen=True, eq=False)
class Recommendation:
    """Four policies, evaluated on test cases that were not used to select α.

    Attributes:
        costs: The unit costs.
        case_count: The number of test cases.
        sets: Prediction sets at the cheapest α on the calibration examples; None if those support no α.
        threshold: A confidence threshold with as many reviews as ``sets``, unless another was at least 5% cheaper on
            the calibration examples; None if ``sets`` is None.
        trust: Act on the model's top label in every case.
        review_all: Review every case.
    """

    costs: Costs
    case_count: int
    sets: Policy | None
    threshold: Policy | None
    trust: Policy
    review_all: Policy

    @property
    def alpha(self) -> float | None:
        """The α of ``sets``, or None. ``winner`` says whether sets are the cheapest policy."""
        return self.sets.alpha if self.sets else None

    @property
    def cost(self) -> float | None:
        """The mean cost per case of ``sets``, or None."""
        return self.sets.cost / REFERENCE_COUNT if self.sets else None

    @cached_property
    def ranking(self) -> list[Policy]:
        """The distinct policies, cheapest first. Of equivalent ones, a baseline precedes sets, and sets a threshold."""
        distinct: list[Policy] = []
        for policy in filter(None, (self.review_all, self.trust, self.sets, self.threshold)):
            if not any(map(policy.is_equivalent_to, distinct)):
                distinct.append(policy)
        return sorted(distinct, key=lambda policy: policy.cost)

    @property
    def winner(self) -> Policy:
        """The cheapest policy."""
        return self.ranking[0]

    @cached_property
    def indistinguishable(self) -> list[Policy]:
        """The policies that are not significantly more expensive than ``winner``."""
        return [policy for policy in self.ranking[1:] if not self.winner.is_significantly_cheaper(policy)]

    @property
    def is_clear(self) -> bool:
        """Whether ``winner`` is significantly cheaper than every other distinct policy."""
        return not self.indistinguishable

    @property
    def baseline(self) -> Policy:
        """The cheaper of ``trust`` and ``review_all``."""
        return min(self.review_all, self.trust, key=lambda policy: policy.cost)

    @property
    def saving(self) -> float:
        """The fraction of the cost of ``baseline`` that ``winner`` saves."""
        return 1 - self.winner.cost / self.baseline.cost if self.baseline.cost else 0.0

    @property
    def verdict(self) -> str:
        """One sentence that names ``winner`` and any policy that is indistinguishable from it."""
        winner, baseline = self.winner, self.baseline
        sentence = (
            f"If a mistake costs {format_cost(self.costs.mistake)} and a review {format_cost(self.costs.review)}, "
            f"the cheapest policy on {self.case_count:,} held-out cases was {winner.name}"
        )
        if winner is self.sets and self.threshold and winner.is_equivalent_to(self.threshold):
            sentence += " (a plain confidence threshold does the same)"
        if baseline not in (winner, *self.indistinguishable):
            sentence += f", {min(max(self.saving, 0.01), 0.99):.0%} cheaper than {baseline.name}"
        if self.indistinguishable:
            alternatives = " and ".join(policy.name for policy in self.indistinguishable)
            sentence += f", but within sampling error of {alternatives}"
        if self.review_all in self.indistinguishable:
            sentence += ", so reviewing everything, whose cost is certain, is the safe choice"
        return f"{sentence}."
