"""Batch inference on tables: per-row prediction sets, out-of-distribution causes, drift and coverage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecpc_core.assessment import Measurement, average_over_units, measure_prediction
from ecpc_core.conformal.prediction import SetPrediction, format_set
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_core.errors import InputError, Scale
from ecpc_core.formatting import quote_value, quote_values
from ecpc_core.models.drift import Drift, check_drift
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import TableReader
from ecpc_core.tables.dependence.detection import find_batch_units
from ecpc_core.tables.encoding import TableEncoder
from ecpc_core.tables.formats.decoding import Source
from ecpc_core.tables.formats.labels import UNKNOWN, UNLABELLED, encode_labels
from ecpc_core.tables.reading import find_column, find_optional_column, load_table

RowFilter = Literal["missed", "several", "empty"]
CELLS_PER_CHUNK = 1_000_000
MAX_P_VALUES = 30_000_000
ROWS_PER_BATCH = 8192
MULTIVARIATE_CAUSE = "the mix of values"


class RowSets(SetPrediction):
    """Prediction sets together with the table rows that they belong to.

    Attributes:
        rows: The table's input columns, indexed by row number.
        true_classes: (n,) indices into ``classes``; negative for a missing or unknown label.
        extra_columns: Additional (n,) columns that ``table`` appends.

    >>> rows = pd.DataFrame({"id": ["a", "b"]}, index=[2, 3])
    >>> sets = RowSets(np.array([[0.5, 0.2], [0.01, 0.6]]), ["cat", "dog"], rows, np.array([0, 0]))
    >>> sets.table(alpha=0.1, only="missed")
       row id prediction set  set size  p-value cat  p-value dog
    0    3  b          {dog}         1         0.01          0.6
    """

    def __init__(
        self,
        p_values: np.ndarray,
        classes: ArrayLike,
        rows: pd.DataFrame,
        true_classes: np.ndarray,
        extra_columns: dict[str, np.ndarray | pd.Categorical] | None = None,
    ) -> None:
        super().__init__(p_values, classes)
        self.rows, self.true_classes, self.extra_columns = rows, true_classes, extra_columns or {}

    def select_rows(self, alpha: float, only: RowFilter | None) -> np.ndarray:
        """Return an (n,) mask of the rows that match a filter.

        Args:
            alpha: Error rate, in (0, 1).
            only: "missed" (the set lacks the true label), "several" (size above 1), "empty", or None for all rows.

        Raises:
            InputError: ``only`` is not one of these values.
        """
        if only is None:
            return np.ones(len(self), bool)
        sets, true_labels = self.sets(alpha), self.true_classes
        if only == "missed":
            return (true_labels != UNLABELLED) & ~(sets[np.arange(len(sets)), true_labels.clip(0)] & (true_labels >= 0))
        if only not in ("several", "empty"):
            raise InputError(f'only must be "missed", "several", "empty" or None; got {only!r}.')
        sizes = sets.sum(axis=1)
        return sizes > 1 if only == "several" else sizes == 0

    def table(self, alpha: float, first: int | None = None, only: RowFilter | None = None) -> pd.DataFrame:
        """Build a DataFrame of row number, input columns, set, set size, per-class p-values and ``extra_columns``.

        Args:
            alpha: Error rate, in (0, 1).
            first: Maximum number of rows, applied after ``only``.
            only: Row filter, as in ``select_rows``.
        """
        return self._build_table(alpha, np.flatnonzero(self.select_rows(alpha, only))[:first])

    def iter_chunks(self, alpha: float, only: RowFilter | None = None) -> Iterator[pd.DataFrame]:
        """Yield ``table(alpha, only=only)`` in one or more chunks, so that ``write_csv`` needs bounded memory."""
        indices = np.flatnonzero(self.select_rows(alpha, only))
        cell_count = len(indices) * (self.rows.shape[1] + len(self.classes))
        return (self._build_table(alpha, chunk) for chunk in np.array_split(indices, cell_count // CELLS_PER_CHUNK + 1))

    def _build_table(self, alpha: float, indices: np.ndarray) -> pd.DataFrame:
        p_values = self.p_values[indices]
        sets = SetPrediction(p_values, self.classes).sets(alpha)
        results = {"prediction set": _format_sets(sets, self.classes), "set size": sets.sum(axis=1)}
        results |= {f"p-value {name}": column for name, column in zip(self.classes, p_values.T, strict=True)}
        results |= {name: values[indices] for name, values in self.extra_columns.items()}
        new_names = {"": "index"} | {name: f"{name} (yours)" for name in ("row", *results)}
        inputs = self.rows.take(indices).rename(columns=new_names).set_axis(pd.RangeIndex(len(indices)))
        row_numbers = pd.DataFrame({"row": self.rows.index[indices].to_flat_index()})
        table = pd.concat([row_numbers, inputs, pd.DataFrame(results)], axis=1)
        table.attrs = self.rows.attrs
        return table


def _format_sets(sets: np.ndarray, classes: np.ndarray) -> pd.Series:
    """Format (n, K) set masks as text. Each distinct set is formatted once, since large tables have few."""
    packed = np.ascontiguousarray(np.packbits(sets, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first_indices, codes = np.unique(keys, return_index=True, return_inverse=True)
    texts = pd.Series([format_set(sets[first_index], classes) for first_index in first_indices], dtype="str")
    return texts.take(codes).reset_index(drop=True)


@runtime_checkable
class OutputEncoder(Protocol):
    """An encoder whose input ``columns`` already hold a model's outputs. ``labels`` spells the classes."""

    @property
    def columns(self) -> list[str]: ...
    @property
    def labels(self) -> list[str]: ...
    @property
    def label_column(self) -> str: ...
    def format_mapping(self, label_column: str | None) -> str: ...
    def with_scale(self, scale: Scale | None) -> Self: ...
    def prepare_rows(self, table: pd.DataFrame) -> pd.DataFrame: ...
    def format_scale_warning(self, table: pd.DataFrame) -> str: ...
    def __call__(self, outputs: pd.DataFrame) -> np.ndarray: ...


class RowAnswers(RowSets):
    """Per-row predictions of a model for a table, as returned by ``answer_rows``.

    Attributes:
        predictor: The model that produced the predictions.
        logits: (n, K) model outputs.
        uncertainty: (n,) for a trained model; None for a calibration of external predictions.
        causes: (n,) the outlying columns of each unfamiliar row; "" for other rows.
        label: Name of the true-label column, or None if the table has none.
        input_name: Name of the single column or array that the model reads, such as a column of texts; otherwise "".
        input_note: A clause on how that input was altered, such as by truncation; otherwise "".
        scale: The scale that was stated for these rows' outputs, or None.
        scale_warning: A warning if the rows are too few to confirm the calibration's scale; otherwise "".
        label_warning: A warning that names the labels that the model does not know; otherwise "".
    """

    def __init__(
        self, predictor: Predictor, rows: pd.DataFrame, logits: np.ndarray, label: str | None, input_name: str = ""
    ) -> None:
        self.predictor, self.logits, self.label, self.input_name = predictor, logits, label, input_name
        self.scale: Scale | None = None
        self.scale_warning = self.input_note = ""
        self.uncertainty = np.empty(len(rows)) if predictor.spec.head.is_evidential else None
        self.causes = np.full(len(rows), "", dtype=object)
        p_values = np.empty(logits.shape)
        for batch in _slice_batches(len(rows)):
            prediction = predictor.from_logits(logits[batch])
            p_values[batch] = prediction.p_values
            if self.uncertainty is not None:
                self.uncertainty[batch] = prediction.uncertainty
                if len(unfamiliar := batch.start + np.flatnonzero(prediction.unfamiliar)):
                    self.causes[unfamiliar] = input_name or _format_causes(
                        get_table_encoder(predictor), rows.iloc[unfamiliar]
                    )

        spellings: list[list[str]] = [predictor.encoder.labels] if isinstance(predictor.encoder, OutputEncoder) else []
        labels = encode_labels(rows[label], *spellings, predictor.classes) if label else np.full(len(rows), UNLABELLED)
        self.label_warning = _format_unknown_labels(rows[label], labels, predictor.classes) if label else ""
        if labels.max(initial=UNLABELLED) < 0:  # labels in another coding say nothing about coverage
            labels = np.full(len(rows), UNLABELLED)
        extra_columns = {} if self.uncertainty is None else {"uncertainty": self.uncertainty, "unfamiliar": self.causes}
        super().__init__(p_values, predictor.classes, rows, labels, {**extra_columns})

    @cached_property
    def units(self) -> np.ndarray | None:
        """(n,) unit indices, if the model was split by a column that these rows have; otherwise None."""
        return find_batch_units(self.rows, self.predictor.spec)

    @cached_property
    def drift(self) -> Drift:
        """Result of ``check_drift`` for these rows against the model's held-out examples."""
        return check_drift(self.predictor, self.logits, self.units)

    @property
    def read_as(self) -> str:
        """Description of the column mapping, as a sentence without a final period."""
        if isinstance(encoder := self.predictor.encoder, OutputEncoder):
            return encoder.with_scale(self.scale).format_mapping(self.label)
        names = [self.input_name] if self.input_name else [c.name for c in get_table_encoder(self.predictor).columns]
        label = self.label and f"true labels in {quote_value(self.label)}"
        return "; ".join(filter(None, [f"The model reads {quote_values(names)}", label, self.input_note]))

    @property
    def measured_rows(self) -> pd.DataFrame:
        """The rows that ``measure`` evaluates: those that have a label."""
        return self.rows[self.true_classes != UNLABELLED]

    def measure(self, alpha: float) -> Measurement | None:
        """Measure coverage and set sizes on the labelled rows.

        Args:
            alpha: Error rate, in (0, 1).

        Returns:
            The measurement, or None if no row has a known label. A row with an unknown label counts as a miss.
        """
        if not (is_known := self.true_classes >= 0).any():
            return None
        logits = self.logits if is_known.all() else self.logits[is_known]
        prediction, labels = self.predictor.from_logits(logits), self.true_classes[is_known]
        measurement = measure_prediction(
            prediction, labels, alpha, None if self.units is None else self.units[is_known]
        )
        if not (self.true_classes == UNKNOWN).any():
            return measurement
        is_labelled = self.true_classes != UNLABELLED
        covered, correct = np.zeros((2, is_labelled.sum()), bool)
        covered[is_known[is_labelled]] = measurement.covered
        correct[is_known[is_labelled]] = prediction.best_columns == labels
        sizes = compute_set_mask(self.p_values[is_labelled], alpha).sum(axis=1)
        units = None if self.units is None else self.units[is_labelled]
        rates: dict[str, Any] = average_over_units(
            covered, sizes, correct, np.arange(len(sizes)) if units is None else units
        )
        return replace(
            measurement,
            **rates,
            n=len(sizes),
            units=units,
            set_sizes=np.bincount(sizes, minlength=3).tolist(),
            covered=covered,
            notice=" ".join(filter(None, [measurement.notice, self.label_warning])),
        )


def _format_unknown_labels(column: pd.Series, labels: np.ndarray, classes: Sequence[str]) -> str:
    if not (is_unknown := labels == UNKNOWN).any():
        return ""
    names = f"{quote_values(column[is_unknown].unique())} in column {quote_value(column.name)}"
    if labels.max() < 0:
        return (
            f"Coverage is not measured: the model knows none of the labels {names}. Its classes are "
            f"{quote_values(classes)}. Write the labels in the same way."
        )
    return (
        f"The model does not know the label of {is_unknown.sum():,} of the rows ({names}). No set can contain such a "
        "label, so they count as misses."
    )


def answer_rows(
    predictor: Predictor,
    source: Source | pd.DataFrame,
    header: bool | None = None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    scale: Scale | None = None,
) -> RowAnswers:
    """Predict every row of a table in batches. A row's p-values do not depend on the other rows.

    Args:
        predictor: A model trained on a table, texts or embeddings, or a calibration of external predictions.
        source: A DataFrame, or a file's path or bytes, with the model's input columns. Other columns are passed
            through, and a column named like the model's true-label column enables ``measure``.
        header: Whether the file's first row is a header. Defaults to the setting used to fit the model.
        encoding: A text file's encoding, such as "cp1251". Unicode and Western European text need none.
        sheet: The name of a workbook's sheet. Defaults to the first that holds a table.
        scale: For a calibration of external predictions, the scale of these rows' values: "fractions", "percent" or
            "logits". Defaults to that of the calibrated table, and the values must then be consistent with it.

    Returns:
        (n, K) p-values together with the table's rows.

    Raises:
        ScaleError: The values seem to be on another scale than the calibrated table's.
        InputError: The model does not accept tables, the file is unreadable, an input column is missing or invalid,
            or n * K exceeds ``MAX_P_VALUES``.
    """
    if scale and not isinstance(predictor.encoder, OutputEncoder):
        raise InputError("A scale applies only to a calibration of another model's predictions.")
    if isinstance(reader := predictor.model_type.reader, TableReader) and reader.predict_table is not answer_rows:
        return reader.predict_table(predictor, source, header, encoding=encoding, sheet=sheet)
    encoder = predictor.encoder if isinstance(predictor.encoder, OutputEncoder) else get_table_encoder(predictor)
    provenance = predictor.spec.provenance
    header = not provenance.options.get("no_header") if header is None else header
    rows = load_table(source, header, probabilities=isinstance(encoder, OutputEncoder), encoding=encoding, sheet=sheet)
    if len(rows) > (limit := MAX_P_VALUES // len(predictor.classes)):
        raise InputError(
            f"The table has {len(rows):,} rows, and the limit for this model is {limit:,}. Split the file."
        )
    if isinstance(encoder, OutputEncoder):
        encoder, rows = encoder.with_scale(scale), encoder.prepare_rows(rows)
        logits, label, scale_warning = encoder(rows), encoder.label_column, encoder.format_scale_warning(rows)
        rows = rows.drop(columns=[find_column(rows, name) for name in encoder.columns])
    else:
        cells, label, scale_warning = encoder.select_features(rows), provenance.target, ""
        logits = np.concatenate([predictor.logits(cells.iloc[batch]) for batch in _slice_batches(len(rows))])
    answers = RowAnswers(predictor, rows, logits, find_optional_column(rows, label))
    answers.scale, answers.scale_warning = scale, scale_warning
    return answers


def build_typical_row(predictor: Predictor) -> pd.DataFrame:
    """Build one input row from each column's training median or most frequent category."""
    encoder = get_table_encoder(predictor)
    medians = {column.name: [float(column.median)] for column in encoder.number_columns}
    modes = {column.name: [column.categories[0]] for column in encoder.category_columns}
    return pd.DataFrame(medians | modes, columns=[column.name for column in encoder.columns])


def get_table_encoder(predictor: Predictor) -> TableEncoder:
    """Return the encoder of a table model; raise ``InputError`` for any other model type."""
    if not isinstance(predictor.encoder, TableEncoder):
        raise InputError(f"This model reads {predictor.model_type.input_description}, not rows of a table.")
    return predictor.encoder


def _slice_batches(row_count: int) -> list[slice]:
    return [slice(start, start + ROWS_PER_BATCH) for start in range(0, max(row_count, 1), ROWS_PER_BATCH)]


def _format_causes(encoder: TableEncoder, rows: pd.DataFrame) -> list[str]:
    names = np.array([column.name for column in encoder.columns], dtype=object)
    return [", ".join(names[outlier_mask]) or MULTIVARIATE_CAUSE for outlier_mask in encoder.find_outlier_cells(rows)]
