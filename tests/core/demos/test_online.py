import pytest

from ecpc_core.demos import online


def test_error_band_is_binomial():
    assert online.compute_error_band(0.1)[:, -1].tolist() == [46, 75]  # Binomial(600, 0.1)


def test_error_counts_stay_within_the_band():
    low, high = online.compute_error_band(0.1)[:, -1]
    assert (
        sum(low <= online.simulate_online(online.TeacherConfig(), 0.1, seed).missed.sum() <= high for seed in range(20))
        >= 17
    )


@pytest.mark.parametrize("config", [online.TeacherConfig(delay=150), online.TeacherConfig(every=5)])
def test_weak_teacher_increases_set_size(config):
    assert (
        online.simulate_online(config, 0.1, 0).set_sizes.mean()
        > online.simulate_online(online.TeacherConfig(), 0.1, 0).set_sizes.mean() + 1
    )
