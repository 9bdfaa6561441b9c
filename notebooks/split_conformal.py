# %% [markdown]
# ## A model and held-out examples
#
# The pretrained clothes model stores its outputs on held-out images. We calibrate on 500 of them, and test on the rest.

# %%
import numpy as np

from ecpc_core import Calibration, load_predictor

model = load_predictor("fashion")
scores = 1 - model.test_prediction.probabilities
labels, n, alpha = model.test_set.labels, 500, 0.02

# %% [markdown]
# ## Score, sort, threshold, set
#
# The new example counts too, so the rank is computed among n + 1 scores.

# %%
true_scores = scores[np.arange(n), labels[:n]]
rank = int(np.ceil((n + 1) * (1 - alpha)))
threshold = np.sort(true_scores)[rank - 1]
sets = scores[n:] <= threshold

print("coverage", sets[np.arange(len(sets)), labels[n:]].mean())
print("mean set size", sets.sum(axis=1).mean())

# %% [markdown]
# ## The same with `ecpc_core`

# %%
assert np.array_equal(Calibration(true_scores).sets(scores[n:], alpha), sets)

# %% [markdown]
# ## Exercise 1: a threshold for any n
#
# The code above fails when there are too few examples for α, because the rank then exceeds n. Write a threshold that
# includes every label in that case.


# %%
def compute_threshold(true_scores, alpha):
    # BEGIN SOLUTION
    rank = int(np.ceil((len(true_scores) + 1) * (1 - alpha)))
    return np.append(np.sort(true_scores), np.inf)[rank - 1]
    # END SOLUTION


# %%
assert compute_threshold([0.3, 0.1, 0.2], 0.25) == 0.3
assert compute_threshold(np.arange(1, 21), 0.1) == 19, "Take the rank among n + 1, and round it up."
assert compute_threshold([0.3, 0.1, 0.2], 0.1) == np.inf, "With too few examples, nothing can be ruled out."
print("Correct.")

# %% [markdown]
# ## Exercise 2: the proof, by counting
#
# Each of n + 1 exchangeable scores is equally likely to be the new one. Treat each in turn as the new score, with the
# other n as calibration scores, and return the fraction that are covered. Use `compute_threshold`.


# %%
def compute_coverage(all_scores, alpha):
    # BEGIN SOLUTION
    others = (np.delete(all_scores, new) for new in range(len(all_scores)))
    return np.mean([score <= compute_threshold(rest, alpha) for score, rest in zip(all_scores, others, strict=True)])
    # END SOLUTION


# %%
cauchy_scores = np.random.default_rng(0).standard_cauchy(21)
assert np.isclose(compute_coverage(cauchy_scores, 0.1), 19 / 21), "It is k / (n + 1), whatever the scores are."
assert compute_coverage(np.ones(21), 0.1) == 1, "A score that ties with the threshold is covered."
print("Correct.")
