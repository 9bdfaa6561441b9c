# %% [markdown]
# ## From evidence to a Dirichlet
#
# Add 1 to each label's evidence to get the Dirichlet's parameters. Their sum is its strength.

# %%
import numpy as np

from ecpc_core.evidential.opinion import Opinion

evidence = np.array([[0, 0, 0], [40, 40, 40], [12, 2, 1]])
strength = (evidence + 1).sum(axis=1)
means = (evidence + 1) / strength[:, None]
uncertainty = 3 / strength

# %% [markdown]
# Ignorance and conflict have the same mean. The spread of the samples distinguishes them.

# %%
rng = np.random.default_rng(0)
for row, name in enumerate(["ignorance", "conflict", "a cat"]):
    std = rng.dirichlet(evidence[row] + 1, size=5000).std(axis=0)
    print(name, means[row].round(2), std.round(2), uncertainty[row].round(2))

# %% [markdown]
# ## The same with `ecpc_core`

# %%
opinion = Opinion(evidence)
assert np.allclose(opinion.probabilities, means)
assert np.allclose(opinion.uncertainty, uncertainty)

# %% [markdown]
# ## Exercise 1: back to the evidence
#
# The mean and the uncertainty together determine the evidence. Return the evidence for one input.


# %%
def recover_evidence(mean, uncertainty):
    # BEGIN SOLUTION
    return np.asarray(mean) * len(mean) / uncertainty - 1
    # END SOLUTION


# %%
assert np.allclose(recover_evidence(means[2], uncertainty[2]), [12, 2, 1])
assert np.allclose(recover_evidence([0.875, 0.125], 0.25), [6, 0]), "The number of labels need not be 3."
print("Correct.")

# %% [markdown]
# ## Exercise 2: the set
#
# The score is 1 − mean. Given the calibration scores, return a mask of the labels in the set for one input. With no
# evidence, is the set empty or full? It depends on α.


# %%
def predict_set(evidence, true_scores, alpha):
    # BEGIN SOLUTION
    scores = 1 - (np.asarray(evidence) + 1) / (np.sum(evidence) + len(evidence))
    p_values = (1 + (true_scores >= scores[:, None]).sum(axis=1)) / (len(true_scores) + 1)
    return p_values > alpha
    # END SOLUTION


# %%
true_scores = rng.beta(1, 4, size=999)
assert np.array_equal(predict_set([12, 2, 1], true_scores, 0.1), [True, False, False])
assert np.array_equal(predict_set([0, 0, 0], true_scores, 0.1), [False, False, False])
assert np.array_equal(predict_set([0, 0, 0], true_scores, 0.002), [True, True, True])
print("Correct.")
