import numpy as np
import torch

from ecpc_core.digits.datasets import OOD_LABEL, LabeledImages, load_mnist_development
from ecpc_core.digits.preprocessing.normalization import rasterize_strokes
from ecpc_core.digits.recipes import RECIPES
from ecpc_core.digits.synthetic.sampler import EpochSampler, drop_digit_like


def test_epoch_contains_each_family_in_its_ratio():
    recipe = RECIPES["mnist"]
    images, labels = EpochSampler(load_mnist_development()[0][:200], recipe, torch.device("cpu")).sample_epoch()
    counts = {family: round(200 * ratio) for family, ratio in recipe.extras.items()}
    assert images.shape == (200 + sum(counts.values()), 1, 28, 28)
    assert images.isfinite().all()
    assert (labels == OOD_LABEL).sum() == sum(
        count for name, count in counts.items() if not name.endswith(("digits", "ones"))
    )


def test_digit_like_filter_drops_bar_and_keeps_cross():
    bar = [(128, 30), (128, 220)]
    marks = np.stack([rasterize_strokes(strokes) for strokes in ([bar], [bar, [(30, 128), (220, 128)]])])
    pool = LabeledImages((marks * 255).astype(np.uint8), np.full(2, OOD_LABEL))
    assert np.array_equal(drop_digit_like(pool, load_mnist_development()[1]).pixels, pool.pixels[1:])
