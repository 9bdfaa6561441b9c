"""Detection of a table whose information is in a column of free text, which the table network cannot read."""

import re
from collections.abc import Container

import numpy as np
import pandas as pd

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.tables.columns import fit_column
from ecpc_core.tables.formats.numbers import is_numeric, parse_numbers

MAX_ROWS, MIN_MEAN_WORDS, BIN_COUNT = 2000, 3, 5
MIN_DISTINCT_TEXTS = 30  # fewer repeated phrases are categories
MIN_ASSOCIATION = 0.2  # Cramér's V
# A word, or one character of a script without spaces: Thai, kana or Chinese.
TOKEN_PATTERN = r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W\d_]{2,}"


def list_text_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that have several words in a cell, and too many different cells to be categories."""
    names = []
    for name, cells in table.iloc[:: len(table) // MAX_ROWS + 1].items():
        if cells.dtype.kind != "O" or (texts := cells.dropna()).nunique() <= min(MIN_DISTINCT_TEXTS, len(texts) / 2):
            continue
        word_counts = [len(re.findall(TOKEN_PATTERN, str(text)[:1000])) for text in texts[:: len(texts) // 200 + 1]]
        names += [str(name)] * bool(np.mean(word_counts) >= MIN_MEAN_WORDS)
    return names


def find_informative_text(features: pd.DataFrame, labels: np.ndarray) -> list[str]:
    """Return the text columns that predict the (n,) labels twice as well as any other column, or that are alone.

    Negative labels are missing.
    """
    if len(rows := np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))[:MAX_ROWS]) < 4:
        return []
    sample, labels = features.iloc[rows], labels[rows]
    if not (names := list_text_columns(sample)):
        return []
    others = [_parse_cells(sample[name]) for name in sample if name not in names]
    if not (usable := [cells for cells in others if not isinstance(fit_column(cells), str)]):
        return names
    threshold = max(MIN_ASSOCIATION, *(2 * _compute_association(_bin_cells(cells), labels) for cells in usable))
    predictions = {name: _predict_from_words(sample[name].astype("str").fillna(""), labels) for name in names}
    return [name for name in names if _compute_association(predictions[name], labels) > threshold]


def reject_informative_text(features: pd.DataFrame, labels: np.ndarray, excluded_columns: Container[str]) -> None:
    """Raise ``InputError`` if ``find_informative_text`` returns one of ``excluded_columns``."""
    if name := next((name for name in find_informative_text(features, labels) if name in excluded_columns), None):
        raise InputError(
            f"Most of what predicts the class is in column {quote_value(name)}, which is free text, and a table "
            "model cannot read text. Train a text model: on the page “Your texts”, with ecpc train --text-column, or "
            "with train_texts. To train on the other columns alone, delete it."
        )


def _parse_cells(cells: pd.Series) -> pd.Series:
    if cells.dtype == float or not is_numeric(cells):
        return cells
    return parse_numbers(cells.to_frame())[0][cells.name]


def _predict_from_words(texts: pd.Series, labels: np.ndarray) -> np.ndarray:
    """Return (n,) predictions of naive Bayes, each from the half of the rows that excludes its own."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB

    counts = CountVectorizer(binary=True, token_pattern=TOKEN_PATTERN).fit_transform(texts)
    predictions = np.empty_like(labels)
    for half in (0, 1):
        model = MultinomialNB(fit_prior=False).fit(counts[half::2], labels[half::2])
        predictions[1 - half :: 2] = model.predict(counts[1 - half :: 2])
    return predictions


def _bin_cells(cells: pd.Series) -> np.ndarray:
    return pd.factorize(np.ceil(cells.rank(pct=True) * BIN_COUNT) if cells.dtype == float else cells)[0]


def _compute_association(codes: np.ndarray, labels: np.ndarray) -> float:
    """Return Cramér's V, after subtracting the mean and two standard deviations of χ² under independence."""
    observed = pd.crosstab(codes, labels).to_numpy()
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(labels)
    degrees = (observed.shape[0] - 1) * (observed.shape[1] - 1)
    excess = ((observed - expected) ** 2 / expected).sum() - degrees - 2 * (2 * degrees) ** 0.5
    return float(max(excess, 0) / len(labels) / max(min(observed.shape) - 1, 1)) ** 0.5
