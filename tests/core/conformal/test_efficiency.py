import pytest

from ecpc_core.conformal.efficiency import CRITERIA, efficiency


def test_criteria_match_worked_example():
    metrics = efficiency([[0.6, 0.3, 0.2], [0.05, 0.02, 0.08]], [1, 2], alpha=0.2, classes=range(3))
    expected = {"S": 0.625, "U": 0.175, "F": 0.285, "OU": 0.325, "OF": 0.435}
    assert metrics == pytest.approx(expected | {"N": 1, "M": 0.5, "E": 0.5, "OM": 0.5, "OE": 0.5})
    assert list(metrics) == list(CRITERIA)
