"""Detection of copies and near-copies among texts. One text of each group is kept, so none straddles the split."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

MIN_COPY_COSINE = 0.98
CHUNK_SIZE = 1024


def find_distinct_texts(texts: Sequence[str], labels: np.ndarray) -> np.ndarray:
    """Return the sorted indices of one random text from each group of copies.

    Copies differ only in letter case, spacing and punctuation or, if their labels are equal, also in their numbers.

    >>> find_distinct_texts(["Error 404!", "error  404", "Error 403", "Error 500"], np.array([0, 0, 0, 1])).size
    2
    """
    keys = pd.Series([_normalize_text(text) for text in texts], dtype=object)
    keys = keys.sample(frac=1, random_state=0).drop_duplicates()
    templates = pd.DataFrame({"text": keys.str.replace(r"\d+", "0", regex=True), "label": labels[keys.index]})
    return np.sort(templates.drop_duplicates().index)


def find_distinct_embeddings(embeddings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the sorted indices of the (n, d) rows that have no near-copy earlier in their class.

    The vectors are centered first, so that text that all rows share, such as a signature, does not make them alike.
    """
    centered = embeddings - embeddings.mean(axis=0)
    directions = centered / np.linalg.norm(centered, axis=1, keepdims=True).clip(min=1e-12)
    is_copy = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        members = directions[rows := np.flatnonzero(labels == label)]
        for start in range(0, len(rows), CHUNK_SIZE):
            end = start + CHUNK_SIZE
            is_close = members[start:end] @ members[:end].T >= MIN_COPY_COSINE
            is_copy[rows[start:end]] = np.tril(is_close, start - 1).any(axis=1)
    return np.flatnonzero(~is_copy)


def _normalize_text(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"[\s!-/:-@\[-`{-~\u2000-\u206f¡¿、。]+", "", folded) or folded
