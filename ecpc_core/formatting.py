"""Formatting and normalization of user-supplied names and values."""

import unicodedata
from collections.abc import Iterable

MAX_VALUE_LENGTH = 60
MAX_LISTED_VALUES = 12


def sanitize_text(text: str) -> str:
    """Replace non-printable characters, such as newlines and terminal escapes, with spaces."""
    return text if text.isprintable() else "".join(character if character.isprintable() else " " for character in text)


def quote_value(value: object) -> str:
    """Return ``value`` sanitized, truncated to ``MAX_VALUE_LENGTH`` characters and in double quotes."""
    text = sanitize_text(str(value)[: MAX_VALUE_LENGTH + 1])
    return f'"{text[:MAX_VALUE_LENGTH]}…"' if len(text) > MAX_VALUE_LENGTH else f'"{text}"'


def quote_values(values: Iterable[object]) -> str:
    """Join the first ``MAX_LISTED_VALUES`` quoted values with commas, and count the remainder.

    >>> quote_values(["cat", "dog"])
    '"cat", "dog"'
    """
    items = list(values)
    suffix = f" and {len(items) - MAX_LISTED_VALUES:,} more" if len(items) > MAX_LISTED_VALUES else ""
    return ", ".join(map(quote_value, items[:MAX_LISTED_VALUES])) + suffix


def normalize_name(name: object) -> str:
    """Normalize Unicode form, case, underscores and whitespace, for comparing names.

    >>> normalize_name(" True_Label ") == normalize_name("true label")
    True
    """
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())
