# %% [markdown]
# ## Rank each example among those before it
#
# A fixed model scores a stream, and each true label's score is added to the calibration scores once it is known.
# Counting a random fraction τ of the ties makes the p-values exactly uniform from the first step.

# %%
import numpy as np

from ecpc_core.conformal import online_p_values

rng = np.random.default_rng(0)
scores, tau = rng.exponential(size=1000), rng.random(1000)

greater_counts = np.array([np.sum(scores[:t] > scores[t]) for t in range(1000)])
counts = np.arange(1, 1001)
errors = (greater_counts + tau) / counts <= 0.1
print("errors after 10, 100 and 1,000 steps:", errors.cumsum()[[9, 99, 999]])

# %% [markdown]
# ## The same with `ecpc_core`
#
# Without smoothing, τ is 1.

# %%
assert np.allclose(online_p_values(scores, smoothed=False), (greater_counts + 1) / counts)

# %% [markdown]
# ## Exercise 1: a slow teacher
#
# Each label now arrives `delay` steps late. Return the unsmoothed p-values, using only the scores known at each step.


# %%
def compute_delayed_p_values(scores, delay):
    # BEGIN SOLUTION
    histories = (scores[: max(t - delay, 0)] for t in range(len(scores)))
    return np.array(
        [(np.sum(past >= score) + 1) / (len(past) + 1) for past, score in zip(histories, scores, strict=True)]
    )
    # END SOLUTION


# %%
expected = online_p_values(scores, known_from=np.arange(1000) + 21, smoothed=False)
assert np.allclose(compute_delayed_p_values(scores, 20), expected), "With a delay of 0, step t knows steps 0 to t − 1."
print("Correct.")

# %% [markdown]
# ## Exercise 2: is this run unusual?
#
# With immediate labels, errors are independent and each has probability α. Return the number of standard deviations by
# which the error count exceeds its mean.


# %%
def compute_z_score(errors, alpha):
    # BEGIN SOLUTION
    return (np.sum(errors) - alpha * len(errors)) / np.sqrt(len(errors) * alpha * (1 - alpha))
    # END SOLUTION


# %%
assert np.isclose(compute_z_score(np.arange(100) < 16, alpha=0.1), 2)
assert abs(compute_z_score(errors, alpha=0.1)) < 3
print("Correct.")
