# %% [markdown]
# ## One threshold, or one for each class
#
# We calibrate the pretrained clothes model on 4,000 held-out images, and test on 6,000 others.

# %%
import numpy as np

from ecpc_core import MondrianCalibration, load_predictor

model = load_predictor("fashion")
scores, labels = 1 - model.test_prediction.probabilities, model.test_set.labels
calibration, classes = scores[np.arange(4000), labels[:4000]], labels[:4000]
new, true_labels = scores[4000:], labels[4000:]

# %% [markdown]
# With per-class calibration, each label is compared only with the calibration examples of its own class.


# %%
def compute_threshold(scores, alpha=0.1):
    return np.sort(scores)[len(scores) - int(alpha * (len(scores) + 1))]


pooled = new <= compute_threshold(calibration)
mondrian = new <= [compute_threshold(calibration[classes == label]) for label in range(10)]

for label, name in enumerate(model.classes):
    cells = true_labels == label, label
    print(f"{name:10} {pooled[cells].mean():4.0%} -> {mondrian[cells].mean():.0%}")

# %% [markdown]
# ## The same with `ecpc_core`

# %%
by_class = MondrianCalibration(calibration, classes)
assert np.array_equal(by_class.sets(new, np.arange(10), alpha=0.1), mondrian)

# %% [markdown]
# ## Exercise 1: the worst group
#
# `covered` says whether each example's set contains its true label. Return the lowest coverage of any group.


# %%
def compute_min_coverage(covered, groups):
    # BEGIN SOLUTION
    return min(covered[groups == group].mean() for group in np.unique(groups))
    # END SOLUTION


# %%
assert compute_min_coverage(np.array([1, 1, 1, 0, 1]), np.array(["a", "a", "a", "b", "b"])) == 0.5
rows = np.arange(len(true_labels))
assert (
    compute_min_coverage(pooled[rows, true_labels], true_labels)
    < 0.8
    < compute_min_coverage(mondrian[rows, true_labels], true_labels)
)
print("Correct.")

# %% [markdown]
# ## Exercise 2: groups of inputs
#
# A group, such as a hospital, is known before the label, so all labels of an example use the same threshold. Return the
# (m, K) sets for the `new` scores, using the threshold of each row's group. Use `compute_threshold`.


# %%
def predict_group_sets(calibration, calibration_groups, new, new_groups):
    # BEGIN SOLUTION
    thresholds = {
        group: compute_threshold(calibration[calibration_groups == group]) for group in np.unique(calibration_groups)
    }
    return new <= np.array([thresholds[group] for group in new_groups])[:, None]
    # END SOLUTION


# %%
input_groups = scores.argmin(axis=1) % 3
expected = MondrianCalibration(calibration, input_groups[:4000]).sets(new, input_groups[4000:, None], alpha=0.1)
assert np.array_equal(predict_group_sets(calibration, input_groups[:4000], new, input_groups[4000:]), expected)
print("Correct.")
