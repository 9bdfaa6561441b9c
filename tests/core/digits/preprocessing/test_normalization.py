import numpy as np
import pytest

from ecpc_core import InputError
from ecpc_core.digits.splits import pictures_of
from ecpc_core.models.pretrained import load_pretrained


def test_logits_are_independent_of_array_type_and_layout():
    model = load_pretrained("mnist-logistic")
    images = pictures_of(model).test[:3].images.round()
    read_only = np.broadcast_to(images, images.shape)
    negative_strides = images[:, ::-1].copy()[:, ::-1]
    for variant in (images.tolist(), images.astype(float), images.astype(bool), read_only, negative_strides):
        assert np.array_equal(model.logits(variant), model.logits(images))


def test_empty_batch_gives_empty_logits():
    assert load_pretrained("mnist-logistic").logits(np.zeros((0, 28, 28), np.float32)).shape == (0, 10)


@pytest.mark.parametrize(("pixel", "message"), [(np.nan, "NaN"), (-np.inf, "infinite"), (255, "Divide by 255")])
def test_predict_rejects_invalid_pixel(pixel, message):
    images = np.zeros((3, 28, 28), np.float32)
    images[2, 5, 5] = pixel
    with pytest.raises(InputError, match=message):
        load_pretrained("mnist-logistic").predict(images)
