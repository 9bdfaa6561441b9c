"""The Banking77 example. ``python -m ecpc_core.texts.example`` retrains it and saves the model and its notes."""

import io
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ecpc_core.conformal.arrays import compute_softmax
from ecpc_core.io.atomic import write_atomic
from ecpc_core.locations import ASSETS, CHECKPOINTS, DATA
from ecpc_core.models.checkpoints import save_predictor
from ecpc_core.tables.reading import read_cells
from ecpc_core.texts.dataset import TextDataset
from ecpc_core.texts.encoder import ENGLISH, load_encoder
from ecpc_core.texts.notes import TextNotes
from ecpc_core.texts.training import TextTraining, load_ood_texts, train_on_dataset

NAME = "banking77"
TEXTS_PATH, NOTES_PATH = DATA / "banking77.csv", ASSETS / "examples" / "banking77-notes.json"
ORDINARY_PATH = ASSETS / "examples" / "banking77-logistic-regression.npz"
CREDIT = "Banking77, by Casanueva, Temčinas, Gerz, Henderson and Vulić (CC BY 4.0)"
# A test text whose set has two labels at the default α, and a text that belongs to no class.
AMBIGUOUS_TEXT = "I tried using my card at multiple vendors and now it's not working."
UNRELATED_TEXT = "What's the weather?"


class OrdinaryProbabilities(NamedTuple):
    """The (n, 77) probabilities of logistic regression on the model's embeddings, in the model's row orders."""

    calibration: np.ndarray
    test: np.ndarray
    ood: np.ndarray


def format_class_name(name: str) -> str:
    """Return a class name as words.

    >>> format_class_name("Refund_not_showing_up"), format_class_name("reverted_card_payment?")
    ('refund not showing up', 'reverted card payment')
    """
    return name.lower().replace("_", " ").rstrip("?")


@cache
def load_ordinary_probabilities() -> OrdinaryProbabilities:
    with np.load(ORDINARY_PATH) as arrays:
        return OrdinaryProbabilities(**{name: compute_softmax(arrays[name].astype(float)) for name in arrays})


@cache
def load_example_notes() -> TextNotes:
    return TextNotes.from_json(NOTES_PATH.read_bytes())


def load_example_dataset() -> TextDataset:
    return TextDataset.from_table(read_cells(TEXTS_PATH), "category", ["text"])


def compute_ordinary_logits(training: TextTraining, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Fit logistic regression to the training part, and return its logits by field of ``OrdinaryProbabilities``."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV

    train, calibration, test = training.split
    search = GridSearchCV(LogisticRegression(max_iter=300), {"alpha": [0.1, 0.01, 0.001]}, scoring="neg_log_loss", cv=3)
    search.fit(training.embeddings[train], labels[train])
    parts = (
        training.embeddings[calibration],
        training.embeddings[test],
        load_encoder(ENGLISH).embed(load_ood_texts())[0],
    )
    return dict(zip(OrdinaryProbabilities._fields, map(search.decision_function, parts), strict=True))


def save_example() -> None:
    dataset = load_example_dataset()
    training = train_on_dataset(dataset, ENGLISH, NAME, seed=0)
    spec = replace(training.predictor.spec, recipe=training.predictor.spec.recipe | {"credit": CREDIT})
    save_predictor(replace(training.predictor, spec=spec), CHECKPOINTS / NAME)
    write_atomic(NOTES_PATH, TextNotes.from_training(dataset, training, [UNRELATED_TEXT]).to_json())
    buffer, logits = io.BytesIO(), compute_ordinary_logits(training, dataset.labels)
    arrays: dict[str, Any] = {name: values.astype(np.float16) for name, values in logits.items()}
    np.savez_compressed(buffer, **arrays)
    write_atomic(ORDINARY_PATH, buffer.getvalue())


if __name__ == "__main__":
    save_example()
