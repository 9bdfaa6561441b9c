# %% [markdown]
# ## Score every point, including the new one
#
# A point's score is its distance to the nearest point with the same label, divided by its distance to the nearest
# point with a different label.

# %%
import numpy as np

from ecpc_core.conformal import FullNeighbours

rng = np.random.default_rng(0)
labels = rng.integers(0, 3, size=30)
points = rng.normal(size=(30, 2)) + 2.5 * np.eye(3, 2)[labels]
new = np.array([1.5, 0.5])


def compute_scores(points, labels):
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    np.fill_diagonal(distances, np.inf)
    same_label = labels[:, None] == labels
    nearest_same = np.where(same_label, distances, np.inf).min(axis=1)
    return nearest_same / np.where(same_label, np.inf, distances).min(axis=1)


# %% [markdown]
# ## Try each label

# %%
p_values = []
for label in range(3):
    scores = compute_scores(np.vstack([points, new]), np.append(labels, label))
    p_values.append(np.mean(scores >= scores[-1]))
print(np.round(p_values, 3))

# %% [markdown]
# ## The same with `ecpc_core`, which updates the scores incrementally

# %%
full = FullNeighbours(k=1).fit(points, labels)
assert np.allclose(full.predict([new]).p_values, p_values)

# %% [markdown]
# ## Exercise 1: the proof, by counting
#
# Treat each point in turn as the new one, with its true label, and return all the p-values. One call to
# `compute_scores` is enough. Why?


# %%
def compute_true_p_values(points, labels):
    # BEGIN SOLUTION
    scores = compute_scores(points, labels)
    return (scores >= scores[:, None]).mean(axis=1)
    # END SOLUTION


# %%
expected = FullNeighbours(k=1).fit(points[1:], labels[1:]).predict(points[:1]).p_values[0, labels[0]]
assert np.isclose(compute_true_p_values(points, labels)[0], expected)
assert all(np.mean(compute_true_p_values(points, labels) <= alpha) <= alpha for alpha in (0.05, 0.1, 0.3))
print("Correct.")

# %% [markdown]
# ## Exercise 2: the cross-conformal guarantee
#
# With n examples in K equal folds, the bound is 1 − 2α − 2(1 − α)(K − 1) / (n + K). Return the smallest n that is a
# multiple of K and for which the bound reaches `target`.


# %%
def find_min_sample_size(target, folds, alpha):
    # BEGIN SOLUTION
    n = folds
    while 1 - 2 * alpha - 2 * (1 - alpha) * (folds - 1) / (n + folds) < target:
        n += folds
    return n
    # END SOLUTION


# %%
assert find_min_sample_size(0.5, folds=5, alpha=0.1) == 20
assert find_min_sample_size(0.75, folds=5, alpha=0.1) == 140
print("Correct.")
