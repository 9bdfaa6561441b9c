"""A three-class spiral dataset in two dimensions, and a grid on which to plot its prediction sets."""

import numpy as np

CLASSES = np.array(["A", "B", "C"])
EXTENT = np.array([6.0, 4.5])  # half-width and half-height of the domain


def sample_spiral(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 2) independent points and their labels, as indices into ``CLASSES``."""
    # One row of uniforms per point, so that a smaller sample is a prefix of a larger one.
    uniforms = rng.random((n, 4))
    labels, radius = (3 * uniforms[:, 0]).astype(np.intp), 0.5 + 3 * np.sqrt(uniforms[:, 1])
    angle = 2 * np.pi * labels / 3 + 0.85 * radius
    noise = 0.7 * np.sqrt(-2 * np.log1p(-uniforms[:, 2])) * np.exp(2j * np.pi * uniforms[:, 3])
    positions = radius * np.exp(1j * angle) + noise
    return np.column_stack([positions.real, positions.imag]).clip(-EXTENT, EXTENT), labels


def compute_cell_centers(grid_size: int) -> np.ndarray:
    """Return the (2, grid_size) x and y coordinates of the cell centres."""
    return EXTENT[:, None] * (2 * (np.arange(grid_size) + 0.5) / grid_size - 1)


def build_grid(grid_size: int) -> np.ndarray:
    """Return (grid_size², 2) cell centres in row-major order, from the bottom left."""
    return np.stack(np.meshgrid(*compute_cell_centers(grid_size)), axis=-1).reshape(-1, 2)


def find_cell_index(point: tuple[float, float], grid_size: int) -> int:
    """Return the row of ``build_grid(grid_size)`` whose cell contains ``point``."""
    column, row = np.clip((np.array(point) / EXTENT + 1) * grid_size / 2, 0, grid_size - 1).astype(int)
    return int(row * grid_size + column)
