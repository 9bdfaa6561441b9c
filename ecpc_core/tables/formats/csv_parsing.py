"""CSV parsing with Arrow."""

import re
import unicodedata
from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.tables.formats.dialect import Dialect, is_filler
from ecpc_core.tables.writing import FORMULA_START

WHITESPACE = " \xa0\u200b\u202f\u3000\ufeff"


def parse_csv(content: bytes, dialect: Dialect, float_columns: Collection[int] = ()) -> tuple[pa.Table, np.ndarray]:
    """Return the stripped cells below the header as named text columns, and their (n,) row numbers.

    The columns with an index in ``float_columns`` are parsed as floats if all their cells are plain numbers.
    """
    table, row_numbers = _parse_rows(content, dialect, float_columns)
    return build_table(dialect.names, table.columns, f"Row {dialect.header_row}"), row_numbers


def _parse_rows(content: bytes, dialect: Dialect, float_columns: Collection[int]) -> tuple[pa.Table, np.ndarray]:
    """Return the raw cells below the header and their row numbers."""
    has_quotes = b'"' in content
    skipped: list[int] = []
    ragged_rows: list[csv.InvalidRow] = []

    def handle_ragged_row(row: csv.InvalidRow) -> str:
        if is_filler(row.text):
            skipped.append(row.number - 1)
            return "skip"
        ragged_rows.append(row)
        return "error"

    def read_rows(handler: Callable[[csv.InvalidRow], str] | None) -> pa.Table:
        fields = [str(index) for index in range(len(dialect.names))]
        floats = {} if handler else {str(index): pa.float64() for index in float_columns if index < len(fields)}
        # A row must fit in one block, but small blocks balance better across threads and fit in the CPU cache.
        block_size = (2**20 + 2**15 * len(fields)) // (1 if handler else 4)
        return csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[dialect.body_start :] or b"\n"),
            csv.ReadOptions(column_names=fields, use_threads=not handler, block_size=block_size),
            csv.ParseOptions(
                delimiter=dialect.separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.large_string()) | floats,
                decimal_point=dialect.decimal,
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    try:
        try:
            table = read_rows(None)
        except pa.ArrowInvalid:  # retry as text on one thread, where Arrow reports row numbers
            table = read_rows(handle_ragged_row)
    except pa.ArrowInvalid as error:
        if not ragged_rows:
            raise InputError("The file has an endless cell. Is it a table, with every quote closed?") from error
        raise _build_ragged_row_error(ragged_rows[0], dialect) from None
    row_numbers = np.delete(np.arange(len(table) + len(skipped)), skipped) + dialect.header_row + 1
    if has_quotes:
        _reject_unclosed_quotes(table, row_numbers, dialect)
    return table, row_numbers


def _build_ragged_row_error(row: csv.InvalidRow, dialect: Dialect) -> InputError:
    if row.text.count('"') % 2:
        advice = "A quote in it is never closed."
    elif row.actual_columns > row.expected_columns:
        advice = f"Put quotes around any value that contains {dialect.separator!r}, decimal commas included."
    else:
        advice = "Complete the row, keeping the separators of empty cells, or delete it."
    return InputError(
        f"Row {dialect.header_row + row.number} should have {row.expected_columns} cells, like the rows above, "
        f"but has {row.actual_columns}: {quote_value(row.text)}. {advice}"
    )


def build_table(names: list[str], columns: list[pa.ChunkedArray], header_location: str = "The file") -> pa.Table:
    """Clean and name the columns, dropping those that have neither a name nor a value."""
    named: dict[str, pa.ChunkedArray] = {}
    names = _clean_column(pa.chunked_array([names], pa.large_string())).to_pylist()
    for index, (name, column) in enumerate(zip(names, map(_clean_column, columns), strict=True), start=1):
        if name or column.null_count < len(column):
            name = name or (f"column {index}" if named else "")
            if name in named:
                raise InputError(f"{header_location} names two columns {quote_value(name)}. Rename one of them.")
            named[name] = column
    return pa.table(named)


def _clean_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Strip cells, apply NFC, remove the formula escape that ``csv_bytes`` adds, and convert empty cells to null."""
    min_byte, max_byte = _get_byte_range(column)
    if max_byte > 127:
        distinct = column.unique()
        composed = [cell and unicodedata.normalize("NFC", cell).strip(WHITESPACE) for cell in distinct.to_pylist()]
        column = pa.array(composed, column.type).take(pc.index_in(column, distinct))
    elif min_byte > ord("'"):  # no space, control character or apostrophe, as in any column of plain numbers
        return column
    column = pc.ascii_trim(column, " \t\r\n\0")
    if pc.any(pc.starts_with(column, "'")).as_py():
        column = pc.replace_substring_regex(column, f"^'({FORMULA_START})", r"\1")
    empty = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def _get_byte_range(column: pa.ChunkedArray) -> tuple[int, int]:
    """Return the minimum and maximum byte of a column's text, a cheap test for the absence of character classes."""
    if column.type == pa.float64():
        return ord("0"), ord("9")
    parts = [np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in column.chunks]
    min_byte = min((part.min(initial=255) for part in parts), default=255)
    return int(min_byte), int(max((part.max(initial=0) for part in parts), default=0))


def _reject_unclosed_quotes(table: pa.Table, row_numbers: np.ndarray, dialect: Dialect) -> None:
    """Reject an unclosed quote, which would silently merge the following rows into one cell."""

    def is_made_of_rows(cell: str) -> bool:
        first, *middle, last = (line.count(dialect.separator) for line in re.split("[\r\n]+", cell.rstrip("\r\n")))
        return all(count == len(dialect.names) - 1 for count in (first + last, *middle))

    for name, column in zip(dialect.names, table.columns, strict=True):
        if _get_byte_range(column)[0] <= ord("\r"):
            multiline = pc.match_substring_regex(column, "[\r\n][^\r\n]")
            # Require all multiline cells to match, since some genuine paragraphs resemble rows by chance.
            if pc.any(multiline).as_py() and all(is_made_of_rows(cell.as_py()) for cell in column.filter(multiline)):
                location = f"Row {row_numbers[pc.index(multiline, True).as_py()]}, column {quote_value(name)}"
                raise InputError(f"{location}: a quote opens here and swallows the rows below.")
