"""Inference of the unspecified parts of a ``ColumnMapping``: the label column and the output columns."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.errors import InputError
from ecpc_core.formatting import normalize_name, quote_value, quote_values
from ecpc_core.predictions.candidate_columns import (
    TableSample,
    find_column_series,
    find_named_groups,
    find_probability_columns,
    match_affixed_names,
)
from ecpc_core.predictions.class_assignment import OVERRIDE_Z_SCORE, PERCENT_NAME, assign_classes
from ecpc_core.predictions.class_order import find_better_order
from ecpc_core.predictions.mapping import OUTPUT_NAME, ColumnMapping, MappingError
from ecpc_core.predictions.nested_cells import expand_nested_columns
from ecpc_core.predictions.probabilities import ProbabilityEncoder
from ecpc_core.predictions.scales import has_unit_sums
from ecpc_core.predictions.stacked_rows import select_rows
from ecpc_core.predictions.top_probability import (
    is_named_as_prediction,
    pair_predicted_labels,
    reject_top_probabilities,
)
from ecpc_core.tables.formats.labels import (
    UNKNOWN,
    encode_labels,
    find_label_columns,
    list_labels,
    match_labels,
    parse_label_number,
)
from ecpc_core.tables.formats.missing import WORD_MARKERS
from ecpc_core.tables.formats.numbers import build_cell_error, estimate_numeric_fraction
from ecpc_core.tables.reading import find_column, is_index_column

MAX_ALTERNATIVES = 6
STRONG_Z_SCORE = 5.0  # of an alternative to a default that shows no relation between outputs and labels
_AMBIGUOUS_LABEL_NAMES = {"label", "labels", "class"}  # used for true and for predicted labels


def _infer_output_columns(cells: pd.DataFrame, sample: TableSample, requested: ColumnMapping) -> ColumnMapping:
    """Infer the probability columns and their classes for a known label column."""
    column = cells[requested.label]
    spellings = _list_label_spellings(column, sample)
    labels = sample.list_classes(str(requested.label))
    if requested.probabilities:
        return assign_classes(sample, requested, spellings, labels)

    def is_compatible(columns: Iterable[str]) -> bool:
        return has_unit_sums(sample.get_values(columns)) != requested.logits

    def build_mappings(groups: Iterable[Iterable[str]], logits: bool = requested.logits) -> list[ColumnMapping]:
        distinct = dict.fromkeys(map(tuple, groups))
        return [replace(requested, probabilities=dict.fromkeys(group), logits=logits) for group in distinct]

    def complete_classes(mapping: ColumnMapping) -> ColumnMapping:
        if all(mapping.probabilities.values()):
            return mapping
        return assign_classes(sample, mapping, spellings, labels)

    names = [name for name in cells if name != requested.label and not is_index_column(name)]
    numbers = [name for name in names if name in sample.numbers]
    named_groups = find_named_groups(sample, spellings, names if requested.header else [])
    named = [replace(requested, probabilities=group) for group in named_groups]
    compatible = [mapping for mapping in named if is_compatible(mapping.probabilities)]
    # Skip one-hot encoded true labels, which are often exported next to the probabilities.
    fractional = set(sample.fractional_columns)
    candidates = [mapping for mapping in compatible if not fractional.isdisjoint(mapping.probabilities)]
    assigned = {name for mapping in named for name in mapping.probabilities}
    unassigned = [name for name in numbers if name in fractional and name not in assigned]
    series = [group for group in find_column_series(unassigned) if len(group) >= len(labels)]
    if not candidates:
        combined = unassigned if requested.logits else find_probability_columns(sample, unassigned)
        groups = series + [combined] * (len(combined) > 1 and not (series and requested.logits))
        candidates = build_mappings(group for group in groups if is_compatible(group))
    # A binary model's score may be rounded to whole percentages.
    integers = [name for name in numbers if name not in fractional and name not in assigned]
    scores = unassigned + [name for name in integers if _is_percentage(sample, name) and OUTPUT_NAME.search(name)]
    if not candidates and len(labels) == 2:
        singles = _find_single_columns(sample, scores, requested, require_output_name=bool(named))
        if len(singles) == 1:
            singles = [*_find_stronger_columns(sample, requested, labels, singles[0], unassigned), *singles]
        candidates = build_mappings([name] for name in singles)
    candidates = candidates or compatible
    if len(candidates) == 1:
        return complete_classes(candidates[0])
    if candidates:
        locations = " or in ".join(quote_values(mapping.probabilities) for mapping in candidates[:MAX_ALTERNATIVES])
        question = f"The probabilities could be in {locations}. Say which."
        raise MappingError(question, _collect_completions(complete_classes, candidates))

    if not named:
        output_columns = [name for name in scores if OUTPUT_NAME.search(name)]
        reject_top_probabilities(sample, str(requested.label), labels, output_columns or scores)
    groups = [list(mapping.probabilities) for mapping in named] or series
    groups += [[name] for name in scores if len(labels) == 2 and not groups and OUTPUT_NAME.search(name)]
    if len(labels) == 2 and not groups and len(scores) == 1 and _is_percentage(sample, scores[0]):
        groups = [scores]
    if raw_groups := [group for group in groups if _has_raw_scores(sample, group)]:
        percent_groups = [group for group in raw_groups if len(group) == 1 and _is_percentage(sample, group[0])]
        readings = [mapping.with_scale("percent") for mapping in build_mappings(percent_groups)]
        # A binary model's logits are never all this large.
        logit_groups = [g for g in raw_groups if g not in percent_groups or np.nanmin(sample.get_values(g)) < 50]
        readings += [mapping.with_scale("logits") for mapping in build_mappings(logit_groups)]
        scales = "percentages or logits, say which" if percent_groups else "logits, say so"
        question = f"The values in {quote_values(raw_groups[0])} are not between 0 and 1. If they are {scales}."
        raise MappingError(question, _collect_completions(complete_classes, readings))
    if named:
        return named[0]  # encoding reports the invalid cell
    raise _build_no_outputs_error(column, spellings, numbers)


def _find_single_columns(
    sample: TableSample, names: list[str], requested: ColumnMapping, require_output_name: bool
) -> list[str]:
    """List candidates for a binary model's single output. Names that match ``OUTPUT_NAME`` exclude the others."""
    output_names = [name for name in names if OUTPUT_NAME.search(name)]
    if requested.logits:
        return [name for name in output_names if _has_raw_scores(sample, [name])] or output_names or names
    in_range = [name for name in names if sample.is_within(name, 0, 100 if requested.percent else 1)]
    named_percentages = (name for name in names if "prob" in name.lower() or PERCENT_NAME.search(name))
    percentages = [name for name in named_percentages if sample.is_within(name, 0, 100)]
    fallback = [] if require_output_name or output_names else in_range
    return [name for name in in_range if name in output_names] or percentages or fallback


def _find_stronger_columns(
    sample: TableSample, requested: ColumnMapping, labels: list[str], default: str, names: list[str]
) -> list[str]:
    """List the columns in [0, 1] that clearly predict two ``labels``, if the column ``default`` does not."""
    others = [name for name in names if name != default and sample.is_within(name, 0, 1)]
    default_z_score, *z_scores = np.abs(sample.compute_agreement(str(requested.label), labels, [default, *others])[0])
    is_weak = default_z_score < OVERRIDE_Z_SCORE
    return [name for name, z_score in zip(others, z_scores, strict=True) if is_weak and z_score > STRONG_Z_SCORE]


def _is_percentage(sample: TableSample, column: str) -> bool:
    """Return whether a column has many distinct values in [0, 100], unlike a column of class numbers."""
    return sample.is_within(column, 0, 100) and len(np.unique(sample.get_values([column]))) > 10


def _has_raw_scores(sample: TableSample, columns: list[str]) -> bool:
    values = sample.get_values(columns)
    return bool(np.mean((values < 0) | (values > 1)) > 0.1)


def _list_label_spellings(column: pd.Series, sample: TableSample) -> list[str]:
    """Return the distinct texts of a label column; raise ``MappingError`` if it cannot hold class labels."""
    values, name = pd.Index(column.unique()).dropna(), quote_value(column.name)
    max_distinct = len(sample.numbers) + 10
    if len(values) > max_distinct and estimate_numeric_fraction(column) > 0.9:
        raise MappingError(
            f"Column {name} holds {len(values):,} different numbers, such as {quote_value(values[0])}: a continuous "
            "target, not classes. Choose the column of true labels."
        )
    if len(values) > 10 * max_distinct:
        raise MappingError(f"Column {name} holds {len(values):,} different values. Choose the column of true labels.")
    spellings = [str(value).strip() for value in values.tolist()]
    if not (labels := sample.list_classes(str(column.name))):
        raise MappingError(f"Column {name} is empty. Calibration needs rows whose true label is known.")
    if len(labels) == 1 and not any(text.lower() in WORD_MARKERS for text in spellings):
        raise MappingError(f"Column {name} holds a single class, {quote_value(labels[0])}. At least two are needed.")
    return spellings


def _build_no_outputs_error(column: pd.Series, spellings: list[str], numbers: list[str]) -> MappingError:
    for class_by_column in reversed(match_affixed_names(spellings, numbers)):
        if match_labels(spellings, classes := list(class_by_column.values())):
            return build_unknown_label_error(column, encode_labels(column, classes), classes)
    hint = f"The columns of numbers are {quote_values(numbers)}" if numbers else "No other column holds numbers"
    return MappingError(
        f"Say which columns hold the probabilities of the labels in {quote_value(column.name)}: one for each class, "
        f"or a single one for two classes. {hint}."
    )


def build_unknown_label_error(column: pd.Series, labels: np.ndarray, classes: list[str]) -> MappingError:
    error_detail = f"has no probability column. Each label needs one, and there are columns for {quote_values(classes)}"
    return MappingError(str(build_cell_error(column, labels == UNKNOWN, error_detail)))


def _collect_completions(
    complete: Callable[[ColumnMapping], ColumnMapping], mappings: Iterable[ColumnMapping]
) -> list[ColumnMapping]:
    """Apply ``complete`` to each mapping, and collect the results or the alternatives of its ``MappingError``."""
    candidates = []
    for mapping in mappings:
        try:
            candidates.append(complete(mapping))
        except MappingError as error:
            candidates += error.alternatives
    return candidates


def prepare_cells(cells: pd.DataFrame, requested: ColumnMapping) -> pd.DataFrame:
    """Select the rows of ``requested.where``, and expand the columns of nested outputs."""
    return expand_nested_columns(select_rows(cells, requested.where), requested.probabilities)


def infer_encoder(cells: pd.DataFrame, requested: ColumnMapping) -> ProbabilityEncoder:
    """Complete ``requested`` for a table from ``prepare_cells``; raise ``MappingError`` if it is ambiguous.

    >>> cells = pd.DataFrame({"id": ["7", "8"], "p_a": ["0.2", "1"], "p_b": ["0.8", "0"], "y": ["b", "a"]})
    >>> print(infer_encoder(cells, ColumnMapping()).mapping)
    True labels in "y"; the probability of "a" in "p_a", "b" in "p_b"
    """
    label, predicted = (name and find_column(cells, name) for name in (requested.label, requested.predicted))
    columns: dict[str, str | None] = {}
    for column, name in requested.probabilities.items():
        entries = [] if column in cells or name else [entry for entry in cells if entry.startswith(f"{column}_")]
        columns |= dict.fromkeys(entries) or {find_column(cells, column): name}
    requested = replace(requested, label=label, probabilities=columns, predicted=predicted)
    sample, infer_mapping = TableSample(cells), _infer_output_columns if label else _infer_label_column
    try:
        return _build_encoder(sample, infer_mapping(cells, sample, requested))
    except MappingError as error:
        mappings = error.alternatives
        if not label and (swapped := [new for old in mappings for new in _swap_roles(cells, sample, old)]):
            names = f"{quote_value(swapped[0].label)} and {quote_value(swapped[0].predicted)}"
            question = (
                f"One of the columns {names} holds the true labels, and the other the model's. Say which is which."
            )
            error, mappings = MappingError(question), swapped + mappings
        if not requested.is_explicit:
            mappings = [_correct_order(sample, mapping) for mapping in mappings]
        error.alternatives = [mapping for index, mapping in enumerate(mappings) if mapping not in mappings[:index]]
        raise error from None


def reorder_classes(encoder: ProbabilityEncoder, probabilities: np.ndarray, labels: np.ndarray) -> ColumnMapping | None:
    """Return the mapping with the classes in an order that fits the rows far better than the encoder's, or None."""
    mapping = encoder.mapping
    if mapping.predicted or not (order := find_better_order(probabilities, labels, encoder.labels)):
        return None
    new_classes = dict(zip(encoder.labels, order, strict=True))
    return replace(mapping, probabilities={c: new_classes[str(name)] for c, name in mapping.probabilities.items()})


def _correct_order(sample: TableSample, mapping: ColumnMapping) -> ColumnMapping:
    """Replace a pairing of columns and classes that the rows refute by the one that they support."""
    if not mapping.is_explicit:
        return mapping
    encoder = _build_encoder(sample, mapping)
    try:
        probabilities = encoder(sample.cells)
    except InputError:
        return mapping
    return (
        reorder_classes(encoder, probabilities, encode_labels(sample.cells[mapping.label], encoder.labels)) or mapping
    )


def _swap_roles(cells: pd.DataFrame, sample: TableSample, mapping: ColumnMapping) -> list[ColumnMapping]:
    """Return the mapping with true and predicted labels exchanged, if the columns' names do not tell them apart."""
    if not mapping.predicted or normalize_name(mapping.label) not in _AMBIGUOUS_LABEL_NAMES:
        return []
    if any(
        is_named_as_prediction(mapping.predicted, name)
        for name in (*mapping.probabilities, *sample.numbers)
        if name != mapping.predicted
    ):
        return []
    swapped = replace(
        mapping, label=mapping.predicted, predicted=mapping.label, probabilities=dict.fromkeys(mapping.probabilities)
    )
    return _collect_completions(lambda requested: _infer_output_columns(cells, sample, requested), [swapped])


def _infer_label_column(cells: pd.DataFrame, sample: TableSample, requested: ColumnMapping) -> ColumnMapping:
    """Infer the true-label column and the outputs. A column named "label" may hold the model's predictions instead."""

    def list_candidates(names: Iterable[str]) -> list[ColumnMapping]:
        attempts = (replace(requested, label=name) for name in list(names)[: 2 * MAX_ALTERNATIVES])
        mappings = _collect_completions(lambda mapping: _infer_output_columns(cells, sample, mapping), attempts)
        mappings = [m if requested.is_explicit else _correct_order(sample, m) for m in mappings]
        return [m for m in mappings if m.label in conventional or _compute_signal(sample, m) > OVERRIDE_Z_SCORE]

    def filter_categorical(names: Iterable[str]) -> list[str]:
        max_distinct = min(len(sample.numbers) + 10, len(sample.cells) / 2)
        discrete = (name for name in names if name not in sample.fractional_columns)
        return [name for name in discrete if sample.cells[name].nunique() <= max_distinct]

    reserved = (*requested.probabilities, requested.predicted)
    others = [name for name in cells if name not in reserved and not is_index_column(name)]
    conventional = find_label_columns(others)
    conventional = conventional if len(conventional) == 1 else filter_categorical(conventional)
    if conventional and all(cells[name].equals(cells[conventional[0]]) for name in conventional[1:]):
        default_mapping = _infer_output_columns(cells, sample, replace(requested, label=conventional[0]))
        if not requested.predicted and _swap_roles(cells, sample, default_mapping):
            raise MappingError("Say which column holds the true labels.", [default_mapping])
        is_prediction = _is_prediction(sample, default_mapping)
        if not is_prediction and _compute_signal(sample, default_mapping) > OVERRIDE_Z_SCORE:
            return default_mapping
        remaining = [name for name in others if name not in (*conventional, *default_mapping.probabilities)]
        alternatives = [m for m in list_candidates(filter_categorical(remaining)) if not _is_prediction(sample, m)]
        if is_prediction:
            mappings = [default_mapping, *alternatives]
        else:
            mappings = [*(m for m in alternatives if _compute_signal(sample, m) > STRONG_Z_SCORE), default_mapping]
        if len(mappings) == 1:
            return default_mapping
    else:
        mappings = list_candidates(conventional or filter_categorical(others))
    if not mappings and len(scores := [name for name in sample.fractional_columns if OUTPUT_NAME.search(name)]) == 1:
        for name in filter_categorical(others):
            reject_top_probabilities(sample, name, list_labels(sample.cells[name]), scores, require_predicted=True)
    mappings.sort(key=lambda mapping: _is_prediction(sample, mapping) or _has_predicted_labels(mapping))
    plausible = [m for m in mappings if "pred" not in str(m.label).lower() and not _is_prediction(sample, m)]
    if not conventional and len(plausible) == 1 and (not requested.header or _has_label_named_columns(plausible[0])):
        return _infer_output_columns(cells, sample, replace(requested, label=plausible[0].label))
    candidates = list(dict.fromkeys(mapping.label for mapping in mappings))
    lead, names = ("It could be", candidates) if mappings else ("The columns are", list(filter(None, cells)))
    hint = f"{lead} {quote_values(names)}"
    raise MappingError(f"Say which column holds the true labels. {hint}.", mappings[:MAX_ALTERNATIVES])


def _build_encoder(sample: TableSample, mapping: ColumnMapping) -> ProbabilityEncoder:
    if len(mapping.probabilities) > 1:
        labels = list(map(str, mapping.probabilities.values()))
        return ProbabilityEncoder(replace(mapping, predicted=None, percent=None), labels)
    labels = sample.list_classes(str(mapping.label))
    ((column, name),) = mapping.probabilities.items()
    if matches := match_labels([str(name)], labels):  # use the label's most frequent spelling
        mapping = replace(mapping, probabilities={column: labels[matches[str(name)]]})
    spellings = (
        pair_predicted_labels(sample, str(mapping.label), mapping.predicted, labels) if mapping.predicted else None
    )
    return ProbabilityEncoder(mapping, labels, None if spellings == labels else spellings)


def _has_predicted_labels(mapping: ColumnMapping) -> bool:
    """Return whether the name of the label column suggests that it holds the labels of a confidence column."""
    return bool(mapping.predicted) and is_named_as_prediction(str(mapping.label), next(iter(mapping.probabilities)))


def _is_prediction(sample: TableSample, mapping: ColumnMapping) -> bool:
    """Return whether the labels are the argmax of the probabilities or, for two classes, a threshold on them."""
    encoder = _build_encoder(sample, mapping)
    classes = encode_labels(sample.cells[mapping.label], encoder.labels)
    try:
        probabilities = encoder(sample.cells)[classes >= 0]
    except InputError:
        return False  # encoding the full table reports the first invalid row
    classes = classes[classes >= 0]
    if len(set(classes)) < 2:
        return False
    if len(encoder.labels) == 2:
        return bool(probabilities[classes == 0, 1].max(initial=0) <= probabilities[classes == 1, 1].min(initial=1))
    return bool((select_true_label(probabilities, classes) == probabilities.max(axis=1)).all())


def _compute_signal(sample: TableSample, mapping: ColumnMapping) -> float:
    """Return the largest z-score with which a column's probabilities predict its class."""
    if mapping.predicted:
        return np.inf
    labels = _build_encoder(sample, mapping).labels
    agreement = sample.compute_agreement(str(mapping.label), labels, mapping.probabilities)
    is_true_class = np.equal.outer(np.array(labels, object), np.array(list(mapping.probabilities.values()), object))
    return float(agreement[is_true_class].max(initial=-np.inf))


def _has_label_named_columns(mapping: ColumnMapping) -> bool:
    """Return whether every probability column is named after its non-numeric label or after the label column."""
    words = [(column.lower(), name or "") for column, name in mapping.probabilities.items()]
    named_after_labels = all(parse_label_number(name) is None and name.lower() in column for column, name in words)
    return len(words) > 1 and (named_after_labels or all(str(mapping.label).lower() in column for column, _ in words))
