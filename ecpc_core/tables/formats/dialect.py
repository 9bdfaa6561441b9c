"""CSV dialect detection from a file's first rows: separator, decimal mark, header and column names."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ecpc_core.errors import InputError, MissingHeaderError

# In tie-breaking order: a semicolon-separated file with decimal commas also splits consistently at commas.
SEPARATORS = "\t;,|"
MAX_ROWS_EXAMINED = 60

_NUMBER = re.compile(r"[+-]?[\d.,]*\d(e[+-]?\d+)?%?", re.IGNORECASE)
_FRACTION = re.compile(r"[+-]?\d*[.,]\d*[1-9]\d*(e[+-]?\d+)?%?", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str  # the most frequent decimal mark, or else the separator's conventional one
    names: list[str]  # one per field of a data row; "" if unnamed
    header_row: int  # 1-based; 0 without a header
    body_start: int  # byte offset
    probability_columns: frozenset[int]  # indices of columns whose first rows are plain numbers in [0, 1]


def detect_dialect(head: str, header: bool = True) -> Dialect:
    r"""Detect the dialect from the start of a file, skipping any title rows above the header.

    >>> dialect = detect_dialect("Results\n\ncat;dog\n0,2;0,8\n")
    >>> dialect.separator, dialect.decimal, dialect.names, dialect.header_row, dialect.body_start
    (';', ',', ['cat', 'dog'], 3, 17)
    """
    candidates = {separator: _parse_first_rows(head, separator) for separator in SEPARATORS if separator in "\t" + head}
    separator = max(candidates, key=lambda separator: _rank_parse(candidates[separator]))
    rows = candidates[separator]
    if (
        not _score_consistency(rows)
        and _score_consistency(space_separated := _parse_first_rows(head, " ")) > 0.8
        and any(map(_FRACTION.fullmatch, space_separated[-1].cells))
    ):
        separator, rows = " ", space_separated  # as R's write.table and NumPy's savetxt write by default
    if not rows:
        raise InputError("The file is empty.")
    width = _find_modal_width(rows)
    decimal = _detect_decimal_mark(rows, separator)
    if not header:
        names = [f"column {index + 1}" for index in range(width)]
        body_start = len("\ufeff".encode()) * head.startswith("\ufeff")
        return Dialect(separator, decimal, names, 0, body_start, _find_probability_columns(rows, decimal))
    index = _find_header_index(rows, width)
    header_row, data_rows = rows[index], rows[index + 1 :]
    names = header_row.cells
    if len(names) == width - 1 and all(len(row.cells) == width for row in data_rows):
        # R's write.table gives its row names no heading; other programs end each data row with a separator.
        if not any(row.cells[-1] for row in data_rows):
            names = [*names, ""]
        elif _is_row_name_column([row.cells[0] for row in data_rows], separator, head[header_row.end :]):
            names = ["", *names]
    elif not any(names[width:]):
        names = names[:width]
    body_start, probabilities = len(head[: header_row.end].encode()), _find_probability_columns(data_rows, decimal)
    return Dialect(separator, decimal, names, header_row.number, body_start, probabilities)


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    number: int
    end: int


def _parse_first_rows(head: str, separator: str) -> list[_Row]:
    """Parse up to ``MAX_ROWS_EXAMINED`` non-filler rows."""
    stream = io.StringIO(head, newline="")
    stream.seek(int(head.startswith("\ufeff")) or 2 * head.startswith("# "))  # savetxt marks its header as a comment
    rows = (
        _Row([cell.strip() for cell in cells], number, stream.tell())
        for number, cells in enumerate(csv.reader(stream, delimiter=separator), start=1)
    )
    parsed: list[_Row] = []
    try:
        parsed.extend(islice((row for row in rows if not is_filler("".join(row.cells))), MAX_ROWS_EXAMINED))
    except csv.Error as error:
        if len(parsed) < 2:
            raise InputError("The file starts with an endless cell. Is it a table, with every quote closed?") from error
    return parsed


def is_filler(text: str) -> bool:
    """Return whether a row is blank, only separators, a Markdown fence or Excel's ``sep=`` line."""
    return bool(re.fullmatch(r'[\s,;|"\x1a]*|```\w*|sep=.?', text))


def _detect_decimal_mark(rows: list[_Row], separator: str) -> str:
    fractions = [cell for row in rows[-10:] for cell in row.cells[:50] if _FRACTION.fullmatch(cell)]
    comma_votes = sum(1 if cell.rfind(",") > cell.rfind(".") else -1 for cell in fractions)
    return "," if comma_votes > 0 or (comma_votes == 0 and separator == ";") else "."


def _find_probability_columns(rows: list[_Row], decimal: str) -> frozenset[int]:
    is_plain = re.compile(rf"(0[{decimal}]\d+|[01]([{decimal}]0+)?|\d([{decimal}]\d+)?[eE]-\d+)").fullmatch
    columns = enumerate(zip(*(row.cells for row in rows[:20]), strict=False))
    return frozenset(i for i, cells in columns if all(map(is_plain, cells)) and any(map(_FRACTION.fullmatch, cells)))


def _find_modal_width(rows: list[_Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width] * min(width, 2), width))


def _rank_parse(rows: list[_Row]) -> tuple[float, int]:
    """Rank a separator. A wrong one inside a quoted cell leaves stray quotes, or merges all rows into one."""
    stray_quote_count = sum(cell.count('"') for row in rows for cell in row.cells)
    return _score_consistency(rows) * min(len(rows), 2), -stray_quote_count


def _score_consistency(rows: list[_Row]) -> float:
    """Return the fraction of rows with the modal cell count, or 0 if none of them can be a header."""
    width = _find_modal_width(rows) if rows else 1
    consistent = [row.cells for row in rows if len(row.cells) == width]
    # A single column with decimal commas also splits consistently, but its header would then be all numbers.
    if width == 1 or (width == 2 and len(rows[0].cells) == 1 and all(map(_NUMBER.fullmatch, consistent[0]))):
        return 0
    return len(consistent) / len(rows)


def _find_header_index(rows: list[_Row], width: int) -> int:
    """Find the first row that names every non-empty column or, if that row is data, the fullest row above it."""
    # The first column may be an index, which pandas and R leave unnamed.
    in_use = {i for row in rows if len(row.cells) == width for i, cell in enumerate(row.cells) if cell} - {0}
    for index, row in enumerate(rows):
        filled = {i for i, cell in enumerate(row.cells) if cell}
        omits_index_name = width > 2 and len(filled) == len(row.cells) == width - 1 and row is not rows[-1]
        omits_index_name = omits_index_name and not _is_header_of_numbers(rows[index + 1], rows[index + 2 :])
        if filled >= in_use or omits_index_name:
            if not _is_data(row, rows[index + 1 :]):
                return index
            if index == 0:
                advice = "Add a header row, or say that there is none."
                raise MissingHeaderError(f"Row {row.number} holds values, not names. {advice}")
            return max(range(index), key=lambda above: sum(map(bool, rows[above].cells)))
    return 0


def _is_data(row: _Row, data_rows: list[_Row]) -> bool:
    """Return whether a row is data: integers may be class names, but a fraction or a word repeated below is a value."""
    if _is_header_of_numbers(row, data_rows) or any(other.cells == row.cells for other in data_rows):
        return False
    return any(
        _FRACTION.fullmatch(cell) if _NUMBER.fullmatch(cell) else cell and cell in column
        for cell, column in _zip_with_columns(row, data_rows)
    )


def _is_header_of_numbers(row: _Row, data_rows: list[_Row]) -> bool:
    return any(
        cell and not _NUMBER.fullmatch(cell) and cell not in column and any(map(_NUMBER.fullmatch, column))
        for cell, column in _zip_with_columns(row, data_rows)
    )


def _zip_with_columns(row: _Row, data_rows: list[_Row]) -> Iterator[tuple[str, tuple[str, ...]]]:
    columns = zip(*(other.cells for other in data_rows if len(other.cells) == len(row.cells)), strict=True)
    return zip(row.cells, columns, strict=False)


def _is_row_name_column(cells: list[str], separator: str, body: str) -> bool:
    """Between commas, numeric row names must be quoted or consecutive, since a decimal comma also adds a cell."""
    if separator == "," and all(map(_NUMBER.fullmatch, cells)) and not body.lstrip().startswith('"'):
        first = int(cells[0]) if re.fullmatch("[0-9]{1,9}", cells[0]) else 1
        return cells == [str(first + index) for index in range(len(cells))]
    return len(set(cells)) == len(cells)
