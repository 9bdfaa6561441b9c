# %% [markdown]
# ## An overconfident model
#
# Naive Bayes treats every pixel as independent evidence, so it is very overconfident. We train it on 600 small digits,
# hold out 600 for calibration, and test on the rest.

# %%
import numpy as np
from sklearn.datasets import load_digits
from sklearn.naive_bayes import MultinomialNB
from sklearn.utils import shuffle

from ecpc_core import Calibration

X, y = shuffle(*load_digits(return_X_y=True), random_state=0)
logits = MultinomialNB().fit(X[:600], y[:600]).predict_log_proba(X)
held_out, test, alpha = np.arange(600, 1200), np.arange(1200, len(y)), 0.02

# %% [markdown]
# ## Softmax sets and conformal sets
#
# A softmax set adds the most likely labels until their probabilities sum to 1 − α. A conformal set includes every label
# whose probability reaches a cutoff, chosen so that a fraction 1 − α of the held-out true labels reach it.

# %%
probabilities = np.exp(logits)
outranked_by = probabilities[:, None, :] > probabilities[:, :, None]
softmax_sets = (outranked_by * probabilities[:, None, :]).sum(axis=2) < 1 - alpha

scores = -logits[held_out, y[held_out]]
rank = int(np.ceil((len(scores) + 1) * (1 - alpha)))
conformal_sets = -logits <= np.sort(scores)[rank - 1]

for name, sets in [("softmax", softmax_sets), ("conformal", conformal_sets)]:
    print(f"{name} sets miss {1 - sets[test, y[test]].mean():.1%}")

# %% [markdown]
# ## The same with `ecpc_core`

# %%
assert np.array_equal(Calibration(scores).sets(-logits, alpha), conformal_sets)

# %% [markdown]
# ## Exercise 1: validity and efficiency
#
# Return the fraction of sets that contain their true label, and the mean set size.


# %%
def evaluate_sets(sets, labels):
    # BEGIN SOLUTION
    return sets[np.arange(len(labels)), labels].mean(), sets.sum(axis=1).mean()
    # END SOLUTION


# %%
example_sets = np.array([[1, 1, 0], [0, 0, 0], [0, 1, 0], [1, 1, 1]], dtype=bool)
assert evaluate_sets(example_sets, [0, 1, 2, 2]) == (0.5, 1.5), "An empty set is a miss, and has size 0."
assert evaluate_sets(conformal_sets[test], y[test])[0] > evaluate_sets(softmax_sets[test], y[test])[0]
print("Correct.")

# %% [markdown]
# ## Exercise 2: temperature
#
# Return the softmax of (n, K) logits divided by a temperature. It must not overflow when the logits are large.


# %%
def compute_softmax(logits, temperature):
    # BEGIN SOLUTION
    odds = np.exp((logits - logits.max(axis=1, keepdims=True)) / temperature)
    return odds / odds.sum(axis=1, keepdims=True)
    # END SOLUTION


# %%
assert np.allclose(compute_softmax(np.log([[0.9, 0.1]]), 2), [[0.75, 0.25]])
assert np.allclose(compute_softmax(np.array([[5000.0, 5000.0]]), 1), 0.5), "Subtract each row's largest logit first."
assert np.array_equal(compute_softmax(logits, 10).argmax(axis=1), logits.argmax(axis=1)), "Keep the top label."
print("Correct.")
