# %% [markdown]
# ## Bet against uniform p-values
#
# The scores increase after 400 steps. The power martingale multiplies its capital by κ·p^(κ−1), which has mean 1 if p
# is uniform and is large if p is small. We track the logarithm of the capital.

# %%
import numpy as np

from ecpc_core.conformal import first_alarm, online_p_values, power_martingale

rng = np.random.default_rng(0)
scores = rng.normal(size=800) + 2 * (np.arange(800) >= 400)
p_values = online_p_values(scores, seed=0)

kappa, delta = 0.85, 0.01
log_capital = np.cumsum(np.log(kappa * p_values ** (kappa - 1)))
alarm = np.argmax(log_capital >= np.log(1 / delta))
print("alarm at step", alarm)

# %% [markdown]
# ## The same with `ecpc_core`

# %%
assert np.allclose(power_martingale(p_values, kappa), log_capital)
assert first_alarm(log_capital, false_alarm_rate=delta) == alarm

# %% [markdown]
# ## Exercise 1: Ville's inequality
#
# Each row of `p_values` is one stream. Return the fraction of streams on which the power martingale ever reaches 1/δ.


# %%
def compute_alarm_rate(p_values, kappa, delta):
    # BEGIN SOLUTION
    log_capital = np.cumsum(np.log(kappa * p_values ** (kappa - 1)), axis=1)
    return np.mean(log_capital.max(axis=1) >= np.log(1 / delta))
    # END SOLUTION


# %%
assert compute_alarm_rate(np.array([[0.01, 1, 1], [1, 0.01, 1]]), kappa=0.5, delta=0.25) == 0.5, "Use the maximum."
assert 0.05 < compute_alarm_rate(rng.random((2000, 300)), kappa=0.85, delta=0.1) < 0.12
print("Correct.")

# %% [markdown]
# ## Exercise 2: a bet of your own
#
# Return a betting function of p that is fair (non-negative, with mean 1 for uniform p) and wins when p-values are too
# *large*, as they are when the data gets easier. The power martingale cannot detect that.


# %%
def bet(p):
    # BEGIN SOLUTION
    return 0.5 + p
    # END SOLUTION


# %%
grid = (np.arange(10_000) + 0.5) / 10_000
assert np.min(bet(grid)) >= 0 and np.isclose(np.mean(bet(grid)), 1, atol=0.01), "The bet must be fair."
assert first_alarm(np.log(bet(online_p_values(-scores, seed=0)[400:])).cumsum()) is not None
print("Correct.")
