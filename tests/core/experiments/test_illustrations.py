import pytest

from ecpc_core.digits.datasets import mnist_test
from ecpc_core.experiments.illustrations import build_rotation_strip


@pytest.mark.parametrize("batch_index", [0, 2**31 - 1])
def test_strip_rotates_the_requested_digit(batch_index):
    index, images = build_rotation_strip(8, batch_index)
    assert mnist_test().labels[index] == 8
    assert images[4] == pytest.approx(mnist_test()[[index]].images[0, ::-1, ::-1])
