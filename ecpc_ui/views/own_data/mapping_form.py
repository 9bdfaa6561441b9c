"""The form fields that edit the ``ColumnMapping`` of a table of predictions."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.predictions.mapping import ColumnMapping
from ecpc_core.predictions.nested_cells import expand_nested_columns
from ecpc_core.tables.dependence.detection import SplitChoice, list_split_choices
from ecpc_core.tables.formats.labels import list_labels
from ecpc_core.tables.formats.numbers import estimate_numeric_fraction
from ecpc_core.tables.reading import is_index_column
from ecpc_ui.components.actions import Button, ButtonRow
from ecpc_ui.components.blocks import render_caption
from ecpc_ui.components.controls import Choice, Control, Number, Toggle

MAX_FIELDS, SAMPLE_ROW_COUNT = 60, 200
UNUSED, INFERRED = "", "?"
_CLASS_PREFIX = "="  # distinguishes class names from the two values above


@dataclass(frozen=True)
class MappingFields:
    """The menu options: columns, candidate probability columns, class labels, row filters' values and splits."""

    names: list[str]
    candidates: list[str]
    labels: list[str]
    filter_values: dict[str, list[str]]
    split_choices: list[SplitChoice]

    @classmethod
    def from_cells(cls, cells: pd.DataFrame, mapping: ColumnMapping, split_choice: SplitChoice) -> MappingFields:
        head = cells.iloc[:SAMPLE_ROW_COUNT]
        with suppress(InputError):  # calibration reports the invalid cell
            head = expand_nested_columns(head, mapping.probabilities)
        names = [name for name in cells if not is_index_column(name)]
        numeric = [
            name
            for name in head
            if name in mapping.probabilities
            or (not is_index_column(name) and estimate_numeric_fraction(head[name]) > 0.5)
        ]
        has_labels = mapping.label in names and cells[mapping.label].nunique() <= 2 * MAX_FIELDS
        labels = list_labels(cells[mapping.label]) if has_labels else []
        candidates = [name for name in numeric if name != mapping.label]
        mapped_classes = filter(None, mapping.probabilities.values())
        filter_values = {name: list_labels(cells[name]) for name in mapping.where}
        reserved = (mapping.label, mapping.predicted, *mapping.probabilities, *mapping.where)
        splits = dict.fromkeys([*list_split_choices(cells[[n for n in names if n not in reserved]]), split_choice])
        classes = dict.fromkeys([*labels, *mapped_classes])
        return cls(names, candidates if labels else [], list(classes), filter_values, list(splits))

    def build_general_fields(self, mapping: ColumnMapping, split_choice: SplitChoice, seed: int) -> list[Control]:
        is_single = len(mapping.probabilities) == 1
        scales = {"fractions": "probabilities", "percent": "percentages", "logits": "logits"}
        if not (is_single or mapping.percent):  # the sums of several columns show percentages
            del scales["percent"]
        sources = {"": "one class"} | {
            name: f"the prediction in {quote_value(name)}" for name in self.names if name != mapping.label
        }
        fields: list[Control | None] = [
            build_column_field("label", "True labels", mapping.label or "", self.names),
            *(
                Choice(f"Rows whose {name} is", mapping.where[name], {v: v for v in values}, key=f"where-{index}")
                for index, (name, values) in enumerate(self.filter_values.items())
            ),
            Choice("The numbers are", mapping.scale, scales, key="scale"),
            Choice("The number is for", mapping.predicted or "", sources, key="predicted") if is_single else None,
            build_split_field(split_choice, self.split_choices),
            build_seed_field(seed),
            build_header_field(mapping.header),
        ]
        return [field for field in fields if field]

    def build_column_fields(self, mapping: ColumnMapping) -> list[Control]:
        """Build a menu for each numeric column. Beyond ``MAX_FIELDS``, columns must be named after their classes."""
        if len(self.candidates) > MAX_FIELDS or mapping.predicted:
            return []
        value_type = "logit" if mapping.logits else "probability"
        options = {UNUSED: "not used", INFERRED: f"a {value_type}: guess the class"}
        options |= {_CLASS_PREFIX + label: f"{value_type} of {label}" for label in self.labels}

        def get_selection(column: str) -> str:
            if column not in mapping.probabilities:
                return UNUSED
            return INFERRED if (name := mapping.probabilities[column]) is None else _CLASS_PREFIX + name

        return [
            Choice(name, get_selection(name), options, key=f"column-{index}")
            for index, name in enumerate(self.candidates)
        ]


def build_column_field(key: str, label: str, selected: str, columns: Iterable[str]) -> Choice:
    names = {name: name for name in columns if not is_index_column(name)}
    return Choice(label, selected, names if selected in names else {selected: "Choose…"} | names, key=key)


def build_split_field(selected: SplitChoice, choices: Sequence[SplitChoice]) -> Choice:
    """Build the menu of splits. Its value is an index into ``choices``, which must contain ``selected``."""
    options = {str(index): choice.describe() for index, choice in enumerate(choices)}
    return Choice("How to split the rows", str(choices.index(selected)), options, key="split")


def render_split_question(
    choices: Sequence[SplitChoice], on_choose: Callable[[SplitChoice], object]
) -> ButtonRow | None:
    """Render a button for each of the ``alternatives`` of a ``SplitError``."""
    buttons = [
        Button(choice.describe(), partial(on_choose, choice), primary=not index, key=f"split-{index}")
        for index, choice in enumerate(choices)
    ]
    return ButtonRow([render_caption("How should the rows be split?"), *buttons]) if buttons else None


def build_seed_field(seed: int) -> Number:
    return Number("Seed of the split", seed, 0, 2**31 - 1, key="seed")


def build_header_field(header: bool) -> Toggle:
    return Toggle("The first row names the columns", header, key="header")


def update_mapping(mapping: ColumnMapping, values: dict[str, Any], candidates: list[str]) -> ColumnMapping:
    """Apply changed form ``values`` to ``mapping``. Dependent settings are cleared, to be inferred again.

    >>> update_mapping(ColumnMapping("y", {"a": "cat", "b": "dog"}), {"column-0": "=dog"}, ["a", "b"]).probabilities
    {'a': 'dog', 'b': 'cat'}
    """
    if "header" in values:
        return ColumnMapping(header=values["header"])
    where = {name: values.get(f"where-{index}", value) for index, (name, value) in enumerate(mapping.where.items())}
    mapping = replace(mapping.with_scale(values.get("scale")), where=where)
    if "label" in values:
        return replace(mapping, label=values["label"] or None, probabilities={}, predicted=None)
    if "predicted" in values:
        mapping = replace(mapping, predicted=values["predicted"] or None)
    classes = dict(mapping.probabilities)
    for index, column in enumerate(candidates):
        if (choice := values.get(f"column-{index}")) == UNUSED:
            classes.pop(column, None)
        elif choice is not None:
            name = None if choice == INFERRED else choice.removeprefix(_CLASS_PREFIX)
            # A column that has this class swaps classes with this one, or becomes unused if this one was.
            for other in [
                other for other, class_name in classes.items() if name and class_name == name and other != column
            ]:
                if column in classes:
                    classes[other] = classes[column]
                else:
                    del classes[other]
            classes[column] = name
    return replace(mapping, probabilities=classes)
