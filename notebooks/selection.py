# %% [markdown]
# ## Feature selection by strangeness
#
# Three columns carry different amounts of information about a label of −1 or 1. A column's strangeness is its
# within-class variance, as a fraction of its total variance.

# %%
import numpy as np

from ecpc_core.conformal import choose_models, feature_strangeness

rng = np.random.default_rng(0)
signs = rng.choice([-1, 1], 400)
columns = rng.normal(size=(400, 3)) + np.outer(signs, [0.1, 2, 1])

means = np.array([columns[signs == sign].mean(axis=0) for sign in (-1, 1)])
strangeness = ((columns - means[(signs + 1) // 2]) ** 2).mean(0) / columns.var(0)
print("strangeness", strangeness.round(2))

# %% [markdown]
# ## Model selection by the critical ε
#
# Now treat each column as the output of one model. A margin is the output in favour of a label, and ε is the fraction
# of validation margins that are no larger. The label with the smallest ε is rejected.

# %%
margins, new = columns * signs[:, None], np.array([0.3, -0.4, 1.5])
epsilons = np.array([(margins <= sign * new).mean(axis=0) for sign in (-1, 1)]).T
model, rejected = np.unravel_index(epsilons.argmin(), epsilons.shape)
print("model", model, "rejects the label", (-1, 1)[rejected])

# %% [markdown]
# ## The same with `ecpc_core`

# %%
assert np.allclose(feature_strangeness(columns, signs), strangeness)
assert np.allclose(choose_models(columns, signs, [new]).epsilons[0], epsilons)

# %% [markdown]
# ## Exercise 1: correct for the selection
#
# Given one label's ε in each model and the number n of validation examples, return a valid p-value.


# %%
def compute_valid_p_value(epsilons, n):
    # BEGIN SOLUTION
    return min(1, len(epsilons) * (n * np.min(epsilons) + 1) / (n + 1))
    # END SOLUTION


# %%
assert np.isclose(compute_valid_p_value([0.0, 0.5], n=9), 0.2), "The new example counts too, and so does each model."
assert np.allclose(
    [compute_valid_p_value(row, 400) for row in epsilons.T], choose_models(columns, signs, [new]).p_values
)
assert compute_valid_p_value([0.6, 0.7], n=10) == 1
print("Correct.")

# %% [markdown]
# ## Exercise 2: the error rate without the correction
#
# Suppose that M models give the true label independent, uniform p-values, and you use the smallest. Return the
# probability that you rule out the true label at level α.


# %%
def compute_error_rate(alpha, model_count):
    # BEGIN SOLUTION
    return 1 - (1 - alpha) ** model_count
    # END SOLUTION


# %%
assert abs(compute_error_rate(0.05, model_count=9) - np.mean(rng.random((20_000, 9)).min(axis=1) <= 0.05)) < 0.015
assert compute_error_rate(0.05 / 9, model_count=9) <= 0.05, "Dividing α by M is the Bonferroni correction."
print("Correct.")
