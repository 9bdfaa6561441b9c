"""Generators of (28, 28) out-of-distribution images that are not writing: textures and solid objects."""

import math

import numpy as np
from PIL import Image, ImageDraw

from ecpc_core.digits.datasets import IMAGE_SIZE
from ecpc_core.digits.preprocessing.normalization import normalize_digit, scale_to_fill

_FREQUENCIES = np.hypot(np.fft.fftfreq(2 * IMAGE_SIZE)[:, None], np.fft.rfftfreq(2 * IMAGE_SIZE)) + 0.01


def generate_texture(rng: np.random.Generator) -> np.ndarray:
    """Generate smooth noise, hard-edged patches or sparse spots, with random brightness and contrast."""
    field = _generate_field(rng)
    spots, patches = field ** rng.uniform(2, 6), _generate_field(rng) * (field > rng.uniform(0.3, 0.7))
    field = (field, field, spots, patches)[rng.integers(4)]
    low = rng.uniform(0, 0.9) * (rng.random() < 0.5)
    return low + (1 - low) * min(rng.uniform(0, 1.4), 1) * field


def generate_solid(rng: np.random.Generator) -> np.ndarray:
    """Generate a textured object on a dark background from a few overlapping shapes, often mirrored."""
    canvas = Image.new("L", (2 * IMAGE_SIZE, 2 * IMAGE_SIZE))
    draw, extent = ImageDraw.Draw(canvas), rng.permutation([rng.uniform(22, 34), rng.uniform(8, 32)])
    for index in range(rng.integers(1, 6)):
        points = IMAGE_SIZE + rng.uniform(-1, 1, (rng.integers(3, 7), 2)) * extent
        box, shade = [*points.min(axis=0), *points.max(axis=0)], int(rng.integers(120, 256))
        shape_type = rng.integers(5 if index else 3)
        if shape_type == 0:
            draw.polygon(points.ravel().tolist(), shade)
        elif shape_type == 1:
            draw.ellipse(box, shade)
        elif shape_type == 2:
            draw.rectangle(box, shade)
        else:  # a bright or a black line
            draw.line(points[:3].ravel().tolist(), shade * int(shape_type == 3), int(rng.integers(1, 7)))
    shape = np.asarray(canvas.reduce(2), np.float32) / 255
    if rng.random() < 0.4:
        shape = np.maximum(shape, shape[:, ::-1])
    shape *= 1 - rng.uniform(0, 1) * _generate_field(rng)
    rows, columns = np.nonzero(shape)
    if not len(rows):
        return shape
    crop = shape[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1] / shape.max()
    # After normalization, a narrow object would be indistinguishable from a thick 1.
    if rng.random() < 0.3 and crop.shape[1] > 0.65 * crop.shape[0]:
        return normalize_digit(crop)
    return scale_to_fill(crop, Image.Resampling.BICUBIC, math.floor) * min(rng.uniform(0.4, 1.4), 1)


def _generate_field(rng: np.random.Generator) -> np.ndarray:
    """Generate a random field in [0, 1] with a power-law spectrum, from white noise to a smooth gradient."""
    spectrum = rng.standard_normal((*_FREQUENCIES.shape, 2)) @ [1, 1j] / _FREQUENCIES ** rng.uniform(0, 3)
    field = np.fft.irfft2(spectrum)[:IMAGE_SIZE, :IMAGE_SIZE].astype(np.float32)
    return (field - field.min()) / np.ptp(field)
