from decimal import Decimal

import numpy as np
import pytest

from ecpc_core.decision import ALPHAS, Costs, Outcomes, format_cost
from ecpc_core.errors import InputError


def test_alphas_increase_over_slider_range():
    assert (ALPHAS[0], ALPHAS[-1]) == (0.0001, 0.5)
    assert (np.diff(ALPHAS) > 0).all()


def test_alphas_have_two_significant_digits():
    assert all(float(f"{alpha:.2g}") == alpha for alpha in ALPHAS)


def test_nonzero_mistake_rate_never_rounds_to_zero():
    assert Outcomes(1 - 2e-6, 2e-6, 0, 0, coverage=1).counts()["wrong"] == 1


@pytest.mark.parametrize(("mistake", "review"), [("5000", "5"), ("0.37", "0.0035"), ("2500000000", "75000.5")])
def test_formatted_total_matches_decimal_arithmetic(mistake, review):
    total = Costs(float(mistake), float(review)).compute_total(3, 1077)
    assert Decimal(format_cost(total).replace(",", "")) == 3 * Decimal(mistake) + 1077 * Decimal(review)


@pytest.mark.parametrize("cost", [-1, np.nan, np.inf])
def test_costs_reject_out_of_range_value(cost):
    with pytest.raises(InputError, match="Costs"):
        Costs(cost, 1)
