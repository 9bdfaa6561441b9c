# %% [markdown]
# ## Two scanners
#
# Of the 3,000 calibration digits, 10% are rotated. Of the 2,000 new ones, 80% are.

# %%
import numpy as np

from ecpc_core import load_predictor
from ecpc_core.conformal import WeightedCalibration
from ecpc_core.digits.datasets import mnist_test
from ecpc_core.digits.shifts import rotated

rng = np.random.default_rng(0)
digits = mnist_test()[rng.permutation(10_000)[:5000]]
is_rotated = rng.random(5000) < np.repeat([0.1, 0.8], [3000, 2000])
images = digits.images
images[is_rotated] = rotated(images[is_rotated], 30)
scores = 1 - load_predictor("mnist-logistic").predict(images).probabilities[np.arange(5000), digits.labels]
calibration, new = scores[:3000], scores[3000:]

# %% [markdown]
# ## A weighted p-value
#
# The p-value is the fraction of the total weight, including the new example's, on scores that are at least as large.
# To check coverage at α = 0.1, we need only the p-value of the true label.

# %%
for name, w in (("plain", np.ones(5000)), ("weighted", np.where(is_rotated, 0.8 / 0.1, 0.2 / 0.9))):
    p_values = (w[3000:] + (calibration >= new[:, None]) @ w[:3000]) / (w[3000:] + w[:3000].sum())
    print(f"{name}: coverage {np.mean(p_values > 0.1):.1%}")

# %% [markdown]
# ## The same with `ecpc_core`

# %%
assert np.allclose(WeightedCalibration(calibration, w[:3000]).p_values(new, w[3000:]), p_values)

# %% [markdown]
# ## Exercise 1: the effective sample size
#
# Return (Σw)² / Σw², the number of unweighted examples that would be equally informative.


# %%
def compute_effective_size(weights):
    # BEGIN SOLUTION
    return weights.sum() ** 2 / (weights**2).sum()
    # END SOLUTION


# %%
assert np.isclose(compute_effective_size(np.full(40, 7.0)), 40), "Equal weights lose nothing."
assert np.isclose(compute_effective_size(w[:3000]), WeightedCalibration(calibration, w[:3000]).effective_size)
print("Correct.")

# %% [markdown]
# ## Exercise 2: weights from counts
#
# Each example belongs to a group: 0, 1, 2 and so on. Given the groups of the old and of the new examples, return each
# group's weight. It is only an estimate, so the guarantee becomes approximate.


# %%
def estimate_group_weights(old_groups, new_groups):
    # BEGIN SOLUTION
    old_fractions = np.bincount(old_groups) / len(old_groups)
    return np.bincount(new_groups, minlength=len(old_fractions)) / len(new_groups) / old_fractions
    # END SOLUTION


# %%
assert np.allclose(estimate_group_weights(np.array([0, 0, 0, 1]), np.array([0, 1])), [2 / 3, 2])
assert np.allclose(estimate_group_weights(np.array([0, 1, 2, 2]), np.array([1, 1])), [0, 4, 0]), (
    "A group may be absent."
)
print("Correct.")
