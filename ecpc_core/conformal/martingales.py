"""Test martingales for exchangeability, which bet against uniform p-values.

Each maps (T,) online smoothed p-values to the natural logarithm of the capital after each step, from an initial capital
of 1. On an exchangeable stream, the capital ever reaches 1/δ with probability at most δ.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc, gammaln, hyp1f1

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.errors import InputError

BIN_COUNT = 50
PRIOR_WEIGHT = 20  # pseudo-count of uniform p-values in the plug-in density, which keeps early bets small
BLOCK_SIZE = 4096


def power_martingale(p_values: ArrayLike, kappa: float = 0.9) -> np.ndarray:
    """Compute the martingale whose capital is multiplied by κ·p^(κ−1) at each step.

    Source: Vovk, Nouretdinov and Gammerman, 2003.

    Args:
        p_values: (T,) online smoothed p-values.
        kappa: κ. With a smaller value the capital grows faster after a change point, and decays faster before it.

    Returns:
        (T,) natural logarithm of the capital.

    Raises:
        InputError: If a p-value is outside (0, 1], or ``kappa`` is outside (0, 1).

    >>> np.exp(power_martingale([0.25, 0.01], kappa=0.5)).round(6).tolist()
    [1.0, 5.0]
    """
    if not 0 < kappa < 1:
        raise InputError(f"kappa must be strictly between 0 and 1; got {kappa}.")
    return np.cumsum(np.log(kappa) + (kappa - 1) * np.log(_validate_p_values(p_values)))


def mixture_martingale(p_values: ArrayLike) -> np.ndarray:
    """Compute the power martingale averaged over κ in (0, 1), which has no parameter to tune.

    Args:
        p_values: (T,) online smoothed p-values.

    Returns:
        (T,) natural logarithm of the capital.

    Raises:
        InputError: If a p-value is outside (0, 1].

    >>> np.exp(mixture_martingale([1.0, 1.0, 1.0])).round(3).tolist()
    [0.5, 0.333, 0.25]
    """
    log_loss = -np.cumsum(np.log(_validate_p_values(p_values)))
    shape = np.arange(2.0, len(log_loss) + 2)
    tail = gammainc(shape, log_loss)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_capital = log_loss + gammaln(shape) + np.log(tail) - shape * np.log(log_loss)
    # The incomplete gamma underflows when most p-values are large, which is where Kummer's series converges quickly.
    underflows = tail < 1e-200
    log_capital[underflows] = np.log(hyp1f1(1, shape[underflows] + 1, log_loss[underflows]) / shape[underflows])
    return log_capital


def plug_in_martingale(p_values: ArrayLike, bandwidth: float = 0.05) -> np.ndarray:
    """Compute the martingale that bets a density estimate of the earlier p-values. It detects large ones as well.

    The density is a Gaussian kernel estimate, reflected at 0 and 1 and stored in 50 bins, so each step costs O(1). It
    models only the marginal distribution, at the scale of ``bandwidth``. A change that leaves the p-values uniform, or
    alters only their order, can go undetected.

    Source: Fedorova et al., 2012.

    Args:
        p_values: (T,) online smoothed p-values.
        bandwidth: Standard deviation of the kernel.

    Returns:
        (T,) natural logarithm of the capital.

    Raises:
        InputError: If a p-value is outside (0, 1], or ``bandwidth`` is not positive and finite.

    >>> float(plug_in_martingale([0.3])[0])
    0.0
    """
    if not 0 < bandwidth < np.inf:
        raise InputError(f"bandwidth must be positive and finite; got {bandwidth}.")
    bins = np.minimum((_validate_p_values(p_values) * BIN_COUNT).astype(np.intp), BIN_COUNT - 1)
    centers = (np.arange(BIN_COUNT) + 0.5) / BIN_COUNT
    reflections = np.stack([centers, -centers, 2 - centers])
    kernels = np.exp(-0.5 * ((reflections[:, :, None] - centers) / bandwidth) ** 2).sum(axis=0)
    kernels /= kernels.mean(axis=1, keepdims=True)

    densities, total = np.empty(len(bins)), np.full(BIN_COUNT, float(PRIOR_WEIGHT))
    for start in range(0, len(bins), BLOCK_SIZE):
        block = bins[start : start + BLOCK_SIZE]
        totals = np.cumsum(np.vstack([total, kernels[block]]), axis=0)
        densities[start : start + BLOCK_SIZE], total = totals[np.arange(len(block)), block], totals[-1]
    return np.cumsum(np.log(densities / (PRIOR_WEIGHT + np.arange(len(bins)))))


def first_alarm(log_capital: ArrayLike, false_alarm_rate: float = 0.01) -> int | None:
    """Find the first step at which the capital reaches 1 / ``false_alarm_rate``.

    Args:
        log_capital: (T,) natural logarithm of a martingale's capital.
        false_alarm_rate: Maximum probability of any alarm on an exchangeable stream.

    Returns:
        The index of that step, or None if there is none.

    Raises:
        InputError: If ``log_capital`` contains NaN, or ``false_alarm_rate`` is outside (0, 1).

    >>> first_alarm(np.log([2, 150, 40]), false_alarm_rate=0.01)
    1
    """
    if not 0 < false_alarm_rate < 1:
        raise InputError(f"false_alarm_rate must be strictly between 0 and 1; got {false_alarm_rate}.")
    alarms = np.flatnonzero(validate_floats(log_capital, "the log capital", ndim=1) >= -np.log(false_alarm_rate))
    return int(alarms[0]) if len(alarms) else None


def _validate_p_values(p_values: ArrayLike) -> np.ndarray:
    values = validate_floats(p_values, "the p-values", ndim=1)
    if ((values <= 0) | (values > 1)).any():
        raise InputError(f"p_values must be above 0 and at most 1; got {values.min():g} to {values.max():g}.")
    return values
