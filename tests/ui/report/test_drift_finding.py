"""The report's sentence about drift."""

import pytest

from ecpc_core.models.drift import Drift
from ecpc_ui.report.messages import format_drift


@pytest.mark.parametrize(
    ("case_count", "changes", "expected"),
    [
        (1, (), "A batch of 1 case is too small to test for drift"),
        (50, (), "only a large change can be detected."),
        (500, (), "these 500 cases are consistent with the calibration data. This check"),
        (3, ("a",), "Drift detected: in this batch of 3 cases, a differs from"),
        (500, ("a", "b", "c"), "cases, a, b and c differ from"),
    ],
)
def test_drift_finding_reflects_batch_size_and_changes(case_count, changes, expected):
    assert expected in format_drift(Drift(case_count, 0.5, changes))
