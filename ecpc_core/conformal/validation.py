"""Validation of features, labels, targets and integer parameters."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import to_vector, validate_floats
from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_values


def get_column_names(X: Any) -> list[str] | None:
    """Return a DataFrame's column names if all are strings, as scikit-learn does; otherwise None."""
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def validate_features(X: Any, feature_count: int | None = None, names: Sequence[str] | None = None) -> np.ndarray:
    """Convert ``X`` to (n, ``feature_count``) finite floats, with a DataFrame's columns in the order of ``names``."""
    rows = validate_floats(align_columns(X, names), "the features", ndim=2, finite=True)
    if feature_count is not None and rows.shape[1] != feature_count:
        raise InputError(f"Expected {feature_count} features per example; got {rows.shape[1]}.")
    return rows


def align_columns(X: Any, names: Sequence[str] | None) -> Any:
    """Reorder a DataFrame's columns to match ``names``. If either side has no names, columns match by position."""
    if names is None or (actual_names := get_column_names(X)) is None or actual_names == list(names):
        return X
    if sorted(actual_names) != sorted(names) or len(set(actual_names)) < len(actual_names):
        raise InputError(f"Expected the columns {quote_values(names)}; got {quote_values(actual_names)}.")
    return X[list(names)]


def reorder_if_permuted(X: Any, names: Sequence[str] | None) -> Any:
    """Align the columns if only their order differs from ``names``. Other differences are left to the model."""
    return align_columns(X, names) if names is not None and sorted(names) == sorted(get_column_names(X) or ()) else X


def to_single_row(point: Any) -> Any:
    """Convert one example to a single-row table. A pandas Series keeps its names."""
    if hasattr(point, "to_frame"):
        return point.to_frame().T
    return point if hasattr(point, "columns") else validate_floats(point, "the features").reshape(1, -1)


def count_rows(X: Any) -> int:
    """Count the examples in an array, a sparse matrix, a DataFrame or a list."""
    try:
        return X.shape[0] if hasattr(X, "shape") else len(X)
    except (TypeError, IndexError) as error:
        raise InputError(f"X must be an array, a DataFrame or a list; got {type(X).__name__}.") from error


def validate_labels(y: ArrayLike, X: Any, name: str = "labels") -> np.ndarray:
    """Validate one label per row of ``X``: all numbers or all strings, with none missing."""
    values = to_vector(y)
    if values.shape != (count_rows(X),):
        raise InputError(f"There are {count_rows(X):,} examples but the {name} have shape {values.shape}.")
    # In a list that contains strings, NumPy would convert NaN to "nan" and 1 to "1".
    raw_labels = np.array(y, dtype=object).ravel() if isinstance(y, list | tuple) else values
    try:
        missing = any(label is None or label != label for label in sorted(set(raw_labels.tolist())))
    except TypeError:
        missing = True
    if missing:
        raise InputError(f"{name.capitalize()} must be all numbers or all text, with none missing.")
    return values


def validate_targets(y: ArrayLike, X: Any, name: str = "targets") -> np.ndarray:
    """Validate one finite number per row of ``X``."""
    values = validate_floats(y, f"the {name}", ndim=1, finite=True)
    if len(values) != count_rows(X):
        raise InputError(f"There are {count_rows(X):,} examples but {len(values):,} {name}.")
    return values


def validate_count(count: int, name: str, minimum: int = 1) -> int:
    """Validate an integer that is at least ``minimum``."""
    if not isinstance(count, Integral) or count < minimum:
        raise InputError(f"{name} must be a whole number, at least {minimum}; got {count}.")
    return int(count)


def validate_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}; got {seed}.")


def merge_classes(*collections: ArrayLike) -> np.ndarray:
    """Return the sorted union of the labels. Reject mixed types, for which NumPy would convert 1 to "1"."""
    try:
        return np.array(sorted({label for labels in collections for label in to_vector(labels).tolist()}))
    except TypeError as error:
        raise InputError("Some labels are numbers and others are text; use one kind throughout.") from error


def take_rows(X: Any, mask: np.ndarray) -> Any:
    """Select rows by a boolean mask from an array, a list, a sparse matrix or a DataFrame."""
    if hasattr(X, "shape"):
        return (X.tocsr() if hasattr(X, "tocsr") else X)[mask]
    return [X[row] for row in np.flatnonzero(mask)]
