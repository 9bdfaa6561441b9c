from ecpc_core.demos.pool import CLOTHES_MODEL, load_pool, sample_split


def test_calibration_and_test_rows_are_disjoint():
    held_out, test = sample_split(12_000, 10_000, seed=3)
    assert len({*held_out, *test}) == len(load_pool(CLOTHES_MODEL).labels) == 22_000


def test_pool_labels_match_the_dataset():
    pool = load_pool(CLOTHES_MODEL)
    assert (pool.labels == pool.data.held_out.labels).all()
