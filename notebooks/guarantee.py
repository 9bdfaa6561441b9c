# %% [markdown]
# ## Four thousand splits
#
# Only ranks matter, so any scores without ties will do. Each row is one split: n calibration and m test scores.

# %%
import numpy as np

from ecpc_core.conformal import coverage_law, coverage_range

n, m, alpha = 100, 200, 0.1
scores = np.random.default_rng(0).exponential(size=(4000, n + m))
rank = int(np.ceil((n + 1) * (1 - alpha)))
thresholds = np.sort(scores[:, :n])[:, [rank - 1]]
coverages = (scores[:, n:] <= thresholds).mean(axis=1)

print("mean", coverages.mean(), "in theory", rank / (n + 1))
print("95% of splits", np.quantile(coverages, [0.025, 0.975]))

# %% [markdown]
# ## The exact distribution, from `ecpc_core`
#
# `coverage_law` returns the probability of each possible number of covered examples, without simulation.

# %%
print("in theory", coverage_range(n, m, alpha))
empirical_cdf = [np.mean(coverages <= covered / m) for covered in range(m + 1)]
assert np.allclose(empirical_cdf, coverage_law(n, m, alpha).cumsum(), atol=0.03)

# %% [markdown]
# ## Exercise 1: how often does a split undercover?
#
# Return the exact probability that fewer than `target` of the m test examples are covered. Use `coverage_law`.


# %%
def compute_shortfall_risk(target, n, m, alpha):
    # BEGIN SOLUTION
    return coverage_law(n, m, alpha)[:target].sum()
    # END SOLUTION


# %%
assert np.isclose(compute_shortfall_risk(1, n=9, m=1, alpha=0.1), 0.1)
assert abs(compute_shortfall_risk(180, n, m, alpha) - np.mean(coverages < 0.9)) < 0.025, (
    "Exactly 180 is not fewer than 180."
)
print("Correct.")

# %% [markdown]
# ## Exercise 2: how many examples are enough?
#
# Return the first of `sizes` for which the expected range of coverage on 1,000 test examples is at or above `floor`.


# %%
def find_min_size(sizes, floor, alpha):
    # BEGIN SOLUTION
    return next(n for n in sizes if coverage_range(n, 1000, alpha)[0] >= floor)
    # END SOLUTION


# %%
assert find_min_size([30, 100, 300, 1000, 3000], floor=0.85, alpha=0.1) == 300
assert find_min_size([30, 100, 300, 1000, 3000], floor=0.87, alpha=0.1) == 1000
print("Correct.")
