import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mapie.risk_control import MultiLabelClassificationController

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.risk import RiskControl, false_negative_rates
from ecpc_core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")
ALPHAS = st.integers(1, 99).map(lambda hundredths: hundredths / 100)
TIED_SCORES = st.lists(st.integers(0, 8), min_size=1, max_size=40)
GRID = np.arange(100) / 100
limit_examples = settings(max_examples=60)


def make_multilabel_data(n, seed):
    rng = np.random.default_rng(seed)
    probabilities = rng.beta(0.5, 1, (n, 6))
    return probabilities, rng.random((n, 6)) < probabilities


def test_false_negative_rates_match_brute_force():
    probabilities, present = make_multilabel_data(200, 0)
    scores = (1 - probabilities).round(2)
    expected = ((scores[:, :, None] > GRID) & present[:, :, None]).sum(axis=1) / present.sum(axis=1).clip(1)[:, None]
    assert (false_negative_rates(scores, present, GRID) == expected).all()


@limit_examples
@given(TIED_SCORES, ALPHAS)
def test_miscoverage_loss_gives_split_conformal_threshold(scores, alpha):
    control = RiskControl(np.array(scores)[:, None] > np.arange(9), np.arange(9))
    assert control.threshold(alpha) == Calibration(scores).threshold(alpha)


def test_risk_control_matches_mapie():
    probabilities, present = make_multilabel_data(500, 0)
    probabilities, present = probabilities[present.any(axis=1)], present[present.any(axis=1)]
    reference = MultiLabelClassificationController(lambda rows: rows, method="crc").calibrate(
        probabilities, present * 1
    )
    control = RiskControl(false_negative_rates(-probabilities, present, -GRID[::-1]), -GRID[::-1])
    assert control.adjusted_risk[::-1] == pytest.approx(reference.r_hat_plus)
    assert (control.sets(-probabilities, 0.1) == reference.predict(probabilities)[:, :, 0]).all()


def test_leave_one_out_risk_is_just_below_alpha():
    for seed in range(5):
        probabilities, present = make_multilabel_data(60, seed)
        losses = false_negative_rates(1 - probabilities, present, GRID)
        thresholds = [RiskControl(np.delete(losses, i, 0), np.arange(100)).threshold(0.2) for i in range(60)]
        assert 0.15 < losses[np.arange(60), np.array(thresholds, int)].mean() <= 0.2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RiskControl([[0, 1]], [0, 1]), "non-increasing"),
        (lambda: RiskControl([[2, 0]], [0, 1]), "between 0 and 1"),
        (lambda: RiskControl([[1, 0]], [1, 0]), "strictly increasing"),
        (lambda: false_negative_rates([[0.5, 0.5]], [1], GRID), "booleans"),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
