import numpy as np
import pytest
from online_cp import (
    FixedStrategy,
    GaussianKDE,
    PluginMartingale,
    SimpleMixtureMartingale,
)
from scipy.special import logsumexp

from ecpc_core.conformal import martingales
from ecpc_core.conformal.martingales import first_alarm, mixture_martingale, plug_in_martingale, power_martingale
from ecpc_core.conformal.online import online_p_values
from ecpc_core.errors import InputError

parametrize_martingales = pytest.mark.parametrize(
    "martingale", [power_martingale, mixture_martingale, plug_in_martingale]
)


@pytest.mark.parametrize("p_values", [np.full(2000, 0.001), np.full(2000, 0.9), np.random.default_rng(0).random(2000)])
def test_mixture_is_average_of_power_martingales(p_values):
    kappas = (np.arange(400_000) + 0.5) / 400_000
    for step in (1, 10, 300, 2000):
        log_powers = step * np.log(kappas) + (kappas - 1) * np.log(p_values[:step]).sum()
        assert mixture_martingale(p_values)[step - 1] == pytest.approx(
            logsumexp(log_powers) - np.log(len(kappas)), abs=1e-4
        )


def test_martingales_match_online_cp():
    p_values = np.random.default_rng(0).beta(0.7, 1, 150)
    references = [
        PluginMartingale(FixedStrategy(pdf=lambda x: 0.9 * x**-0.1, check_integration=False)),
        SimpleMixtureMartingale(),
    ]
    for reference, martingale in zip(references, (power_martingale, mixture_martingale), strict=True):
        for value in p_values:
            reference.update(value)
        assert martingale(p_values)[-1] == pytest.approx(reference.logM)


def test_plug_in_density_is_online_cp_kernel_estimate_with_prior():
    p_values = (np.random.default_rng(0).integers(30, size=60) + 0.5) / martingales.BIN_COUNT
    reference = GaussianKDE(bandwidth=0.05)
    for value in p_values[:-1]:
        reference.update(value)
    expected = (59 * reference.bet(p_values[-1]) + martingales.PRIOR_WEIGHT) / (59 + martingales.PRIOR_WEIGHT)
    assert np.exp(np.diff(plug_in_martingale(p_values))[-1]) == pytest.approx(expected)


@pytest.mark.parametrize("bandwidth", [1e-6, 0.05, 3.0])
def test_plug_in_density_integrates_to_one(bandwidth, monkeypatch):
    monkeypatch.setattr(martingales, "BLOCK_SIZE", 7)
    history, grid = np.random.default_rng(0).beta(0.3, 2, 40), (np.arange(100) + 0.5) / 100
    bets = [np.exp(np.diff(plug_in_martingale(np.append(history, p), bandwidth))[-1]) for p in grid]
    assert np.mean(bets) == pytest.approx(1)


@parametrize_martingales
def test_small_p_values_grow_log_capital_without_overflow(martingale):
    assert 1000 < martingale(np.full(2000, 0.001))[-1] < np.inf


@parametrize_martingales
@pytest.mark.parametrize("value", [1e-300, 0.5, 0.999, 1.0])
def test_log_capital_is_finite_on_long_constant_stream(martingale, value):
    assert np.isfinite(martingale(np.full(50_000, value))).all()


@parametrize_martingales
def test_empty_stream_gives_empty_log_capital(martingale):
    assert martingale([]).shape == (0,)


@parametrize_martingales
def test_zero_p_value_is_rejected(martingale):
    with pytest.raises(InputError, match="above 0"):
        martingale([0.0])


@pytest.fixture(scope="module")
def exchangeable_streams():
    rng = np.random.default_rng(0)
    return [online_p_values(rng.integers(20, size=300), seed=seed) for seed in range(500)]


@parametrize_martingales
def test_false_alarm_rate_is_bounded(martingale, exchangeable_streams):
    alarms = [first_alarm(martingale(p_values), 0.1) is not None for p_values in exchangeable_streams]
    assert np.mean(alarms) <= 0.1 + 2 * 0.0134  # two standard errors


@parametrize_martingales
def test_alarm_follows_change_point(martingale):
    rng = np.random.default_rng(0)
    p_values = online_p_values(np.concatenate([rng.normal(size=300), rng.normal(3, size=200)]), seed=1)
    assert 300 <= first_alarm(martingale(p_values), 0.001) < 380
