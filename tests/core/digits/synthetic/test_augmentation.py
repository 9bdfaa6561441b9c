import pytest
import torch

from ecpc_core.digits.synthetic.augmentation import NOISE_RATE, add_random_noise
from ecpc_core.evidential.training import use_seed


@pytest.fixture(scope="module")
def noise_stds():
    with use_seed(0):
        return add_random_noise(torch.zeros(2000, 1, 28, 28), 0.6).std(dim=(1, 2, 3)).numpy()


def test_noise_is_applied_at_configured_rate(noise_stds):
    assert (noise_stds > 0).mean() == pytest.approx(NOISE_RATE, abs=0.03)


def test_noise_reaches_max_std(noise_stds):
    assert noise_stds.max() == pytest.approx(0.6, abs=0.05)
