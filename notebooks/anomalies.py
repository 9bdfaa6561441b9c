# %% [markdown]
# ## A score without labels
#
# An example's score is its total distance to the five nearest training examples. We calibrate on a separate sample of
# normal examples. Of the 1,000 new examples, the last 50 are anomalies.

# %%
import numpy as np

from ecpc_core.conformal import AnomalyDetector

rng = np.random.default_rng(0)
train, held_out, new = (rng.normal(size=(n, 2)) for n in (300, 999, 1000))
is_anomaly = np.arange(1000) >= 950
new[is_anomaly] += 3


def compute_scores(rows):
    distances = np.linalg.norm(rows[:, None] - train, axis=2)
    return np.sort(distances)[:, :5].sum(axis=1)


p_values = (1 + (compute_scores(held_out) >= compute_scores(new)[:, None]).sum(axis=1)) / 1000
alarms = p_values <= 0.05
print("false alarms", alarms[~is_anomaly].mean(), "detected", alarms[is_anomaly].mean())

# %% [markdown]
# ## The same with `ecpc_core`

# %%
detector = AnomalyDetector().fit(train).calibrate(held_out)
assert np.array_equal(detector.alarms(new, alpha=0.05), alarms)

# %% [markdown]
# ## Exercise 1: how many alarms are false?
#
# A fraction α of normal examples raise an alarm, and so does a fraction `recall` of anomalies. Anomalies make up a
# fraction `prevalence` of all examples. Return the fraction of alarms that are false.


# %%
def compute_false_discovery_rate(alpha, recall, prevalence):
    # BEGIN SOLUTION
    false_alarms = alpha * (1 - prevalence)
    return false_alarms / (false_alarms + recall * prevalence)
    # END SOLUTION


# %%
assert np.isclose(compute_false_discovery_rate(alpha=0.05, recall=0.95, prevalence=0.05), 0.5)
assert compute_false_discovery_rate(alpha=0.05, recall=1.0, prevalence=0.001) > 0.98
print("Correct.")

# %% [markdown]
# ## Exercise 2: Benjamini-Hochberg
#
# To keep that fraction at most q on average, sort the m p-values and find the largest k with p(k) ≤ q·k / m. Return a
# mask of the examples with the k smallest p-values. It is all False if there is no such k.


# %%
def find_discoveries(p_values, q):
    # BEGIN SOLUTION
    sorted_p = np.sort(p_values)
    significant = sorted_p[sorted_p <= q * np.arange(1, len(sorted_p) + 1) / len(sorted_p)]
    return p_values <= significant.max(initial=0)
    # END SOLUTION


# %%
assert np.array_equal(find_discoveries(np.array([0.07, 0.9, 0.06, 0.01]), q=0.1), [True, False, True, True])
assert np.array_equal(find_discoveries(np.array([0.5, 0.2]), q=0.1), [False, False])
assert np.mean(~is_anomaly[find_discoveries(p_values, q=0.1)]) < np.mean(~is_anomaly[alarms])
print("Correct.")
