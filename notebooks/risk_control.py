# %% [markdown]
# ## Images of four digits
#
# We group a logistic regression's test digits into 2,500 images. A digit's score is 1 minus its highest probability in
# any of the four positions.

# %%
import numpy as np

from ecpc_core import load_predictor
from ecpc_core.conformal import RiskControl, false_negative_rates

model = load_predictor("mnist-logistic")
scores = 1 - model.test_prediction.probabilities.reshape(2500, 4, 10).max(axis=1)
present = (model.test_set.labels.reshape(2500, 4, 1) == np.arange(10)).any(axis=1)
thresholds, alpha, n = np.linspace(0, 1, 201), 0.03, 500

# %% [markdown]
# ## The smallest safe threshold
#
# The loss of an image is the fraction of its digits that score above λ. We calibrate on the first 500 images, plus one
# imaginary image with a loss of 1.

# %%
missed = present[:, :, None] & (scores[:, :, None] > thresholds)
losses = missed.sum(axis=1) / present.sum(axis=1, keepdims=True)
index = np.argmax((losses[:n].sum(axis=0) + 1) / (n + 1) <= alpha)
print(f"λ = {thresholds[index]:.3f} misses {losses[n:, index].mean():.1%} of the digits in new images")

# %% [markdown]
# ## The same with `ecpc_core`

# %%
control = RiskControl(false_negative_rates(scores[:n], present[:n], thresholds), thresholds)
assert control.threshold(alpha) == thresholds[index]

# %% [markdown]
# ## Exercise 1: a loss of your own
#
# Some digits matter more than others. Given a cost for each label, return each image's loss at one threshold: the cost
# of its missed digits, as a fraction of the cost of all its digits.


# %%
def compute_weighted_loss(scores, present, costs, threshold):
    # BEGIN SOLUTION
    return (present & (scores > threshold)) @ costs / (present @ costs)
    # END SOLUTION


# %%
example = np.array([[0.2, 0.9, 0.9]]), np.array([[True, True, False]])
assert np.allclose(compute_weighted_loss(*example, np.array([1, 3, 5]), 0.5), [0.75])
assert np.allclose(compute_weighted_loss(scores, present, np.ones(10), thresholds[index]), losses[:, index])
print("Correct.")

# %% [markdown]
# ## Exercise 2: a loss that does not qualify
#
# Return the fraction of the labels in one image's set that are wrong, or 0 for an empty set. The check shows that this
# can increase with λ, so the guarantee does not apply to it.


# %%
def compute_false_fraction(scores, present, threshold):
    # BEGIN SOLUTION
    set_mask = scores <= threshold
    return (set_mask & ~present).sum() / max(set_mask.sum(), 1)
    # END SOLUTION


# %%
image = np.array([0.1, 0.4, 0.7]), np.array([True, False, True])
assert np.allclose(
    [compute_false_fraction(*image, threshold) for threshold in (0, 0.2, 0.5, 0.8)], [0, 0, 1 / 2, 1 / 3]
)
print("Correct.")
