import pytest
from PIL import ImageEnhance, ImageOps

from ecpc_core.models.storage import write_zip
from ecpc_core.photos.dataset import load_dataset
from ecpc_core.photos.feature_extraction import extract_features
from ecpc_core.photos.training import train_on_features
from tests.support.photos import encode_image, load_photo, make_photo_files, read_photo


@pytest.fixture(scope="session")
def extracted():
    """Features of 50 photos per class, plus one mislabeled photo, near-duplicates and unreadable files."""
    duplicates = {
        "glass/copy.webp": read_photo("glass", 7),
        "glass/small.jpg": encode_image(load_photo("glass", 14).reduce(2), quality=60),
        "glass/mirrored.png": encode_image(ImageOps.mirror(load_photo("glass", 21)), "PNG"),
        "glass/turned.jpg": encode_image(load_photo("glass", 28).rotate(90, expand=True)),
        "cardboard/cropped.jpg": encode_image(ImageOps.crop(load_photo("cardboard", 7), 4), quality=85),
        "cardboard/bright.jpg": encode_image(ImageEnhance.Brightness(load_photo("cardboard", 14)).enhance(1.1)),
    }
    unreadable = {"glass/cut.webp": read_photo("glass", 90)[:300], "glass/empty.jpg": b""}
    mislabeled = {"cardboard/bottle.webp": read_photo("glass", 100)}
    return extract_features(load_dataset(write_zip(make_photo_files(50) | duplicates | unreadable | mislabeled)))


@pytest.fixture(scope="session")
def training(extracted):
    return train_on_features(extracted, "sample", seed=0)
