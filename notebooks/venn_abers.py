# %% [markdown]
# ## Fit isotonic regression twice
#
# The model's outputs increase with the probability of outcome 1, but are not calibrated. Add the new output with each
# outcome in turn, fit an isotonic regression, and read off the fitted value at the new output.

# %%
import numpy as np
from scipy.optimize import isotonic_regression

from ecpc_core.conformal import VennAbers

rng = np.random.default_rng(0)
outputs = rng.random(200)
outcomes = (rng.random(200) < outputs**3).astype(int)


def fit_isotonic(new, hypothesis):
    order = np.argsort(np.append(outputs, new))
    fitted = isotonic_regression(np.append(outcomes, hypothesis)[order]).x
    return fitted[order == len(outputs)].item()


low, high = fit_isotonic(0.8, 0), fit_isotonic(0.8, 1)
print(f"output 0.8, true probability {0.8**3:.2f}; Venn-Abers: {low:.2f}, {high:.2f}")

# %% [markdown]
# ## The same with `ecpc_core`, which computes every answer at once

# %%
pair = VennAbers(outputs, outcomes).predict([0.8])
assert np.allclose([pair.low, pair.high], [[low], [high]])

# %% [markdown]
# ## Exercise 1: a single probability
#
# If the outcome is 1, the regret of predicting p instead of p₁ is ln(p₁ / p). If it is 0, the regret is
# ln((1 − p₀) / (1 − p)). Return the p that makes the two regrets equal.


# %%
def merge_probabilities(low, high):
    # BEGIN SOLUTION
    return high / (1 - low + high)
    # END SOLUTION


# %%
assert np.isclose(merge_probabilities(0.3, 0.3), 0.3)
assert np.isclose(merge_probabilities(0.0, 0.5), 1 / 3)
assert np.isclose(merge_probabilities(low, high), pair.merged()[0])
print("Correct.")

# %% [markdown]
# ## Exercise 2: calibration error
#
# Group the examples by their predicted probability. Return the mean, over examples, of the distance between that
# probability and the fraction of the group whose outcome was 1.


# %%
def compute_calibration_error(probabilities, outcomes):
    # BEGIN SOLUTION
    return np.mean([abs(p - outcomes[probabilities == p].mean()) for p in probabilities])
    # END SOLUTION


# %%
assert np.isclose(compute_calibration_error(np.array([0.9, 0.9, 0.9, 0.2]), np.array([1, 0, 1, 0])), 0.225)
sorted_outcomes = outcomes[np.argsort(outputs)]
assert np.isclose(compute_calibration_error(isotonic_regression(sorted_outcomes).x, sorted_outcomes), 0), (
    "This is why the guarantee holds."
)
print("Correct.")
