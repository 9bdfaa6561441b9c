"""Text markers of missing values."""

import re
from collections.abc import Sequence

import numpy as np

MISSING_MARKERS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", "\\n")
WORD_MARKERS = ("na", "n/a", "null")  # the markers that people also use as names of classes
# The additional markers are valid values in a text column ("none", "mild", "severe"), but not in a numeric one.
NUMERIC_MISSING_MARKERS = (*MISSING_MARKERS, "none", "missing", "unknown", "-", "–", "—", ".")

_NUMBER = re.compile(r"[+-]?[\d.,]*\d\.?(e[+-]?\d+)?", re.IGNORECASE)
_CODE = re.compile(r"[A-Z]{2}")
_ELEMENT = re.compile(r"[A-Z][a-z]?")
_REGIONS = {"EU", "AF", "AS", "OC", "SA", "EMEA", "APAC", "LATAM"}


def detect_missing(spellings: Sequence[str]) -> np.ndarray:
    """Return a mask of the distinct texts that mark missing values.

    "NA" is a value among region or country codes, and so is "Na" among chemical symbols.

    >>> [detect_missing(texts).tolist() for texts in (["mild", "none", "NA"], ["1", "2", "none"], ["EU", "AS", "NA"])]
    [[False, False, True], [False, False, True], [False, False, False]]
    """
    values = [text for text in spellings if text.lower() not in NUMERIC_MISSING_MARKERS]
    markers = NUMERIC_MISSING_MARKERS if len(values) > 1 and all(map(_NUMBER.fullmatch, values)) else MISSING_MARKERS
    are_codes = len(_REGIONS.intersection(values)) > len(values) / 3
    are_codes |= len(values) > 60 and all(map(_CODE.fullmatch, values))
    are_elements = sum(bool(_ELEMENT.fullmatch(text)) for text in values) > len(values) / 2
    exceptions = {"NA": are_codes, "Na": are_elements}
    return np.array([text.lower() in markers and not exceptions.get(text) for text in spellings], dtype=bool)
