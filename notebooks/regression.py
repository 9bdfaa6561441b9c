# %% [markdown]
# ## Refit for every value of y
#
# Add the new point with a candidate y, refit the ridge regression, and rank its residual among all n + 1.

# %%
import numpy as np

from ecpc_core.conformal import FullRidge

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 1))
y = 2 * X[:, 0] + rng.normal(size=30)


def compute_p_value(x, candidate):
    rows, targets = np.vstack([X, x]), np.append(y, candidate)
    weights = np.linalg.solve(rows.T @ rows + np.eye(1), rows.T @ targets)
    residuals = np.abs(targets - rows @ weights)
    return np.mean(residuals >= residuals[-1])


candidates = np.linspace(-4, 6, 501)
p_values = np.array([compute_p_value([0.5], candidate) for candidate in candidates])
print("on a grid", candidates[p_values > 0.1][[0, -1]])

# %% [markdown]
# ## The same with `ecpc_core`
#
# Each residual is linear in y, so the ranks change at only a few values. `FullRidge` finds them without a grid.

# %%
curve = FullRidge(penalty=1.0, intercept=False).fit(X, y).curve([0.5])
print("exactly  ", curve.pieces(alpha=0.1))
assert np.allclose(curve(candidates), p_values)

# %% [markdown]
# ## Exercise 1: the split interval
#
# Return the two endpoints of the split conformal interval around one prediction, given signed held-out residuals.


# %%
def compute_split_interval(prediction, residuals, alpha):
    # BEGIN SOLUTION
    rank = int(np.ceil((len(residuals) + 1) * (1 - alpha)))
    half_width = np.sort(np.abs(residuals))[rank - 1]
    return prediction - half_width, prediction + half_width
    # END SOLUTION


# %%
assert compute_split_interval(10, [1, -4, 2, -3, 0.5, -7, 0], alpha=0.25) == (6, 14)
print("Correct.")

# %% [markdown]
# ## Exercise 2: sets with gaps
#
# A full conformal set can have gaps. Given an increasing grid and a mask of the values in the set, return a list with
# the first and last value of each interval.


# %%
def find_intervals(grid, set_mask):
    # BEGIN SOLUTION
    changes = np.diff(np.concatenate([[0], set_mask, [0]]).astype(int))
    return list(zip(grid[changes[:-1] == 1], grid[changes[1:] == -1], strict=True))
    # END SOLUTION


# %%
assert find_intervals(np.arange(7), np.array([1, 1, 0, 0, 1, 0, 1], dtype=bool)) == [(0, 1), (4, 4), (6, 6)]
assert np.allclose(find_intervals(candidates, p_values > 0.1), curve.pieces(alpha=0.1), atol=0.02)
print("Correct.")
