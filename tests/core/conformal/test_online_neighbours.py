import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ecpc_core.conformal import neighbours
from ecpc_core.conformal.full import FullNeighbours
from ecpc_core.conformal.online_neighbours import online_neighbours
from tests.support.conformal_data import make_random_schedule


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 25), st.integers(1, 3), st.sampled_from([3, 1000]))
def test_p_values_match_refitting_at_every_step(seed, length, k, grid):
    rng = np.random.default_rng(seed)
    points, labels = rng.integers(grid, size=(length, 2)), rng.choice(list("abc"), length)
    schedule = make_random_schedule(rng, length)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "BLOCK_SIZE", 100)
        stream = online_neighbours(points, labels, k, known_from=schedule, smoothed=False)
    for step in range(length):
        full = FullNeighbours(k).fit(points[schedule <= step], labels[schedule <= step], classes=labels)
        assert (stream.p_values[step] == full.predict(points[[step]]).p_values[0]).all()


def test_smoothed_p_values_are_iid_uniform_with_ties():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1500)
    prediction = online_neighbours((rng.normal(size=(1500, 2)) + labels[:, None]).round(1), labels, seed=1)
    p_values = prediction.p_values[np.arange(1500), labels]
    assert 0 < p_values.min() <= p_values.max() <= 1
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert stats.pearsonr(p_values[1:], p_values[:-1]).pvalue > 0.01
