"""Detection and selection of the rows of one model, in a table that stacks several sets of predictions."""

import re

import numpy as np
import pandas as pd

from ecpc_core.errors import InputError
from ecpc_core.formatting import normalize_name, quote_value, quote_values
from ecpc_core.tables.formats.labels import encode_labels, factorize_labels, list_labels
from ecpc_core.tables.reading import find_column

MAX_LEVELS, SAMPLE_SIZE = 20, 1_000
_MODEL_NAME = re.compile(
    r"model|algo|classifier|estimator|learner|method|system|variant|version|config|checkpoint|epoch|experiment|workflow"
    r"|wflow|\b(run|seed|arch|clf)\b"
)
# Repeated measurements of one case by one model form a unit, and need no selection.
_MEASUREMENT_NAME = re.compile(
    r"visit|time|date|day|week|month|year|wave|session|frame|slice|view|side|eye|angle|camera|crop|aug|rep|trial|scan"
)
_TRAINING_PARTS = {"train", "training"}
_HELD_OUT_PARTS = {"test", "testing", "val", "valid", "validation", "dev", "holdout", "calibration"}


def select_rows(cells: pd.DataFrame, where: dict[str, str]) -> pd.DataFrame:
    """Return the rows that have the given value in each column of ``where``; raise ``InputError`` if there are none.

    >>> select_rows(pd.DataFrame({"model": ["a", "b", "a"]}), {"Model": "a"}).index.tolist()
    [0, 2]
    """
    for name, value in where.items():
        column = cells[find_column(cells, name)]
        if not (row_mask := encode_labels(column, [str(value)]) == 0).any():
            values = quote_values(column.dropna().unique())
            raise InputError(f"No row has {quote_value(value)} in column {quote_value(name)}, which holds {values}.")
        cells = cells if row_mask.all() else cells[row_mask]
    return cells


def find_stacked_column(columns: pd.DataFrame, labels: np.ndarray) -> tuple[str, list[str], str] | None:
    """Find a column that divides the rows into sets that must not be calibrated together.

    Args:
        columns: The columns other than the true labels and the probabilities.
        labels: (n,) class indices.

    Returns:
        The column's name, the values that can be selected, and a message for the user; or None.
    """
    rows = np.random.default_rng(0).choice(len(columns), min(SAMPLE_SIZE, len(columns)), replace=False)
    sample = columns.take(rows).astype("str")
    distinct_counts = sample.nunique()
    id_columns = list(distinct_counts.index[distinct_counts > MAX_LEVELS])
    for name in distinct_counts.index[distinct_counts.between(2, MAX_LEVELS)]:
        levels, quoted = list_labels(sample[name]), quote_value(name)
        held_out = [level for level in levels if level.lower() in _HELD_OUT_PARTS]
        if held_out and any(level.lower() in _TRAINING_PARTS for level in levels):
            message = f"Column {quoted} says that the model was trained on some of these rows, and those cannot"
            return name, held_out, f"{message} calibrate it. Choose the rows that it never saw."
        is_model = bool(_MODEL_NAME.search(normalize_name(name)))
        level_counts = sample[name].value_counts()
        if not is_model and (_MEASUREMENT_NAME.search(name.lower()) or level_counts.max() > 1.5 * level_counts.min()):
            continue
        levels, codes = factorize_labels(columns[name])
        if len(levels) > 1 and codes.min() >= 0 and _repeats_cases(columns[id_columns], codes, labels, is_model):
            return (
                name,
                levels[:MAX_LEVELS],
                (
                    f"The file holds {np.bincount(codes).max():,} cases, once for each value of column {quoted}: "
                    f"{quote_values(levels)}. Each model needs its own calibration, so choose one."
                ),
            )
    return None


def _repeats_cases(ids: pd.DataFrame, codes: np.ndarray, labels: np.ndarray, is_model: bool) -> bool:
    """Return whether the levels in ``codes`` hold the same cases, by the order of their labels or by an id column."""
    counts = np.bincount(codes)
    has_equal_counts = counts.min() == counts.max()
    if not (has_equal_counts or is_model):
        return False
    first, second = np.flatnonzero(codes == 0), np.flatnonzero(codes == 1)
    if has_equal_counts and np.array_equal(labels[first], labels[second]):
        # Sorted or periodic labels also match in unrelated rows, and have few distinct subsequences.
        head = labels[first[:SAMPLE_SIZE]].tolist()
        subsequences = {tuple(head[start : start + 8]) for start in range(len(head) - 8)}
        if is_model or len(subsequences) > 10 * len(set(head)):
            return True
    for _, column in ids.items():
        first_ids = pd.Index((texts := column.astype("str")).iloc[first[:SAMPLE_SIZE]])
        if first_ids.is_unique:
            shared = second[texts.iloc[second].isin(first_ids).to_numpy()]
            paired = first[first_ids.get_indexer(texts.iloc[shared])]
            if len(shared) > len(first_ids) / 2 and np.array_equal(labels[paired], labels[shared]):
                return True
    return False
