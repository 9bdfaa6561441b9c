"""Locale-tolerant number parsing: decimal points or commas, thousands separators, percentages and missing markers."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.tables.formats.missing import NUMERIC_MISSING_MARKERS

MAX_CELLS_EXAMINED = 200

_GROUPING = {".": ",", ",": "."}
_PATTERN = {
    mark: rf"^[+-]?(([0-9]+|[1-9][0-9]{{0,2}}([{grouping} '’][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"([eE][+-]?[0-9]+)? ?%?$"
    for mark, grouping in _GROUPING.items()
}
_THREE_DECIMALS = r"^[^0-9.,]*[1-9][0-9]{{0,2}}[{}][0-9]{{3}}[^0-9.,]*$"
_CURRENCY = r"^[$€£¥] ?| ?[$€£¥]$"
_CURRENCY_CODE = r"^[A-Z]{3}(?![A-Z])|^[A-Z]{1,2}(?=\$)|(?<![A-Z])[A-Z]{3}$"  # "CHF", and the "US" of "US$"
_MATCHES = {mark: re.compile(pattern).match for mark, pattern in _PATTERN.items()}


def estimate_numeric_fraction(column: pd.Series) -> float:
    """Estimate the fraction of a column's non-missing values that are numbers; 1 if it has no values."""
    if _has_numeric_dtype(column) or _is_castable(examined := _sample_cells(column)):
        return 1
    texts = [_normalize_text(text) for text in examined.to_pylist() if text.lower() not in NUMERIC_MISSING_MARKERS]
    return sum(any(match(text) for match in _MATCHES.values()) for text in texts) / len(texts) if texts else 1


def is_numeric(column: pd.Series) -> bool:
    """Return whether most of a column's non-missing values are numbers."""
    return estimate_numeric_fraction(column) > 0.5


def parse_numbers(cells: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Parse text columns as floats; also return the mask of invalid cells. Invalid and missing cells become NaN.

    The decimal mark of an ambiguous value such as 1,234 is inferred from its column, then from the other columns. If
    neither determines it, ``InputError`` is raised.
    """
    columns = dict(cells.items())
    marks = {name: _detect_mark_from_sample(column) for name, column in columns.items()}
    detected_marks = set(marks.values()) - {None}
    default_mark = detected_marks.pop() if len(detected_marks) == 1 else None
    # Column-major, because the arrays are filled by column.
    values, invalid_mask = np.empty(cells.shape, order="F"), np.empty(cells.shape, bool, order="F")

    def fill_column(index: int, name: Hashable) -> None:
        values[:, index], invalid_mask[:, index] = _parse_with_mark(columns[name], marks.get(name) or default_mark)

    # Arrow releases the GIL, so columns are parsed in parallel.
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(fill_column, range(len(columns)), columns))
    return (
        pd.DataFrame(values, cells.index, cells.columns, copy=False),
        pd.DataFrame(invalid_mask, cells.index, cells.columns, copy=False),
    )


def parse_column(column: pd.Series) -> np.ndarray:
    """Parse one column as (n,) floats, with NaN for every cell that is not a finite number."""
    values = _parse_with_mark(column, _detect_mark_from_sample(column))[0]
    return np.where(np.isinf(values), np.nan, values)


def parse_numbers_strictly(cells: pd.DataFrame) -> pd.DataFrame:
    """Parse columns as floats, with NaN for missing cells; raise ``InputError`` naming the first invalid cell.

    >>> parse_numbers_strictly(pd.DataFrame({"price": ["1.234,5", "NA", "2.000"]}))["price"].tolist()
    [1234.5, nan, 2000.0]
    """
    if all(dtype == np.float64 for dtype in cells.dtypes):
        return cells
    values, invalid_mask = parse_numbers(cells)
    for name in cells.columns[invalid_mask.to_numpy().any(axis=0)]:
        reject_invalid_cells(cells[name], invalid_mask[name])
    return values


def parse_amount(text: str) -> float:
    """Parse a typed amount, with any currency and either decimal mark; raise ``InputError`` if invalid or ambiguous.

    >>> [parse_amount(text) for text in ("€250", "2,5", "10 000 CHF", "1.234,50", "0.125")]
    [250.0, 2.5, 10000.0, 1234.5, 0.125]
    """
    symbols = "".join(character for character in text if unicodedata.category(character) == "Sc")
    digits = _normalize_text(re.sub(_CURRENCY_CODE, "", text.strip()).strip(f"{symbols} "))
    readings = {
        float(re.sub(f"[{grouping} '’]", "", digits).replace(mark, "."))
        for mark, grouping in _GROUPING.items()
        if _MATCHES[mark](digits) and "%" not in digits
    }
    if len(readings) > 1:
        choices = " or ".join(map(format_amount, sorted(readings)))
        raise InputError(f"{quote_value(text)} could be {choices}. Type one of those.")
    if not readings:
        raise InputError(f"{quote_value(text)} is not a number.")
    return readings.pop()


def format_amount(amount: float) -> str:
    """Format ``amount`` so that ``parse_amount`` reads it back: a fourth decimal rules out a thousands separator.

    >>> format_amount(12.345), format_amount(10.0)
    ('12.3450', '10')
    """
    text = f"{amount:.15g}"
    return f"{text}0" if re.match(_THREE_DECIMALS.format("."), text) else text


def reject_invalid_cells(column: pd.Series, invalid_mask: pd.Series) -> None:
    if invalid_mask.any():
        raise build_cell_error(column, invalid_mask, "is not a number like the others. Correct it")


def build_cell_error(column: pd.Series, invalid_mask: pd.Series | np.ndarray, error_detail: str) -> InputError:
    """Build the error for the first invalid cell of a column that is indexed by row number."""
    first = int(np.argmax(invalid_mask))
    value = column.iloc[first]
    cell_text = "the empty cell" if pd.isna(value) else quote_value(value)
    return InputError(f"Row {column.index[first]}, column {quote_value(column.name)}: {cell_text} {error_detail}.")


def _has_numeric_dtype(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _is_castable(text: pa.ChunkedArray) -> bool:
    try:
        text.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _sample_cells(column: pd.Series) -> pa.ChunkedArray:
    filled = _convert_to_arrow(column).drop_null()
    return filled.take(np.arange(0, len(filled), len(filled) // MAX_CELLS_EXAMINED + 1))


def _detect_mark_from_sample(column: pd.Series) -> str | None:
    if _has_numeric_dtype(column):
        return None
    filled = _convert_to_arrow(column).drop_null()
    rows = range(0, len(filled), len(filled) // MAX_CELLS_EXAMINED + 1)
    return _detect_decimal_mark(filled[row].as_py() for row in rows)


def _normalize_text(value: str) -> str:
    return unicodedata.normalize("NFKC", value).replace("−", "-").strip("$€£¥ ")


def _detect_decimal_mark(values: Iterable[str]) -> str | None:
    """Return the decimal mark that most values require, stopping early at a margin of five votes."""
    point_votes = 0
    for value in map(_normalize_text, values):
        point_votes += bool(_MATCHES["."](value)) - bool(_MATCHES[","](value))
        if abs(point_votes) == 5:
            break
    return None if point_votes == 0 else "." if point_votes > 0 else ","


def _parse_with_mark(column: pd.Series, mark: str | None) -> tuple[np.ndarray, np.ndarray]:
    if _has_numeric_dtype(column):
        return _convert_to_float64(column), np.zeros(len(column), bool)
    text = _convert_to_arrow(column)
    mark = mark or _detect_mark_exhaustively(column, text)
    try:
        # Fast path for plain numbers. A failing cast is slow, so try a few cells first.
        plain = pa.chunked_array(map(_swap_marks, text.chunks), text.type) if mark == "," else text
        plain[:MAX_CELLS_EXAMINED].cast(pa.float64())
        values, invalid_mask = plain.cast(pa.float64()).to_numpy(), np.zeros(len(text), bool)
    except pa.ArrowInvalid:
        values, invalid_mask = _parse_formatted(text, mark)
    infinite = np.isinf(values)
    return (np.where(infinite, np.nan, values), invalid_mask | infinite) if infinite.any() else (values, invalid_mask)


def _convert_to_float64(column: pd.Series) -> np.ndarray:
    """Convert float32 through its decimal text, so that a DataFrame and its CSV file give identical values."""
    if column.dtype == np.float32:
        return pa.array(column.to_numpy()).cast(pa.string()).cast(pa.float64()).to_numpy()
    return column.to_numpy(float, na_value=np.nan)


def _convert_to_arrow(column: pd.Series) -> pa.ChunkedArray:
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype("str").str.strip()
    text = pa.array(column, pa.large_string())
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


def _detect_mark_exhaustively(column: pd.Series, text: pa.ChunkedArray) -> str:
    """Detect the mark from all values. An ambiguous point is decimal, except in a semicolon-separated file."""
    marked = pc.or_(pc.match_substring(text, "."), pc.match_substring(text, ","))
    if mark := _detect_decimal_mark(text.filter(marked).unique().to_pylist()):
        return mark
    pattern = _THREE_DECIMALS.format(".," if column.attrs.get("separator") == ";" else ",")
    if pc.any(marked).as_py() and (is_ambiguous := _convert_to_mask(pc.match_substring_regex(text, pattern))).any():
        advice = "Save the numbers without thousands separators, or with four decimals"
        raise build_cell_error(column, is_ambiguous, f"could have decimals or thousands. {advice}")
    return "."


def _swap_marks(text: pa.Array) -> pa.Array:
    """Swap "." and "," in the data buffer, which is ten times faster than a per-cell replacement."""
    validity, offsets, data = text.buffers()
    swapped = pa.py_buffer(bytes(data or b"").translate(bytes.maketrans(b".,", b",.")))
    return pa.Array.from_buffers(text.type, len(text), [validity, offsets, swapped], offset=text.offset)


def _parse_formatted(text: pa.ChunkedArray, mark: str) -> tuple[np.ndarray, np.ndarray]:
    text = pc.replace_substring_regex(pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-"), _CURRENCY, "")
    is_number = pc.match_substring_regex(text, _PATTERN[mark])
    digits = pc.replace_substring_regex(pc.if_else(is_number, text, None), f"[{_GROUPING[mark]} '’%]", "")
    values = pc.replace_substring(digits, mark, ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
    missing = _convert_to_mask(pc.is_in(pc.utf8_lower(text), pa.array(NUMERIC_MISSING_MARKERS, text.type)))
    is_percent = _convert_to_mask(pc.ends_with(text, "%"))
    return values / np.where(is_percent, 100, 1), _convert_to_mask(pc.invert(is_number)) & ~missing


def _convert_to_mask(condition: pa.Array) -> np.ndarray:
    return condition.fill_null(False).to_numpy(zero_copy_only=False)
