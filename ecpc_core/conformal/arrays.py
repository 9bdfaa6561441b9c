"""Conversion of lists, DataFrames and PyTorch tensors to validated NumPy arrays, and tie-preserving arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.errors import InputError

# ``encode_labels`` returns this dtype, so that metrics can distinguish column indices from small integer labels.
COLUMN_DTYPE = np.dtype(np.intp, metadata={"columns": True})


def convert_tensor(values: Any) -> Any:
    """Convert a PyTorch tensor to an array, even on a GPU or with gradients. Return any other value unchanged."""
    if not hasattr(values, "requires_grad"):
        return values
    return (values.double() if values.is_floating_point() else values).numpy(force=True)


def to_vector(values: ArrayLike) -> np.ndarray:
    """Convert ``values`` to an array, flattening shape (n, 1) to (n,)."""
    array = np.asarray(convert_tensor(values))
    return array[:, 0] if array.shape[1:] == (1,) else array


def validate_floats(values: ArrayLike, name: str, *, ndim: int | None = None, finite: bool = False) -> np.ndarray:
    """Convert ``values`` to float64. Reject text, NaN, a wrong ``ndim`` and, if ``finite``, infinities."""
    try:
        array = np.asarray(convert_tensor(values), dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers.") from error
    if ndim == 1:
        array = to_vector(array)
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must be {ndim}-dimensional; got shape {array.shape}.")
    invalid = ~np.isfinite(array) if finite else np.isnan(array)
    if invalid.any():
        description = "NaN or an infinite value" if finite else "NaN"
        raise InputError(f"Found {description} in {name}, first at position {np.argwhere(invalid)[0].tolist()}.")
    return array


def validate_probabilities(probabilities: ArrayLike) -> np.ndarray:
    """Convert (n, K) probabilities to float64. Each row must sum to 1, within the error of rounding to two decimals."""
    values = validate_floats(probabilities, "the probabilities", ndim=2, finite=True)
    if values.min(initial=0) < 0:
        raise InputError("Probabilities cannot be negative. If these are logits, apply softmax first.")
    tolerance = min(0.05 + 0.005 * values.shape[1], 0.5)
    totals = np.einsum("ij->i", values)  # a matrix product would leave BLAS threads spinning
    if len(invalid_rows := np.flatnonzero(np.abs(totals - 1) > tolerance)):
        raise InputError(
            f"Probabilities need a column per class and must add up to 1, but row {invalid_rows[0]} adds up to "
            f"{totals[invalid_rows[0]]:g}. If these are logits, apply softmax first."
        )
    return values


def encode_labels(labels: ArrayLike, classes: ArrayLike) -> np.ndarray:
    """Map n labels to their indices in ``classes``: (n,) or (n, 1) -> (n,)."""
    values = to_vector(labels)
    column_by_label = {label: column for column, label in enumerate(to_vector(classes).tolist())}
    if values.ndim != 1:
        raise InputError(f"labels must have one label per example; got shape {values.shape}.")
    try:
        return np.array([column_by_label[label] for label in values.tolist()], dtype=COLUMN_DTYPE)
    except KeyError as error:
        raise InputError(f"The label {error.args[0]!r} is not among the classes {list(column_by_label)}.") from error


def select_true_label(per_label: np.ndarray, labels: ArrayLike) -> np.ndarray:
    """Select each row's entry for its true label: (n, K) values and n column indices -> (n,)."""
    return per_label[np.arange(len(per_label)), validate_columns(labels, per_label.shape)]


def validate_columns(labels: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Validate that ``labels`` holds one column index per row of an array of this (n, K) ``shape``."""
    columns = to_vector(labels)
    if columns.shape != shape[:1]:
        raise InputError(f"There are {shape[0]:,} rows but the labels have shape {columns.shape}.")
    if len(columns) and (columns.dtype.kind not in "iu" or columns.min() < 0 or columns.max() >= shape[1]):
        raise InputError(f"Labels must be column indices: integers from 0 to {shape[1] - 1}.")
    return columns.astype(np.intp, copy=False)


def sum_sorted(values: np.ndarray) -> np.ndarray:
    """Sum (..., K) to (..., 1) in sorted order, so that rounding ignores the column order and equal rows tie."""
    # NumPy's order of addition also depends on the memory layout.
    return np.sort(np.ascontiguousarray(values), axis=-1).sum(axis=-1, keepdims=True)


def compute_softmax(logits: np.ndarray, sum_rows: Callable[[np.ndarray], np.ndarray] = sum_sorted) -> np.ndarray:
    """Convert (n, K) logits to C-ordered probabilities. A row's result is the same alone and in any batch.

    ``sum_rows`` determines the rounding, which must match that of a stored calibration for equal inputs to tie.

    >>> compute_softmax(np.array([[1000.0, 1000.0]])).tolist()
    [[0.5, 0.5]]
    """
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.divide(exponentials, sum_rows(exponentials).reshape(-1, 1), order="C")
