"""Selection of the connected components that form the digit."""

import numpy as np
from scipy import ndimage
from skimage.filters import apply_hysteresis_threshold

from ecpc_core.digits.preprocessing.page_detection import Box

HIGH_THRESHOLD = 0.35  # hysteresis threshold that starts a stroke, relative to the ink intensity
LOW_THRESHOLD = 0.2  # hysteresis threshold that continues a stroke, as ballpoint strokes are faint in places
MAX_NOISE_THRESHOLD = 0.6  # upper bound on both thresholds when noise raises them
BLUR_LEVEL = 0.15  # intensity of the blur around a stroke, relative to the ink intensity
MIN_CONTRAST = 0.03  # an image with less contrast is blank, even without noise
DECISIVE_CONTRAST = 0.3  # an image with more contrast is not blank, at any noise level
EDGE_WEIGHT = 0.2  # a component at the image border is often background or a shadow
# (minimum mass, maximum gap) for including a component, relative to the main component's mass and size.
SMALL_AND_NEAR, LARGE_AND_FAR = (0.02, 0.25), (0.2, 2)


def extract_digit(contrast: np.ndarray) -> tuple[np.ndarray, Box] | None:
    """Return the digit's ink in [0, 1] and its bounding box, or None if the (h, w) ``contrast`` is blank."""
    baseline = np.quantile(contrast, 0.3)
    noise_level = 4 * (baseline - np.quantile(contrast, 0.1))  # about three standard deviations
    max_contrast = contrast.max() - baseline
    if max_contrast < MIN_CONTRAST or max_contrast < min(3 * noise_level, DECISIVE_CONTRAST):
        return None
    ink = contrast - baseline
    # Normalize by the mean of the strong pixels, because the maximum may be noise.
    ink /= ink[ink > max_contrast / 2].mean()
    noise_threshold = min(1.5 * noise_level / max_contrast, MAX_NOISE_THRESHOLD)
    strokes = apply_hysteresis_threshold(ink, max(noise_threshold, LOW_THRESHOLD), max(noise_threshold, HIGH_THRESHOLD))
    components, count = ndimage.label(strokes, np.ones((3, 3)))
    masses = np.bincount(components.ravel(), ink.ravel(), count + 1)[1:]
    selected = _select_components(ndimage.find_objects(components), masses, ink.shape)
    digit_mask = np.concatenate([[False], selected])[components]
    box = ndimage.find_objects((digit_mask & (ink > max(noise_threshold, HIGH_THRESHOLD))).astype(np.uint8))[0]
    return ((ink - BLUR_LEVEL) / (1 - BLUR_LEVEL)).clip(0, 1) * ndimage.maximum_filter(digit_mask, 3), box


def _select_components(boxes: list[Box], masses: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a mask of the digit's components: the largest, those of similar mass, and small ones nearby."""
    starts = np.array([[axis.start for axis in box] for box in boxes])
    stops = np.array([[axis.stop for axis in box] for box in boxes])
    at_edge = (starts == 0).any(axis=1) | (stops == shape).any(axis=1)
    main = np.argmax(masses * np.where(at_edge, EDGE_WEIGHT, 1))
    gap = np.maximum(starts - stops[main], starts[main] - stops).max(axis=1) / (stops[main] - starts[main]).max()
    near, far = ((masses > ratio * masses[main]) & (gap < limit) for ratio, limit in (SMALL_AND_NEAR, LARGE_AND_FAR))
    return near | (far & (at_edge[main] | ~at_edge))
