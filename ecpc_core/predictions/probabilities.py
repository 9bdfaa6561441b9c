"""Conversion of an external model's output columns to probabilities. Checkpoints store the encoder's description."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import compute_softmax
from ecpc_core.errors import InputError, Scale, ScaleError
from ecpc_core.formatting import normalize_name, quote_value, quote_values
from ecpc_core.predictions.mapping import ColumnMapping
from ecpc_core.predictions.nested_cells import expand_nested_columns
from ecpc_core.predictions.scales import (
    MAX_ROWS_EXAMINED,
    TOLERANCE,
    detect_fraction_rows,
    estimate_sum_tolerance,
    infer_total,
)
from ecpc_core.predictions.stacked_rows import select_rows
from ecpc_core.tables.formats.labels import encode_labels
from ecpc_core.tables.formats.numbers import build_cell_error, parse_numbers_strictly
from ecpc_core.tables.reading import find_column, select_columns, stringify_column_names

SCALE_FALSE_ALARM_RATE = 0.001
_SCALE_NOUNS = {"fractions": "probabilities between 0 and 1", "percent": "percentages", "logits": "logits"}


class _PredictionInputs(msgspec.Struct):
    """The manifest's ``inputs`` section."""

    mapping: dict[str, Any]
    labels: list[str]
    certainty: float
    predicted_labels: list[str] | None = None
    fraction_rate: float = 0.5


@dataclass(frozen=True)
class ProbabilityEncoder:
    """Converts model outputs to probabilities with a fixed mapping. Each row is converted independently.

    Attributes:
        mapping: A complete column mapping.
        labels: The classes, spelled as in the label column.
        predicted_labels: The classes, spelled as in the column of predicted labels, if that differs.
        fraction_rate: The fraction of calibration rows whose percentages or logits could be mistaken for
            probabilities. A batch in which implausibly many could is rejected. 1 disables that check.

    >>> encoder = ProbabilityEncoder(ColumnMapping("y", {"p": "spam"}), ["ham", "spam"])
    >>> encoder(pd.DataFrame({"p": ["0,75"]})).tolist(), encoder([0.25]).tolist()
    ([[0.25, 0.75]], [[0.75, 0.25]])
    """

    mapping: ColumnMapping
    labels: list[str]
    predicted_labels: list[str] | None = None
    fraction_rate: float = 1.0

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> ProbabilityEncoder:
        inputs = msgspec.convert(description, _PredictionInputs)
        mapping: dict[str, Any] = inputs.mapping | {"probabilities": dict(inputs.mapping["probabilities"])}
        mapping |= {"percent": True} if inputs.certainty != 1 else {}
        return cls(ColumnMapping(**mapping), inputs.labels, inputs.predicted_labels, inputs.fraction_rate)

    def to_description(self) -> dict[str, Any]:
        """Serialize to JSON values for a checkpoint manifest. The columns are a list because their order matters."""
        mapping = asdict(self.mapping) | {"probabilities": [list(pair) for pair in self.mapping.probabilities.items()]}
        return {
            "kind": "predictions",
            "mapping": mapping,
            "labels": self.labels,
            "certainty": 100.0 if self.mapping.percent else 1.0,
            "predicted_labels": self.predicted_labels,
            "fraction_rate": self.fraction_rate,
        }

    @property
    def columns(self) -> list[str]:
        return list(self.mapping.probabilities)

    @property
    def label_column(self) -> str:
        return str(self.mapping.label)

    def format_mapping(self, label_column: str | None) -> str:
        text = str(replace(self.mapping, label=label_column))
        if not self.predicted_labels:
            return text
        pairs = zip(self.predicted_labels, self.labels, strict=True)
        return f"{text}, where {' and '.join(f'{quote_value(own)} means {quote_value(name)}' for own, name in pairs)}"

    def with_scale(self, scale: Scale | None) -> ProbabilityEncoder:
        """Return an encoder that takes the stated scale without checking it. None keeps the calibrated scale."""
        if scale is None:
            return self
        if scale not in _SCALE_NOUNS:
            raise InputError(f"scale must be one of {quote_values(_SCALE_NOUNS)}; got {scale!r}.")
        return replace(self, mapping=self.mapping.with_scale(scale), fraction_rate=1.0)

    def fit_scale_check(self, cells: pd.DataFrame) -> ProbabilityEncoder:
        """Return an encoder with the ``fraction_rate`` of the calibrated table."""
        if self.mapping.scale == "fractions":
            return self
        rows = cells.iloc[:: len(cells) // MAX_ROWS_EXAMINED + 1]
        row_mask = detect_fraction_rows(self._parse_outputs(rows)[1])
        return replace(self, fraction_rate=(int(row_mask.sum()) + 1) / (len(row_mask) + 1))

    def prepare_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Expand the nested outputs of a batch, and select the calibrated model's rows if it has others too."""
        names = set(map(normalize_name, table))
        where = {name: value for name, value in self.mapping.where.items() if normalize_name(name) in names}
        return self._expand_outputs(select_rows(table, where))

    def format_scale_warning(self, table: pd.DataFrame) -> str:
        """Return a warning if a batch that passed the scale check could still hold plain probabilities, or else ""."""
        if self.fraction_rate == 1 or not self._could_be_fractions(*self._parse_outputs(table)):
            return ""
        return (
            f"The values in {quote_values(self.columns)} were read as {_SCALE_NOUNS[self.mapping.scale]}, as at "
            "calibration. None is above 1, and there are too few to tell whether they are plain probabilities instead."
        )

    def __call__(self, outputs: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Return (n, K) probabilities whose rows sum to 1.

        ``outputs`` is a DataFrame with the calibrated columns, or an (n, K) array in class order. If a single column
        was calibrated, an (n,) array is also accepted. ``ScaleError`` is raised if their scale is not the expected one.
        """
        table = self._expand_outputs(stringify_column_names(outputs)) if isinstance(outputs, pd.DataFrame) else None
        cells, values = self._parse_outputs(outputs if table is None else table)
        if self.fraction_rate ** len(values) < SCALE_FALSE_ALARM_RATE and self._could_be_fractions(cells, values):
            raise ScaleError(
                f"The calibration was made from {_SCALE_NOUNS[self.mapping.scale]}, but all {len(values):,} rows of "
                f"{quote_values(cells.columns)} look like {_SCALE_NOUNS['fractions']}. Say which they are.",
                ["fractions", self.mapping.scale],
            )
        if values.shape[1] > 1:
            return compute_softmax(values, _sum_rows) if self.mapping.logits else _normalize_rows(values, cells)
        positive = self.labels.index(str(self.mapping.probabilities[self.columns[0]]))
        classes = self._read_predicted_classes(table) if self.mapping.predicted else np.full(len(values), positive)
        if self.mapping.logits:
            pairs = compute_softmax(np.column_stack([np.zeros(len(values)), values]), _sum_rows)
        else:
            if self.mapping.percent:
                values = values / np.where(_detect_percent_signs(cells), 1, 100)[:, None]
            _validate_range(values, cells, could_be_percent=not self.mapping.percent)
            pairs = np.column_stack([1 - values, values]).clip(0, 1)
        return np.where(classes[:, None] == 1, pairs, pairs[:, ::-1])

    def _expand_outputs(self, table: pd.DataFrame) -> pd.DataFrame:
        return table if set(self.columns) <= set(table) else expand_nested_columns(table, self.columns)

    def _parse_outputs(self, outputs: pd.DataFrame | ArrayLike) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the cells of the output columns, and their finite (n, columns) values."""
        is_table = isinstance(outputs, pd.DataFrame)
        cells = select_columns(outputs, self.columns) if is_table else self._convert_to_frame(outputs)
        values = parse_numbers_strictly(cells).to_numpy()
        if not np.isfinite(values.sum()) and (invalid_mask := ~np.isfinite(values)).any():
            raise _build_first_error(invalid_mask, cells, "is not a probability. Fill it in, or delete the row")
        return cells, values

    def _could_be_fractions(self, cells: pd.DataFrame, values: np.ndarray) -> bool:
        """Return whether the values would be converted, although every row is a valid probability as it is."""
        if not (self.mapping.logits or (self.mapping.percent and values.shape[1] == 1)):
            return False
        if not (values.any() and detect_fraction_rows(values).all()):
            return False
        return self.mapping.logits or not _detect_percent_signs(cells).any()

    def _convert_to_frame(self, outputs: ArrayLike) -> pd.DataFrame:
        try:
            table = pd.DataFrame(np.asarray(outputs))
        except TypeError, ValueError, RuntimeError:
            table = pd.DataFrame()
        for names in (self.labels, self.columns):
            if table.shape[1] == len(names):
                return table.set_axis(names, axis=1)
        raise InputError(
            f"Give a DataFrame with the columns {quote_values(self.columns)}, or an array of numbers with a row for "
            f"each case and {len(self.labels)} columns, in the order of the classes."
        )

    def _read_predicted_classes(self, table: pd.DataFrame | None) -> np.ndarray:
        if table is None:
            raise InputError(f"Give a DataFrame that also has the column {quote_values([self.mapping.predicted])}.")
        predicted = table[find_column(table, str(self.mapping.predicted))]
        if ((classes := encode_labels(predicted, self.predicted_labels or self.labels)) < 0).any():
            raise build_cell_error(predicted, classes < 0, f"is not one of the labels {quote_values(self.labels)}")
        return classes


def _detect_percent_signs(cells: pd.DataFrame) -> np.ndarray:
    """Return an (n,) mask of the cells of a single column that end in "%", which parsing has divided by 100."""
    column = cells.iloc[:, 0]
    return (
        np.zeros(len(column), bool) if column.dtype.kind in "iuf" else column.astype("str").str.endswith("%").to_numpy()
    )


def _normalize_rows(values: np.ndarray, cells: pd.DataFrame) -> np.ndarray:
    sums = _sum_rows(values)
    total = infer_total(sums)
    fractions = values if total == 1 else values / total
    _validate_range(fractions, cells)
    errors = np.abs(sums / total - 1)
    # Test the minimum tolerance first, because estimating the number of decimals is slow.
    if (errors > 0.01).any() and (is_invalid := errors > estimate_sum_tolerance(fractions)).any():
        row = is_invalid.argmax()
        advice = "Is a class's column missing?" if sums[row] < total else "Each row must share 1 out among the classes."
        raise InputError(
            f"Row {cells.index[row]}, columns {quote_values(cells.columns)}: "
            f"the probabilities add up to {sums[row] / total:.4g}, not 1. {advice}"
        )
    return np.divide(values.clip(0) if values.min(initial=0) < 0 else values, sums[:, None], order="C")


def _sum_rows(values: np.ndarray) -> np.ndarray:
    """Sum column by column, because NumPy's ``sum`` rounds differently for one row than for many."""
    sums = np.zeros(len(values))
    for column in values.T:
        sums += column
    return sums


def _validate_range(values: np.ndarray, cells: pd.DataFrame, could_be_percent: bool = False) -> None:
    low, high = values.min(initial=0), values.max(initial=0)
    if low >= -TOLERANCE and high <= 1 + TOLERANCE:
        return
    outside = (values < -TOLERANCE) | (values > 1 + TOLERANCE)
    scales: list[Scale] = []
    if could_be_percent and low >= 0 and high <= 100 and (outside.sum() > 1 or outside.mean() > 0.1):
        scales.append("percent")
    if outside.mean() > 0.1:
        scales.append("logits")
    advice = f". These look like {' or '.join(_SCALE_NOUNS[scale] for scale in scales)}" * bool(scales)
    raise ScaleError(str(_build_first_error(outside, cells, f"is not a probability between 0 and 1{advice}")), scales)


def _build_first_error(invalid_mask: np.ndarray, cells: pd.DataFrame, error_detail: str) -> InputError:
    column = int(invalid_mask.argmax()) % invalid_mask.shape[1]
    return build_cell_error(cells.iloc[:, column], invalid_mask[:, column], error_detail)
