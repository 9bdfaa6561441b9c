# %% [markdown]
# ## Evidence from a linear network
#
# Three clusters of points, and the simplest evidential network: evidence = exp(x·W + b). With a = evidence + 1 and
# S = Σa, we minimise ln S − ln a_y by gradient descent.

# %%
import numpy as np
import torch
from scipy.special import digamma

from ecpc_core.evidential.decomposition import entropy_parts
from ecpc_core.evidential.losses import evidential_loss
from ecpc_core.evidential.opinion import Opinion

rng = np.random.default_rng(0)
labels = rng.integers(3, size=300)
points = rng.normal(np.array([[-1.1, 1.0], [-0.1, 1.3], [0.9, -1.3]])[labels], 0.6)
inputs, one_hot = np.column_stack([points, np.ones(300)]), np.eye(3)[labels]

weights = np.zeros((3, 3))
for _ in range(300):
    evidence = np.exp(inputs @ weights)
    a = evidence + 1
    loss = np.log(a.sum(axis=1)) - np.log((a * one_hot).sum(axis=1))
    gradient = (1 / a.sum(axis=1, keepdims=True) - one_hot / a) * evidence  # with respect to the outputs
    weights -= 0.5 * inputs.T @ gradient / 300

# %% [markdown]
# ## Two kinds of uncertainty
#
# We test three points: where A and B overlap, in the middle of C, and far from all the data. The last has the lowest
# uncertainty, although the network has never seen anything like it.

# %%
new_evidence = np.exp(np.array([[-0.6, 1.15, 1], [0.9, -1.3, 1], [5, -3.5, 1]]) @ weights)
strength = new_evidence.sum(axis=1, keepdims=True) + 3
mean = (new_evidence + 1) / strength
aleatoric = (mean * (digamma(strength + 1) - digamma(new_evidence + 2))).sum(axis=1)
epistemic = -(mean * np.log(mean)).sum(axis=1) - aleatoric
print("u", (3 / strength[:, 0]).round(4), "aleatoric", aleatoric.round(3), "epistemic", epistemic.round(3))

# %% [markdown]
# ## The same with `ecpc_core`

# %%
assert np.allclose(evidential_loss(torch.tensor(evidence), torch.tensor(labels), "log", kl_weight=0).numpy(), loss)
assert np.allclose(entropy_parts(Opinion(new_evidence)).epistemic, epistemic)

# %% [markdown]
# ## Exercise 1: the input to the KL penalty
#
# The penalty ignores the true label. Given (n, K) evidence and n labels, return the Dirichlet parameters, evidence + 1,
# with the true label's parameter reset to 1. Do not modify the evidence array.


# %%
def remove_true_evidence(evidence, labels):
    # BEGIN SOLUTION
    return 1 + evidence * (1 - np.eye(evidence.shape[1])[labels])
    # END SOLUTION


# %%
example = np.array([[9.0, 2.0, 0.0], [4.0, 0.0, 7.0]])
assert np.array_equal(remove_true_evidence(example, np.array([0, 2])), [[1, 3, 1], [5, 1, 1]])
assert example[0, 0] == 9, "The evidence was changed."
print("Correct.")

# %% [markdown]
# ## Exercise 2: the aleatoric part, by sampling
#
# This is the mean entropy of probabilities drawn from the Dirichlet. Estimate it for one evidence vector, from 20,000
# draws of `rng.dirichlet`.


# %%
def estimate_aleatoric(evidence):
    # BEGIN SOLUTION
    samples = rng.dirichlet(evidence + 1, 20_000)
    return -(samples * np.log(samples)).sum(axis=1).mean()
    # END SOLUTION


# %%
for case in (np.zeros(3), np.array([50.0, 50.0, 0.0]), np.array([8.0, 1.0, 0.0])):
    assert abs(estimate_aleatoric(case) - entropy_parts(Opinion(case)).aleatoric) < 0.01
print("Correct.")
