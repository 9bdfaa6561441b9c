"""Expansion of a column whose cells hold lists or mappings of model outputs into one column for each entry."""

import ast
import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ecpc_core.errors import InputError
from ecpc_core.formatting import normalize_name, quote_value
from ecpc_core.predictions.mapping import OUTPUT_NAME
from ecpc_core.predictions.scales import has_unit_sums
from ecpc_core.tables.formats.limits import validate_shape
from ecpc_core.tables.formats.numbers import build_cell_error

SAMPLE_SIZE = 20
MAX_CELL_LENGTH = 200_000
EXPORT_ADVICE = (
    "A prediction set needs the probability of every class. Export all of them, as predict_proba does in scikit-learn, "
    "or top_k=None in a Hugging Face pipeline."
)

_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_LIST_START = re.compile(rf"(tensor|array|c)?[\[({{]|{_NUMBER}([;|] ?| +)\d?\.\d")
# The text that Python, NumPy, PyTorch and R print around the numbers of a list.
_LIST_SYNTAX = r"np\.float\d+|tensor|array|^c\(|, *(dtype|device|grad_fn)=.*|[\[\](){},;|]"
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


def expand_nested_columns(cells: pd.DataFrame, required_columns: Iterable[str] = ()) -> pd.DataFrame:
    """Replace each column of nested outputs by the columns "name_0", "name_1" and so on, or "name_key" for mappings.

    A column is expanded if its name or its values suggest model outputs, or if ``required_columns`` names it or one
    of its entries. Other nested columns, such as embeddings, are unchanged.

    >>> expand_nested_columns(pd.DataFrame({"p": ["[0.2, 0.8]"], "q": ["{'a': 0.4, 'b': 0.6}"]})).to_dict("list")
    {'p_0': [0.2], 'p_1': [0.8], 'q_a': [0.4], 'q_b': [0.6]}
    """
    required = [f"{normalize_name(name)} " for name in required_columns]
    text_columns = [name for name, dtype in cells.dtypes.items() if dtype.kind == "O"]
    for name in text_columns:
        head = cells[name].iloc[: 5 * SAMPLE_SIZE].dropna().iloc[:SAMPLE_SIZE]
        if head.empty or not _is_nested(head.iloc[0]):
            continue
        is_required = any(entry.startswith(f"{normalize_name(name)} ") for entry in required)
        if not (is_required or _holds_outputs(head)):
            continue
        entries, position = _parse_entries(cells[name]), list(cells).index(name)
        validate_shape(len(cells), cells.shape[1] + entries.shape[1] - 1, int(cells.memory_usage(deep=True).sum()))
        attrs = cells.attrs
        cells = pd.concat([cells.iloc[:, :position], entries, cells.iloc[:, position + 1 :]], axis=1)
        cells.attrs = attrs
        if cells.columns.has_duplicates:
            duplicate = quote_value(cells.columns[cells.columns.duplicated()][0])
            raise InputError(
                f"The entries of column {quote_value(name)} need the name {duplicate}. Rename that column."
            )
    return cells


def _is_nested(cell: object) -> bool:
    return (
        bool(_LIST_START.match(cell)) if isinstance(cell, str) else isinstance(cell, list | tuple | dict | np.ndarray)
    )


def _holds_outputs(head: pd.Series) -> bool:
    """Return whether the first cells are probabilities or, in a column named like outputs, any numbers."""
    try:
        entries = _parse_entries(head).select_dtypes(float)
    except InputError:
        # Expand the column if only a later cell is invalid, so that the error names that cell.
        return len(head) > 1 and _holds_outputs(head.iloc[:1])
    is_named = any(OUTPUT_NAME.search(name) or "output" in name.lower() for name in entries)
    return is_named or (entries.shape[1] > 1 and has_unit_sums(entries.to_numpy()))


def _parse_entries(column: pd.Series) -> pd.DataFrame:
    first = column.dropna().iloc[0]
    is_mapping = "{" in first if isinstance(first, str) else isinstance(first, dict) or _holds_records(first)
    entries = _parse_mappings(column) if is_mapping else pd.DataFrame(_parse_lists(column), column.index)
    return entries.add_prefix(f"{column.name}_")


def _parse_lists(column: pd.Series) -> np.ndarray:
    """Return the (n, K) numbers of n lists of equal length."""
    if not isinstance(column.dtype, pd.StringDtype):
        # Text keeps the shortest decimal form of a float32, as in a CSV file.
        column = column.astype(object).map(_format_list, na_action="ignore")
    texts = pc.replace_substring_regex(pa.array(column, pa.large_string(), from_pandas=True), _LIST_SYNTAX, " ")
    lists = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts), max_splits=MAX_CELL_LENGTH)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    width = int(np.bincount(lengths).argmax()) or int(lengths.max())
    validate_shape(len(column), width, texts.nbytes)
    if (lengths != width).any():
        raise build_cell_error(column, lengths != width, f"is not a list of {width} numbers, as the other cells are")
    try:
        return pc.list_flatten(lists).cast(pa.float64()).to_numpy().reshape(-1, width)
    except pa.ArrowInvalid:
        is_valid = pc.match_substring_regex(texts, rf"^\s*({_NUMBER}\s+)*{_NUMBER}\s*$").to_numpy(zero_copy_only=False)
        raise build_cell_error(column, ~is_valid, "is not a list of numbers") from None


def _format_list(cell: Any) -> str:
    return " ".join(map(str, cell)) if isinstance(cell, list | tuple | np.ndarray) else str(cell)


def _parse_mappings(column: pd.Series) -> pd.DataFrame:
    """Return one column for each key. An absent key has probability 0 if the row's other values sum to 1."""
    records: list[dict[str, Any]] = []
    keys: dict[str, Any] = {}
    byte_count = column.memory_usage(deep=True)
    for cell in column.tolist():
        if (record := _parse_mapping(cell)) is None:
            is_invalid = np.arange(len(column)) == len(records)
            raise build_cell_error(column, is_invalid, "does not map classes to numbers, as the other cells do")
        if not record.keys() <= keys.keys():
            keys |= record
            validate_shape(len(column), len(keys), byte_count)
        records.append(record)
    entries = pd.DataFrame(records, column.index, sorted(keys))
    numbers = entries.select_dtypes("number").astype(float)
    if numbers.shape[1] < entries.shape[1]:  # a record such as {"label": "cat", "score": 0.9}
        return entries.astype("str").assign(**{name: numbers[name] for name in numbers})
    is_truncated = numbers.isna().any(axis=1) & ~numbers.sum(axis=1).between(0.99, 1.01)
    if is_truncated.any():
        error_detail = f"has only some of the {len(keys):,} classes. {EXPORT_ADVICE.removesuffix('.')}"
        raise build_cell_error(column, is_truncated, error_detail)
    return numbers.fillna(0)


def _parse_mapping(cell: Any) -> dict[str, Any] | None:
    """Parse a mapping, or a list of {"label": ..., "score": ...} records. Return None for any other cell."""
    value = _parse_literal(cell) if isinstance(cell, str) else cell
    while _holds_records(value) and len(value) == 1:
        value = value[0]
    if _holds_records(value):
        pairs = [list(record.values()) if isinstance(record, dict) else [] for record in value]
        if any(len(pair) != 2 for pair in pairs):
            return None
        value = {str(key): number for key, number in (sorted(pair, key=_is_float) for pair in pairs)}
    if not isinstance(value, dict) or any(isinstance(entry, list | dict) for entry in value.values()):
        return None
    return {str(key): entry for key, entry in value.items()}


def _parse_literal(text: str) -> Any:
    if len(text) > MAX_CELL_LENGTH:
        return None
    try:
        try:
            return json.loads(text)
        except ValueError:
            return ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", text))
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return None


def _holds_records(value: Any) -> bool:
    """Return whether ``value`` is a list of mappings, possibly inside another list."""
    if not isinstance(value, list | tuple | np.ndarray) or not len(value):
        return False
    return isinstance(value[0], dict) or (isinstance(value[0], list) and any(isinstance(x, dict) for x in value[0]))


def _is_float(value: object) -> bool:
    return isinstance(value, float)
