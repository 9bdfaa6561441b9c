"""Training and calibration of a photo model from a directory or zip, with per-file diagnostics."""

import json
import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.set_causes import MAX_OUTLIER_COUNT, MAX_OUTLIER_P_VALUE, MIN_GAP_RATIO
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_core.conformal.validation import validate_seed
from ecpc_core.formatting import sanitize_text
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import ModelSpec, is_imbalanced
from ecpc_core.models.splitting import STRATIFIED_ALPHA
from ecpc_core.photos import backbone
from ecpc_core.photos.dataset import load_dataset
from ecpc_core.photos.feature_extraction import BATCH_SIZE, PhotoFeatures, extract_features
from ecpc_core.photos.listing import Source
from ecpc_core.photos.ood_samples import load_ood_photos
from ecpc_core.photos.splitting import PhotoSplit, split_photos, validate_split_options
from ecpc_core.progress import Progress, ignore_progress

USER_SPLIT = "the validation and test photos that came with the data"
MAX_LABEL_ISSUES = 12
MAX_SKIPPED_LISTED, MAX_DUPLICATES_LISTED = 50, 5
MIN_INFLATED_SET_SIZE = 1.2  # with smaller sets on average, outliers do no harm worth reporting


@dataclass(frozen=True)
class LabelIssue:
    """A possibly mislabeled photo: ``label`` has out-of-sample probability ``share``, and ``rival`` is predicted."""

    name: str
    label: int
    rival: int
    share: float


@dataclass(frozen=True)
class TrainingNotes:
    """Per-file diagnostics. They contain file names, so they are never stored in a checkpoint.

    The field names, including those of ``LabelIssue``, are JSON keys of the stored example.

    Attributes:
        test_photos: The test photos' names, in the row order of ``test_set``.
        doubts: The most likely label errors.
        left_out: Messages about the excluded files.
        calibration_photos: The calibration photos' names, in the row order of ``calibration_set``.
        notices: Messages on how the photos were labeled and split.
    """

    test_photos: list[str]
    doubts: list[LabelIssue]
    left_out: list[str]
    calibration_photos: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def from_json(cls, content: bytes) -> TrainingNotes:
        values = json.loads(content)
        return cls(**values | {"doubts": [LabelIssue(**issue) for issue in values["doubts"]]})


@dataclass(frozen=True)
class TrainingResult:
    """A trained model and its per-file diagnostics."""

    predictor: Predictor
    notes: TrainingNotes


def train_photos(
    source: Source,
    *,
    seed: int = 0,
    name: str | None = None,
    split_by: str | None = None,
    random_split: bool = False,
    target: str | None = None,
    encoding: str | None = None,
    progress: Progress = ignore_progress,
) -> Predictor:
    """Train and calibrate a photo model. Excluded files and an unusual split are reported as ``logging`` warnings.

    Args:
        source: The path of a directory or zip of photos, or the bytes of a zip. The classes come from its
            subdirectories, from a table that names the photos, or from the file names.
        seed: Seeds the split and the fit. The same photos and seed give the same model.
        name: The model's name. Defaults to the name of ``source``.
        split_by: What keeps photos together: "source", "folder", "prefix", "frames", or a column of the label table.
            None decides from the photos.
        random_split: Split single photos at random, ignoring any ``train/`` directory.
        target: The label table's column of classes, if several could be.
        encoding: The encoding of file names, and of a label table, that are not Unicode.
        progress: Called with a status text and the completed fraction, in [0, 1].

    Returns:
        A model whose ``predict`` takes a list of Pillow images, paths or uint8 arrays. For photos that are exchangeable
        with ``source``, its set contains the true class with probability at least 1 − α.

    Raises:
        InputError: There are fewer than two usable classes, a limit is exceeded, an argument is invalid, the backbone
            is unavailable, or it is unclear whether the photos are independent.
    """
    validate_seed(seed)
    dataset = load_dataset(source, target, encoding)
    validate_split_options(split_by, random_split, dataset.annotations)
    extracted, name = extract_features(dataset, progress), name or get_source_name(source)
    result = train_on_features(extracted, name, seed, progress, split_by=split_by, random_split=random_split)
    model, notes = result.predictor, result.notes
    outliers = format_outliers(model, notes, model.default_alpha)
    for line in filter(
        None, [*dataset.notices, model.spec.split_info.statement, *notes.notices, *notes.left_out, outliers]
    ):
        logging.getLogger(__name__).warning(sanitize_text(line))
    return model


def train_on_features(
    extracted: PhotoFeatures,
    name: str,
    seed: int,
    progress: Progress = ignore_progress,
    *,
    alpha: float = STRATIFIED_ALPHA,
    split_by: str | None = None,
    random_split: bool = False,
) -> TrainingResult:
    """Split the photos for ``alpha``, fit the head and calibrate it. This takes 1-2 seconds per thousand photos."""
    progress("Training the head", 0.94)
    split = split_photos(extracted, seed, alpha, split_by, random_split)
    ood_photos, extractor = load_ood_photos(), backbone.load_backbone(extracted.backbone_sha256)
    ood_batches = np.array_split(ood_photos, len(ood_photos) // BATCH_SIZE)
    ood_features = np.concatenate([extractor.extract_features(batch) for batch in ood_batches])
    model, log_probabilities = fit_photo_head(extracted, name, seed, ood_features, split)
    progress("Calibrating", 1.0)
    names = [photo.name for photo in extracted.photos]
    notes = TrainingNotes(
        test_photos=[names[row] for row in split.parts.test],
        doubts=_find_label_issues(names, extracted.labels, log_probabilities),
        left_out=_format_exclusions(extracted),
        calibration_photos=[names[row] for row in split.parts.calibration],
        notices=[split.notice] if split.notice else [],
    )
    return TrainingResult(model, notes)


def fit_photo_head(
    extracted: PhotoFeatures, name: str, seed: int, ood_features: np.ndarray, split: PhotoSplit
) -> tuple[Predictor, np.ndarray]:
    """Return the result of ``train_head`` with the manifest of a photo model. It needs no backbone."""
    from ecpc_core.embeddings.fitting import train_head
    from ecpc_core.embeddings.head import HEAD

    features, labels, counts = extracted.features, extracted.labels, np.bincount(extracted.labels)
    sizes = {**split.parts.sizes, "by_label": counts.tolist()}
    excluded = {"skipped": len(extracted.skipped), "copies": len(extracted.duplicates)}
    origin = {"held_out": USER_SPLIT} if split.keeps_train_directory else {}
    spec = ModelSpec(
        name,
        extracted.classes,
        "photo-head",
        HEAD,
        seed,
        inputs={"kind": "photos", "backbone": backbone.NAME, "backbone_sha256": extracted.backbone_sha256},
        split={"seed": seed, **sizes, **excluded, **origin},
        by_class=is_imbalanced(counts),
    )
    return train_head(spec, features, labels, split.parts, ood_features, backbone.FEATURE_WIDTHS, split.dependence)


def format_outliers(predictor: Predictor, notes: TrainingNotes, alpha: float) -> str:
    """Name the outlying calibration photos if one sets a threshold at ``alpha`` and inflates the sets; else ""."""
    if not notes.calibration_photos:
        return ""
    if compute_set_mask(predictor.test_prediction.p_values, alpha).sum(axis=1).mean() < MIN_INFLATED_SET_SIZE:
        return ""
    labels, prediction = predictor.calibration_set.labels, predictor.from_logits(predictor.calibration_set.logits)
    scores, calibration = select_true_label(prediction.scores, labels), predictor.calibration
    is_covered = compute_set_mask(select_true_label(calibration.p_values(prediction.scores), labels), alpha)
    is_always_kept = compute_set_mask(calibration.p_values(np.full((1, len(predictor.classes)), np.inf))[0], alpha)
    order = np.argsort(-scores, kind="stable")
    order = order[~is_always_kept[labels[order]]]
    samples = labels[order] * predictor.spec.by_class
    threshold_names, other_names = [], []
    for rows in (order[samples == sample] for sample in np.unique(samples)):
        outliers = rows[: _count_outliers(scores[rows])]
        if is_covered[outliers].any():
            threshold_row = outliers[is_covered[outliers].argmax()]
            threshold_names.append(notes.calibration_photos[threshold_row])
            other_names += [notes.calibration_photos[row] for row in outliers if row != threshold_row]
    if not threshold_names:
        return ""
    cause = "an unusual calibration photo sets" if len(threshold_names) == 1 else "unusual calibration photos set"
    others = f" Also unusual: {', '.join(other_names)}." if other_names else ""
    return (
        f"At α = {alpha:g} the sets are large because {cause} the threshold: {', '.join(threshold_names)}.{others} If "
        "these are mistakes, remove them and any like them, and train again. Otherwise add photos, or raise α."
    )


def _count_outliers(descending_scores: np.ndarray) -> int:
    """Count the highest scores that a wide gap separates from the rest."""
    top = descending_scores[: min(MAX_OUTLIER_COUNT, int(MAX_OUTLIER_P_VALUE * len(descending_scores))) + 1]
    return int(np.flatnonzero(top[:-1] > MIN_GAP_RATIO * top[1:]).max(initial=-1)) + 1


def _format_exclusions(extracted: PhotoFeatures) -> list[str]:
    """Return one message for each of the first skipped files and duplicates, and count the rest."""
    lines = []
    for messages, limit, noun in (
        (extracted.skipped, MAX_SKIPPED_LISTED, "files"),
        (extracted.duplicates, MAX_DUPLICATES_LISTED, "copies"),
    ):
        lines += messages[:limit] + [f"{len(messages) - limit:,} more {noun}."] * (len(messages) > limit)
    return [f"Left out: {line}" for line in lines]


def get_source_name(source: Source) -> str:
    return "photos" if isinstance(source, bytes) else Path(source).resolve().name


def _find_label_issues(names: list[str], labels: np.ndarray, log_probabilities: np.ndarray) -> list[LabelIssue]:
    predicted, probabilities = log_probabilities.argmax(axis=1), np.exp(select_true_label(log_probabilities, labels))
    rows = [row for row in probabilities.argsort() if predicted[row] != labels[row]][:MAX_LABEL_ISSUES]
    return [LabelIssue(names[row], int(labels[row]), int(predicted[row]), float(probabilities[row])) for row in rows]
