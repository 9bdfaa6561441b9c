"""Removal of the lines of ruled and squared paper. Unlike strokes, they are straight and span the whole image."""

import numpy as np
from scipy import ndimage
from skimage.transform import hough_line

from ecpc_core.digits.preprocessing.page_detection import MIN_PAGE_SIZE

MAX_LINE_WIDTH = 1 / 30  # fraction of the image size
MIN_LINE_CONTRAST = 0.12  # relative to the maximum contrast
MAX_GAP_FRACTION = 0.2  # of a line's length that may be faint or missing
SAMPLES_PER_LINE = 40
ANGLE_OFFSETS = np.deg2rad(np.arange(-4, 4.1, 0.25))  # deviation of parallel lines under perspective
MAX_VARIATION = 2.5  # ratio of high to low contrast along a line
MIN_STROKE_RATIO = 1.3  # a pixel this much darker than its line also belongs to a stroke
MAX_STROKES = 3  # number of times that a tightly cropped digit can touch one side


def is_ruled(contrast: np.ndarray) -> bool:
    """Return whether two opposite sides of the (h, w) image are each touched by more than ``MAX_STROKES`` marks."""
    mask = contrast > np.median(contrast) + MIN_LINE_CONTRAST * contrast.max()
    sides = [(mask[0], mask[-1]), (mask[:, 0], mask[:, -1])]
    return any(min(ndimage.label(side)[1] for side in pair) > MAX_STROKES for pair in sides)


def remove_lines(contrast: np.ndarray) -> np.ndarray:
    """Return the (h, w) ``contrast`` with ruled lines at any angle removed."""
    if min(contrast.shape) < MIN_PAGE_SIZE:
        return contrast
    width = round(MAX_LINE_WIDTH * max(contrast.shape)) + 3
    top_hat = ndimage.white_tophat(contrast, width)
    # Dilation makes the search tolerant of aliasing and slight curvature.
    dilated = ndimage.maximum_filter(top_hat, 3)
    noise_level, direction = np.quantile(dilated, 0.3), _find_dominant_angle(top_hat)
    line_contrast = np.zeros_like(contrast)
    for angle in (*(direction + ANGLE_OFFSETS), *(direction + np.pi / 2 + ANGLE_OFFSETS)):
        np.maximum(line_contrast, _compute_line_contrast(dilated - noise_level, angle), out=line_contrast)
    on_line = ndimage.maximum_filter(line_contrast > MIN_LINE_CONTRAST * contrast.max(), 3)
    if not on_line.any():
        return contrast
    only_line = on_line & (contrast < MIN_STROKE_RATIO * (noise_level + ndimage.maximum_filter(line_contrast, 3)))
    clean = np.where(only_line, np.minimum(contrast, np.quantile(contrast, 0.3)), contrast)
    # Removal cuts faint strokes where they cross a line. Closing restores those that continue on both sides.
    return np.maximum(clean, np.minimum(ndimage.grey_closing(clean, width // 2), contrast))


def _find_dominant_angle(top_hat: np.ndarray) -> float:
    """Return the angle from the horizontal, in radians, with the strongest Hough response."""
    marks = top_hat > np.quantile(top_hat, 0.92)
    votes, normals, _ = hough_line(marks, np.deg2rad(np.arange(0, 180, 0.5)))
    return float(normals[np.square(np.diff(votes.astype(float), axis=0)).sum(axis=0).argmax()] - np.pi / 2)


def _compute_line_contrast(contrast: np.ndarray, angle: float) -> np.ndarray:
    """Return, for each pixel, the contrast that the line through it at ``angle`` sustains across the whole image."""
    if abs(np.sin(angle)) > abs(np.cos(angle)) + 1e-9:
        return np.transpose(_compute_line_contrast(contrast.T, np.pi / 2 - angle))
    height, width = contrast.shape
    rise = np.rint(np.tan(angle) * np.arange(width)).astype(int)
    columns = np.linspace(0, width - 1, SAMPLES_PER_LINE).astype(int)
    rows = np.arange(-rise.max(), height - rise.min())[:, None] + rise[columns]
    within = (rows >= 0) & (rows < height)
    profiles = np.where(within, contrast[rows.clip(0, height - 1), columns], np.inf)
    lines, sample_counts = np.arange(len(rows)), within.sum(axis=1)
    first, last = within.argmax(axis=1), SAMPLES_PER_LINE - 1 - within[:, ::-1].argmax(axis=1)
    ranks = (np.array([[MAX_GAP_FRACTION], [1 - MAX_GAP_FRACTION]]) * sample_counts).astype(int)
    low, high = np.sort(profiles, axis=1)[lines, ranks]
    nearby = ndimage.maximum_filter1d(np.where(within, profiles, 0), 5, axis=1)
    reaches_both_edges = np.minimum(nearby[lines, first], nearby[lines, last]) > low / MAX_VARIATION
    is_line = reaches_both_edges & (sample_counts > MAX_GAP_FRACTION * SAMPLES_PER_LINE)
    darkness = np.where(is_line, np.minimum(high, MAX_VARIATION * low), 0).astype(contrast.dtype)
    return darkness[np.arange(height)[:, None] - rise + rise.max()]
