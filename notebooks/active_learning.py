# %% [markdown]
# ## Query when the two p-values are close
#
# A label's score is the distance to the nearest labelled point of that class, divided by the distance to the other
# class. We start with ten labelled points, calibrate on 99, and treat the rest as a stream.

# %%
import numpy as np

from ecpc_core.conformal import NeighbourRatio, query_stream

points = np.random.default_rng(0).normal(size=(400, 2))
labels = (points.sum(axis=1) > 0).astype(int)
distances = np.linalg.norm(points[:, None] - points, axis=2)
np.fill_diagonal(distances, np.inf)
labeled, held_out = np.arange(10), np.arange(10, 109)

for row in range(109, 400):
    nearest = np.array([distances[labeled[labels[labeled] == y]].min(0) for y in (0, 1)])
    scores = nearest / nearest[::-1]
    counts = (scores[labels[held_out], held_out] >= scores[:, [row]]).sum(axis=1)
    if np.ptp(counts) / 100 < 0.1:
        labeled = np.append(labeled, row)
print("queried", len(labeled) - 10, "of 291 points")

# %% [markdown]
# ## The same with `ecpc_core`
#
# `get_label` takes an index into the stream and returns its label. In practice, it could ask a person.

# %%
start, calibration = (points[:10], labels[:10]), (points[10:109], labels[10:109])
get_label = labels[109:].item
queries = query_stream(NeighbourRatio(), start, calibration, points[109:], get_label)
assert [109 + query.position for query in queries] == labeled[10:].tolist()

# %% [markdown]
# ## Exercise 1: the gap, for any number of labels
#
# From (n, K) p-values, return each row's largest minus its second largest.


# %%
def compute_gaps(p_values):
    # BEGIN SOLUTION
    sorted_p = np.sort(p_values, axis=1)
    return sorted_p[:, -1] - sorted_p[:, -2]
    # END SOLUTION


# %%
assert np.allclose(compute_gaps(np.array([[0.1, 0.9, 0.5], [0.3, 0.01, 0.3]])), [0.4, 0])
print("Correct.")

# %% [markdown]
# ## Exercise 2: when to stop
#
# `errors` contains the error after each query. Return the first number of queries at which the mean of the last
# `window` errors differs from the mean of the previous `window` by less than `tolerance`, or None.


# %%
def find_stopping_point(errors, tolerance, window):
    # BEGIN SOLUTION
    for count in range(2 * window, len(errors) + 1):
        previous, latest = np.reshape(errors[count - 2 * window : count], (2, window)).mean(axis=1)
        if abs(latest - previous) < tolerance:
            return count
    return None
    # END SOLUTION


# %%
errors = [0.5, 0.5, 0.3, 0.2, 0.1, 0.1, 0.1, 0.1]
assert find_stopping_point(errors, tolerance=0.01, window=1) == 2, "A single flat step stops it too early."
assert find_stopping_point(errors, tolerance=0.01, window=2) == 8
assert find_stopping_point(errors, tolerance=0.01, window=3) is None
print("Correct.")
