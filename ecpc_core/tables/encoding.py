"""Encoding of a table's features as network inputs, and of its target column as class indices."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ecpc_core.errors import InputError
from ecpc_core.formatting import normalize_name, quote_value, quote_values
from ecpc_core.tables.columns import (
    RARE_VALUES_REASON,
    CategoryColumn,
    Column,
    NumberColumn,
    fit_column,
    get_missing_mask,
)
from ecpc_core.tables.formats.labels import UNLABELLED, factorize_labels, parse_label_number, reject_ambiguous_labels
from ecpc_core.tables.formats.numbers import build_cell_error, parse_numbers_strictly
from ecpc_core.tables.reading import infer_column_types, select_columns, stringify_column_names

COLUMN_TYPES: dict[str, type[Column]] = {"number": NumberColumn, "category": CategoryColumn}
MAX_CLASSES = 200
MAX_MAGNITUDE = 1e100  # larger values overflow when squared


class _StoredColumn(msgspec.Struct):
    kind: str
    fitted: dict[str, Any]


class _TableInputs(msgspec.Struct):
    """The manifest's ``inputs`` section."""

    columns: list[_StoredColumn]
    left_out: dict[str, str]
    most_missing: int
    by_name: bool = False


@dataclass(frozen=True)
class TableEncoder:
    """Converts table rows to network inputs. It is fitted on the training part only.

    Attributes:
        columns: One encoder for each used column.
        excluded_columns: Maps each unused column to the reason.
        max_missing: A row with more missing cells than this is out-of-distribution.
        sort_by_name: Order the inputs by column name, so that the table's column order does not affect the model.

    >>> encoder = TableEncoder.fit(pd.DataFrame({"age": [20, 30, None, 50] * 3, "sex": ["f", "m"] * 6}))
    >>> encoder.find_outlier_cells(pd.DataFrame({"age": [40, 400, 40], "sex": ["F", "m", "x"]})).tolist()
    [[False, False], [True, False], [False, True]]
    """

    columns: list[Column]
    excluded_columns: dict[str, str]
    max_missing: int
    sort_by_name: bool = True

    @classmethod
    def fit(
        cls, table: pd.DataFrame, exclusions: dict[str, str] | None = None, units: np.ndarray | None = None
    ) -> TableEncoder:
        """Fit to the output of ``coerce_columns``. ``exclusions`` maps columns to the reason for not using them."""
        fitted = {name: fit_column(cells, units) for name, cells in table.items()}
        for name, reason in (exclusions or {}).items():
            if isinstance(fitted.get(name), Column) or fitted.get(name) == RARE_VALUES_REASON:
                fitted[name] = reason
        columns = [column for column in fitted.values() if not isinstance(column, str)]
        missing = np.max(sum(get_missing_mask(table[column.name]) for column in columns))
        excluded_columns = {name: reason for name, reason in fitted.items() if isinstance(reason, str)}
        return cls(columns, excluded_columns, max(int(missing), len(columns) // 2))

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> TableEncoder:
        inputs = msgspec.convert(description, _TableInputs)
        columns = [msgspec.convert(column.fitted, COLUMN_TYPES[column.kind]) for column in inputs.columns]
        return cls(columns, inputs.left_out, inputs.most_missing, inputs.by_name)

    def to_description(self) -> dict[str, Any]:
        """Serialize to JSON values for a checkpoint manifest."""
        name_by_type = {column_type: type_name for type_name, column_type in COLUMN_TYPES.items()}
        columns = [{"kind": name_by_type[type(column)], "fitted": asdict(column)} for column in self.columns]
        return {
            "kind": "table",
            "columns": columns,
            "left_out": self.excluded_columns,
            "most_missing": self.max_missing,
            "by_name": self.sort_by_name,
        }

    @property
    def number_columns(self) -> list[NumberColumn]:
        return [column for column in self.columns if isinstance(column, NumberColumn)]

    @property
    def category_columns(self) -> list[CategoryColumn]:
        return [column for column in self.columns if isinstance(column, CategoryColumn)]

    @property
    def flag_count(self) -> int:
        """Number of binary inputs: one per category, and one missing-value flag per column."""
        return len(self.columns) + sum(len(column.categories) for column in self.category_columns)

    def select_features(self, table: pd.DataFrame) -> pd.DataFrame:
        """Select the model's columns under their training names, with numeric columns parsed as floats."""
        cells = select_columns(stringify_column_names(table), [column.name for column in self.columns])
        columns, numbers = dict(cells.items()), [column.name for column in self.number_columns]
        if texts := [name for name in numbers if not pd.api.types.is_numeric_dtype(columns[name])]:
            columns.update(parse_numbers_strictly(cells[texts]).items())
        return pd.DataFrame(columns | {name: _convert_to_floats(columns[name]) for name in numbers})

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        """Return (n, 2 * numbers + flags + 1) float32: values, ranks, flags and the row's maximum cell novelty."""
        features, novelty = self._encode(table)
        numbers = [features[name][:, [part]] for part in range(3) for name in self._order_names(self.number_columns)]
        categories = [features[name] for name in self._order_names(self.category_columns)]
        return np.concatenate([*numbers, *categories, novelty.max(axis=1, keepdims=True)], axis=1, dtype=np.float32)

    def find_outlier_cells(self, table: pd.DataFrame) -> np.ndarray:
        """Return the (n, columns) mask of cells that are far outside the training data."""
        return self._encode(table)[1] >= 1

    def _order_names(self, columns: Sequence[Column]) -> list[str]:
        names = [column.name for column in columns]
        return sorted(names, key=lambda name: (normalize_name(name), name)) if self.sort_by_name else names

    def _encode(self, table: pd.DataFrame) -> tuple[dict[str, np.ndarray], np.ndarray]:
        cells = self.select_features(table)
        encoded = {column.name: column.encode(cells[column.name]) for column in self.columns}
        novelty = np.column_stack([novelty for _, novelty in encoded.values()])
        missing = np.column_stack([features[:, -1] == 1 for features, _ in encoded.values()])
        novelty[missing & (missing.sum(axis=1, keepdims=True) > self.max_missing)] = 1
        return {name: features for name, (features, _) in encoded.items()}, novelty


def coerce_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Convert every column to floats or text. A pandas categorical column stays text, even if it holds numbers."""
    is_number = {name: cells.dtype.kind in "iuf" for name, cells in table.items()}
    categorical = [name for name, cells in table.items() if isinstance(cells.dtype, pd.CategoricalDtype)]
    texts = table[[name for name in table if not is_number[name]]]
    texts = infer_column_types(texts.astype("str").where(texts.notna()), text_columns=categorical)
    columns = {
        name: table[name] if is_number[name] else texts[name] for name in table if is_number[name] or name in texts
    }
    return pd.DataFrame(
        {name: _convert_to_floats(cells) if cells.dtype.kind in "iuf" else cells for name, cells in columns.items()}
    )


def _convert_to_floats(cells: pd.Series) -> pd.Series:
    values = cells.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any():
        raise build_cell_error(cells, np.isinf(values), "is not a finite number. Correct it, or leave the cell empty")
    return pd.Series(values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE), cells.index, name=cells.name)


def encode_target(cells: pd.Series, exact_labels: bool | None = None) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the sorted class names and (n,) class indices or ``UNLABELLED``; reject non-categorical targets.

    ``exact_labels`` is that of ``train_table``.

    >>> classes, labels = encode_target(pd.Series(["5", "5,000", "?", "5.0", "50"]))
    >>> classes, labels.tolist()
    (('5', '50', '5,000'), [0, 2, -1, 0, 1])
    """
    column = quote_value(cells.name)
    # Factorizing a million distinct values is slow, and the first rows suffice to choose the error message.
    examined = cells.iloc[: 50 * MAX_CLASSES] if cells.nunique() > 50 * MAX_CLASSES else cells
    classes, labels = factorize_labels(examined, exact_labels)
    if exact_labels is None and len(classes) <= MAX_CLASSES:
        reject_ambiguous_labels(examined)
    if not classes:
        raise InputError(f"The target {column} is empty. Choose the column that holds each row's class.")
    if len(classes) == 1 and examined is cells:
        raise InputError(f"The target {column} has a single class, {quote_values(classes)}. At least two are needed.")

    count = len(classes) if examined is cells else cells.nunique()
    singleton_rate = (np.bincount(labels[labels != UNLABELLED]) == 1).mean()
    numbers = list(map(parse_label_number, classes))
    is_numeric, has_fraction = None not in numbers, any(number and number % 1 for number in numbers)
    if is_numeric and ((count > 10 and has_fraction) or (count > 20 and singleton_rate > 0.1)):
        raise InputError(
            f"The target {column} looks continuous: it has {count:,} different numbers. ECPC predicts classes, so "
            "choose another column or group the numbers into bands, such as low and high."
        )
    if count > 20 and singleton_rate > 0.5:
        raise InputError(
            f"The target {column} has {count:,} different values, most of them in a single row, as names have. "
            "Choose the column that holds each row's class."
        )
    if count > MAX_CLASSES:
        noun = "different numbers, as a continuous quantity has" if is_numeric else "classes"
        raise InputError(f"The target {column} has {count:,} {noun}, and the limit is {MAX_CLASSES} classes.")
    return tuple(classes), labels
