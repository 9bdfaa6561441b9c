"""Decoding of untrusted image files."""

import io
import os
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from ecpc_core.errors import InputError

MAX_FILE_BYTES = 50 * 2**20
MAX_PIXELS = 64_000_000
# An allowlist: some of Pillow's other decoders run external programs.
FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "PPM")
# The conventional values of white. Modes I and F have no fixed range, so the first level that fits the pixels is used.
INTEGER_WHITE_LEVELS, FLOAT_WHITE_LEVELS = (2**16 - 1, 2**31 - 1), (1, 255, 2**16 - 1)
MAX_OVERSHOOT = 1.5  # resampling and noise push a few pixels past white
TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()


def load_image(source: bytes | str | os.PathLike[str], min_side: int = 1000) -> Image.Image:
    """Decode an image from bytes or a path, and apply its EXIF orientation.

    A JPEG decodes several times faster at a reduced scale, so its sides may be reduced as far as ``min_side`` pixels.

    Raises:
        InputError: The file is unreadable, corrupt, too large or of an unsupported format.
    """
    name, content = ("The file", source) if isinstance(source, bytes) else (str(source), _read_file(Path(source)))
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than {MAX_FILE_BYTES >> 20} MB. Crop it, or save it smaller.")
    pixel_limit_error = InputError(
        f"{name} has more than {MAX_PIXELS // 10**6} million pixels. Crop it, or save it smaller."
    )
    try:
        image: Image.Image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.format in ("JPEG", "MPO"):
            image.draft(None, (min_side, min_side))
        if image.width * image.height <= MAX_PIXELS:
            image.load()
            return apply_exif_orientation(image)
    except Image.DecompressionBombError as error:
        raise pixel_limit_error from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{name} is not an image that can be read. Save it as PNG, JPEG, HEIC, WebP, GIF, BMP or TIFF."
        ) from error
    except Exception as error:  # Pillow's decoders raise many exception types on corrupt data
        raise InputError(f"{name} is a damaged or incomplete image.") from error
    raise pixel_limit_error


def apply_exif_orientation(image: Image.Image) -> Image.Image:
    """Return ``image`` transposed by its EXIF orientation, or unchanged if the tag is missing or corrupt."""
    # ImageOps.exif_transpose reserializes the other tags, and fails on one of an unexpected type.
    try:
        method = TRANSPOSE_BY_ORIENTATION[image.getexif()[ExifTags.Base.Orientation]]
    except Exception:
        return image
    transposed = image.transpose(method)
    transposed.info = {key: value for key, value in image.info.items() if key == "transparency"}
    return transposed


def to_rgb(image: Image.Image) -> Image.Image:
    """Convert ``image`` from any mode to RGB, applying its EXIF orientation and compositing it on white."""
    image = apply_exif_orientation(image)
    if image.mode[0] in "IF":  # 16 or 32 bits, which convert() would clip at 255
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale by the mode's range, not by the image's maximum, so that a dark and a bright image stay different."""
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(min=0)
    levels, maximum = FLOAT_WHITE_LEVELS if image.mode == "F" else INTEGER_WHITE_LEVELS, float(values.max(initial=0))
    white_level = next((level for level in levels if maximum <= MAX_OVERSHOOT * level), maximum)
    return Image.fromarray((values * (255 / white_level)).clip(max=255).round().astype(np.uint8))


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
