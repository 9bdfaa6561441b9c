import numpy as np
import pytest
from PIL import Image

from ecpc_core import InputError
from ecpc_core.digits.datasets import fashion_test
from ecpc_core.digits.preprocessing.garment import prepare_garment
from ecpc_core.metrics import set_metrics
from ecpc_core.models.pretrained import load_pretrained
from tests.support.fashion import photograph_garment, shade_photo


@pytest.mark.parametrize(
    "transform",
    [
        Image.fromarray,
        lambda item: photograph_garment(item, "white", "navy"),
        lambda item: photograph_garment(item, "#302820", "#e8e0d0"),
        lambda item: photograph_garment(item, "#808080", "#e02020"),
        lambda item: Image.merge("LA", [Image.new("L", (28, 28), 255), Image.fromarray(item)]).resize((200, 200)),
    ],
    ids=["unchanged", "dark on white", "light on dark", "red on grey", "white on transparent"],
)
def test_prepared_garment_is_classified_correctly(transform):
    items = fashion_test()[:60]
    prediction = load_pretrained("fashion").predict([prepare_garment(transform(item)) for item in items.pixels])
    metrics = set_metrics(prediction.sets(0.01), items.labels, range(10))
    assert metrics.coverage >= 0.95
    assert metrics.mean_set_size <= 1.8


def test_prepare_garment_rejects_blank_image():
    with pytest.raises(InputError, match="blank"):
        prepare_garment(photograph_garment(np.zeros((28, 28), np.uint8), "white", "navy"))


@pytest.mark.parametrize("seed", range(8))
def test_prepared_garment_is_independent_of_lighting(seed):
    photo = photograph_garment(fashion_test().pixels[seed], "#e0dcd0", "navy")
    assert np.abs(prepare_garment(shade_photo(photo, seed)) - prepare_garment(photo)).mean() < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_prepare_garment_rejects_unevenly_lit_blank_image(seed):
    with pytest.raises(InputError, match="blank"):
        prepare_garment(shade_photo(Image.new("RGB", (400, 300), "#e0dcd0"), seed))


def test_prepare_garment_accepts_textured_background():
    pixels = np.random.default_rng(0).uniform(60, 255, (200, 200))
    pixels[40:160, 70:130] = 10
    assert prepare_garment(Image.fromarray(pixels.astype(np.uint8)))[4:24, 10:18].min() > 0.8
