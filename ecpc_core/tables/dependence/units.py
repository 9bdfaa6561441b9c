"""Detection of a column, or a column's prefix, that identifies the unit of each row, such as its patient."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecpc_core.formatting import quote_value
from ecpc_core.tables.columns import get_missing_mask, select_candidate_columns, split_words
from ecpc_core.tables.dependence.similarity import RowSimilarity

MIN_UNIT_COUNT = 15  # the fewest that give calibration the 9 that α = 0.1 needs
MIN_CODE_COUNT = 30  # below this, an identifier of unknown things may be an ordinary category
MAX_CANDIDATE_COLUMNS = 20
SAMPLE_SIZE = 2500

_SUBJECT = (
    r"(patient|pat|pt|subject|subj|participant|person|individual|respondent|volunteer|donor|user|customer|client"
    r"|member|student|pupil|child|employee|driver|player|speaker|writer|author|animal|mouse|rat|cow|dog|bird|fish"
    r"|household|family|case|specimen|lesion|device|machine|engine|unit|vehicle|session|account|paciente|kunde)"
)
_SUBJECT_NAME = re.compile(rf"(\w+ )*{_SUBJECT}(?P<suffix> ?(id|uuid|key|code|no|nr|num|number|name|#))|{_SUBJECT}")
_PERSONAL_NAME = re.compile(
    r"mrn|ssn|pid|uid|usubjid|e ?mail( address)?|(full|last|sur) ?name|id (de |of )?" + _SUBJECT
)
_ID_NAME = re.compile(r"(^| )(id|uuid|guid|identifier|key)$|^id ")
_CATEGORY_NAME = re.compile(
    r"\b(type|category|class|status|kind|level|grade|region|country|state|city|zip|postcode|department|occupation"
    r"|job|brand|make|colou?r|language|plan|channel|label|model|fold)\b"
)
# Manifests store these keys. Each pattern matches what follows the prefix.
PREFIX_PATTERNS = {
    "last separator": r"[-_./:# ][^-_./:# ]*(\.[A-Za-z]\w{1,3})?$",
    "last two separators": r"([-_./:# ][^-_./:# ]*){2}(\.[A-Za-z]\w{1,3})?$",
    "first separator": r"[-_./:# ].*$",
    "last letters": r"[A-Za-z]+\d*$",
    "last digit": r"\d$",
    "last two digits": r"\d\d$",
}


@dataclass(frozen=True, eq=False)
class UnitColumn:
    """The (n,) ``units`` that a ``column`` gives, after removing ``PREFIX_PATTERNS[prefix]`` if ``prefix`` is set."""

    column: str
    prefix: str
    units: np.ndarray

    @classmethod
    def from_cells(cls, cells: pd.Series, prefix: str = "") -> UnitColumn:
        """Index the values by first appearance. A row without a value is its own unit."""
        texts = _to_text(cells).str.strip().str.casefold()
        values = texts.str.replace(PREFIX_PATTERNS[prefix], "", regex=True) if prefix else texts
        units, distinct = pd.factorize(values)
        is_missing = units < 0
        if len(distinct) < len(units) - is_missing.sum():  # only a repeated marker, such as "n/a", would join rows
            is_missing |= get_missing_mask(texts)
        units[is_missing] = len(distinct) + np.arange(is_missing.sum())
        return cls(str(cells.name), prefix, pd.factorize(units)[0])

    @property
    def basis(self) -> str:
        return f"{'the prefix of ' * bool(self.prefix)}column {quote_value(self.column)}"

    @property
    def unit_count(self) -> int:
        return int(self.units.max()) + 1

    @property
    def repeated_fraction(self) -> float:
        """The fraction of rows that share their unit with another row."""
        return float(np.mean(np.bincount(self.units)[self.units] > 1))

    def contains(self, other: UnitColumn) -> bool:
        """Return whether nearly every unit of ``other`` lies within one of these units."""
        return len(pd.unique(other.units * self.unit_count + self.units)) <= 1.02 * other.unit_count


@dataclass(frozen=True)
class UnitCandidate:
    """A possible unit. If ``is_clear``, it needs no confirmation. ``is_subject`` means that its name says so."""

    source: UnitColumn
    is_clear: bool
    is_subject: bool


def find_unit_candidates(cells: pd.DataFrame, similarity: RowSimilarity) -> list[UnitCandidate]:
    """Return the columns and prefixes whose name or whose rows' similarity indicates a unit, coarsest first."""
    names = select_code_columns(cells)[:MAX_CANDIDATE_COLUMNS]
    # Indexing a whole column is slow, so first skip those with too few values to be assessed.
    names = [n for n in names if _sample_texts(cells[n]).nunique() >= MIN_UNIT_COUNT or _is_named_as_subject(cells[n])]
    sources = (source for name in names for source in list_unit_columns(cells[name]))
    candidates = filter(None, (_assess_candidate(source, cells[source.column], similarity) for source in sources))
    return sorted(candidates, key=lambda candidate: candidate.source.unit_count)


def select_code_columns(cells: pd.DataFrame) -> list[str]:
    """Return the columns that could hold identifiers, starting with those that are named so."""
    named = [name for name in cells if _is_named_as_id(cells[name])]
    return named + [
        name for name in select_candidate_columns(cells) if name not in named and _could_hold_codes(cells[name])
    ]


def list_unit_columns(cells: pd.Series) -> Iterator[UnitColumn]:
    """Yield the column and its distinct prefixes, if they repeat."""
    sample, unit_counts = _sample_texts(cells), {len(cells)}
    if sample.nunique() < 3:
        return
    prefixes = [""] if len(sample) == len(cells) or not sample.is_unique else []
    if (
        sample.nunique() >= MIN_UNIT_COUNT
        and sample.str.contains(r"\d").mean() > 0.9
        and sample.str.count(" ").mean() <= 2
    ):
        prefixes += [prefix for prefix in PREFIX_PATTERNS if _could_be_prefix(sample, prefix)]
    for prefix in prefixes:
        if (source := UnitColumn.from_cells(cells, prefix)).unit_count not in unit_counts:
            unit_counts.add(source.unit_count)
            yield source


def is_identifier(cells: pd.Series) -> bool:
    """Return whether a column's name and number of values show that it identifies things, and is no category."""
    words = split_words(str(cells.name))
    is_named = _is_named_as_id(cells) or words == "name"
    return is_named and not _CATEGORY_NAME.search(words) and cells.nunique() >= MIN_UNIT_COUNT


def _assess_candidate(source: UnitColumn, cells: pd.Series, similarity: RowSimilarity) -> UnitCandidate | None:
    count, repeated_fraction = source.unit_count, source.repeated_fraction
    is_id, is_subject = _is_named_as_id(cells), _is_named_as_subject(cells)
    if count < 3 or repeated_fraction < (0.02 if is_id else 0.7):
        return None
    if count < MIN_UNIT_COUNT and not is_subject:
        return None
    if len(pd.unique(source.units * (similarity.labels.max() + 1) + similarity.labels)) == count and count == len(
        pd.unique(similarity.labels)
    ):
        return None  # another spelling of the label
    if is_subject and not source.prefix and count >= MIN_UNIT_COUNT and repeated_fraction >= 0.1:
        return UnitCandidate(source, is_clear=True, is_subject=True)

    order = np.random.default_rng(0).permutation(len(cells))
    order = order[source.units[order].argsort(kind="stable")]
    is_pair = source.units[order[1:]] == source.units[order[:-1]]
    first, second = order[:-1][is_pair], order[1:][is_pair]
    within = similarity.correlate_pairs(first, second, (source.column,))
    features, label = within.typical, within.label
    if not is_id and _holds_integers(cells):
        # Rows with adjacent values of a measurement are as alike as rows with equal values. An identifier's are not.
        neighbours = _find_rows_of_next_value(pd.to_numeric(cells, errors="coerce").to_numpy(float))
        adjacent = similarity.correlate_pairs(first, neighbours[second], (source.column,))
        features, label = features - max(adjacent.typical, 0), label - max(adjacent.label, 0)
    if not is_id and len(within.features) < 2:
        features = 0.0

    if _CATEGORY_NAME.search(split_words(source.column)):
        is_possible, is_clear = within.reaches(features, 0.7), False
    elif is_id or source.prefix:
        is_possible = within.reaches(features, 0.15) or within.reaches(label, 0.15 if is_subject else 0.3)
        is_strong = is_subject or within.reaches(features, 0.3) or within.reaches(label, 0.6)
        is_clear = is_strong and count >= (MIN_UNIT_COUNT if is_subject else MIN_CODE_COUNT)
    else:
        has_digits = _sample_texts(cells).str.contains(r"\d").mean() > 0.9
        is_possible = within.reaches(features, 0.35) or (count >= MIN_CODE_COUNT and within.reaches(label, 0.85))
        is_clear = has_digits and count >= MIN_CODE_COUNT and within.reaches(features, 0.6)
    return UnitCandidate(source, bool(is_clear), is_subject) if is_possible else None


def _find_rows_of_next_value(values: np.ndarray) -> np.ndarray:
    """Return, for each row, the index of a row with the next larger value, cyclically."""
    order = np.random.default_rng(1).permutation(len(values))
    order = order[values[order].argsort(kind="stable")]
    neighbours = np.empty_like(order)
    neighbours[order] = order[values[order].searchsorted(values[order], side="right") % len(order)]
    return neighbours


def _could_be_prefix(sample: pd.Series, prefix: str) -> bool:
    prefixes = sample.str.replace(PREFIX_PATTERNS[prefix], "", regex=True)
    if not (3 <= prefixes.nunique() < sample.nunique() and prefixes.str.len().min() > 0):
        return False
    if "digit" not in prefix:
        return not sample.str.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?").all()
    # Final digits that count within a unit use only a few small values; those of a serial number use all.
    digit_count = 1 if prefix == "last digit" else 2
    suffixes = pd.to_numeric(sample.str[-digit_count:], errors="coerce")
    return bool(sample.is_unique and suffixes.notna().all() and suffixes.max() < 0.85 * 10**digit_count)


def _is_named_as_subject(cells: pd.Series) -> bool:
    words = split_words(str(cells.name))
    if (match := _SUBJECT_NAME.fullmatch(words)) is None:
        return bool(_PERSONAL_NAME.fullmatch(words))
    # Without a suffix, "subject" or "animal" may be a category, and "child" a count.
    if match["suffix"] or _sample_texts(cells).nunique() >= MIN_CODE_COUNT:
        return _could_hold_codes(cells)
    sample = _sample_texts(cells)
    return _could_hold_codes(cells) and sample.str.contains(r"\d").mean() > 0.9 and not (sample == "0").any()


def _is_named_as_id(cells: pd.Series) -> bool:
    return bool(_ID_NAME.search(split_words(str(cells.name)))) or _is_named_as_subject(cells)


def _could_hold_codes(cells: pd.Series) -> bool:
    """Return whether a column holds texts or integers, as opposed to decimal measurements."""
    sample = _sample_texts(cells.iloc[:: len(cells) // 100 + 1])
    return len(sample) > 0 and sample.str.fullmatch(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?").mean() < 0.2


def _holds_integers(cells: pd.Series) -> bool:
    return bool(_sample_texts(cells).str.fullmatch(r"[-+]?\d+").mean() > 0.9)


def _sample_texts(cells: pd.Series) -> pd.Series:
    """Return the first rows, in which adjacent rows repeat, and rows from throughout the column."""
    rows = np.union1d(np.arange(min(len(cells), SAMPLE_SIZE)), np.arange(0, len(cells), len(cells) // SAMPLE_SIZE + 1))
    return _to_text(cells.iloc[rows]).dropna()


def _to_text(cells: pd.Series) -> pd.Series:
    """Return the cells as text, with missing values kept and without the ".0" of whole floats."""
    texts = cells.astype("str").where(cells.notna())
    return texts.str.removesuffix(".0") if cells.dtype.kind == "f" else texts
