"""Detection of the page in a photo, and removal of the edges of a printed box."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.measure import label, regionprops

type Box = tuple[slice, slice]

MIN_PAGE_SIZE = 56  # pixels; a smaller image or page contains only the digit
MIN_PAGE_SOLIDITY = 0.8  # fraction of its convex hull that a page fills; the rest is writing
PAGE_MARGIN = 0.02  # fraction of the page size that is cropped to remove the edge and its shadow
MIN_PAGE_EDGE_STEP = 0.1  # brightness step that distinguishes a page's edge from a gradient
MAX_BORDER_FRACTION = 0.45  # a bright region covering more of the border may be just the unshaded area
MIN_SHADOW_RATIO = 0.5  # brightness of a shadow relative to the page; anything darker is background
SKEW_ANGLES = np.array(sorted(range(-30, 31), key=abs))  # degrees
BORDER_FRACTION = 0.1  # width of the band along each side in which box edges are searched
MIN_EDGE_CONTRAST = 0.25  # for marks in the border, relative to the maximum contrast
UNIFORM_TOLERANCE = 0.1  # contrast within an evenly lit background, relative to the maximum contrast
MIN_LINE_FRACTION = 0.85


def find_pages(brightness: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
    """Yield the bounding box and mask of each page candidate: a large, convex region with a sharp edge."""
    if min(brightness.shape) < MIN_PAGE_SIZE or not np.ptp(brightness):
        return
    bright = brightness > threshold_otsu(brightness)
    for tone in (bright, ~bright):
        components = label(tone, connectivity=1)
        if not components.any():
            continue
        region = regionprops((components == np.bincount(components[tone]).argmax()).astype(np.uint8))[0]
        if min(region.image.shape) < MIN_PAGE_SIZE or get_border_pixels(tone).all():
            continue
        if region.area > region.area_bbox / 2 and region.solidity > MIN_PAGE_SOLIDITY:
            hull = np.zeros(brightness.shape, bool)
            hull[region.slice] = region.image_convex
            margin = 2 * round(PAGE_MARGIN * min(region.image.shape)) + 3
            inside = ndimage.minimum_filter(hull, margin)
            if _is_page(brightness, hull, inside, ndimage.maximum_filter(hull, margin)):
                yield region.slice, inside[region.slice]


def extract_page(brightness: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Deskew and crop the page, and inpaint its corners. ``mask`` may have a lower resolution than ``brightness``."""
    rows, columns = np.nonzero(mask & ~ndimage.binary_erosion(mask))
    rotated_points = np.exp(-1j * np.deg2rad(SKEW_ANGLES))[:, None] * (columns + 1j * rows)
    box_areas = np.ptp(rotated_points.real, axis=1) * np.ptp(rotated_points.imag, axis=1)
    angle = int(SKEW_ANGLES[box_areas.argmin()])
    deskewed = np.asarray(Image.fromarray(brightness).rotate(angle, Image.Resampling.BILINEAR, expand=True))
    page = np.asarray(Image.fromarray(mask).resize(brightness.shape[::-1]).rotate(angle, expand=True))
    box = ndimage.find_objects(page.astype(np.uint8))[0]
    return _inpaint(deskewed[box], ~page[box], page[box])


def remove_box_edges(brightness: np.ndarray) -> np.ndarray:
    """Inpaint marks that are confined to the border of a scan, such as the edges of a form's box."""
    if min(brightness.shape) < MIN_PAGE_SIZE:
        return brightness
    inner = tuple(slice(round(BORDER_FRACTION * n), -round(BORDER_FRACTION * n)) for n in brightness.shape)
    contrast = np.abs(brightness - np.median(brightness[inner]))
    max_contrast = contrast[inner].max()
    mask = contrast > MIN_EDGE_CONTRAST * max_contrast
    if mask.sum() == mask[inner].sum() or np.median(contrast[inner]) >= UNIFORM_TOLERANCE / 2 * max_contrast:
        return brightness

    def keep_inner_components(marks: np.ndarray) -> np.ndarray:
        components = label(marks)
        return marks & np.isin(components, components[inner])

    lines = [np.rot90(_find_top_line(np.rot90(mask, side)), -side) for side in range(4)]
    digit = keep_inner_components(mask & ~np.any(lines, axis=0))
    # A tightly cropped digit can also run along one side, but then it reaches the opposite side too.
    box_lines = [line for side, line in enumerate(lines) if not _get_top_border(np.rot90(digit, side + 2)).any()]
    edges = mask & ~keep_inner_components(mask & ~np.any(box_lines, axis=0))
    edges |= ndimage.binary_dilation(edges, iterations=2) & ~mask
    return _inpaint(brightness, edges, ~(edges | mask)) if edges.any() else brightness


def get_border_pixels(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _is_page(brightness: np.ndarray, hull: np.ndarray, inside: np.ndarray, dilated: np.ndarray) -> bool:
    inner_edge, outer_edge = inside & ~ndimage.binary_erosion(inside, border_value=1), dilated & ~hull
    if not inner_edge.any() or not outer_edge.any():
        return False
    page, background = np.median(brightness[inner_edge]), np.median(brightness[outer_edge])
    # The interior of a 0 also has an edge, but it has the same brightness as the area outside the digit.
    if min(abs(page - background), abs(page - np.median(brightness[~hull]))) < MIN_PAGE_EDGE_STEP:
        return False
    contains_center, border_fraction = hull[hull.shape[0] // 2, hull.shape[1] // 2], get_border_pixels(hull).mean()
    may_be_shadow = border_fraction >= MAX_BORDER_FRACTION and background >= MIN_SHADOW_RATIO * page
    return not border_fraction or (contains_center and not may_be_shadow)


def _inpaint(brightness: np.ndarray, mask: np.ndarray, page: np.ndarray) -> np.ndarray:
    """Replace each pixel in ``mask`` with the nearest pixel in ``page``."""
    nearest = ndimage.distance_transform_edt(~page, return_distances=False, return_indices=True)
    return np.where(mask, brightness[tuple(nearest)], brightness)


def _find_top_line(mask: np.ndarray) -> np.ndarray:
    line, band = np.zeros_like(mask), _get_top_border(mask)
    if band.any(axis=0).mean() > MIN_LINE_FRACTION:
        line[: len(band)] = ndimage.binary_opening(band, np.ones((1, band.shape[1] // 5)))
    return line


def _get_top_border(values: np.ndarray) -> np.ndarray:
    return values[: round(BORDER_FRACTION * len(values))]
