"""Generators of (28, 28) handwriting images: perturbed letterforms, scribbles and simulated scans."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ecpc_core.digits.preprocessing.digit import prepare_digit
from ecpc_core.digits.preprocessing.normalization import rasterize_strokes

MAX_UPSTROKE_ANGLE = 60  # degrees from the vertical; with a larger angle, a 1 looks like a 7
_T = np.linspace(0, 1, 6, endpoint=False)[:, None]
_CATMULL_ROM = _T ** np.arange(4) @ np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


def generate_letterform(form: str, rng: np.random.Generator) -> np.ndarray:
    """Render one of the ``letterforms`` with random proportions, slant, sampling rate and jitter."""
    grid = np.stack(np.meshgrid(np.arange(10.0), np.arange(10.0), indexing="ij"), axis=-1) - 4.5
    # Perturb the grid rather than the strokes, to keep corners sharp and junctions connected.
    grid += rng.normal(0, rng.uniform(0.15, 0.5), grid.shape)
    grid += np.sin(grid @ rng.normal(0, 0.3, (2, 2)) + rng.uniform(0, 2 * np.pi, 2)) * rng.uniform(0, 1.1, 2)
    grid = grid @ np.array([[rng.uniform(0.45, 1.15), rng.normal(-0.03, 0.08)], [rng.normal(-0.08, 0.15), 1]])
    paths = [np.array([grid[divmod(int(xy), 10)] for xy in path.split()]) for path in form.split("|")]
    return _rasterize([_perturb_stroke(_interpolate_spline(path), rng) for path in paths], rng)


def generate_one(rng: np.random.Generator) -> np.ndarray:
    """Generate a 1: a single stroke of any width, or a stem with an upstroke of up to the digit's full height."""
    if rng.random() < 0.25:
        slant = rng.normal(0, 0.7) * (rng.random() < 0.7)
        return rasterize_strokes([20 * np.array([[slant, 0], [0, 9]])], pen_width=rng.triangular(1.0, 2.2, 7.0))
    slant = rng.normal(3, 9)  # in degrees from the vertical, as is the upstroke's direction
    direction = min(slant + rng.uniform(15, 55), MAX_UPSTROKE_ANGLE)
    foot, start = (9 * np.array([-np.sin(angle), np.cos(angle)]) for angle in np.radians([slant, direction]))
    start *= rng.uniform(0.35, 1.05)
    upstroke = [start, start / 2 + rng.normal(0.3, 0.3, 2), [0, 0]]
    stem = [[0, 0], foot / 2 + rng.normal(0, 0.25, 2), foot]
    return _rasterize([np.vstack([_interpolate_spline(np.array(upstroke)), _interpolate_spline(np.array(stem))])], rng)


def generate_scribble(rng: np.random.Generator) -> np.ndarray:
    """Generate random curves and zigzags, complex enough that they rarely form a digit."""
    count = rng.integers(1, 5)
    paths = [rng.uniform(0, 9, (rng.integers(*((4, 10), (2, 5), (2, 4), (2, 4))[count - 1]), 2)) for _ in range(count)]
    scale = np.array([rng.uniform(0.7, 1.2), rng.uniform(0.5, 1.1)])
    return _rasterize([(_interpolate_spline(path) if rng.random() < 0.75 else path) * scale for path in paths], rng)


def _perturb_stroke(stroke: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    arc_length = np.concatenate([[0], np.hypot(*np.diff(stroke, axis=0).T).cumsum()])

    def resample(count: int) -> np.ndarray:
        positions = np.linspace(arc_length[-1] * rng.uniform(0, 0.04), arc_length[-1] * rng.uniform(0.95, 1), count)
        return np.column_stack([np.interp(positions, arc_length, axis) for axis in stroke.T])

    variant = rng.random()
    if variant < 0.35:  # a fast stroke, for which the device reports few points
        points = resample(int(rng.integers(7, 12)))
        return _interpolate_spline(points) if variant < 0.26 else points
    if variant < 0.55:  # mouse jitter
        count = int(arc_length[-1]) + 3
        return _interpolate_spline(resample(count) + rng.normal(0, rng.uniform(0.05, 0.22), (count, 2)))
    if variant < 0.65:  # a hook at pen-down
        return np.vstack([stroke[0] + rng.normal(0, 0.6, 2), stroke])
    return stroke


def _interpolate_spline(points: np.ndarray) -> np.ndarray:
    padded = np.vstack([points[0], points, points[-1]])
    control_points = padded[np.arange(len(points) - 1)[:, None] + np.arange(4)]
    return np.vstack([(_CATMULL_ROM @ control_points).reshape(-1, 2), points[-1]])


def _rasterize(strokes: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    return rasterize_strokes([stroke * 20 for stroke in strokes], pen_width=rng.triangular(1.3, 2.3, 3.8))


def simulate_scan(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stretch, binarize, dilate and downsample a (28, 28) image, then pass it through ``prepare_digit``."""
    mask = Image.fromarray(image > image.max() / 3)
    left, top, right, bottom = box = mask.getbbox() or (0, 0, 1, 1)
    aspect = (right - left) / (bottom - top)
    if aspect < 1:
        stretched = aspect * rng.uniform(0.85, 1.3) if rng.random() < 0.6 else rng.uniform(0.55, 0.9)
        aspect = np.clip(stretched, 0.1, aspect * 1.8)
    size = [max(1, round(length)) for length in np.array([aspect, 1]) * 44 / max(aspect, 1)]
    large = Image.fromarray(image / image.max()).resize(size, Image.Resampling.BICUBIC, box)
    ink = np.pad(np.asarray(large) > rng.uniform(0.25, 0.5), 6)
    ink = ndimage.maximum_filter(ink, (rng.integers(1, 4), rng.integers(1, 6)))
    binarized = Image.fromarray(ink).convert("L")
    binarized = binarized.crop(binarized.getbbox())
    canvas = Image.new("L", (max(binarized.size),) * 2)
    margin = canvas.width - binarized.width
    offset = int(rng.integers(margin // 4, margin - margin // 4 + 1))
    canvas.paste(binarized, (offset, (canvas.height - binarized.height) // 2))
    side = int(rng.choice([8, 8, 8, 9, 10, 12, 16, 16, 24]))
    scan = canvas.resize((side, side), Image.Resampling.BOX)
    resampling = rng.choice([Image.Resampling.NEAREST, Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
    page = Image.new("L", (48, 48))
    page.paste(scan.resize((40, 40), Image.Resampling(int(resampling))), (4, 4))
    return prepare_digit(page)
