import numpy as np
import pytest

from ecpc_core import InputError
from ecpc_core.digits.preprocessing.normalization import rasterize_strokes

SEVEN = np.array([(0, 0), (35, 0), (14, 70)])


def test_rasterized_strokes_are_invariant_to_scale_and_translation():
    image = rasterize_strokes([SEVEN])
    assert np.abs(image - rasterize_strokes([3 * SEVEN + 25])).mean() < 0.003


def test_rasterized_strokes_are_20_pixels_high():
    assert (rasterize_strokes([SEVEN]).max(axis=1) > 0.2).sum() == 20


def test_rasterized_strokes_are_centered_by_mass():
    image = rasterize_strokes([SEVEN])
    center = [image.sum(axis=axis) @ np.arange(28) / image.sum() for axis in (0, 1)]
    assert center == pytest.approx([14, 14], abs=0.5)


def test_single_point_is_not_enlarged():
    assert 2 < rasterize_strokes([[(7, 200)]]).sum() < 8


@pytest.mark.parametrize("strokes", [[], [[]], [[(1, 2, 3)]], [[1, 2]], [[(1, np.nan)]], [[("a", "b")]]])
def test_invalid_strokes_are_rejected(strokes):
    with pytest.raises(InputError):
        rasterize_strokes(strokes)
