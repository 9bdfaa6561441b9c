# %% [markdown]
# ## Probabilities for images of clothes
#
# We calibrate on half of the pretrained model's 10,000 test images, and test on the other half.

# %%
import numpy as np

from ecpc_core import Calibration, load_predictor
from ecpc_core.conformal import aps

model = load_predictor("fashion")
p, labels = model.test_prediction.probabilities, model.test_set.labels
alpha, n, is_hard = 0.05, 5000, p[5000:].max(axis=1) < 0.9

# %% [markdown]
# ## The APS score
#
# Add up the probabilities of all more likely labels, plus a random fraction of the label's own. Then calibrate as
# usual, and check the hard images separately.

# %%
fraction = 1 - np.random.default_rng(0).random((len(p), 1))
adaptive = (p[:, None, :] * (p[:, None, :] > p[:, :, None])).sum(axis=2) + fraction * p

for name, scores in (("hinge", 1 - p), ("APS", adaptive)):
    true_scores = scores[np.arange(n), labels[:n]]
    sets = scores[n:] <= np.sort(true_scores)[int(np.ceil((n + 1) * (1 - alpha))) - 1]
    covered = sets[np.arange(n), labels[n:]]
    print(f"{name}: all {covered.mean():.1%}, hard {covered[is_hard].mean():.1%}, size {sets.sum() / n:.2f}")

# %% [markdown]
# ## The same with `ecpc_core`

# %%
aps_scores = aps(p, np.random.default_rng(0))
assert np.array_equal(Calibration(aps_scores[np.arange(n), labels[:n]]).sets(aps_scores[n:], alpha), sets)

# %% [markdown]
# ## Exercise 1: RAPS
#
# Return the RAPS scores of one image, without the random term: the total probability of the more likely labels, plus
# `penalty` for each of them.


# %%
def compute_raps_scores(probabilities, penalty):
    # BEGIN SOLUTION
    outranked_by = probabilities[None, :] > probabilities[:, None]
    return outranked_by @ (probabilities + penalty)
    # END SOLUTION


# %%
assert np.allclose(compute_raps_scores(np.array([0.1, 0.6, 0.3]), penalty=0), [0.9, 0, 0.6])
assert np.allclose(compute_raps_scores(np.array([0.1, 0.6, 0.3]), penalty=0.5), [1.9, 0, 1.1])
print("Correct.")

# %% [markdown]
# ## Exercise 2: size-stratified coverage
#
# Return a dictionary that maps each set size that occurs to the coverage of the sets of that size.


# %%
def compute_coverage_by_size(sets, labels):
    # BEGIN SOLUTION
    sizes, covered = sets.sum(axis=1), sets[np.arange(len(sets)), labels]
    return {size: covered[sizes == size].mean() for size in set(sizes.tolist())}
    # END SOLUTION


# %%
example_sets = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 0]], dtype=bool)
assert compute_coverage_by_size(example_sets, np.array([0, 0, 1, 2])) == {0: 0, 1: 0.5, 2: 1}
print("Correct.", compute_coverage_by_size(sets, labels[n:]))
