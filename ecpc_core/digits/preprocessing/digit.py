"""Preprocessing of digit images for the digit models."""

import math
from contextlib import suppress

import numpy as np
from PIL import Image
from scipy import ndimage

from ecpc_core.digits.preprocessing.connected_components import LOW_THRESHOLD
from ecpc_core.digits.preprocessing.normalization import DIGIT_BOX_SIZE, normalize_digit
from ecpc_core.digits.preprocessing.page_detection import Box, extract_page, find_pages
from ecpc_core.digits.preprocessing.segmentation import BLANK_MESSAGE, compute_brightness, segment_digit
from ecpc_core.errors import InputError
from ecpc_core.io.images import apply_exif_orientation

SEARCH_SIZE = 400  # a larger image is downsampled to this size for detection
MAX_PAGE_SIZE = 800
MIN_DIGIT_SIZE = 40  # a smaller detection is repeated on a crop of the full-resolution image
UPSAMPLED_SIZE = 100
MIN_IMAGE_SIZE = 20  # a smaller image is upsampled, because whole-pixel cropping is too coarse
MIN_PEN_WIDTH = 2.0  # in output pixels
MIN_DIGIT_FRACTION = 0.04  # of the page size; anything smaller is noise

type Detection = tuple[np.ndarray, Box, int]  # (ink, bounding box, downsampling factor)


def prepare_digit(image: Image.Image) -> np.ndarray:
    """Convert an image of one digit to the input format of the digit models.

    The digit's position, colors, shading and stroke width are normalized. Ruled lines, a box around the digit and the
    background around the page are removed.

    Args:
        image: A Pillow image of any size and mode.

    Returns:
        A (28, 28) float32 array with ink 1 on background 0, scaled and centered like MNIST.

    Raises:
        InputError: ``image`` is not a Pillow image, is blank, or has pixels that are not finite.
    """
    if not isinstance(image, Image.Image):
        raise InputError(f"image must be a Pillow image, such as Image.open(path); got {type(image).__name__}.")
    if not image.width * image.height:
        raise InputError(BLANK_MESSAGE)
    image = _normalize_mode(apply_exif_orientation(image))
    if max(image.size) < MIN_IMAGE_SIZE:
        image = image.resize((image.width * 4, image.height * 4), Image.Resampling.BICUBIC)
    image, (ink, box, factor) = _find_page_with_digit(image) or (image, _detect_digit(image))
    if factor > 1 and max(ink[box].shape) < MIN_DIGIT_SIZE:
        ink, box, _ = _detect_digit(image.crop(_expand_box(box, factor, image.size)))
    return normalize_digit(_thicken_strokes(ink[box]))


def _normalize_mode(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":  # convert() would clip 16- and 32-bit values at 255
        return Image.fromarray(np.asarray(image, np.float32))
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _find_page_with_digit(image: Image.Image) -> tuple[Image.Image, Detection] | None:
    """Return the page that contains a complete digit, and its detection, or None if no page edge is visible."""
    brightness, factor = _downsample(image)
    for (rows, columns), inside in find_pages(brightness):
        right, bottom = min(columns.stop * factor, image.width), min(rows.stop * factor, image.height)
        page = image.crop((columns.start * factor, rows.start * factor, right, bottom))
        page_brightness = compute_brightness(page.reduce(math.ceil(max(page.size) / MAX_PAGE_SIZE)))
        page = Image.fromarray(extract_page(page_brightness, inside))
        with suppress(InputError):
            ink, box, _ = detection = _detect_digit(page)
            # If a mark crosses the edge, the region is not a page; it may be the unshaded part of one.
            is_whole = all(axis.start > 0 and axis.stop < n for axis, n in zip(box, ink.shape, strict=True))
            if is_whole and max(ink[box].shape) > MIN_DIGIT_FRACTION * max(ink.shape):
                return page, detection
    return None


def _detect_digit(image: Image.Image) -> Detection:
    brightness, factor = _downsample(image)
    return *segment_digit(brightness), factor


def _downsample(image: Image.Image) -> tuple[np.ndarray, int]:
    factor = math.ceil(max(image.size) / SEARCH_SIZE)
    return compute_brightness(image.reduce(factor)), factor


def _expand_box(box: Box, factor: int, size: tuple[int, int]) -> tuple[int, int, int, int]:
    rows, columns = box
    margin = max(rows.stop - rows.start, columns.stop - columns.start) // 2 + 2
    left, top = (max(axis.start - margin, 0) * factor for axis in (columns, rows))
    return left, top, min((columns.stop + margin) * factor, size[0]), min((rows.stop + margin) * factor, size[1])


def _thicken_strokes(ink: np.ndarray) -> np.ndarray:
    """Dilate strokes that would be thinner than ``MIN_PEN_WIDTH`` after downsampling."""
    # The width of a long stroke is its area divided by half its perimeter.
    width = 2 * ink.sum() / np.hypot(*np.gradient(np.pad(ink, 2))).sum()
    if width >= MIN_PEN_WIDTH * max(ink.shape) / DIGIT_BOX_SIZE:
        return ink
    zoom = math.ceil(UPSAMPLED_SIZE / max(ink.shape))
    large = np.asarray(Image.fromarray(ink).resize([zoom * n for n in ink.shape[::-1]], Image.Resampling.BICUBIC))
    radius = (MIN_PEN_WIDTH * max(large.shape) - DIGIT_BOX_SIZE * width * zoom) / (DIGIT_BOX_SIZE - MIN_PEN_WIDTH) / 2
    background = np.pad(large < LOW_THRESHOLD * large.max(), round(radius), constant_values=True)
    return (radius + 1 - ndimage.distance_transform_edt(background)).clip(0, 1)
