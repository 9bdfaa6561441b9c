import pytest

from ecpc_core.demos import regression


@pytest.mark.parametrize("noise", regression.NOISES)
def test_only_conformal_intervals_are_valid_under_misspecification(noise):
    for name, result in regression.evaluate_methods(60, noise, 0.1).items():
        is_valid = result.coverage.mean + 1.5 * result.coverage.error >= 0.9
        assert is_valid == (name != "Bayesian" or noise == "assumed")


def test_disconnected_set_example_has_two_intervals():
    assert len(regression.compute_curve(1.25, 10, "assumed", 5).pieces(0.1)) == 2
