"""Training and calibration of a text model, with per-text diagnostics."""

import csv
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ecpc_core.conformal.validation import validate_seed
from ecpc_core.embeddings.training import LabelIssue, build_table, find_label_issues, fit_embeddings
from ecpc_core.errors import InputError
from ecpc_core.locations import DATA
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.splitting import Split
from ecpc_core.progress import Progress, ignore_progress
from ecpc_core.tables.dependence.detection import SplitChoice
from ecpc_core.texts.dataset import TextDataset, validate_text_count, validate_texts
from ecpc_core.texts.deduplication import find_distinct_embeddings
from ecpc_core.texts.encoder import ENCODERS, EncoderSpec, choose_encoder, load_encoder

OOD_PATH = DATA / "out-of-scope-texts.csv"
EMBEDDING_FRACTION = 0.85  # of the progress


@dataclass(frozen=True)
class TextTraining:
    """A trained model and its diagnostics, which index the dataset's texts and are not stored in a checkpoint.

    The parts of ``split`` are in the order of the model's held-out sets, and ``embeddings`` has shape (n, 384).
    """

    predictor: Predictor
    split: Split
    embeddings: np.ndarray
    label_issues: list[LabelIssue]


def train_texts(
    texts: Iterable[str],
    labels: Iterable[Any],
    *,
    seed: int = 0,
    name: str = "texts",
    encoder: str | None = None,
    by_class: bool | None = None,
    groups: Iterable[Any] | None = None,
    keep_copies: bool = False,
    exact_labels: bool | None = None,
    alpha: float | None = None,
    progress: Progress = ignore_progress,
) -> Predictor:
    """Train the evidential head on a frozen sentence encoder, and calibrate it.

    About 60% of the texts train, 20% calibrate and 20% test. Texts that are dropped or truncated are reported as
    ``logging`` warnings. The first call downloads the encoder.

    Args:
        texts: At most 50,000 strings.
        labels: Each text's class. A text without a label is excluded.
        seed: Seed of the split and the fit. The same texts and seed give the same model.
        name: The model's name in reports.
        encoder: "english" or "multilingual". None decides from the texts.
        by_class: Calibrate each class separately. Defaults to True for a few unbalanced classes.
        groups: Each text's author or conversation. A group stays in one part of the split.
        keep_copies: Treat equal texts as independent examples, which disables deduplication.
        exact_labels: Whether a doubtful spelling is a class of its own; see ``train_table``.
        alpha: The model's ``default_alpha``. Defaults to 0.05.
        progress: Called with a status text and the completed fraction, in [0, 1].

    Returns:
        A model whose ``predict`` takes a list of strings. For a new text that is exchangeable with the distinct
        ``texts``, its set contains the true class with probability at least 1 − α.

    Raises:
        InputError: The arguments differ in length or are invalid, there are fewer than 30 distinct texts or two
            classes, a limit is exceeded, or the encoder is unavailable.
    """
    validate_seed(seed)
    texts = validate_texts(texts)
    table = build_table(len(texts), labels, groups).assign(text=pd.Series(texts, dtype=object))
    choice = SplitChoice(None if groups is None else "group")
    dataset = TextDataset.from_table(
        table, "label", ["text"], choice=choice, keep_copies=keep_copies, exact_labels=exact_labels
    )
    spec = select_encoder(dataset, encoder)
    predictor = train_on_dataset(dataset, spec, name, seed, progress, alpha=alpha, by_class=by_class).predictor
    details = predictor.model_type.describe_model(predictor)
    for heading in filter(details.get, ("Left out", "Long texts")):
        logging.getLogger(__name__).warning("%s: %s.", heading, details[heading])
    return predictor


def select_encoder(dataset: TextDataset, name: str | None) -> EncoderSpec:
    """Return the encoder called ``name``, or for None the one that suits the dataset's language."""
    if name is not None and name not in ENCODERS:
        raise InputError(f"encoder must be one of {list(ENCODERS)} or None; got {name!r}.")
    return choose_encoder(dataset.texts) if name is None else ENCODERS[name]


def load_ood_texts() -> list[str]:
    """Return 200 requests to a general assistant, in the row order of a text model's ``predict_ood``."""
    with OOD_PATH.open(encoding="utf-8", newline="") as file:
        return [row["text"] for row in csv.DictReader(file)]


def train_on_dataset(
    dataset: TextDataset,
    encoder: EncoderSpec,
    name: str,
    seed: int,
    progress: Progress = ignore_progress,
    *,
    alpha: float | None = None,
    by_class: bool | None = None,
) -> TextTraining:
    """Embed the texts, drop near-copies, fit the head and calibrate it."""
    progress("Loading the encoder", 0.0)
    model = load_encoder(encoder)
    embeddings, truncated_count = model.embed(
        dataset.texts, lambda fraction: progress("Reading the texts", EMBEDDING_FRACTION * fraction)
    )
    progress("Training the head", EMBEDDING_FRACTION)
    keeps_copies = dataset.options["keep_copies"]
    rows = np.arange(len(embeddings)) if keeps_copies else find_distinct_embeddings(embeddings, dataset.labels)
    copy_count = dataset.copy_count + len(embeddings) - len(rows)
    validate_text_count(len(rows), copy_count)
    predictor, split, log_probabilities = fit_embeddings(
        embeddings[rows],
        dataset.labels[rows],
        dataset.classes,
        name=name,
        seed=seed,
        inputs={
            "kind": "texts",
            "encoder": encoder.name,
            "encoder_sha256": encoder.checksums[encoder.weights_file],
            "columns": dataset.text_columns,
            "truncated": truncated_count,
        },
        recipe={
            "target": dataset.target,
            "form": dataset.rows.attrs.get("form", ""),
            "options": dataset.options | {"encoder": encoder.name},
        },
        excluded={"unlabelled": dataset.unlabelled_count, "copies": copy_count},
        dependence=dataset.dependence.select_rows(rows),
        ood_embeddings=model.embed(load_ood_texts())[0],
        alpha=alpha,
        by_class=by_class,
    )
    progress("Calibrating", 1.0)
    issues = find_label_issues(rows, dataset.labels[rows], log_probabilities)
    return TextTraining(predictor, Split(*(rows[part] for part in split)), embeddings, issues)
