"""Training and calibration on (n, d) embeddings, of users' own networks or of texts. torch is imported lazily."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.significance import validate_alpha
from ecpc_core.conformal.validation import validate_seed
from ecpc_core.embeddings.encoding import EmbeddingEncoder, validate_embeddings
from ecpc_core.errors import InputError
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import ModelSpec, is_imbalanced
from ecpc_core.models.splitting import STRATIFIED_ALPHA, STRATIFIED_FRACTIONS, Dependence, Split, split_stratified
from ecpc_core.progress import Progress, ignore_progress
from ecpc_core.tables.encoding import encode_target
from ecpc_core.tables.formats.labels import UNLABELLED

MIN_EXAMPLES, MAX_EXAMPLES = 30, 100_000
MAX_LABEL_ISSUES = 30
# With more classes, per-class calibration needs this many examples of each, or the rare ones would be in most sets.
FEW_CLASSES, MIN_CLASS_EXAMPLES = 10, 117


@dataclass(frozen=True)
class LabelIssue:
    """A possibly wrong ``label``, which has out-of-sample ``probability``. Both classes are column indices."""

    row: int
    label: int
    predicted: int
    probability: float


def train_embeddings(
    embeddings: ArrayLike,
    labels: Iterable[Any],
    *,
    seed: int = 0,
    name: str = "embeddings",
    by_class: bool | None = None,
    groups: Iterable[Any] | None = None,
    keep_copies: bool = False,
    exact_labels: bool | None = None,
    alpha: float | None = None,
    progress: Progress = ignore_progress,
) -> Predictor:
    """Train the evidential head on any network's feature vectors, and calibrate it.

    The model gives an empty set for a vector that is far from the training vectors. About 60% of the rows train, 20%
    calibrate and 20% test. The network must not have been trained on these rows, or the guarantee is void.

    Args:
        embeddings: (n, d) array, DataFrame or tensor, such as a network's last hidden layer.
        labels: (n,) classes. A row without a label is excluded.
        seed: Seed of the split and the fit. The same rows and seed give the same model.
        name: The model's name in reports.
        by_class: Calibrate each class separately. Defaults to True for a few unbalanced classes.
        groups: (n,) identifiers of each row's patient or scene. A group stays in one part of the split.
        keep_copies: Treat equal rows as independent examples. By default one of them is kept, with a logged warning.
        exact_labels: Whether a doubtful spelling is a class of its own; see ``train_table``.
        alpha: The model's ``default_alpha``. Defaults to 0.05.
        progress: Called with a status text and the completed fraction, in [0, 1].

    Returns:
        A model whose ``predict`` takes (m, d) vectors from the same network. For a new row that is exchangeable with
        ``embeddings``, its set contains the true class with probability at least 1 − α.

    Raises:
        InputError: The arguments differ in length or are invalid, there are fewer than 30 distinct rows or two
            classes, or a limit is exceeded.
    """
    validate_seed(seed)
    vectors = validate_embeddings(embeddings)
    if len(vectors) > MAX_EXAMPLES:
        raise InputError(f"There are {len(vectors):,} embeddings, and the limit is {MAX_EXAMPLES:,}. Use a sample.")
    table = build_table(len(vectors), labels, groups)
    classes, indices = encode_target(table["label"], exact_labels)
    rows = labelled = np.flatnonzero(indices != UNLABELLED)
    if not keep_copies:
        keys = pd.Series([hash(vectors[row].tobytes()) for row in rows], rows)
        rows = np.sort(keys.sample(frac=1, random_state=0).drop_duplicates().index)
    copies = f"{len(labelled) - len(rows):,} copies of other rows were left out" * (len(rows) < len(labelled))
    present, indices = np.unique(indices[rows], return_inverse=True)
    if len(rows) < MIN_EXAMPLES or len(present) < 2:
        raise InputError(
            f"At least {MIN_EXAMPLES} different labelled embeddings in two classes are needed, and there are "
            f"{len(rows)} in {len(present)}.{f' {copies}.' * bool(copies)}"
        )
    if copies:
        logging.getLogger(__name__).warning("%s.", copies)
    progress("Training the head", 0.0)
    dependence = Dependence() if groups is None else Dependence("the given groups", _encode_groups(table["group"]))
    predictor, _, _ = fit_embeddings(
        vectors[rows],
        indices,
        tuple(classes[index] for index in present),
        name=name,
        seed=seed,
        inputs={"kind": "embeddings", "width": vectors.shape[1]},
        recipe={"options": {"keep_copies": keep_copies}},
        excluded={"unlabelled": len(vectors) - len(labelled), "copies": len(labelled) - len(rows)},
        dependence=dependence.select_rows(rows),
        alpha=alpha,
        by_class=by_class,
    )
    progress("Calibrating", 1.0)
    return predictor


def build_table(row_count: int, labels: Iterable[Any], groups: Iterable[Any] | None) -> pd.DataFrame:
    """Return a table with the columns "label" and, if given, "group"; raise ``InputError`` for another length."""
    columns = {}
    for name, values in ({"label": labels} | ({} if groups is None else {"group": groups})).items():
        if isinstance(values, str | bytes | dict | pd.DataFrame) or not isinstance(values, Iterable):
            raise InputError(f"{name}s must be a list or a one-dimensional array; got {type(values).__name__}.")
        items = [item.tolist() if hasattr(item, "tolist") else item for item in values]
        if len(items) != row_count or not all(map(pd.api.types.is_scalar, items)):
            raise InputError(f"{name}s must have one value for each of the {row_count:,} examples; got {len(items):,}.")
        columns[name] = pd.Series(items, dtype=object).astype("str")
    return pd.DataFrame(columns)


def fit_embeddings(
    embeddings: np.ndarray,
    labels: np.ndarray,
    classes: tuple[str, ...],
    *,
    name: str,
    seed: int,
    inputs: dict[str, Any],
    recipe: dict[str, Any],
    excluded: dict[str, int],
    dependence: Dependence,
    ood_embeddings: np.ndarray | None = None,
    alpha: float | None = None,
    by_class: bool | None = None,
) -> tuple[Predictor, Split, np.ndarray]:
    """Split n distinct rows, and return the model, the split and (n, K) out-of-sample log probabilities.

    ``inputs`` and ``recipe`` are sections of the manifest, and ``excluded`` counts the dropped rows in its ``split``.
    """
    from ecpc_core.embeddings.fitting import SINGLE_LAYER_RECIPE, train_head
    from ecpc_core.embeddings.head import HEAD

    alpha, counts = None if alpha is None else validate_alpha(alpha), np.bincount(labels)
    if by_class is None:
        by_class = is_imbalanced(counts) and bool(len(counts) <= FEW_CLASSES or counts.min() >= MIN_CLASS_EXAMPLES)
    if dependence.is_independent:
        split = split_stratified(labels, seed, by_class)
    else:
        split = dependence.split_examples(
            seed, alpha or STRATIFIED_ALPHA, STRATIFIED_FRACTIONS, labels=labels, by_class=by_class
        )
    if len(split.train) < MIN_EXAMPLES // 5 or not all(map(len, split)):
        raise InputError(f"Too few examples are left for a part of the split: {split.sizes}. Add more of each class.")
    encoder = EmbeddingEncoder.fit(embeddings[split.train])
    features = encoder(embeddings)
    ood_features = features[:0] if ood_embeddings is None else encoder(ood_embeddings)
    manifest = {"seed": seed, **split.sizes, **excluded, "by_label": counts.tolist()}
    inputs = inputs | encoder.to_manifest()
    spec = ModelSpec(name, classes, "embedding-head", HEAD, seed, {}, inputs, recipe, manifest, by_class, alpha)
    predictor, log_probabilities = train_head(
        spec, features, labels, split, ood_features, [features.shape[1]], dependence, SINGLE_LAYER_RECIPE
    )
    return predictor, split, log_probabilities


def find_label_issues(rows: np.ndarray, labels: np.ndarray, log_probabilities: np.ndarray) -> list[LabelIssue]:
    """Return the misclassified of the (n,) ``rows`` whose labels are least probable."""
    predicted, probabilities = log_probabilities.argmax(axis=1), np.exp(select_true_label(log_probabilities, labels))
    order = probabilities.argsort()
    return [
        LabelIssue(int(rows[index]), int(labels[index]), int(predicted[index]), float(probabilities[index]))
        for index in order[(predicted != labels)[order]][:MAX_LABEL_ISSUES]
    ]


def _encode_groups(groups: pd.Series) -> np.ndarray:
    """Return (n,) unit indices. A row without a group is a unit of its own."""
    codes = pd.factorize(groups)[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
