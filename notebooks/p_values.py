# %% [markdown]
# ## Scores of held-out images
#
# We calibrate the pretrained clothes model on 999 images, and test on 2,000 others.

# %%
import numpy as np

from ecpc_core import Calibration, load_predictor

model = load_predictor("fashion")
scores, labels = 1 - model.test_prediction.probabilities, model.test_set.labels
calibration = scores[np.arange(999), labels[:999]]
new, true_labels = scores[-2000:], labels[-2000:]

# %% [markdown]
# ## A p-value is a rank
#
# Count the calibration scores that are at least as large, plus the new one itself. One table of p-values then gives the
# sets for every α.

# %%
p_values = (1 + (calibration >= new[:, :, None]).sum(axis=2)) / (len(calibration) + 1)

for alpha in (0.01, 0.05, 0.2):
    print(alpha, "misses", np.mean(p_values[np.arange(2000), true_labels] <= alpha))

# %% [markdown]
# ## The same with `ecpc_core`

# %%
assert np.array_equal(Calibration(calibration).p_values(new), p_values)

# %% [markdown]
# ## Exercise 1: credibility and confidence
#
# From one example's p-values, return its credibility and its confidence.


# %%
def summarize_p_values(p_values):
    # BEGIN SOLUTION
    second, first = np.sort(p_values)[-2:]
    return first, 1 - second
    # END SOLUTION


# %%
assert summarize_p_values([0.25, 0.5, 0.125]) == (0.5, 0.75)
assert summarize_p_values([0.03125, 0.0625]) == (0.0625, 0.96875), "High confidence, low credibility."
print("Correct.")

# %% [markdown]
# ## Exercise 2: smoothing
#
# Return the p-value of one score when only a fraction τ of the ties counts. The new score ties with itself.


# %%
def compute_smoothed_p_value(calibration, score, tau):
    # BEGIN SOLUTION
    return (np.sum(calibration > score) + tau * (np.sum(calibration == score) + 1)) / (len(calibration) + 1)
    # END SOLUTION


# %%
assert compute_smoothed_p_value(np.array([1, 2, 2, 3]), 2, tau=0.5) == 0.5
rng = np.random.default_rng(0)
samples = [compute_smoothed_p_value(rng.integers(0, 2, 9), rng.integers(0, 2), rng.random()) for _ in range(4000)]
assert abs(np.mean(np.less_equal(samples, 0.2)) - 0.2) < 0.03, "Even scores of 0 and 1 should give uniform p-values."
print("Correct.")
