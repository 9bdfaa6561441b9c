"""Estimation of the background of a garment photo, which may be unevenly lit."""

import numpy as np
from numpy.polynomial import legendre
from scipy import ndimage

MAX_FLAT_ERROR = 0.015  # fraction of the black-to-white range; half the contrast that counts as foreground
MIN_EDGE_GRADIENT = 0.01  # per pixel
EDGE_FACTOR = 2.5  # minimum gradient of an edge, as a multiple of the corners' median gradient
DEGREES = (2, 4, 6, 8)  # of the polynomial surfaces, in the order in which they are tried
MAX_SAMPLES = 4000
FIT_ITERATIONS = 6
OUTLIER_FACTOR = 3  # a sample whose error exceeds this multiple of the median error is foreground


def estimate_background(colors: np.ndarray) -> np.ndarray:
    """Return the (h, w, 3) background of (h, w, 3) ``colors``, continued behind the garment.

    It is the corners' median color if that fits, or else the polynomial surface of the lowest degree that does.
    """
    background = np.broadcast_to(compute_corner_median(colors), colors.shape)
    smoothed = ndimage.gaussian_filter(colors, (1, 1, 0))
    mask = _find_background_pixels(smoothed)
    for degree in DEGREES:
        if not mask.any() or np.quantile(compute_rms(smoothed - background)[mask], 0.95) <= MAX_FLAT_ERROR:
            break
        background = _fit_surface(smoothed, mask, degree)
    return background


def compute_corner_median(values: np.ndarray) -> np.ndarray:
    """Return the median over the corners of (h, w, ...) ``values``, which a garment rarely covers."""
    return np.median(_select_corners(values), axis=(0, 1))


def compute_rms(differences: np.ndarray) -> np.ndarray:
    """Return the root mean square over the last axis, which holds the color channels."""
    return np.sqrt((differences**2).mean(axis=-1))


def _select_corners(values: np.ndarray) -> np.ndarray:
    size = max(1, min(values.shape[:2]) // 14)
    indices = np.r_[:size, -size:0]
    return values[np.ix_(indices, indices)]


def _find_background_pixels(smoothed: np.ndarray) -> np.ndarray:
    """Return the (h, w) mask of the pixels that are connected to a corner without crossing an edge."""
    vertical, horizontal = (compute_rms(ndimage.correlate1d(smoothed, [-0.5, 0, 0.5], axis)) for axis in (0, 1))
    gradient = np.hypot(vertical, horizontal)
    threshold = max(MIN_EDGE_GRADIENT, EDGE_FACTOR * float(compute_corner_median(gradient)))
    regions, _ = ndimage.label(ndimage.binary_erosion(gradient < threshold, border_value=1))
    return (regions > 0) & np.isin(regions, _select_corners(regions))


def _fit_surface(smoothed: np.ndarray, mask: np.ndarray, degree: int) -> np.ndarray:
    """Fit a polynomial to the pixels in ``mask`` by trimmed least squares, and evaluate it at all pixels."""
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, length) for length in mask.shape), indexing="ij")
    is_term = np.add.outer(range(degree + 1), range(degree + 1)).ravel() <= degree
    basis = legendre.legvander2d(rows, columns, [degree, degree])[..., is_term]
    step = int(mask.sum()) // MAX_SAMPLES + 1
    inputs, targets = basis[mask][::step], smoothed[mask][::step]
    inliers = np.ones(len(inputs), bool)
    for _ in range(FIT_ITERATIONS):
        coefficients = np.linalg.lstsq(inputs[inliers], targets[inliers], rcond=0.01)[0]
        errors = compute_rms(inputs @ coefficients - targets)
        inliers = errors <= max(MAX_FLAT_ERROR, OUTLIER_FACTOR * float(np.median(errors)))
    return (basis @ coefficients).clip(0, 1)
