import numpy as np
import pytest

from ecpc_core.conformal.martingales import first_alarm
from ecpc_core.demos import exchangeability


@pytest.mark.parametrize(("change", "fraction"), [("turn", 1), ("clothes", 1), ("clothes", 0.4)])
def test_every_martingale_detects_the_change(change, fraction):
    for log_capital in exchangeability.simulate_stream(change, 400, fraction, 0.85, 0).log_capital.values():
        assert first_alarm(log_capital) >= 400


def test_false_alarm_rate_is_bounded_on_clean_streams():
    tolerance = 3 * np.sqrt(0.09 / exchangeability.CLEAN_STREAM_COUNT)
    assert max(exchangeability.compute_false_alarm_rates(0.85, 0.1).values()) <= 0.1 + tolerance


def test_power_martingale_with_small_kappa_detects_a_late_change_last():
    stream = exchangeability.simulate_stream("clothes", 600, 1, 0.4, 0)
    alarms = {name: first_alarm(log_capital) for name, log_capital in stream.log_capital.items()}
    assert (alarms.pop("Power") or exchangeability.LENGTH) > max(alarms.values())
