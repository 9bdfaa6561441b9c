"""Cost-based decisions: a singleton set is acted on automatically, and any other set goes to human review.

Reviews are assumed to be correct. Coverage and an ``ErrorLimit`` are guaranteed; all other metrics are empirical.
"""

from ecpc_core.decision.caseload import Caseload, ErrorLimit
from ecpc_core.decision.cases import Cases
from ecpc_core.decision.outcomes import (
    ALPHAS,
    DEFAULT_COSTS,
    DEFAULT_ERROR_LIMIT,
    REFERENCE_COUNT,
    Costs,
    Outcomes,
    format_cost,
)
from ecpc_core.decision.policies import Policy
from ecpc_core.decision.recommendation import Recommendation

__all__ = [
    "ALPHAS",
    "DEFAULT_COSTS",
    "DEFAULT_ERROR_LIMIT",
    "REFERENCE_COUNT",
    "Caseload",
    "Cases",
    "Costs",
    "ErrorLimit",
    "Outcomes",
    "Policy",
    "Recommendation",
    "format_cost",
]
