"""Segmentation of ink from the background, for any colors and illumination."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ecpc_core.digits.preprocessing.connected_components import extract_digit
from ecpc_core.digits.preprocessing.line_removal import is_ruled, remove_lines
from ecpc_core.digits.preprocessing.page_detection import UNIFORM_TOLERANCE, Box, get_border_pixels, remove_box_edges
from ecpc_core.errors import InputError

BLANK_MESSAGE = "The image is blank: there is no digit in it."

MIN_CARD_FILL = 0.75  # fraction of its bounding box that an opaque card fills; strokes fill less
MIN_CARD_CONTRAST = 0.3  # a card with more contrast contains writing
MAX_STROKE_RADIUS = 1 / 7  # fraction of the image size
MIN_BACKGROUND_BRIGHTNESS = 0.25  # dividing by a darker background would only amplify noise
MIN_DECISIVE_SKEW = 0.2
THICK_EDGE_RATIO = (0.4, 1.5)  # log ratio of stroke to gap edge energy; a larger one is the page's edge
SOLID_CONTRAST = 0.9
TIGHT_SPAN, TIGHT_BALANCE, TIGHT_INK, TIGHT_COMPONENTS = 0.85, 0.2, 0.6, 10


def compute_brightness(image: Image.Image) -> np.ndarray:
    """Return the (h, w) channel with the strongest edges, in [0, 1], of an image in mode F, L, RGB or RGBA."""
    values = np.atleast_3d(np.asarray(image, np.float32))
    if not np.isfinite(values).all():
        raise InputError("The image has pixels that are not numbers.")
    values = values - min(float(values.min()), 0.0)
    values /= max(float(values.max()), 1e-9) if image.mode == "F" else 255
    if image.mode == "RGBA":
        values = _remove_transparency(values[..., :3], values[..., 3])
    return np.ascontiguousarray(max(values.transpose(2, 0, 1), key=_compute_edge_energy))


def segment_digit(brightness: np.ndarray) -> tuple[np.ndarray, Box]:
    """Return the digit's (h, w) ink in [0, 1], without stray marks, and its bounding box."""
    has_lines = is_ruled(_subtract_uniform_background(brightness))
    brightness = brightness if has_lines else remove_box_edges(brightness)
    contrast = _subtract_uniform_background(brightness)
    # A tightly cropped digit leaves too little background to estimate the shading.
    if not has_lines and (_has_uniform_background(contrast) or _is_tightly_cropped(contrast)):
        digit = extract_digit(contrast)
    else:
        digit = extract_digit(remove_lines(_subtract_shaded_background(brightness)))
    if digit is None and np.ptp(brightness) > SOLID_CONTRAST:  # solid shapes: let the model reject them
        digit = extract_digit(contrast)
    if digit is None:
        raise InputError(BLANK_MESSAGE)
    return digit


def _remove_transparency(colors: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    visible = opacity > opacity.max() / 2
    if visible.all() or not visible.any():
        return colors * opacity[..., None]
    is_card = visible[ndimage.find_objects(visible.astype(np.uint8))[0]].mean() > MIN_CARD_FILL
    if is_card and np.ptp(colors[visible], axis=0).max() > MIN_CARD_CONTRAST:
        return np.where(visible[..., None], colors, np.median(colors[visible], axis=0))
    return opacity[..., None]


def _subtract_shaded_background(brightness: np.ndarray) -> np.ndarray:
    """Return the contrast with a background estimated by morphology, which preserves gradients and shadow edges."""
    radius = int(max(brightness.shape) * MAX_STROKE_RADIUS) + 1
    padded, inner = np.pad(brightness, radius, mode="edge"), (slice(radius, -radius),) * 2
    darker = ndimage.grey_closing(padded, 2 * radius + 1)[inner] - brightness
    lighter = brightness - ndimage.grey_opening(padded, 2 * radius + 1)[inner]
    # Thick strokes have little skew, but more edge energy than the gaps between them.
    skew = _compute_skew(brightness)
    edge_ratio = np.log((_compute_edge_energy(darker) + 1e-9) / (_compute_edge_energy(lighter) + 1e-9))
    is_thick = abs(skew) < MIN_DECISIVE_SKEW and THICK_EDGE_RATIO[0] < abs(edge_ratio) < THICK_EDGE_RATIO[1]
    is_dark_ink = edge_ratio > 0 if is_thick else skew <= 0
    # Shading is multiplicative: it scales ink and background by the same factor.
    return darker / np.maximum(brightness + darker, MIN_BACKGROUND_BRIGHTNESS) if is_dark_ink else lighter


def _compute_skew(brightness: np.ndarray) -> float:
    """Return the skew of the high-pass signal: -1 for dark strokes, 1 for light ones, 0 for edges and gradients."""
    interior = brightness[tuple(slice(length // 16, length - length // 16) for length in brightness.shape)]
    signed, total = 0.0, 1e-12
    for windows_across in (64, 20, 8):
        window = 2 * (max(brightness.shape) // windows_across) + 3
        detail = interior - ndimage.uniform_filter(interior, window, mode="nearest")
        cubes = detail * detail * detail / window**2
        signed, total = signed + float(cubes.sum()), total + float(np.abs(cubes).sum())
    return signed / total


def _subtract_uniform_background(brightness: np.ndarray) -> np.ndarray:
    """Return the contrast with the extreme (minimum or maximum) that is closer to the border and corner pixels."""
    corners = brightness[[0, 0, -1, -1], [0, -1, 0, -1]]
    is_dark_ink = get_border_pixels(brightness).mean() + corners.mean() >= brightness.min() + brightness.max()
    return brightness.max() - brightness if is_dark_ink else brightness - brightness.min()


def _has_uniform_background(contrast: np.ndarray) -> bool:
    """Return whether the border is uniform, which determines the ink's polarity for any stroke width."""
    return bool(get_border_pixels(contrast).max() < UNIFORM_TOLERANCE * contrast.max()) and not _has_solid_region(
        contrast
    )


def _is_tightly_cropped(contrast: np.ndarray) -> bool:
    """Return whether a few centered strokes span the image on an evenly lit background."""
    mask = contrast > contrast.max() / 2
    if not mask.any():
        return False
    indices, side = np.nonzero(mask), max(mask.shape)
    center_offset = max(abs(axis.mean() + 0.5 - n / 2) for axis, n in zip(indices, mask.shape, strict=True))
    return bool(
        max(np.ptp(axis) + 1 for axis in indices) >= TIGHT_SPAN * side
        and center_offset < TIGHT_BALANCE * side
        and (mask.mean() < TIGHT_INK or mask.shape[1] < side / 2)
        and np.quantile(contrast, 0.2) < UNIFORM_TOLERANCE * contrast.max()
        and not _has_solid_region(contrast)
        and ndimage.label(mask)[1] < TIGHT_COMPONENTS
    )


def _has_solid_region(contrast: np.ndarray) -> bool:
    mask = contrast > contrast.max() / 2
    return bool(ndimage.minimum_filter(mask, max(mask.shape) // 2 + 1, mode="constant").any())


def _compute_edge_energy(values: np.ndarray) -> float:
    return float(sum(np.square(np.diff(values, axis=axis)).sum() for axis in (0, 1)))
