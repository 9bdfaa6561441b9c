import numpy as np
import pytest
from PIL import ExifTags, Image

from ecpc_core.errors import InputError
from ecpc_core.photos.preprocessing import prepare_photo
from tests.support.photos import encode_image, load_photo


def test_prepared_photo_is_independent_of_file_format():
    original, exif = load_photo("paper", 5), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    variants = [
        encode_image(original.convert("CMYK"), quality=95),
        encode_image(original.rotate(90, expand=True), quality=95, exif=exif),
        encode_image(original.convert("RGBA"), "PNG"),
        encode_image(original.resize((original.width * 12, original.height * 12)), quality=95),
        encode_image(original, "HEIF", quality=90),
        np.asarray(original),
    ]
    for variant in variants:
        assert np.abs(prepare_photo(variant).astype(int) - prepare_photo(original)).mean() < 3


def test_transparency_is_composited_on_white():
    assert (prepare_photo(Image.new("LA", (1, 9000))) == 255).all()


def test_prepare_photo_is_idempotent():
    prepared = prepare_photo(load_photo("paper", 5))
    assert np.array_equal(prepare_photo(prepared), prepared)


def test_prepare_photo_rejects_float_array():
    with pytest.raises(InputError, match="list of photos"):
        prepare_photo(np.zeros((28, 28)))
