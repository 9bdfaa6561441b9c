"""Preprocessing of garment images for the clothes model."""

import math

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage
from skimage.filters import threshold_otsu

from ecpc_core.digits.preprocessing.background import compute_corner_median, compute_rms, estimate_background
from ecpc_core.digits.preprocessing.normalization import scale_to_fill
from ecpc_core.errors import InputError

SEARCH_SIZE = 224
BLANK_MESSAGE = "The image is blank: nothing stands out from its background."
MIN_CONTRAST = 0.03  # fraction of the black-to-white range; above the level of JPEG artifacts
NOISE_FACTOR = 4  # minimum foreground contrast, as a multiple of the background noise
DECISIVE_CONTRAST = 0.1  # an image with a wider range of smoothed contrast is not blank, at any noise level
MAX_GAIN = 2
MIN_PEAK_FRACTION = 0.2  # of the highest contrast; a component that never reaches it is a shadow
MAX_LIGHTNESS_ON_WHITE = 0.8  # a lighter garment with transparency is composited on black
MIN_COMPONENT_FRACTION = 0.05  # of the largest component's area; smaller components are noise or captions


def prepare_garment(image: Image.Image) -> np.ndarray:
    """Convert an image of one garment to the input format of the clothes model.

    As in Fashion-MNIST, the garment is cropped, its longer side is scaled to 28 pixels, and its contrast with the
    background becomes brightness on black.

    Args:
        image: A Pillow image of any size and mode, showing one upright garment on a plain background, which
            may be unevenly lit.

    Returns:
        A (28, 28) float32 array with values in [0, 1].

    Raises:
        InputError: ``image`` is not a Pillow image, or is blank.
    """
    if not isinstance(image, Image.Image):
        raise InputError(f"image must be a Pillow image; got {type(image).__name__}.")
    if not image.width * image.height:
        raise InputError(BLANK_MESSAGE)
    colors = _to_color_array(ImageOps.exif_transpose(image))
    if not colors.size:  # downsampling can round the short side of a very thin image to 0
        raise InputError(BLANK_MESSAGE)
    background = estimate_background(colors)
    contrast = compute_rms(colors - background)
    foreground = contrast * _compute_exposure_gain(background) * _segment_garment(contrast)
    (box,) = ndimage.find_objects((foreground > 0).astype(int))
    pixels = scale_to_fill(foreground[box], Image.Resampling.LANCZOS, math.ceil).clip(min=0)
    return pixels / pixels.max()


def _to_color_array(image: Image.Image) -> np.ndarray:
    """Return (h, w, 3) values in [0, 1], downsampled to ``SEARCH_SIZE`` and composited on white or black."""
    if image.mode[0] in "IF":  # convert() would clip 16- and 32-bit values at 255
        values = np.asarray(image, np.float32)
        image = Image.fromarray((255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8))
    thumbnail = image.convert("RGBA")
    thumbnail.thumbnail((SEARCH_SIZE, SEARCH_SIZE))
    colors = np.asarray(thumbnail, np.float32) / 255
    opacity, rgb = colors[..., 3:], colors[..., :3]
    background = float((opacity * rgb).sum() <= 3 * MAX_LIGHTNESS_ON_WHITE * opacity.sum())
    return opacity * rgb + (1 - opacity) * background


def _compute_exposure_gain(background: np.ndarray) -> np.ndarray:
    """Return the (h, w) factor that compensates for the light's unevenness. It is 1 on a flat ``background``."""
    brightness = background.mean(axis=2) + MIN_CONTRAST
    return (brightness.mean() / brightness).clip(1 / MAX_GAIN, MAX_GAIN)


def _segment_garment(contrast: np.ndarray) -> np.ndarray:
    """Return the (h, w) foreground mask."""
    threshold = max(MIN_CONTRAST, NOISE_FACTOR * float(compute_corner_median(contrast)))
    mask = contrast > threshold
    if not mask.any() and np.ptp(smoothed := ndimage.gaussian_filter(contrast, 2)) > DECISIVE_CONTRAST:
        mask = smoothed > threshold_otsu(smoothed)
    components, count = ndimage.label(mask, np.ones((3, 3)))
    if not count:
        raise InputError(BLANK_MESSAGE)
    is_strong = contrast >= MIN_PEAK_FRACTION * contrast[mask].max()
    areas = np.bincount(components.ravel())[1:] * (np.bincount(components.ravel(), is_strong.ravel())[1:] > 0)
    large_components = 1 + np.flatnonzero(areas >= MIN_COMPONENT_FRACTION * areas.max())
    return ndimage.binary_fill_holes(np.isin(components, large_components))
