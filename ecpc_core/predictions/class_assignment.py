"""Assignment of a class to each probability column.

If the names are not conclusive, a convention supplies the assignment and the data validates it: rows with a given label
should have high values in that label's column.
"""

import re
from dataclasses import replace

import numpy as np

from ecpc_core.formatting import quote_value, quote_values
from ecpc_core.predictions.candidate_columns import TableSample, find_named_groups, strip_common_affixes
from ecpc_core.predictions.class_order import solve_assignment
from ecpc_core.predictions.mapping import ColumnMapping, MappingError
from ecpc_core.predictions.top_probability import infer_confidence_mapping, is_confidence, reject_top_probabilities
from ecpc_core.tables.formats.labels import (
    match_labels,
    normalize_label,
    parse_boolean_label,
    parse_label_number,
)

# The z-scores required to confirm an assignment from the data, and to override a convention.
CONFIRM_Z_SCORE, OVERRIDE_Z_SCORE = 3.0, 2.0
PERCENT_NAME = re.compile(r"%|perc|pct", re.IGNORECASE)


def assign_classes(
    sample: TableSample, mapping: ColumnMapping, spellings: list[str], labels: list[str]
) -> ColumnMapping:
    """Infer the class of each column in ``mapping`` that has none."""
    columns, label = list(mapping.probabilities), quote_value(mapping.label)
    if len(columns) == 1:
        if len(labels) != 2:
            reject_top_probabilities(sample, str(mapping.label), labels, columns)
            raise MappingError(f"One column can only serve two classes, and column {label} has {quote_values(labels)}.")
        mapping = _infer_percent(sample, mapping)
        if (name := mapping.probabilities[columns[0]]) is None:
            return _assign_single_column(sample, mapping, labels)
        if not (matches := match_labels([name], labels)):
            hint = f"Its labels are {quote_values(labels)}."
            raise MappingError(f"Column {label} has no label {quote_value(name)}. {hint}")
        return replace(mapping, probabilities={columns[0]: labels[matches[name]]})

    specified = [name for name in mapping.probabilities.values() if name is not None]
    if len(set(specified)) < len(specified):
        raise MappingError(f"Two columns cannot stand for one class, as they do in {quote_values(specified)}.")
    if not (unspecified := [column for column in columns if mapping.probabilities[column] is None]):
        return mapping
    assigned = match_labels(spellings, specified)
    spellings, labels = ([text for text in texts if text not in assigned] for texts in (spellings, labels))
    if not labels or len(unspecified) == len(labels) == 1:
        inferred = dict(zip(unspecified, labels or unspecified, strict=True))
    elif named := find_named_groups(sample, spellings, unspecified if mapping.header else []):
        inferred = {column: named[0].get(column) or column for column in unspecified}
    elif specified:
        raise MappingError(f"Say which class each of the columns {quote_values(unspecified)} stands for.")
    elif match_labels(labels, names := strip_common_affixes(columns)) and not _has_numbered_names(names):
        inferred = dict(zip(columns, names, strict=True))  # encoding reports the label that has no column
    else:
        reject_top_probabilities(sample, str(mapping.label), labels, columns)
        # A spare column shows that "NA", or a second spelling of a label, may be a class.
        distinct = sorted({text for text in spellings if text})
        is_exact = len(labels) < len(distinct) == len(columns) and any(parse_label_number(x) is None for x in labels)
        return _assign_by_position(sample, mapping, distinct if is_exact else labels, needs_confirmation=is_exact)
    return replace(mapping, probabilities=mapping.probabilities | inferred)


def _infer_percent(sample: TableSample, mapping: ColumnMapping) -> ColumnMapping:
    """Mark the single column of ``mapping`` as percentages if its name or its range shows that it is."""
    (column,) = mapping.probabilities
    if mapping.logits or mapping.percent is not None or not sample.is_within(column, 0, 100):
        return mapping
    values = sample.get_values([column])
    is_named = PERCENT_NAME.search(column) and np.count_nonzero(values > 1) > 1
    is_percent = is_named or (not sample.is_within(column, 0, 1) and np.nanmax(values) > 50)
    return replace(mapping, percent=True) if is_percent else mapping


def _assign_by_position(
    sample: TableSample, mapping: ColumnMapping, labels: list[str], needs_confirmation: bool
) -> ColumnMapping:
    """Pair ``mapping``'s columns with ``labels`` as booleans, or in sorted order as scikit-learn and R do."""
    columns = list(mapping.probabilities)
    names, are_numbers = strip_common_affixes(columns), all(parse_label_number(label) is not None for label in labels)
    are_numbered = _has_numbered_names(names)
    if are_numbered:
        columns.sort(key=lambda name: [int(digits) for digits in re.findall(r"\d{1,9}", name)])
        names = strip_common_affixes(columns)

    def pair_with(order: list[str]) -> ColumnMapping:
        return replace(mapping, probabilities=dict(zip(columns, order, strict=True)))

    columns_text, labels_text = quote_values(columns), quote_values(labels)
    question = f"Say which class each of the columns {columns_text} stands for. The labels are {labels_text}."
    if len(labels) != len(columns):
        numberings = [[str(first + index) for index in range(len(columns))] for first in (0, 1)]
        if len(compatible := [numbering for numbering in numberings if set(labels) <= set(numbering)]) != 1:
            raise MappingError(question, map(pair_with, compatible))
        order = compatible[0]
    elif len(matches := match_labels(labels, names)) == len(labels):
        order, are_numbered = sorted(labels, key=matches.__getitem__), True
    else:
        order = labels if are_numbers else sorted(labels)

    if needs_confirmation or not (are_numbers or are_numbered):
        best = solve_assignment(sample.compute_agreement(str(mapping.label), order, columns).T)
        raise MappingError(question, [pair_with([order[index] for index in best])])
    return pair_with(order)


def _assign_single_column(sample: TableSample, mapping: ColumnMapping, labels: list[str]) -> ColumnMapping:
    """Infer which of two ``labels`` the single column of ``mapping`` is the probability of."""
    (column,) = mapping.probabilities
    if mapping.predicted:
        return replace(mapping, probabilities={column: labels[1]})
    if confidence_mapping := infer_confidence_mapping(sample, mapping, labels):
        return confidence_mapping

    agreement = sample.compute_agreement(str(mapping.label), labels, [column])[:, 0]
    candidates = [replace(mapping, probabilities={column: label}) for label in labels]
    conventional, preferred = _infer_positive_class(column, labels), int(agreement.argmax())
    if conventional in (None, preferred) and agreement[preferred] > CONFIRM_Z_SCORE:
        return candidates[preferred]
    if conventional is not None and agreement[conventional] > -OVERRIDE_Z_SCORE and not is_confidence(sample, mapping):
        return candidates[conventional]
    order = (preferred, 1 - preferred)
    choices = " or for ".join(quote_value(labels[index]) for index in order)
    question = f"Say whether column {quote_value(column)} is for {choices}."
    raise MappingError(question, [candidates[index] for index in order])


def _has_numbered_names(names: list[str]) -> bool:
    return all(re.search(r"\d", name) for name in names)


def _infer_positive_class(column: str, labels: list[str]) -> int | None:
    """Return the index of the label that occurs in the column's name, or else of the label that means true."""
    words = " ".join(["", *re.findall(r"[^\W\d_]+|\d+", column.casefold()), ""])
    keys = [normalize_label(label).casefold() for label in labels]
    match_lengths = [len(key) * (f" {key} " in words) for key in keys]
    if match_lengths[0] != match_lengths[1]:
        return int(match_lengths[1] > match_lengths[0])
    booleans = [parse_boolean_label(label) for label in labels]
    return booleans.index("yes") if set(booleans) == {"yes", "no"} else None
