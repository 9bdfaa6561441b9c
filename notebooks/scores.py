# %% [markdown]
# ## Two scores for one model
#
# The hinge score is 1 − a label's probability. The margin score is the highest other probability minus its own.

# %%
import numpy as np

from ecpc_core import Calibration
from ecpc_core.conformal import hinge, margin

rng = np.random.default_rng(0)
probabilities = rng.dirichlet(np.full(6, 0.3), size=4000)
labels = rng.multinomial(1, probabilities).argmax(axis=1)

second, first = np.sort(probabilities)[:, -2:].T[:, :, None]
best_other = np.where(probabilities == first, second, first)
numpy_scores = {"hinge": 1 - probabilities, "margin": best_other - probabilities}

# %% [markdown]
# Both have the coverage guarantee. Hinge gives smaller sets on average, and margin gives more single-label sets.

# %%
for name, scores in numpy_scores.items():
    calibration = Calibration(scores[np.arange(2000), labels[:2000]])
    sets = calibration.sets(scores[2000:], alpha=0.1)
    coverage, sizes = sets[np.arange(2000), labels[2000:]].mean(), sets.sum(axis=1)
    print(name, coverage, sizes.mean(), np.mean(sizes == 1))

# %% [markdown]
# ## The same with `ecpc_core`

# %%
assert np.allclose(hinge(probabilities), numpy_scores["hinge"])
assert np.allclose(margin(probabilities), numpy_scores["margin"])

# %% [markdown]
# ## Exercise 1: false labels
#
# Return the mean number of false labels in a set. This is the criterion OE, for "observed excess".


# %%
def count_false_labels(sets, labels):
    # BEGIN SOLUTION
    return np.mean(sets.sum(axis=1) - sets[np.arange(len(labels)), labels])
    # END SOLUTION


# %%
example_sets = np.array([[1, 1, 0], [0, 0, 0], [0, 1, 0], [1, 1, 1]], dtype=bool)
assert count_false_labels(example_sets, [0, 1, 2, 2]) == 1.0, "In a set that misses, every label is false."
assert count_false_labels(example_sets, [0, 1, 1, 2]) == 0.75
print("Correct.")

# %% [markdown]
# ## Exercise 2: another score, the same sets
#
# Return a score that differs from hinge, and is larger than 1 for unlikely labels, yet gives exactly the same sets.


# %%
def compute_equivalent_score(probabilities):
    # BEGIN SOLUTION
    return -np.log(probabilities)
    # END SOLUTION


# %%
assert np.max(compute_equivalent_score(probabilities)) > 1
set_masks = [
    Calibration(scores[np.arange(2000), labels[:2000]]).sets(scores[2000:], alpha=0.1)
    for scores in (compute_equivalent_score(probabilities), hinge(probabilities))
]
assert np.array_equal(*set_masks), "The score must preserve the order of hinge."
print("Correct.")
