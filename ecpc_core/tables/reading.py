"""The reader for all user-supplied tables. docs/file-formats.md lists the accepted formats.

A table's index holds spreadsheet row numbers, for use in error messages. Empty cells are NaN.
"""

import os
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ecpc_core.errors import FileOptionError, InputError, MissingHeaderError
from ecpc_core.formatting import normalize_name, quote_value, quote_values
from ecpc_core.tables.formats.csv_parsing import build_table, parse_csv
from ecpc_core.tables.formats.decoding import WORKBOOK_FORMAT, Source, decode_text, read_content
from ecpc_core.tables.formats.dialect import detect_dialect
from ecpc_core.tables.formats.json_reading import is_json, read_json
from ecpc_core.tables.formats.limits import validate_shape
from ecpc_core.tables.formats.numbers import is_numeric, parse_numbers, reject_invalid_cells
from ecpc_core.tables.formats.numpy_reading import is_npz, read_numpy

UPLOAD_TYPES = ("csv", "tsv", "txt", "xlsx", "jsonl", "ndjson", "json", "parquet", "npy", "npz")
HEAD_BYTES = 2**19
SUMMARY_WORDS = {"total", "totals", "grand total", "sum", "average", "mean"}


def read_table(
    source: Source, text_columns: Iterable[str] = (), *, encoding: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    r"""Read a table file, with numeric columns as floats, other columns as text, and no index column.

    Args:
        source: The file's path or bytes.
        text_columns: Columns to keep as unparsed text, such as labels "01" or "NA". Names are matched ignoring letter
            case and spacing, and need not exist.
        encoding: A text file's encoding, such as "cp1251". Unicode and Western European text need none.
        sheet: The name of a workbook's sheet. Defaults to the first that holds a table.

    Returns:
        The table, indexed by spreadsheet row number.

    Raises:
        InputError: The file is unreadable, malformed or too large, or a numeric column contains a stray word, which
            would otherwise make the column categorical.

    >>> read_table(b"age;class\n1,5;01\n\nNA;NA\n", text_columns=["Class"]).to_dict("index")
    {2: {'age': 1.5, 'class': '01'}, 4: {'age': nan, 'class': 'NA'}}
    """
    return infer_column_types(read_cells(source, encoding=encoding, sheet=sheet), text_columns)


def infer_column_types(cells: pd.DataFrame, text_columns: Iterable[str] = ()) -> pd.DataFrame:
    """Parse the numeric columns of a table from ``read_cells``, except ``text_columns``, and drop index columns."""
    table = cells.drop(columns=[name for name in cells if is_index_column(name)])
    text_keys = {normalize_name(name) for name in text_columns}
    candidates = (name for name in table if normalize_name(name) not in text_keys)
    values, invalid_mask = parse_numbers(table[[name for name in candidates if is_numeric(table[name])]])
    for name in values:
        if not invalid_mask[name].any():
            table[name] = values[name]
        elif _has_typos(table[name][invalid_mask[name]], values[name]):
            reject_invalid_cells(table[name], invalid_mask[name])
    return table


def read_cells(
    source: Source,
    header: bool = True,
    probabilities: bool = False,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, .xlsx, JSON Lines, Parquet, .npy or .npz file with every cell as stripped text.

    A list or a mapping in a cell becomes its JSON text, and an (n, K) array becomes K columns.

    Args:
        source: The file's path or bytes.
        header: Whether the first row is a header. If not, the columns are named "column 1", "column 2" and so on.
        probabilities: Allow columns of plain numbers in [0, 1] to be returned as floats, which saves time and memory.
        encoding: A text file's encoding, such as "cp1251". Unicode and Western European text need none.
        sheet: The name of a workbook's sheet. Defaults to the first that holds a table.

    Returns:
        The table, in which an unnamed index column is named "". Its ``attrs`` hold the file's ``separator``, its
        ``decimal`` mark, its ``form`` ("" for UTF-8 text), and as ``options`` the ``encoding`` and ``sheet`` that were
        given. They also hold the ``encoding`` that was used, or the ``sheet`` and all visible ``sheets``.

    Raises:
        FileOptionError: ``encoding`` or ``sheet`` must be given.
        InputError: The file is unreadable, malformed or too large.
    """
    content = read_content(source)
    if content.startswith(b"PK\3\4") and not is_npz(content):
        cells = _read_workbook(content, header, probabilities, sheet)
    elif sheet:
        raise InputError(f"The file is not a workbook, so it has no sheet {quote_value(sheet)}.")
    elif content.startswith((b"PAR1\x15", b"\x93NUMPY", b"PK\3\4")):
        cells = _read_typed_file(content, probabilities)
    else:
        content, file_encoding = decode_text(content, encoding)
        form = file_encoding and f"{re.sub('^cp(?=125)', 'Windows-', file_encoding)} text"
        if is_json(content):
            names, columns, row_numbers = read_json(content)
            cells = _build_cells(build_table(names, columns), row_numbers, form or "JSON records")
        else:
            cells = _read_csv(content, header, probabilities, form)
        cells.attrs["encoding"] = file_encoding
    cells.attrs["options"] = {name: value for name, value in (("encoding", encoding), ("sheet", sheet)) if value}
    return cells


def load_table(
    source: Source | pd.DataFrame,
    header: bool = True,
    probabilities: bool = False,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Return a DataFrame with string column names, or read a file with ``read_cells``."""
    if isinstance(source, str | bytes | os.PathLike):
        return read_cells(source, header, probabilities, encoding=encoding, sheet=sheet)
    return stringify_column_names(source)


def stringify_column_names(table: pd.DataFrame) -> pd.DataFrame:
    """Convert a DataFrame's column names to strings; raise ``InputError`` for duplicates or a non-DataFrame."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"table must be a pandas DataFrame; got {type(table).__name__}.")
    names = pd.Index([str(name) for name in table.columns])
    if names.has_duplicates:
        raise InputError(f"Two columns are named {quote_value(names[names.duplicated()][0])}. Rename one of them.")
    return table.set_axis(names, axis=1)


def select_columns(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Select the columns that ``find_column`` matches to ``names``, renamed to ``names``."""
    return table[[name if name in table else find_column(table, name) for name in names]].set_axis(names, axis=1)


def find_column(columns: Iterable[str], requested: str) -> str:
    """Find a column by exact name, or else ignoring letter case and spacing. ``columns`` may be a DataFrame.

    >>> find_column(["Age", "True label"], "true_label")
    'True label'
    """
    names = list(columns)
    if requested in names:
        return requested
    matches = [name for name in names if normalize_name(name) == normalize_name(requested)]
    matches, quoted = matches or [name for name in names if name == f"column {requested}"], quote_value(requested)
    if len(matches) > 1:
        raise InputError(f"{quoted} could be any of the columns {quote_values(matches)}. Spell it exactly.")
    if not matches:
        hint = format_sheet_hint(columns) if isinstance(columns, pd.DataFrame) else ""
        raise InputError(f"There is no column {quoted}. The columns are {quote_values(filter(None, names))}.{hint}")
    return matches[0]


def format_sheet_hint(cells: pd.DataFrame) -> str:
    """Return a suffix for an error message that names a workbook's other sheets; "" if it has none."""
    sheet = cells.attrs.get("sheet")
    others = quote_values(name for name in cells.attrs.get("sheets", ()) if name != sheet)
    return others and f" This is the sheet {quote_value(sheet)}; the workbook also has {others} (option --sheet)."


def find_optional_column(columns: Iterable[str], requested: str) -> str | None:
    """Return the result of ``find_column``, or None if no name matches ``requested``."""
    names = list(columns)
    return find_column(names, requested) if normalize_name(requested) in map(normalize_name, names) else None


def is_index_column(name: str) -> bool:
    """Return whether ``name`` is one that pandas or R gives to an exported index."""
    return bool(re.fullmatch(r"|Unnamed: 0(\.\d+)?|\.\.\.1", name))


def _read_workbook(content: bytes, header: bool, probabilities: bool, sheet: str | None) -> pd.DataFrame:
    from ecpc_core.tables.formats.xlsx_reading import Workbook

    workbook = Workbook(content)
    try:
        text, name = workbook.convert_sheet_to_csv(sheet or None)
        others = quote_values(other for other in workbook.sheet_names if other != name and not sheet)
        form = f"Sheet {quote_value(name)}{f' (not {others})' * bool(others)} of {WORKBOOK_FORMAT}"
        cells = _read_csv(text, header, probabilities, form)
    except FileOptionError, MissingHeaderError:
        raise
    except InputError as error:
        if sheet or len(workbook.sheet_names) < 2:
            raise
        raise workbook.build_sheet_error(f"{error} The table may also be on another sheet.") from error
    cells.attrs |= {"sheet": name, "sheets": workbook.sheet_names}
    return cells


def _read_typed_file(content: bytes, probabilities: bool) -> pd.DataFrame:
    if content.startswith(b"PAR1"):
        from ecpc_core.tables.formats.parquet_reading import read_parquet

        table, form = build_table(*read_parquet(content, probabilities)), "A Parquet file"
    else:
        table, form = build_table(*read_numpy(content, probabilities)), "A NumPy file"
    return _build_cells(table, np.arange(2, len(table) + 2), form)  # the row numbers of the equivalent CSV file


def _read_csv(content: bytes, header: bool, probabilities: bool, form: str) -> pd.DataFrame:
    dialect = detect_dialect(content[:HEAD_BYTES].decode(errors="ignore"), header)
    line_count = content.count(b"\n")  # Arrow gives even an empty line a cell in every column
    if b"\r" in content:
        line_count += content.count(b"\r") - content.count(b"\r\n")
    validate_shape(line_count - 1, len(dialect.names), len(content))
    table, row_numbers = parse_csv(content, dialect, dialect.probability_columns if probabilities else ())
    return _build_cells(table, row_numbers, form, dialect.separator, dialect.decimal)


def _build_cells(
    table: pa.Table, row_numbers: np.ndarray, form: str, separator: str = ",", decimal: str = "."
) -> pd.DataFrame:
    """Convert to pandas without the empty rows, and reject a table that has no rows or a summary row."""
    cells = table.to_pandas(use_threads=False).set_axis(pd.Index(row_numbers[: len(table)], name="row"))
    if all(column.null_count for column in table.columns):
        cells = cells.dropna(how="all")
    if len(cells) and not "".join(map(str, cells.iloc[0].dropna())).strip("-–—:="):
        cells = cells.iloc[1:]  # a separator line below the header, or a units row of only dashes
    if cells.empty:
        raise InputError("The file has a header but no rows below it.")
    _reject_summary_row(cells)
    cells.attrs = {"separator": separator, "decimal": decimal, "form": form}
    return cells


def _reject_summary_row(cells: pd.DataFrame) -> None:
    """Reject a last row marked by a word such as "Total", unless the word is a category in an ordinary row."""
    last = cells.iloc[-1]
    for name, cell in last.dropna().items():
        if len(cells) < 3 or normalize_name(cell).rstrip(":") not in SUMMARY_WORDS or (cells[name] == cell).sum() > 1:
            continue
        above = cells.iloc[:-1]
        has_new_missing = (last.isna() & above.notna().all()).any()
        if has_new_missing or is_numeric(above[name]) or _is_aggregate_row(last, above):
            raise InputError(f"Row {cells.index[-1]} says {quote_value(cell)}: it sums up the other rows. Delete it.")


def _is_aggregate_row(last: pd.Series, above: pd.DataFrame) -> bool:
    """Return whether most numbers in ``last`` equal the sums or means of the rows above it."""
    names = [name for name in last.dropna().index if is_numeric(above[name])]
    values = parse_numbers(pd.concat([above[names], last[names].to_frame().T]).astype("str"))[0]
    stated, rest = values.iloc[-1], values.iloc[:-1]
    tolerance = 0.01 * rest.std() + 0.5 * (stated % 1 == 0) * (rest.std() > 2)
    return ((stated - rest.sum()).abs().le(tolerance) | (stated - rest.mean()).abs().le(tolerance)).mean() > 0.5


def _has_typos(words: pd.Series, numbers: pd.Series) -> bool:
    """Return whether the words in a numeric column are typos, not categories (1, 2, 3, 4+) or codes (A/5 21171)."""
    distinct_count, word_fraction = numbers.nunique(), len(words) / len(numbers)
    if distinct_count > min(10, len(numbers) / 2):
        return words.nunique() <= max(2, distinct_count / 20) or word_fraction < 0.1
    return distinct_count > 3 and word_fraction < 0.02 and not words.str.contains(r"\d").any()
