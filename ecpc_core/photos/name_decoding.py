"""Decoding of file names that are not UTF-8, as in zips made on Windows, which do not record their code page."""

import re
from collections.abc import Collection

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value

WESTERN_ENCODINGS = ("cp850", "cp1252")
MAX_SAMPLED_NAMES = 500
# Encoding -> the byte sequences of its frequent non-ASCII characters. On a tie, the earlier encoding wins.
_FREQUENT_CHARACTERS = {
    "cp866": rb"[\x80-\x9f\xf0]?[\xa0-\xaf\xe0-\xef\xf1]{3,}+(?![\x80-\xff])",
    "cp932": rb"[\x81-\x83\x88-\x98][\x40-\x7e\x80-\xfc]",
    "cp949": rb"[\xb0-\xc8][\xa1-\xfe]",
    "gbk": rb"[\xa1\xa3\xb0-\xd7][\xa1-\xfe]",
    "cp950": rb"[\xa4-\xc6][\x40-\x7e\xa1-\xfe]",
}
_WESTERN_TEXT = re.compile(r"[ -~À-ÖØ-öø-ÿ°ºª§´]*")


def detect_encoding(names: Collection[bytes]) -> str:
    """Return the encoding in which the most ``names`` are plausible. It is a guess, which the user must be told."""
    sample = sorted(names, key=lambda name: (len(name), name))[:MAX_SAMPLED_NAMES]
    encodings = [*WESTERN_ENCODINGS, *_FREQUENT_CHARACTERS]
    candidates = [encoding for encoding in encodings if all(is_decodable(name, encoding) for name in names)]
    return max(candidates, key=lambda encoding: sum(_is_plausible(name, encoding) for name in sample))


def validate_encoding(names: Collection[bytes], encoding: str) -> None:
    """Raise ``InputError`` unless ``encoding`` exists and decodes all ``names``."""
    try:
        if not all(is_decodable(name, encoding) for name in names):
            raise InputError(f"The file names are not in the encoding {quote_value(encoding)}.")
    except LookupError as error:
        raise InputError(f"There is no encoding {quote_value(encoding)}. Try shift_jis, gbk or cp866.") from error


def is_decodable(name: bytes, encoding: str) -> bool:
    try:
        name.decode(encoding)
    except UnicodeError:
        return False
    return True


def _is_plausible(name: bytes, encoding: str) -> bool:
    if encoding in _FREQUENT_CHARACTERS:
        return re.fullmatch(rb"(?:[\0-\x7f]|%b)*+" % _FREQUENT_CHARACTERS[encoding], name) is not None
    text = name.decode(encoding)
    words = [word for word in re.findall(r"[^\W\d_]{2,}", text) if not word.isascii()]
    has_usual_words = all(
        re.search("[A-Za-z]", word) and (word.islower() or word.istitle() or word.isupper()) for word in words
    )
    return has_usual_words and _WESTERN_TEXT.fullmatch(text) is not None
