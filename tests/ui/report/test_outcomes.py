import re

import pytest

from ecpc_core.decision import Outcomes
from ecpc_ui.report.outcomes import render_outcome_grid


def compute_area(path):
    x, y = start = tuple(map(int, re.match(r"M(\d+) (\d+)", path).groups()))
    area = 0
    for command, number in [*re.findall(r"([hHV])(-?\d+)", path), ("V", start[1])]:
        area += x * (int(number) - y) if command == "V" else 0
        x, y = {"h": (x + int(number), y), "H": (int(number), y), "V": (x, int(number))}[command]
    return area


@pytest.mark.parametrize("rates", [(0.9871, 0.0013, 0.0001, 0.0115), (0, 0, 1, 0), (0.004, 0.004, 0.992, 0)])
def test_outcome_grid_has_one_tile_per_case(rates):
    outcomes = Outcomes(*rates, coverage=1)
    paths = re.findall(r'style="fill[^"]*" d="([^"]*)"', render_outcome_grid(outcomes).html)
    assert list(map(compute_area, paths)) == list(outcomes.counts().values())
