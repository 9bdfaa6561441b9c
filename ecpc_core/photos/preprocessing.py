"""Conversion of photos to the backbone's input format, and synthetic distribution shifts on the result."""

import os
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from ecpc_core.errors import InputError
from ecpc_core.io.images import load_image, to_rgb

PHOTO_SIZE = 224
ROTATION_PADDING = 48  # pixels of reflection padding, enough to fill the corners at any angle

Photo = Image.Image | np.ndarray | bytes | str | os.PathLike[str]


def prepare_photo(photo: Photo) -> np.ndarray:
    """Apply the EXIF rotation and resize the whole photo to (224, 224, 3) uint8. The operation is idempotent.

    ``photo`` is a Pillow image, a uint8 array with shape (H, W) or (H, W, 3 or 4), or a file's path or bytes.
    """
    if isinstance(photo, np.ndarray) and photo.dtype == np.uint8 and photo.shape[2:] in ((), (3,), (4,)):
        photo = Image.fromarray(photo) if photo.ndim > 1 else photo
    elif isinstance(photo, bytes | str | os.PathLike):
        photo = load_image(photo)
    if not isinstance(photo, Image.Image) or not min(photo.size):
        raise InputError("This model reads a list of photos: Pillow images, paths, or uint8 arrays.")
    return np.asarray(to_rgb(photo).resize((PHOTO_SIZE, PHOTO_SIZE), Image.Resampling.BICUBIC, reducing_gap=3))


@dataclass(frozen=True)
class Shift:
    """``rotation`` is in degrees and ``blur`` in pixels. ``darken`` and ``noise`` are fractions of full brightness."""

    rotation: float = 0
    blur: float = 0
    darken: float = 0
    noise: float = 0

    @property
    def is_active(self) -> bool:
        return bool(self.rotation % 360 or self.blur or self.darken or self.noise)

    def apply(self, photo: np.ndarray) -> np.ndarray:
        """Return the shifted (224, 224, 3) uint8 photo. The noise pattern is fixed; only its amplitude varies."""
        if self.rotation % 360:
            padded = np.pad(photo, [(ROTATION_PADDING, ROTATION_PADDING)] * 2 + [(0, 0)], mode="reflect")
            rotated = Image.fromarray(padded).rotate(self.rotation, Image.Resampling.BILINEAR)
            photo = np.asarray(ImageOps.crop(rotated, ROTATION_PADDING))
        if self.blur:
            photo = np.asarray(Image.fromarray(photo).filter(ImageFilter.GaussianBlur(self.blur)))
        pixels = photo * np.float32(1 - self.darken)
        if self.noise:
            pixels += 255 * self.noise * np.random.default_rng(0).standard_normal(photo.shape, np.float32)
        return pixels.clip(0, 255).round().astype(np.uint8)
