"""The uncertainty gauges and the Dirichlet density plot."""

import numpy as np
import pytest

from ecpc_core.evidential.opinion import Opinion
from ecpc_ui.components.uncertainty_gauges import LEVELS, UncertaintyBaseline, serialize_gauges

CONFIDENT, CONFLICTING, OOD = (1e7, 9, 1), (5e6, 5e6, 1), (0.01,)


def serialize_evidence(evidence, baseline=None):
    opinion = Opinion(np.pad(np.array(evidence, float), (0, 10 - len(evidence))))
    return serialize_gauges(opinion.probabilities, opinion, list("0123456789"), baseline or UncertaintyBaseline())


@pytest.mark.parametrize(("evidence", "expected"), [(CONFIDENT, "one"), (CONFLICTING, "several"), (OOD, "empty")])
def test_color_follows_dominant_gauge(evidence, expected):
    assert serialize_evidence(evidence)["tint"].name == expected


@pytest.mark.parametrize(
    ("evidence", "expected"), [(CONFIDENT, ("low", "low")), (CONFLICTING, ("low", "high")), (OOD, ("high", "low"))]
)
def test_gauges_distinguish_missing_from_conflicting_evidence(evidence, expected):
    payload = serialize_evidence(evidence)
    assert (payload["uncertainty"]["level"], payload["dissonance"]["level"]) == expected


@pytest.mark.parametrize("typical_evidence", [0.1, 10, 1e3, 1e7])
def test_fuller_gauge_never_has_lower_level(typical_evidence):
    rng = np.random.default_rng(0)
    baseline = UncertaintyBaseline.from_opinion(Opinion(np.full((5, 10), typical_evidence)))
    payloads = [serialize_evidence(10 ** rng.uniform(-3, 7, 2), baseline) for _ in range(100)]
    gauges = [payload[name] for payload in payloads for name in ("uncertainty", "dissonance")]
    levels = [level for _, level in sorted((gauge["fill"], LEVELS.index(gauge["level"])) for gauge in gauges)]
    assert levels == sorted(levels)
    assert set(levels) == {0, 1, 2}


def test_large_evidence_is_plotted_with_same_mode():
    assert serialize_evidence((3e6, 1e6))["exponents"] == [37.5, 12.5, 0]
