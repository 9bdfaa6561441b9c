# %% [markdown]
# ## Scores that drift
#
# The scores of the true labels start with the same distribution as the calibration scores, and slowly increase.

# %%
import numpy as np

from ecpc_core.conformal import adaptive_conformal

rng = np.random.default_rng(0)
calibration = rng.standard_normal(300)
stream = rng.standard_normal(3000) + np.linspace(0, 1.5, 3000)
alpha = 0.1

# %% [markdown]
# ## Adjust α after every step
#
# A true label is missed when its p-value is at most the working α. With γ = 0, nothing adapts.

# %%
for gamma in (0, 0.01):
    level, missed = alpha, []
    for score in stream:
        missed.append((1 + np.sum(calibration >= score)) / (len(calibration) + 1) <= level)
        level += gamma * (alpha - missed[-1])
    print(f"γ = {gamma}: missed {np.mean(missed):.1%}, and the working α ends at {level:.3f}")

# %% [markdown]
# ## The same with `ecpc_core`

# %%
run = adaptive_conformal(stream, calibration, alpha, gamma)
assert np.array_equal(run.missed, missed)
assert (np.abs(run.miss_rate - alpha) <= run.bound).all()

# %% [markdown]
# ## Exercise 1: the whole proof
#
# Sum the updates. Using only the working α after T steps, return the miss rate over those steps. Since the working α
# stays between −γ and 1 + γ, this rate must approach α.


# %%
def compute_miss_rate(last_level, alpha, gamma, steps):
    # BEGIN SOLUTION
    return alpha - (last_level - alpha) / (gamma * steps)
    # END SOLUTION


# %%
assert np.isclose(compute_miss_rate(level, alpha, gamma, 3000), np.mean(missed))
assert np.isclose(compute_miss_rate(run.levels[50], alpha, gamma, 50), np.mean(missed[:50]))
print("Correct.")

# %% [markdown]
# ## Exercise 2: what the guarantee hides
#
# Return the highest miss rate over any `window` consecutive steps.


# %%
def compute_max_miss_rate(missed, window):
    # BEGIN SOLUTION
    return np.convolve(missed, np.ones(window), "valid").max() / window
    # END SOLUTION


# %%
assert np.isclose(compute_max_miss_rate(np.array([0, 1, 0, 1, 1, 0, 0, 0]), 4), 0.75)
assert np.isclose(compute_max_miss_rate(np.arange(1000) >= 900, 100), 1), (
    "The long-run rate is 10%, but the misses are consecutive."
)
print("Correct.")
