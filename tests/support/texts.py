"""Small labelled texts and embeddings."""

import io

import numpy as np
import pandas as pd

from ecpc_core.locations import DATA

CLASSES = ("card_arrival", "change_pin", "exchange_rate")


def make_text_table(rows_per_class, classes=CLASSES):
    """Return the first Banking77 questions of each class, in the columns "text" and "category"."""
    table = pd.read_csv(DATA / "banking77.csv")
    return table[table["category"].isin(classes)].groupby("category").head(rows_per_class).reset_index(drop=True)


def make_embeddings(rows_per_class, width=8, seed=0):
    """Return vectors around six times each of the first three axes, and their labels "a", "b" and "c"."""
    indices = np.tile(np.arange(3), rows_per_class)
    noise = np.random.default_rng(seed).normal(size=(len(indices), width))
    return 6 * np.eye(3, width)[indices] + noise, np.array(["a", "b", "c"])[indices]


def make_embedding_file(rows_per_class):
    buffer, (embeddings, labels) = io.BytesIO(), make_embeddings(rows_per_class)
    np.savez(buffer, embeddings=embeddings, labels=labels)
    return buffer.getvalue()
