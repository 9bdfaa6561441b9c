"""Reading of NumPy's .npy and .npz files. Arrays of Python objects are pickles, and are never loaded."""

import io
import math
from collections.abc import Iterator
from tokenize import TokenError

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy_format

from ecpc_core.errors import InputError
from ecpc_core.formatting import normalize_name, quote_value
from ecpc_core.io.archives import open_archive, read_member
from ecpc_core.tables.formats.limits import validate_expanded_size, validate_shape
from ecpc_core.tables.formats.typed_columns import convert_column

CLASS_ARRAY_NAMES = {"classes", "class names", "classnames", "label names", "target names"}
COLUMN_ARRAY_NAMES = {"columns", "column names", "feature names"}


def is_npz(content: bytes) -> bool:
    """Return whether a zip archive holds only .npy files."""
    return all(name.endswith(".npy") for name in open_archive(content).namelist())


def read_numpy(content: bytes, keep_probabilities: bool) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Return the column names and columns of a .npy file's array, or of a .npz file's arrays side by side.

    An (n, K) array ``probs`` gives the columns "probs_0" and so on or, if an array such as ``classes`` has K names,
    "probs_cat" and so on. An unnamed array gives "column 1" and so on. Scalars are ignored.
    """
    return _build_columns(read_arrays(content), len(content), keep_probabilities)


def read_arrays(content: bytes) -> dict[str, np.ndarray]:
    """Return the read-only arrays of a .npz file by name, or the array of a .npy file under the name ""."""
    if not content.startswith(b"PK"):
        return {"": _parse_array(content, "The array")}
    with open_archive(content) as archive:
        validate_expanded_size(sum(member.file_size for member in archive.infolist()), len(content))
        members = {member.filename.removesuffix(".npy"): read_member(archive, member) for member in archive.infolist()}
    return {name: _parse_array(data, f"The array {quote_value(name)}") for name, data in members.items()}


def _parse_array(content: bytes, description: str) -> np.ndarray:
    """Return a view of ``content``, so that a false shape in the header allocates nothing."""
    stream = io.BytesIO(content)
    try:
        is_version_1 = npy_format.read_magic(stream) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0
        shape, is_fortran_order, dtype = read_header(stream)
        if not dtype.hasobject:
            values = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
            return values.reshape(shape, order="F" if is_fortran_order else "C")
    except (ValueError, TypeError, SyntaxError, OverflowError, TokenError, RecursionError) as error:
        raise InputError(f"{description} is damaged. Save it again with NumPy.") from error
    raise InputError(
        f"{description} holds Python objects. Loading them could run code, so they are not read. "
        "Convert it with .astype(str) or .astype(float), and save it again."
    )


def _build_columns(
    arrays: dict[str, np.ndarray], file_bytes: int, keep_probabilities: bool
) -> tuple[list[str], list[pa.ChunkedArray]]:
    arrays = {name: array for name, array in arrays.items() if array.ndim}
    widths = {array.shape[1] for array in arrays.values() if array.ndim == 2}
    headings: dict[int, list[str]] = {}
    for name, array in list(arrays.items()):
        if array.ndim == 1 and len(array) in widths and normalize_name(name) in CLASS_ARRAY_NAMES | COLUMN_ARRAY_NAMES:
            validate_shape(1, len(array), file_bytes)
            headings[len(array)] = _convert_array(name, arrays.pop(name), False).fill_null("").to_pylist()
    if not arrays or not all(array.size for array in arrays.values()):
        raise InputError("The file has no array, or an empty one.")
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{quote_value(name)} has {len(array):,}" for name, array in list(arrays.items())[:12])
        raise InputError(f"Every array must have one row for each case, but {lengths}. Save only arrays of one length.")
    columns: list[tuple[str, np.ndarray]] = []
    for name, array in arrays.items():
        for column in _iter_columns(name, array, headings):
            columns.append(column)
            validate_shape(len(array), len(columns), file_bytes)
    return [name for name, _ in columns], [_convert_array(*column, keep_probabilities) for column in columns]


def _iter_columns(name: str, array: np.ndarray, headings: dict[int, list[str]]) -> Iterator[tuple[str, np.ndarray]]:
    if array.dtype.names and array.ndim == 1:
        for field in array.dtype.names:
            yield from _iter_columns(field, array[field], headings)
    elif array.ndim > 2:
        raise InputError(f"An array has the shape {array.shape}, but a table needs one or two dimensions.")
    elif array.ndim == 1 or array.shape[1] == 1:
        yield name or "column 1", array.reshape(-1)
    else:
        for index, heading in enumerate(headings.get(array.shape[1], range(array.shape[1]))):
            yield f"{name}_{heading}" if name else f"column {index + 1}", array[:, index]


def _convert_array(name: str, values: np.ndarray, keep_probabilities: bool) -> pa.ChunkedArray:
    try:
        return convert_column(pa.array(values.astype(values.dtype.newbyteorder("="))), keep_probabilities)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(f"Column {quote_value(name)} holds {values.dtype} values, not numbers or text.") from error
