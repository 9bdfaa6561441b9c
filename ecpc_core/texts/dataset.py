"""Labelled texts: validation, removal of copies, and reading from a table. It imports neither torch nor the encoder."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ecpc_core.embeddings.training import MIN_EXAMPLES
from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value, quote_values
from ecpc_core.models.splitting import Dependence
from ecpc_core.tables.dependence.detection import SplitChoice, TableDependence, find_dependence
from ecpc_core.tables.encoding import encode_target
from ecpc_core.tables.formats.labels import UNLABELLED
from ecpc_core.tables.free_text import TOKEN_PATTERN, find_informative_text, list_text_columns
from ecpc_core.tables.reading import find_column, is_index_column
from ecpc_core.texts.deduplication import find_distinct_texts

MAX_TEXTS = 50_000
TOPIC_COUNT = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class TextDataset:
    """The n distinct labelled texts of a table.

    Attributes:
        rows: Their rows of the table.
        options: The ``ecpc train`` options that reproduce the dataset.
        unlabelled_count: The rows that were dropped for lack of a label or a text.
    """

    rows: pd.DataFrame
    texts: list[str]
    classes: tuple[str, ...]
    labels: np.ndarray
    target: str
    text_columns: list[str]
    dependence: Dependence
    options: dict[str, Any] = field(default_factory=dict)
    unlabelled_count: int = 0
    copy_count: int = 0

    @classmethod
    def from_table(
        cls,
        table: pd.DataFrame,
        target: str,
        text_columns: Sequence[str] = (),
        *,
        choice: SplitChoice | None = None,
        keep_copies: bool = False,
        exact_labels: bool | None = None,
    ) -> TextDataset:
        """Validate a table. Several ``text_columns`` are joined, and with none the column is detected."""
        if len(table) > MAX_TEXTS:
            raise InputError(f"There are {len(table):,} texts, and the limit is {MAX_TEXTS:,}. Use a sample.")
        target, choice = find_column(table, target), choice or SplitChoice()
        classes, labels = encode_target(table[target], exact_labels)
        text_columns = [find_column(table, name) for name in text_columns] or [_detect_column(table, target, labels)]
        if target in (*text_columns, *choice.to_options().values()):
            raise InputError(f"Column {quote_value(target)} holds the labels. Name another for the texts or the split.")
        texts = join_columns(table, text_columns)
        rows = np.flatnonzero((labels != UNLABELLED) & np.array([bool(text.strip()) for text in texts], bool))
        usable_count = len(rows)
        if not keep_copies:
            rows = rows[find_distinct_texts([texts[row] for row in rows], labels[rows])]
        validate_text_count(len(rows), usable_count - len(rows))
        present, labels = np.unique(labels[rows], return_inverse=True)
        if len(present) < 2:
            raise InputError(
                f"All the texts have the label {quote_value(classes[present[0]])}. Two classes are needed."
            )
        texts, used_rows = [texts[row] for row in rows], table.iloc[rows]
        return cls(
            rows=used_rows,
            texts=texts,
            classes=tuple(classes[index] for index in present),
            labels=labels,
            target=target,
            text_columns=text_columns,
            dependence=_find_text_dependence(used_rows.drop(columns=[target, *text_columns]), texts, labels, choice),
            options={"target": target, "text_column": text_columns, "keep_copies": keep_copies}
            | ({} if exact_labels is None else {"exact_labels" if exact_labels else "no_exact_labels": True})
            | choice.to_options()
            | table.attrs.get("options", {}),
            unlabelled_count=len(table) - usable_count,
            copy_count=usable_count - len(rows),
        )


def validate_texts(texts: Any) -> list[str]:
    """Return a string, or an iterable of strings, as a list in which a missing value is "".

    >>> validate_texts("one"), validate_texts(pd.Series(["two", None]))
    (['one'], ['two', ''])
    """
    if isinstance(texts, str):
        return [texts]
    if isinstance(texts, bytes | dict | pd.DataFrame) or not isinstance(texts, Iterable):
        raise InputError(f"texts must be a list of strings; got {type(texts).__name__}.")
    values = list(texts)
    for index, value in enumerate(values):
        if not isinstance(value, str) and pd.isna(value) is not True:
            raise InputError(f"texts[{index}] must be a string; got {type(value).__name__}.")
    return [str(value) if isinstance(value, str) else "" for value in values]


def validate_text_count(count: int, copy_count: int) -> None:
    """Raise ``InputError`` if the ``count`` texts that remain without ``copy_count`` copies are too few."""
    if count < MIN_EXAMPLES:
        copies = (
            f" {copy_count:,} more are copies or near-copies of them, which would make the model look better than it "
            "is. If they are separate cases, say so on the form, with --keep-copies or with keep_copies=True."
        )
        raise InputError(
            f"At least {MIN_EXAMPLES} different labelled texts are needed, and there are {count}."
            + copies * bool(copy_count)
        )


def join_columns(table: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """Return each row's non-empty cells of ``columns``, separated by newlines."""
    rows = zip(*(table[name].astype("str").fillna("").tolist() for name in columns), strict=True)
    return ["\n".join(filter(None, cells)) for cells in rows]


def _detect_column(table: pd.DataFrame, target: str, labels: np.ndarray) -> str:
    features = table[[name for name in table if name != target and not is_index_column(name)]]
    if len(candidates := find_informative_text(features, labels) or list_text_columns(features)) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(f"No column looks like free text. Name one with --text-column: {quote_values(features)}.")
    raise InputError(
        f"Columns {quote_values(candidates)} all hold free text. Name the one to read with --text-column, or repeat "
        "the option to join several."
    )


def _find_text_dependence(cells: pd.DataFrame, texts: list[str], labels: np.ndarray, choice: SplitChoice) -> Dependence:
    """Apply ``find_dependence`` to the other columns, comparing rows by the principal components of their words."""
    if cells.columns.empty and choice.split_by is None and choice.time_column is None:
        return Dependence()
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.utils.extmath import randomized_svd

    counts = HashingVectorizer(n_features=2**12, token_pattern=TOKEN_PATTERN).transform(text[:1000] for text in texts)
    topics = pd.DataFrame(randomized_svd(counts, TOPIC_COUNT, random_state=0)[0], cells.index).add_prefix("\0")
    dependence = find_dependence(cells, labels, choice, features=topics)
    # Copies are found on the texts themselves, so a leak counts only if a column shows it.
    return TableDependence() if dependence.is_independent and not choice.random_split else dependence
