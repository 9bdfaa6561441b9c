"""Conversion of arrays and pen strokes to the 28x28 input format of the models.

As in MNIST, a digit is scaled to fit a 20x20 box, and its center of mass is moved to the center of the image.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.digits.datasets import IMAGE_SIZE
from ecpc_core.errors import InputError

DIGIT_BOX_SIZE = 20
# The paper's noise produces values up to about 25. Much larger values indicate an image on the 0-255 scale.
MAX_PIXEL_VALUE = 60
DEFAULT_PEN_WIDTH = 2.4  # in output pixels; typical of MNIST
OVERSAMPLING = 4
MIN_DRAWING_SIZE = 24  # in canvas units; a smaller drawing is a dot and is not scaled up to fill the box


def normalize_digit(ink: np.ndarray) -> np.ndarray:
    """Scale and center an (h, w) cropped digit with values in [0, 1]. Return (28, 28) float32."""
    small = np.asarray(_resize_to_fit(ink, DIGIT_BOX_SIZE, Image.Resampling.BICUBIC)).clip(0, 1)
    top, left = _compute_offset(small.sum(axis=1)), _compute_offset(small.sum(axis=0))
    image = np.zeros((IMAGE_SIZE, IMAGE_SIZE), np.float32)
    image[top : top + small.shape[0], left : left + small.shape[1]] = small
    return image


def scale_to_fill(crop: np.ndarray, resampling: Image.Resampling, round_offset: Callable[[float], int]) -> np.ndarray:
    """Scale an (h, w) array so that its longer side is 28 pixels, and center it. Return (28, 28) float32."""
    resized, canvas = _resize_to_fit(crop, IMAGE_SIZE, resampling), Image.new("F", (IMAGE_SIZE, IMAGE_SIZE))
    left, top = (round_offset((IMAGE_SIZE - length) / 2) for length in resized.size)
    canvas.paste(resized, (left, top))
    return np.asarray(canvas)


def _resize_to_fit(values: np.ndarray, box_size: int, resampling: Image.Resampling) -> Image.Image:
    height, width = (max(1, round(length * box_size / max(values.shape))) for length in values.shape)
    return Image.fromarray(values.astype(np.float32)).resize((width, height), resampling)


def _compute_offset(profile: np.ndarray) -> int:
    """Return the offset that centers the mass of a 1-D ``profile``, clamped so that it stays inside the image."""
    center = float(profile @ np.arange(len(profile))) / max(float(profile.sum()), 1e-9)
    return min(max(round(IMAGE_SIZE / 2 - center), 0), IMAGE_SIZE - len(profile))


def encode_images(images: ArrayLike) -> np.ndarray:
    """Validate (n, 28, 28) images with ink 1 on background 0, and return them as (n, 1, 28, 28) float32.

    The result is a view of the input if no conversion is needed.

    Raises:
        InputError: The shape is wrong, or a pixel is not finite or exceeds ``MAX_PIXEL_VALUE``.
    """
    is_numeric = isinstance(images, np.ndarray) and images.dtype.kind in "fiub"
    pixels = np.asarray(images) if is_numeric else validate_floats(images, "the images")
    if pixels.shape[1:] != (IMAGE_SIZE, IMAGE_SIZE):
        raise InputError(
            f"Images must have shape (n, {IMAGE_SIZE}, {IMAGE_SIZE}); got {pixels.shape}. "
            "Use prepare_digit for a Pillow image, and image[None] for a single array."
        )
    max_value = np.abs([float(pixels.min(initial=0)), float(pixels.max(initial=0))]).max()
    if not np.isfinite(max_value):
        validate_floats(pixels, "the images", finite=True)  # raises with the index of the invalid value
    if max_value > MAX_PIXEL_VALUE:
        raise InputError(f"Images must have ink 1 on background 0, but a pixel is {max_value:g}. Divide by 255 first.")
    return pixels.astype(np.float32, copy=False)[:, None]


def rasterize_strokes(strokes: Sequence[ArrayLike], pen_width: float = DEFAULT_PEN_WIDTH) -> np.ndarray:
    """Render pen strokes as a (28, 28) float32 image, normalized like MNIST.

    Args:
        strokes: One (m, 2) array of x, y points per stroke, in 0..255 with y pointing down.
        pen_width: Stroke width in output pixels, independent of the size of the drawing.

    Raises:
        InputError: There are no points, or a stroke is not a finite (m, 2) array.

    >>> rasterize_strokes([[(100, 20), (100, 200)]]).shape
    (28, 28)
    """
    paths = [validate_floats(stroke, "a stroke", finite=True) for stroke in strokes]
    paths = [path for path in paths if path.size]
    if not paths:
        raise InputError("There is nothing drawn yet.")
    if any(path.shape[1:] != (2,) for path in paths):
        raise InputError("Each stroke must be a list of (x, y) points.")
    points = np.concatenate(paths)
    low, high = points.min(axis=0), points.max(axis=0)
    side, width = DIGIT_BOX_SIZE * OVERSAMPLING, round(pen_width * OVERSAMPLING)
    scale = (side - width) / max((high - low).max(), MIN_DRAWING_SIZE)
    canvas = Image.new("L", (side, side))
    draw, radius = ImageDraw.Draw(canvas), (width - 1) / 2
    for path in paths:
        scaled_path = np.rint((path - (low + high) / 2) * scale + (side - 1) / 2)
        draw.line(scaled_path.ravel().tolist(), fill=255, width=width)
        for x, y in set(map(tuple, scaled_path.tolist())):  # round caps and joins
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), fill=255)
    return normalize_digit(np.asarray(canvas, np.float32) / 255)
