"""CSV output that is safe against formula injection in spreadsheets."""

import codecs
import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

FORMULA_START = r"[=+\-@\t\r]"
_NEGATIVE_NUMBER = r"^-[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?$"


def iter_csv_chunks(table: pd.DataFrame | Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """Yield the bytes of a CSV file for a DataFrame or a sequence of row chunks, without the index.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe. The encoding is UTF-8 with a
    byte-order mark, which Excel needs to decode it. If ``attrs`` show that the source file used semicolons or decimal
    commas, the output does too.
    """
    yield codecs.BOM_UTF8
    for index, frame in enumerate([table] if isinstance(table, pd.DataFrame) else table):
        separator, decimal = frame.attrs.get("separator", ","), frame.attrs.get("decimal", ".")
        has_semicolons = separator == ";" or (separator != "," and decimal == ",")
        names = _escape_formulas(pa.array([str(name) for name in frame.columns], pa.string())).to_pylist()
        columns = [_format_column(column, decimal if has_semicolons else ".") for _, column in frame.items()]
        options = csv.WriteOptions(include_header=not index, delimiter=";" if has_semicolons else ",")
        csv.write_csv(pa.table(columns, names=names), buffer := io.BytesIO(), options)
        yield buffer.getvalue()


def write_csv(table: pd.DataFrame | Iterable[pd.DataFrame], file: BinaryIO) -> None:
    """Write the output of ``iter_csv_chunks`` to a binary file."""
    file.writelines(iter_csv_chunks(table))


def csv_bytes(table: pd.DataFrame) -> bytes:
    r"""Serialize a table as CSV, escaping text that a spreadsheet would evaluate as a formula.

    Args:
        table: The table. Its index is omitted; ``attrs["separator"]`` and ``attrs["decimal"]`` select the dialect.

    Returns:
        UTF-8 bytes with a byte-order mark.

    >>> csv_bytes(pd.DataFrame({"name": ["=1+1"], "size": [-2]})).decode("utf-8-sig").split()
    ['"name","size"', '"\'=1+1",-2']
    """
    return b"".join(iter_csv_chunks(table))


def _format_column(column: pd.Series, decimal: str) -> pa.Array:
    values = pa.array(column.astype("string") if column.dtype == object else column, from_pandas=True)
    if decimal != "." and pa.types.is_floating(values.type):
        return pc.replace_substring(values.cast(pa.string()), ".", decimal)
    return _escape_formulas(values)


def _escape_formulas(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    if not pc.any(pc.is_in(pc.utf8_slice_codeunits(column, 0, 1), pa.array(list("=+-@\t\r"), column.type))).as_py():
        return column
    escaped = pc.replace_substring_regex(column, f"^({FORMULA_START})", r"'\1")
    return pc.if_else(pc.match_substring_regex(column, _NEGATIVE_NUMBER), column, escaped)
