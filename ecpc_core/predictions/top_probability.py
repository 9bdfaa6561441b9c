"""Detection of a column that holds the probability of the predicted label, and not that of one class."""

import re
from dataclasses import replace

import numpy as np

from ecpc_core.formatting import normalize_name, quote_value, quote_values
from ecpc_core.predictions.candidate_columns import TableSample
from ecpc_core.predictions.class_order import compute_agreement
from ecpc_core.predictions.mapping import ColumnMapping, IncompleteOutputsError, MappingError
from ecpc_core.predictions.nested_cells import EXPORT_ADVICE
from ecpc_core.tables.formats.labels import encode_labels, find_label_columns, list_labels

MIN_LOG_LIKELIHOOD_GAIN = 3.0  # of a reading that is offered; a likelihood ratio of 20
_CONFIDENCE_NAME = re.compile(r"conf|max|top|certain", re.IGNORECASE)


def is_confidence(sample: TableSample, mapping: ColumnMapping) -> bool:
    """Return whether the single column of ``mapping`` is at least 0.5, as the larger of two probabilities is."""
    return not mapping.logits and bool(np.mean(_get_fractions(sample, mapping) < 0.5) < 0.01)


def is_named_as_prediction(name: str, confidence_column: str) -> bool:
    """Return whether a column's name marks it as predicted labels, alone or as in "bert" beside "bert_conf"."""
    words = set(re.findall(r"[^\W_]+", name.lower())) - {"label", "class"}
    is_shared = bool(words) and words <= set(re.findall(r"[^\W_]+", confidence_column.lower()))
    return is_shared or bool(re.search(r"pred|guess|hat$|top ?1", normalize_name(name)))


def pair_predicted_labels(sample: TableSample, label: str, predicted: str, labels: list[str]) -> list[str] | None:
    """Return the spelling of two ``labels`` in the column ``predicted``, or None if it cannot hold their predictions.

    Other names, such as "LABEL_0" and "LABEL_1", are paired with the labels that they clearly go with.
    """
    column = sample.cells[predicted]
    if column.nunique() > 10:
        return None
    if np.mean(encode_labels(column, labels) >= 0) > 0.95:
        return labels
    if len(names := list_labels(column)) != 2:
        return None
    agreement = compute_agreement(encode_labels(column, names)[:, None], encode_labels(sample.cells[label], labels), 2)
    return None if abs(agreement[1, 0]) < 3 else names if agreement[1, 0] > 0 else names[::-1]


def infer_confidence_mapping(sample: TableSample, mapping: ColumnMapping, labels: list[str]) -> ColumnMapping | None:
    """Return the mapping that reads the single column as the confidence in predicted labels, or None if it is not.

    Raises:
        MappingError: The column may be a confidence, but its predicted labels are ambiguous or absent.
    """
    (column,), label = mapping.probabilities, str(mapping.label)
    readings = find_confidence_mappings(sample, mapping, labels)
    if not readings and not is_confidence(sample, mapping):
        return None
    is_top, truth = is_confidence(sample, mapping), encode_labels(sample.cells[label], labels)
    is_copy = any(np.array_equal(encode_labels(sample.cells[m.predicted], labels), truth) for m in readings)

    def list_one_class_mappings(require_both: bool) -> list[ColumnMapping]:
        indices = [
            index for index in (0, 1) if _fits_class(_get_fractions(sample, mapping), truth, index, require_both)
        ]
        return [replace(mapping, probabilities={column: labels[index]}) for index in indices]

    plausible = list_one_class_mappings(require_both=False)
    if len(readings) == 1 and is_top:
        predicted = str(readings[0].predicted)
        is_named = is_named_as_prediction(predicted, column) or bool(find_label_columns([predicted]))
        if pair_predicted_labels(sample, label, predicted, labels) == labels and (
            is_named or not (plausible or is_copy)
        ):
            return readings[0]
    if readings:
        sources = " or ".join(quote_value(reading.predicted) for reading in readings)
        question = f"Column {quote_value(column)} looks like the model's confidence in the label in column {sources}."
        raise MappingError(f"{question} Say whether it is.", readings + list_one_class_mappings(not is_copy))
    if plausible and not _CONFIDENCE_NAME.search(column):
        return None
    raise IncompleteOutputsError(
        f"Column {quote_value(column)} is never below 0.5, so it looks like the model's confidence in its own answer, "
        "and no column says what that answer was. Add the predicted labels, or export the probability of one class.",
        plausible,
    )


def find_confidence_mappings(sample: TableSample, mapping: ColumnMapping, labels: list[str]) -> list[ColumnMapping]:
    """List the mappings that read the single column as the confidence in another column's label, and fit the rows."""
    (column,), label = mapping.probabilities, str(mapping.label)
    values, truth = _get_fractions(sample, mapping), encode_labels(sample.cells[label], labels)
    if mapping.logits or np.mean(values < 0.5) > 0.2:
        return []

    def compute_log_likelihood(classes: np.ndarray | int) -> float:
        return float(np.nansum(np.log(np.where(truth == classes, values, 1 - values).clip(0.01, 1))[truth >= 0]))

    baseline, is_top = max(compute_log_likelihood(0), compute_log_likelihood(1)), is_confidence(sample, mapping)
    gains: dict[str, float] = {}
    for name in sample.cells:
        if name in (label, column) or not (spellings := pair_predicted_labels(sample, label, name, labels)):
            continue
        classes = encode_labels(sample.cells[name], spellings)
        first, second = (values[(classes == index) & ~np.isnan(values)] for index in (0, 1))
        # Labels that a threshold on the column reproduces show that it is the probability of one class.
        if not (first.max(initial=0) > second.min(initial=1) and second.max(initial=0) > first.min(initial=1)):
            continue
        gain, is_named = compute_log_likelihood(classes) - baseline, is_named_as_prediction(name, column)
        is_eligible = is_top or (is_named and not np.array_equal(classes, truth))
        if is_eligible and gain > (-1 if is_named and is_top else 1) * MIN_LOG_LIKELIHOOD_GAIN:
            gains[name] = gain
    names = [name for name in gains if is_named_as_prediction(name, column)] or list(gains)
    names.sort(key=lambda name: -gains[name])
    return [replace(mapping, probabilities={column: labels[1]}, predicted=name) for name in names]


def reject_top_probabilities(
    sample: TableSample, label: str, labels: list[str], columns: list[str], require_predicted: bool = False
) -> None:
    """Raise an error if ``columns`` hold the probabilities of the top labels, of three or more ``labels``."""
    columns = [name for name in columns if sample.is_within(name, 0, 100)]
    if len(labels) < 3 or not columns:
        return
    others = (name for name in sample.cells if name not in (label, *columns, *sample.fractional_columns))
    predicted = [name for name in others if np.mean(encode_labels(sample.cells[name], labels) >= 0) > 0.8]
    is_confidence_like = _CONFIDENCE_NAME.search(columns[0]) or sample.is_within(columns[0], 1 / len(labels), 1)
    if len(columns) == 1 and (predicted or (is_confidence_like and not require_predicted)):
        finding = f"Only the top probability was saved: column {quote_value(columns[0])} is for the predicted label"
    elif len(predicted) >= len(columns) and (np.diff(sample.get_values(columns)) <= 0).all():
        finding = f"Only the top probabilities were saved: columns {quote_values(columns)} are ranked in each row"
    else:
        return
    raise IncompleteOutputsError(f"{finding}, and there are {len(labels):,} classes. {EXPORT_ADVICE}")


def _get_fractions(sample: TableSample, mapping: ColumnMapping) -> np.ndarray:
    return sample.get_values(mapping.probabilities)[:, 0] / (100 if mapping.percent else 1)


def _fits_class(values: np.ndarray, truth: np.ndarray, index: int, require_both: bool) -> bool:
    """Return whether (n,) ``values`` fit the probability of class ``index`` in ranking, in mean, or in both."""
    count, rate = np.count_nonzero(truth >= 0), np.mean(truth[truth >= 0] == index) if truth.max() >= 0 else 0
    if not 0 < rate < 1:
        return True
    z_score = compute_agreement(values[:, None], truth, 2)[index, 0]
    area_under_curve = 0.5 + z_score / np.sqrt(12 * count * rate * (1 - rate))
    is_calibrated = np.nanmean(values) - rate < max(0.1, 3 * np.sqrt(rate * (1 - rate) / count))
    return bool(z_score > -2 and (all if require_both else any)([is_calibrated, area_under_curve > 0.85]))
