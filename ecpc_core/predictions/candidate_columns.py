"""Candidate groups of per-class columns, found by name or because their values sum to 1 in a sample of rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress, takewhile

import numpy as np
import pandas as pd

from ecpc_core.errors import InputError
from ecpc_core.predictions.class_order import compute_agreement
from ecpc_core.predictions.scales import has_unit_sums
from ecpc_core.tables.formats.labels import encode_labels, factorize_texts, list_labels, match_labels, normalize_label
from ecpc_core.tables.formats.missing import WORD_MARKERS, detect_missing
from ecpc_core.tables.formats.numbers import is_numeric, parse_column
from ecpc_core.tables.reading import is_index_column

SAMPLE_SIZE = 1_000
MAX_LABELS_EXAMINED = 20


class TableSample:
    """A random sample of a predictions table, used to test candidate mappings.

    Attributes:
        cells: Up to ``SAMPLE_SIZE`` rows, in their original order.
        numbers: Parsed values of each numeric column, with NaN for non-numeric cells.
    """

    def __init__(self, cells: pd.DataFrame) -> None:
        rows = np.random.default_rng(0).choice(len(cells), min(SAMPLE_SIZE, len(cells)), replace=False)
        self.cells, self._table = cells.take(np.sort(rows)), cells
        self._classes: dict[str, list[str]] = {}
        self.numbers: dict[str, np.ndarray] = {}
        for name, column in self.cells.items():
            if not is_index_column(name) and is_numeric(column):
                # An ambiguous decimal mark is an error only if the column is used later.
                with suppress(InputError):
                    self.numbers[name] = parse_column(column)

    @cached_property
    def fractional_columns(self) -> list[str]:
        """The numeric columns that contain a non-integer."""
        return [name for name, values in self.numbers.items() if (values % 1 > 0).any()]

    def list_classes(self, column: str) -> list[str]:
        """List a column's labels in the whole table. Beside a single label, "NA" or "null" is the second class."""
        if column not in self._classes:
            if len(labels := list_labels(self._table[column])) == 1:
                spellings = factorize_texts(self._table[column])[1]
                words = [text for text in spellings if text.lower() in WORD_MARKERS and text not in labels]
                labels = sorted(labels + words) if len(words) == 1 else labels
            self._classes[column] = labels
        return self._classes[column]

    def get_values(self, columns: Iterable[str]) -> np.ndarray:
        """Return (rows, columns) floats; a non-numeric column is all NaN."""
        return np.column_stack([self.numbers.get(name, np.full(len(self.cells), np.nan)) for name in columns])

    def is_within(self, column: str, low: float, high: float) -> bool:
        """Return whether over 95% of a column's numbers lie in [low, high], which tolerates isolated typos."""
        values = self.get_values([column])
        return bool(((values >= low) & (values <= high)).sum() > 0.95 * (~np.isnan(values)).sum())

    def compute_agreement(self, label: str, labels: Sequence[str], columns: Iterable[str]) -> np.ndarray:
        """Return (labels, columns) z-scores of each label's mean rank in each column against the other rows."""
        return compute_agreement(self.get_values(columns), encode_labels(self.cells[label], labels), len(labels))


def match_affixed_names(labels: Sequence[str], names: Sequence[str]) -> list[dict[str, str]]:
    """List the possible column-to-class mappings after removing a shared prefix and suffix, shortest affixes first.

    >>> match_affixed_names(["cat", "big dog"], ["id", "P(cat)", "P(big.dog)"])
    [{'id': 'id', 'P(cat)': 'P(cat)', 'P(big.dog)': 'P(big.dog)'}, {'P(cat)': 'cat', 'P(big.dog)': 'big.dog'}]
    """
    affix_counts: Counter[tuple[str, str]] = Counter()
    for key in dict.fromkeys(map(normalize_label, labels[:MAX_LABELS_EXAMINED])):
        label_pattern = "".join(re.escape(character) if character.isalnum() else r"[\W_]" for character in key)
        pattern = re.compile(label_pattern + r"(?:[.,]0+)?", re.IGNORECASE)
        matches = (match for name in names for match in pattern.finditer(name))
        affix_counts.update({(match.string[: match.start()], match.string[match.end() :]) for match in matches})
    max_count = max(affix_counts.values(), default=0)
    shared = {("", ""), *(affixes for affixes, count in affix_counts.items() if count == max_count > 1)}
    return [_strip_affixes(names, *affixes) for affixes in sorted(shared, key=lambda w: (len("".join(w)), w))]


def find_named_groups(sample: TableSample, spellings: list[str], names: list[str]) -> list[dict[str, str | None]]:
    """Find each group of columns that has a column named after every label."""
    required_labels = set(compress(spellings, ~detect_missing(spellings)))
    groups: list[dict[str, str | None]] = []
    for classes in match_affixed_names(spellings, names):
        if required_labels <= set(match_labels(spellings, list(classes.values()))):
            named = _match_columns_to_labels(spellings, classes)
            if len(named) > 1 and all(not set(named) <= set(group) for group in groups):
                groups.append({**_add_unlabelled_classes(sample, named, classes)})
    return groups


def _match_columns_to_labels(spellings: Sequence[str], classes: dict[str, str]) -> dict[str, str]:
    """Map each column named after a label to its class, preferring the label's spelling over a mangled name."""
    columns, names = list(classes), list(classes.values())
    matches: dict[str, str] = {}
    for spelling, index in match_labels(spellings, names).items():
        is_same = normalize_label(spelling).casefold() == normalize_label(names[index]).casefold()
        matches.setdefault(columns[index], names[index] if is_same else spelling)
    return {column: matches[column] for column in columns if column in matches}


def _add_unlabelled_classes(sample: TableSample, named: dict[str, str], classes: dict[str, str]) -> dict[str, str]:
    """Add columns that match no label if the probabilities need them to sum to 1."""
    others = [name for name in classes if name not in named and name in sample.numbers]
    if others:
        totals = np.nansum(sample.get_values(named), axis=1)
        total = 100 if np.median(totals) > 2 else 1
        in_range = [name for name in others if sample.is_within(name, 0, total)]
        others = _find_columns_summing_to(sample, in_range, total - totals)
        if not has_unit_sums(sample.get_values([*named, *others])):
            # Logits have no fixed sum, so only shared affixes identify the columns.
            others = [name for name in classes if classes[name] != name and name in sample.fractional_columns]
    return {name: named.get(name, classes[name]) for name in classes if name in named or name in others}


def find_column_series(names: Sequence[str]) -> list[list[str]]:
    """Group the columns whose names differ only in a number or in their last word.

    >>> find_column_series(["p0", "p1", "id", "prob_neg", "prob_pos"])
    [['p0', 'p1'], ['prob_neg', 'prob_pos']]
    """
    series = defaultdict(list)
    for name in names:
        if (stem := re.sub(r"\d+(?=\D*$)|(?<=[\W_])[^\W_]+\W?$", "#", name, count=1)) != name:
            series[stem].append(name)
    return [columns for columns in series.values() if len(columns) > 1]


def find_probability_columns(sample: TableSample, names: Sequence[str]) -> list[str]:
    """Find the fractional columns whose sum is closest to 1, or else to 100."""
    for total in (1, 100):
        candidates = [name for name in names if name in sample.fractional_columns and sample.is_within(name, 0, total)]
        if len(matches := _find_columns_summing_to(sample, candidates, np.full(len(sample.cells), total))) > 1:
            return matches
    return []


def strip_common_affixes(columns: Sequence[str]) -> list[str]:
    """Remove the leading and trailing words and brackets that all names share.

    >>> strip_common_affixes(["P(setosa)", "P(spuria)"]), strip_common_affixes(["cat_score", "rat_score"])
    (['setosa', 'spuria'], ['cat', 'rat'])
    """
    suffix = _find_common_prefix([name[::-1] for name in columns])[::-1]
    stripped = _strip_affixes(columns, _find_common_prefix(columns), suffix)
    return list(stripped.values() if len(stripped) == len(columns) else columns)


def _find_common_prefix(names: Sequence[str]) -> str:
    shared = takewhile(lambda characters: len(set(characters)) == 1, zip(*names, strict=False))
    return re.sub(r"[^\W_]*$", "", "".join(characters[0] for characters in shared))


def _strip_affixes(names: Sequence[str], prefix: str, suffix: str) -> dict[str, str]:
    return {
        name: name[len(prefix) : len(name) - len(suffix)]
        for name in names
        if name.startswith(prefix) and name.endswith(suffix) and len(name) > len(prefix + suffix)
    }


def _find_columns_summing_to(sample: TableSample, names: list[str], totals: np.ndarray) -> list[str]:
    """Find the columns whose sum is closest to ``totals``: all of them, or those with a least-squares weight of 1."""
    if not names:
        return []
    values = sample.get_values(names)
    complete = ~np.isnan(values).any(axis=1)
    values, totals = values[complete], totals[complete]
    has_unit_weight = np.abs(np.linalg.lstsq(values, totals)[0] - 1) < 0.2
    error, subset_error = (np.abs(totals - part.sum(axis=1)).sum() for part in (values, values[:, has_unit_weight]))
    return names if error <= subset_error + 1e-9 else list(compress(names, has_unit_weight))
