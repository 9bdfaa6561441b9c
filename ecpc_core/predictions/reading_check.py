"""The check of a complete column mapping against all the rows of its table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ecpc_core.errors import ScaleError
from ecpc_core.formatting import quote_value, quote_values
from ecpc_core.predictions.candidate_columns import TableSample
from ecpc_core.predictions.class_assignment import PERCENT_NAME
from ecpc_core.predictions.mapping import ColumnMapping, MappingError
from ecpc_core.predictions.mapping_inference import reorder_classes
from ecpc_core.predictions.probabilities import ProbabilityEncoder
from ecpc_core.predictions.stacked_rows import find_stacked_column
from ecpc_core.predictions.top_probability import find_confidence_mappings


def encode_outputs(cells: pd.DataFrame, encoder: ProbabilityEncoder) -> np.ndarray:
    """Return (n, K) probabilities. Values on another scale raise ``MappingError`` with a mapping for each scale."""
    try:
        return encoder(cells)
    except ScaleError as error:
        raise MappingError(str(error), map(encoder.mapping.with_scale, error.scales)) from None


def check_reading(
    cells: pd.DataFrame,
    encoder: ProbabilityEncoder,
    requested: ColumnMapping,
    probabilities: np.ndarray,
    labels: np.ndarray,
) -> str:
    """Raise ``MappingError`` if another reading fits the rows far better than the inferred one.

    Returns:
        A warning if the user stated the refuted reading in ``requested``, and otherwise "".
    """
    mapping, is_single = encoder.mapping, len(encoder.columns) == 1 and not encoder.mapping.predicted
    if is_single and mapping.percent is None and not mapping.logits:
        _reject_small_percentages(encoder, probabilities, labels)
    better = reorder_classes(encoder, probabilities, labels)
    if better and not requested.is_explicit:
        raise MappingError(_describe_better_order(mapping, better), [better])
    if is_single and requested.is_explicit:
        better = next(iter(find_confidence_mappings(TableSample(cells), mapping, encoder.labels)), better)
    return f"Another reading fits the rows far better. {better}" if better else ""


def reject_stacked_rows(other_columns: pd.DataFrame, requested: ColumnMapping, labels: np.ndarray) -> None:
    """Raise ``MappingError`` if the rows come from several models, or include the model's training rows."""
    if stacked := find_stacked_column(other_columns, labels):
        name, values, message = stacked
        raise MappingError(message, (replace(requested, where=requested.where | {name: value}) for value in values))


def _describe_better_order(mapping: ColumnMapping, better: ColumnMapping) -> str:
    old, new = mapping.probabilities, better.probabilities
    moved = [column for column in old if old[column] != new[column]]
    classes = [str(name) for name in new.values()]
    cause = " The columns seem to follow the labels sorted as text." * (len(classes) > 2 and classes == sorted(classes))
    example = f"column {quote_value(moved[0])} goes with the label {quote_value(new[moved[0]])}"
    return (
        f"The rows contradict the usual reading of {quote_values(moved)}: {example}, not {quote_value(old[moved[0]])}."
        f"{cause} Confirm the reading that fits."
    )


def _reject_small_percentages(encoder: ProbabilityEncoder, probabilities: np.ndarray, labels: np.ndarray) -> None:
    """Ask about a column named as percentages, none above 1, whose class is about 100 times rarer than its mean."""
    ((column, name),), mapping = encoder.mapping.probabilities.items(), encoder.mapping
    if not PERCENT_NAME.search(column):
        return
    positive = encoder.labels.index(str(name))
    expected_count, count = probabilities[labels >= 0, positive].sum(), np.count_nonzero(labels == positive)
    if expected_count > 10 * (count + 1):
        raise MappingError(
            f"No value in column {quote_value(column)} is above 1, but {quote_value(name)} is as rare as if they were "
            "percentages. Say whether they are.",
            [mapping.with_scale("percent"), mapping.with_scale("fractions")],
        )
