"""Label columns: detection by name, normalization of spellings, and matching of labels to classes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from ecpc_core.errors import AmbiguousLabelsError
from ecpc_core.formatting import normalize_name, quote_value
from ecpc_core.tables.formats.missing import MISSING_MARKERS, WORD_MARKERS, detect_missing

UNLABELLED, UNKNOWN = -1, -2  # sentinel class indices: a missing label, and a label that matches no class
MIN_CLASS_ROWS = 5  # a spelling with fewer rows is more likely a typo or a gap than a class

_LABEL_COLUMN_NAME = re.compile(
    r"labels?|target|class|y|y ?(true|test|val)|(ground ?)?truth|gt|obs|observed|outcome|reference"
    r"|(true|actual|gold)( ?(label|class|y|value))?"
)
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?(e[+-]?\d+)?")
_BOOLEAN_WORDS = dict.fromkeys(("1", "true", "t", "yes", "y", "positive", "pos"), "yes")
_BOOLEAN_WORDS |= dict.fromkeys(("0", "-1", "false", "f", "no", "n", "negative", "neg"), "no")
_YES_OR_NO = {"true", "t", "yes", "y", "false", "f", "no", "n"}


def find_label_columns(columns: Iterable[str]) -> list[str]:
    """Return the columns with a conventional name for true labels, such as "label", "y_true" or "ground truth"."""
    return [name for name in columns if _LABEL_COLUMN_NAME.fullmatch(normalize_name(re.sub(r"[.-]", " ", name)))]


def factorize_texts(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return (n,) codes and the distinct stripped texts that they index. An empty cell is ""."""
    codes, values = pd.factorize(cells.array, use_na_sentinel=False)
    pairs = zip(values.tolist(), pd.isna(values), strict=True)
    return codes, ["" if is_missing else str(value).strip() for value, is_missing in pairs]


def factorize_labels(cells: pd.Series, exact: bool | None = None) -> tuple[list[str], np.ndarray]:
    """Return the labels, each in its most frequent spelling, and (n,) indices into them or ``UNLABELLED``.

    Numeric labels are sorted by value, and others alphabetically. Letter case is ignored, except between symbols such
    as "Co" and "CO". ``exact`` says whether the spellings that ``reject_ambiguous_labels`` reports are labels of their
    own. If it is None, only symbols are.

    >>> labels, codes = factorize_labels(pd.Series(["yes", "No", "NA", "Yes", "yes"]))
    >>> labels, codes.tolist()
    (['No', 'yes'], [1, 0, -1, 1, 1])
    """
    codes, spellings = factorize_texts(cells)
    row_counts = _count_spellings(codes, spellings)
    groups = _group_spellings(row_counts)
    keys = {text: key for key, variants in groups.items() for text in variants}
    distinct = {text for variants in groups.values() if _has_symbols(variants) for text in variants}
    if exact is not None:
        ambiguous = {text for variants in _find_ambiguous_spellings(row_counts) for text in variants}
        distinct = distinct | ambiguous if exact else distinct - ambiguous
    keys |= {text: f"{normalize_label(text)} {text}" for text in distinct}
    name_by_key: dict[str, str] = {}
    for text in row_counts:
        if (key := keys.get(text)) is not None:
            name_by_key.setdefault(key, key if parse_label_number(key) is not None else text)
    numeric = all(parse_label_number(key) is not None for key in name_by_key)
    ordered = sorted(name_by_key, key=lambda key: (parse_label_number(key) if numeric else 0, key))
    index_by_key = {key: index for index, key in enumerate(ordered)}
    indices = np.array([index_by_key[keys[text]] if text in keys else UNLABELLED for text in spellings], dtype=np.intp)
    return [name_by_key[key] for key in ordered], indices[codes]


def list_labels(cells: pd.Series) -> list[str]:
    """Return the labels of ``factorize_labels``."""
    return factorize_labels(cells)[0]


def reject_ambiguous_labels(cells: pd.Series) -> None:
    """Raise ``AmbiguousLabelsError`` if a spelling could be a class, or else a typo or a missing label."""
    row_counts, findings = _count_spellings(*factorize_texts(cells)), []
    for variants in _find_ambiguous_spellings(row_counts):
        counted = " and ".join(f"{quote_value(text)} ({row_counts[text]:,} rows)" for text in variants)
        doubt = "separate classes or one" if len(variants) > 1 else "a class or a missing label"
        findings.append(f"{counted} could be {doubt}")
    if findings:
        raise AmbiguousLabelsError(f"In column {quote_value(cells.name)}, {'; '.join(findings[:3])}.")


def _count_spellings(codes: np.ndarray, spellings: list[str]) -> dict[str, int]:
    """Return the row count of each spelling, most frequent first."""
    row_counts: dict[str, int] = defaultdict(int)
    for text, count in zip(spellings, np.bincount(codes, minlength=len(spellings)).tolist(), strict=True):
        row_counts[text] += count
    return dict(sorted(row_counts.items(), key=lambda item: (-item[1], item[0])))


def _group_spellings(row_counts: dict[str, int]) -> dict[str, list[str]]:
    """Group the spellings that are not missing values by ``normalize_label``."""
    groups = defaultdict(list)
    for text, is_missing in zip(row_counts, detect_missing(list(row_counts)), strict=True):
        if not is_missing:
            groups[normalize_label(text)].append(text)
    return groups


def _find_ambiguous_spellings(row_counts: dict[str, int]) -> list[list[str]]:
    """List each rare variant of a symbol, each word with two common spellings, and each frequent "NA" or "null"."""
    groups = _group_spellings(row_counts)
    varied = [texts for texts in groups.values() if len({text.removesuffix(".") for text in texts}) > 1]
    ambiguous = []
    for first, second, *others in varied:
        is_common = row_counts[second] >= max(MIN_CLASS_ROWS, row_counts[first] / 4)
        if _has_symbols([first, second, *others]):
            is_ambiguous = row_counts[second] < MIN_CLASS_ROWS <= row_counts[first] / 2
        else:  # if several labels vary, or a boolean does, the variation is a matter of style
            is_word = first.casefold() == second.casefold() and not parse_boolean_label(first)
            is_ambiguous = is_common and is_word and len(varied) == 1 and len(groups) > 1
        ambiguous += [[first, second, *others]] * is_ambiguous
    if all(parse_label_number(key) is not None or key.lower() in _YES_OR_NO for key in groups):
        return ambiguous
    class_sizes = {text: sum(map(row_counts.__getitem__, texts)) for texts in groups.values() for text in texts}
    min_count = max(MIN_CLASS_ROWS, min(min(class_sizes.values()) / 2, sum(row_counts.values()) / 10))
    markers = [text for text in row_counts if text.lower() in WORD_MARKERS and text not in class_sizes]
    return ambiguous + [[text] for text in markers if row_counts[text] >= min_count]


def _has_symbols(spellings: Sequence[str]) -> bool:
    """Return whether letter case distinguishes two of the spellings, as in "Co" and "CO", or "CoCl2" and "COCl2"."""

    def are_symbols(first: str, second: str) -> bool:
        if first == second or first.casefold() != second.casefold() or first.islower() or second.islower():
            return False
        if len(first) <= 2:
            return first.lower() not in ("no", "ok")
        is_irregular = any(text not in (text.upper(), text.capitalize()) for text in (first, second))
        return is_irregular and len(first) <= 5 and any(map(str.isdigit, first))

    return any(are_symbols(*pair) for pair in combinations(spellings, 2))


def normalize_label(spelling: str) -> str:
    """Return one key for all spellings of a label. "A" and "a" stay distinct, as do "5" and "5,000".

    >>> [normalize_label(text) for text in ("Yes.", "A", "2.0", "2,0", "1.000e+00", "5,000", "5.000", "01")]
    ['yes', 'A', '2', '2', '1', '5,000', '5.000', '01']
    """
    if len(spelling) == 1:
        return spelling
    key = normalize_name(spelling).removesuffix(".") or spelling
    if re.fullmatch(r"[+-]?\d[.,]?\d*e[+-]\d\d", key) and (number := float(key.replace(",", "."))).is_integer():
        return str(int(number))
    may_be_thousands = re.fullmatch(r"-?[1-9]\d{0,2}[.,]000", key)
    return key if may_be_thousands else re.sub(r"^(-?\d+)[.,]0+$", r"\1", key)


def parse_label_number(label: str) -> float | None:
    """Return a label's numeric value for sorting, or None if it is not a number."""
    grouped = re.fullmatch(r"-?[1-9]\d{0,2}([.,])000|-?[1-9]\d{0,2}(,\d{3})+", label)
    text = re.sub("[.,]", "", label) if grouped else label.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def parse_boolean_label(label: str) -> str | None:
    """Return "yes" or "no" for a boolean label such as 1, TRUE or negative, and otherwise None."""
    return _BOOLEAN_WORDS.get(normalize_label(label).lower())


def match_labels(spellings: Iterable[str], names: Sequence[str]) -> dict[str, int]:
    """Map each spelling that matches one of ``names`` to that name's index.

    Exact matches come first, then matches that ignore letter case and number format. The remaining names are matched
    as mangled by R or a spreadsheet, and finally as booleans.

    >>> match_labels(["2.0", "High-risk", "<=50K", "emu"], ["high.risk", "2", "X..50K"])
    {'2.0': 1, 'High-risk': 0, '<=50K': 2}
    """
    index_by_name = {name: index for index, name in enumerate(names)}
    spellings = list(spellings)
    matches = {spelling: index_by_name[spelling] for spelling in spellings if spelling in index_by_name}
    keys: list[Callable[[str], str | None]] = [_fold_case, _make_r_name, _strip_punctuation, _strip_zero_decimals]
    for key in keys + [parse_boolean_label] * (len(names) == 2):
        markers = set(MISSING_MARKERS) - set(WORD_MARKERS if key is _fold_case else ())
        unmatched = [text for text in spellings if text not in matches and text.lower() not in markers]
        if not unmatched:
            break
        taken = set() if key is _fold_case else set(matches.values())
        indices, spellings_by_key = defaultdict(list), defaultdict(list)
        for index in set(range(len(names))) - taken:
            indices[key(names[index])].append(index)
        for spelling in unmatched:
            spellings_by_key[key(spelling)].append(spelling)
        for shared_key, group in spellings_by_key.items():
            if shared_key and len(indices[shared_key]) == len(set(map(_fold_case, group))) == 1:
                name = names[index := indices[shared_key][0]]
                # "CO" is not the class "Co" if that occurs too, and the missing value "NA" is never "Na".
                is_contested = name in matches or len(group) > 1 or name.lower() in WORD_MARKERS
                matches |= {text: index for text in group if not (is_contested and _has_symbols([text, name]))}
    return matches


def encode_labels(cells: pd.Series, *label_lists: Sequence[str]) -> np.ndarray:
    """Return (n,) class indices, ``UNLABELLED`` or ``UNKNOWN``. Each label list spells the classes in one order."""
    codes, spellings = factorize_texts(cells)
    matches: dict[str, int] = {}
    for names in label_lists:
        matches |= match_labels((text for text in spellings if text not in matches), names)
    fallbacks = np.where(detect_missing([*spellings, *label_lists[0]]), UNLABELLED, UNKNOWN)
    return np.array([matches.get(text, fallbacks[code]) for code, text in enumerate(spellings)], dtype=np.intp)[codes]


def _fold_case(text: str) -> str:
    return normalize_label(text).casefold()


def _make_r_name(text: str) -> str:
    """Reproduce R's ``make.names``, case-folded."""
    name = re.sub(r"[^\w.]", ".", text)
    return (name if re.match(r"[^\W\d_]|\.(?!\d)", text) else f"X{name}").casefold()


def _strip_punctuation(text: str) -> str | None:
    return None if parse_label_number(text) is not None else re.sub(r"[\W_]", "", text).casefold()


def _strip_zero_decimals(text: str) -> str:
    return re.sub(r"[.,]000$", "", text)
