import io
import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageOps

from ecpc_core import InputError
from ecpc_core.io import images
from ecpc_core.io.images import load_image, to_rgb

FORMATS = ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "HEIF"]


def encode_noise_image(format, size=(64, 64)):
    file = io.BytesIO()
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8))
    noise.resize(size, Image.Resampling.NEAREST).save(file, format)
    return file.getvalue()


def make_png_with_declared_size(side):
    original = encode_noise_image("PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + original[24:29]
    return original[:12] + header + struct.pack(">I", zlib.crc32(header)) + original[33:]


@pytest.mark.parametrize("format", FORMATS)
def test_load_image_decodes_format(format):
    assert load_image(encode_noise_image(format)).size == (64, 64)


@pytest.mark.parametrize("format", FORMATS)
def test_load_image_rejects_truncated_file(format):
    content = encode_noise_image(format)
    with pytest.raises(InputError, match=r"damaged|not an image"):
        load_image(content[: len(content) // 2])


@pytest.mark.parametrize("text", [b"", b"label,p\n1,0.5\n", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"])
def test_load_image_rejects_other_formats(text):
    with pytest.raises(InputError, match="not an image"):
        load_image(text)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 12_000, 100_000])
def test_load_image_checks_pixel_limit_before_decoding(side):
    with pytest.raises(InputError, match="million pixels"):
        load_image(make_png_with_declared_size(side))


def test_load_image_rejects_oversized_file(monkeypatch, tmp_path):
    monkeypatch.setattr(images, "MAX_FILE_BYTES", 100)
    (tmp_path / "big.png").write_bytes(encode_noise_image("PNG"))
    with pytest.raises(InputError, match=r"big\.png is larger"):
        load_image(tmp_path / "big.png")


def test_load_image_downscales_large_jpeg():
    assert load_image(encode_noise_image("JPEG", (8064, 6048))).size == (2016, 1512)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_exif_orientation_is_applied_once(orientation, format):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    load_image(encode_noise_image("PNG", (40, 64))).save(file, format, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(file)).convert("RGB")
    assert np.array_equal(to_rgb(load_image(file.getvalue())), expected)


def test_exif_orientation_is_applied_despite_malformed_tag():
    malformed_tag, orientation_tag = (0x011A, 2, 4, b"abc\0"), (0x0112, 3, 1, b"\x06\0\0\0")
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in (orientation_tag, malformed_tag))
    file = io.BytesIO()
    Image.new("RGB", (40, 30)).save(file, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4))
    assert load_image(file.getvalue()).size == to_rgb(Image.open(file)).size == (30, 40)


@pytest.mark.parametrize(("mode", "white"), [("RGBA", 0), ("LA", 0), ("CMYK", 0), ("1", 1), ("I;16", 65535)])
def test_to_rgb_composites_any_mode_on_white(mode, white):
    assert to_rgb(Image.new(mode, (2, 2), white)).getpixel((0, 0)) == (255, 255, 255)


def test_load_image_names_unreadable_path(tmp_path):
    for path in (tmp_path / "absent.png", tmp_path):
        with pytest.raises(InputError, match=f"{path.name} cannot be read"):
            load_image(path)


@pytest.mark.parametrize(
    ("format", "dtype", "white"),
    [("PNG", "<u2", 65535), ("TIFF", ">u2", 65535), ("PPM", "<u2", 65535), ("TIFF", "f4", 1), ("TIFF", "f4", 255)],
)
@pytest.mark.parametrize("maximum", [30, 255])
def test_high_bit_depth_image_equals_its_eight_bit_version(format, dtype, white, maximum):
    expected, file = np.arange(maximum + 1)[None], io.BytesIO()
    Image.fromarray((expected * (white / 255)).astype(dtype)).save(file, format)
    assert np.array_equal(np.asarray(to_rgb(load_image(file.getvalue())))[..., 0], expected)


def test_load_image_in_threads_leaves_warning_filters_unchanged():
    content = encode_noise_image("PNG")
    load_image(content)  # imports the decoders
    expected = list(warnings.filters)
    with ThreadPoolExecutor(8) as executor:
        observed = list(executor.map(lambda _: load_image(content) and list(warnings.filters), range(400)))
    assert all(filters == expected for filters in observed)
