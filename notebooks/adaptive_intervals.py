# %% [markdown]
# ## A line with growing noise
#
# We train on 500 points, calibrate on 499, and test on the rest.

# %%
import numpy as np
from sklearn.linear_model import LinearRegression

from ecpc_core.conformal import NormalisedRegressor

rng = np.random.default_rng(0)
x = rng.uniform(0, 10, 5000)
y = 2 * x + (0.5 + x) * rng.standard_normal(5000)
train, held_out, test = slice(500), slice(500, 999), slice(999, None)

# %% [markdown]
# ## Divide by the expected error
#
# One line predicts y, and a second predicts the error of the first. At α = 0.1, q is the 450th of the 499 scores.

# %%
predicted = np.polyval(np.polyfit(x[train], y[train], 1), x)
errors = np.abs(y - predicted)
expected_errors = np.polyval(np.polyfit(x[train], errors[train], 1), x)

for name, sigma in (("split", np.ones(5000)), ("normalised", expected_errors)):
    half_width = sigma[test] * np.sort((errors / sigma)[held_out])[449]
    covered = errors[test] <= half_width
    print(
        f"{name}: all {covered.mean():.1%}, x > 8 {covered[x[test] > 8].mean():.1%}, width {2 * half_width.mean():.1f}"
    )

# %% [markdown]
# ## The same with `ecpc_core`

# %%
regressor = NormalisedRegressor(LinearRegression(), LinearRegression()).fit(x[train, None], y[train])
intervals = regressor.calibrate(x[held_out, None], y[held_out]).intervals(x[test, None], alpha=0.1)
assert np.allclose(intervals, np.column_stack([predicted[test] - half_width, predicted[test] + half_width]))

# %% [markdown]
# ## Exercise 1: CQR
#
# A quantile model gives each calibration point a `low` and a `high` bound. Return the margin q by which both must move
# outwards. A point's score is its distance outside the bounds, which is negative if it is inside them.


# %%
def compute_cqr_margin(low, high, y, alpha):
    # BEGIN SOLUTION
    return np.sort(np.maximum(low - y, y - high))[int(np.ceil((len(y) + 1) * (1 - alpha))) - 1]
    # END SOLUTION


# %%
bounds = np.zeros(3), np.full(3, 10.0)
assert compute_cqr_margin(*bounds, np.array([-2.0, 5.0, 11.0]), alpha=0.25) == 2
assert compute_cqr_margin(*bounds, np.array([3.0, 5.0, 6.0]), alpha=0.25) == -3, (
    "Bounds that are too wide move inwards."
)
print("Correct.")

# %% [markdown]
# ## Exercise 2: jackknife+
#
# The model simply predicts the mean of its targets. Leave out each target in turn, to get a mean m and a residual R.
# Return the k-th largest m − R and the k-th smallest m + R, where k = ⌈(n + 1)(1 − α)⌉.


# %%
def compute_jackknife_plus(y, alpha):
    # BEGIN SOLUTION
    means, k = (y.sum() - y) / (len(y) - 1), int(np.ceil((len(y) + 1) * (1 - alpha)))
    residuals = np.abs(y - means)
    return np.sort(means - residuals)[-k], np.sort(means + residuals)[k - 1]
    # END SOLUTION


# %%
assert np.allclose(compute_jackknife_plus(np.array([0.0, 2.0, 10.0]), alpha=0.25), (-8, 12))
assert np.allclose(compute_jackknife_plus(np.array([0.0, 2.0, 10.0]), alpha=0.5), (0, 10))
print("Correct.")
