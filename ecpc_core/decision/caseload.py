"""Evaluation and selection of policies on a model's calibration and test cases."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ecpc_core.conformal.significance import validate_alpha
from ecpc_core.decision import policies
from ecpc_core.decision.cases import Cases
from ecpc_core.decision.mixture import Mixture
from ecpc_core.decision.outcomes import ALPHAS, Costs, Outcomes, round_counts
from ecpc_core.decision.policies import Policy
from ecpc_core.decision.recommendation import Recommendation
from ecpc_core.errors import InputError

MIN_EMPTY_SET_SAVING = MIN_THRESHOLD_SAVING = 0.05


@dataclass(frozen=True)
class ErrorLimit:
    """A confidence threshold that bounds the error rate of automatic answers, with 95% confidence.

    The bound holds for cases distributed like the calibration examples, and never for out-of-distribution (OOD) input.
    It does not hold if the model's ``spec.split_info.is_guaranteed`` is false.

    Attributes:
        limit: The upper bound on the error rate of answers whose top probability exceeds ``threshold``.
        threshold: None if no threshold qualifies; minus infinity if every case may be answered.
        min_limit: The lowest limit for which a threshold qualifies; 1 if there is none.
        automated: The fraction of in-distribution test cases above the threshold.
        automated_error_rate: The error rate of those cases; None if there are none.
    """

    limit: float
    threshold: float | None
    min_limit: float
    automated: float
    automated_error_rate: float | None


@dataclass(frozen=True, eq=False)
class Caseload:
    """The cases on which policies are selected and evaluated. ``Assessment.caseload`` builds one.

    Attributes:
        test: The cases on which every metric is measured.
        calibration: The examples on which α and thresholds are selected.
        ood_cases: Out-of-distribution (OOD) cases, divided equally between selection and measurement. If None, the
            model is assumed to answer OOD input as it answers in-distribution input.
        ood_fraction: The weight of OOD input in both selection and measurement.

    Raises:
        InputError: If ``ood_fraction`` is outside [0, 1].
    """

    test: Cases
    calibration: Cases
    ood_cases: Cases | None = None
    ood_fraction: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.ood_fraction <= 1:
            raise InputError(f"The out-of-distribution fraction must lie between 0 and 1; got {self.ood_fraction}.")

    @property
    def alphas(self) -> np.ndarray:
        """The ``ALPHAS`` that the calibration set supports (in every class, for class-conditional calibration)."""
        return ALPHAS[np.searchsorted(ALPHAS, self.calibration.min_alpha) :]

    def outcomes(self, alpha: float) -> Outcomes:
        """Measure the outcomes of the test cases' prediction sets.

        Args:
            alpha: The error rate of the sets.

        Returns:
            The fraction of cases with each outcome, and the coverage.

        Raises:
            InputError: If ``alpha`` is not a valid error rate.
        """
        alphas = np.array([validate_alpha(alpha)])
        coverage = float(self.test.profile.sweep_alphas(alphas)["coverage"][0])
        right, wrong, several, empty = self._test_mixture.compute_outcome_rates(alphas)[:, 0].tolist()
        return Outcomes(right, wrong, several, empty, coverage)

    def compare(self, alpha: float, costs: Costs) -> tuple[Policy, Policy]:
        """Evaluate prediction sets against a confidence threshold with the same number of reviews.

        Args:
            alpha: The error rate of the sets.
            costs: The unit costs.

        Returns:
            The set policy and the threshold policy, both on the test cases.

        Raises:
            InputError: If ``alpha`` is not a valid error rate.
        """
        sets = policies.build_set_policy(self._test_mixture, costs, validate_alpha(alpha))
        return sets, policies.build_matched_threshold_policy(self._test_mixture, sets)

    def compute_cost_curves(self, costs: Costs) -> tuple[np.ndarray, np.ndarray]:
        """Compute the costs of both policies of ``compare`` at each of ``alphas``.

        Args:
            costs: The unit costs.

        Returns:
            Two (len(alphas),) arrays of costs per 10,000 cases: the sets' and the threshold's.
        """
        _, wrong, several, empty = self._test_mixture.compute_outcome_rates(self.alphas)
        reviewed = several + empty
        set_counts = round_counts(wrong, reviewed)
        threshold_counts = round_counts(self._test_mixture.compute_threshold_errors(reviewed), reviewed)
        return costs.compute_total(*set_counts), costs.compute_total(*threshold_counts)

    def choose(self, costs: Costs) -> Recommendation:
        """Select the cheapest α on the calibration examples, and rank it against the alternatives on the test cases.

        Ties go to the smallest α, whose guarantee is strongest. A small α sends uncertain cases to review as sets of
        several labels, and a large α sends much the same cases as empty sets, so the latter must save 5% to be
        selected. The threshold policy reviews as many cases as the sets, unless another threshold saves 5% on the
        calibration examples.

        Args:
            costs: The unit costs.

        Returns:
            The four policies, evaluated on the test cases.
        """
        sets = threshold = None
        if len(alphas := self.alphas):
            mixture = self._build_mixture(self.calibration, half_index=0)
            _, wrong, several, empty = mixture.compute_outcome_rates(alphas)
            curve = costs.compute_total(wrong, several + empty) / np.where(empty > several, 1 - MIN_EMPTY_SET_SAVING, 1)
            best_index = np.isclose(curve, curve.min(), rtol=1e-12, atol=0).argmax()
            sets, threshold = self.compare(float(alphas[best_index]), costs)
            reviewed = (several + empty)[best_index]
            levels, threshold_costs = mixture.compute_threshold_costs(costs)
            matched_cost = costs.compute_total(mixture.compute_threshold_errors(reviewed), reviewed)
            if threshold_costs.min() < (1 - MIN_THRESHOLD_SAVING) * matched_cost:
                confidence = float(levels[threshold_costs.argmin()])
                threshold = policies.build_threshold_policy(self._test_mixture, costs, confidence)
        trust, review_all = policies.build_baselines(self._test_mixture, costs)
        return Recommendation(costs, len(self.test), sets, threshold, trust, review_all)

    def limit_errors(self, limit: float) -> ErrorLimit:
        """Find the threshold that automates the most cases while bounding their error rate.

        ``SelectiveCalibration`` selects the threshold on the calibration examples.

        Args:
            limit: The maximum error rate of automatic answers.

        Returns:
            The threshold, with its automation and error rates on the test cases.

        Raises:
            InputError: If ``limit`` is not between 0 and 1.
        """
        selective = self.calibration.selective
        threshold = selective.threshold(limit)
        automatic = self.test.confidence > (np.inf if threshold is None else threshold)
        weights, is_wrong = self.test.weights, ~self.test.is_correct
        error_rate = float(np.average(is_wrong[automatic], weights=weights[automatic])) if automatic.any() else None
        return ErrorLimit(
            limit, threshold, float(selective.bounds.min()), float(np.average(automatic, weights=weights)), error_rate
        )

    def count_mistakes_by_class(self, policy: Policy) -> tuple[np.ndarray, np.ndarray]:
        """Count the in-distribution test cases and a policy's mistakes for each true class.

        Args:
            policy: A policy that was evaluated on this caseload.

        Returns:
            Two (K,) arrays: the case counts and the expected mistake counts.
        """
        labels, class_count = np.asarray(self.test.labels), self.test.p_values.shape[1]
        return np.bincount(labels, minlength=class_count), np.bincount(labels, policy.wrong[: len(labels)], class_count)

    @cached_property
    def _test_mixture(self) -> Mixture:
        return self._build_mixture(self.test, half_index=1)

    def _build_mixture(self, cases: Cases, half_index: int) -> Mixture:
        if not self.ood_fraction:
            return Mixture(((cases, 1.0),))
        ood_cases = self.ood_cases.halves[half_index] if self.ood_cases else cases.as_ood
        return Mixture(((cases, 1 - self.ood_fraction), (ood_cases, self.ood_fraction)))
