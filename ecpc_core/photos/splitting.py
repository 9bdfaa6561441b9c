"""The choice of a photo dataset's split, from its units, the user's own ``train/`` directory and the options."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.models.spec import is_imbalanced
from ecpc_core.models.splitting import (
    HALF_FRACTIONS,
    STRATIFIED_FRACTIONS,
    Dependence,
    Split,
    split_by_time,
    split_stratified,
    split_units,
)
from ecpc_core.photos.dataset import Annotation
from ecpc_core.photos.feature_extraction import PhotoFeatures
from ecpc_core.photos.units import BASES, PhotoUnits, UnitDetector, list_columns, resolve_split_by

MIN_HELD_OUT_UNITS = 2
MIN_TRAINING_PHOTOS = 2  # per class, so that leave-one-out validation still sees it


class UnclearSplitError(InputError):
    """The user must choose between ``split_by`` and a random split. ``question`` says why."""

    def __init__(self, question: str, split_by: str) -> None:
        super().__init__(question, split_by)
        self.question, self.split_by = question, split_by

    def __str__(self) -> str:
        value = self.split_by if self.split_by in BASES else quote_value(self.split_by)
        return (
            f"{self.question} Use --split-by {value} to keep related photos together, or --random-split if they are "
            "independent."
        )


class _RecordingDependence(Dependence):
    """Runs of continuous recordings. They are weighted as units, but split by time, so coverage is only measured."""

    def to_manifest(self) -> dict[str, Any]:
        return super().to_manifest() | {"method": "time"}


@dataclass(frozen=True)
class PhotoSplit:
    """``keeps_train_directory`` is whether the user's own split was kept. ``notice`` says what became of it."""

    parts: Split
    dependence: Dependence
    keeps_train_directory: bool = False
    notice: str = ""


def validate_split_options(split_by: str | None, random_split: bool, annotations: Sequence[Annotation]) -> None:
    """Raise ``InputError`` for invalid options. It needs no features, so it can run before their extraction."""
    if split_by is not None and random_split:
        raise InputError("Choose only one of --split-by and --random-split.")
    if split_by is not None:
        resolve_split_by(split_by, list_columns(annotations))


def split_photos(
    extracted: PhotoFeatures, seed: int, alpha: float, split_by: str | None = None, random_split: bool = False
) -> PhotoSplit:
    """Split the photos so that a held-out photo is as new to the model as a future one.

    Raises:
        InputError: The options are invalid, or are needed because the evidence is unclear.
    """
    validate_split_options(split_by, random_split, extracted.annotations)
    split = _choose_split(extracted, seed, alpha, split_by, random_split)
    counts = np.bincount(extracted.labels[split.parts.train], minlength=len(extracted.classes))
    if counts.min() < MIN_TRAINING_PHOTOS:
        cause = f" after a split by {split.dependence.basis}" if split.dependence.basis else ""
        raise InputError(
            f"The class {quote_value(extracted.classes[counts.argmin()])} has fewer than {MIN_TRAINING_PHOTOS} "
            f"training photos{cause}. Add photos from other objects or occasions, or use --random-split."
        )
    return split


def _choose_split(
    extracted: PhotoFeatures, seed: int, alpha: float, split_by: str | None, random_split: bool
) -> PhotoSplit:
    detector, labels = UnitDetector(extracted, alpha), extracted.labels
    units = detector.detect_units() if split_by is None else detector.select_units(split_by)
    if random_split:
        is_related = units.split_by and not units.doubt
        leakage = f"the photos were split at random, although they are related by {units.basis}" if is_related else ""
        return PhotoSplit(split_stratified(labels, seed), Dependence(leakage=leakage))
    if units.doubt:
        raise UnclearSplitError(units.doubt, units.split_by)

    parts = np.array([annotation.part for annotation in extracted.annotations])
    is_held_out, notice = parts == "held out", ""
    if is_held_out.any() and not is_held_out.all():
        is_new = ~np.isin(units.indices, units.indices[~is_held_out])
        if len(np.unique(units.indices[is_new])) >= MIN_HELD_OUT_UNITS and 2 * is_new.sum() >= is_held_out.sum():
            return _keep_train_directory(units, labels, seed, alpha, is_held_out, is_new)
        if split_by is None and units.split_by:
            raise UnclearSplitError(
                f"Your validation and test photos are not independent: by {units.basis}, most of them belong with "
                f"training photos or with each other. All the photos must be split again.",
                units.split_by,
            )
        notice = "Too few of your validation and test photos are independent, so all the photos are split again."
    elif (parts == "train").all():
        notice = "There are no labelled validation or test photos, so some of the training photos are held out."
    if not units.split_by:
        return PhotoSplit(split_stratified(labels, seed), Dependence(), notice=notice)
    return PhotoSplit(_split_units(units, labels, seed, alpha), _to_dependence(units), notice=notice)


def _keep_train_directory(
    units: PhotoUnits, labels: np.ndarray, seed: int, alpha: float, is_held_out: np.ndarray, is_new: np.ndarray
) -> PhotoSplit:
    notice = (
        f"Your {int((~is_held_out).sum()):,} training photos stay in training, and your validation and test photos are "
        "divided between calibration and test."
    )
    if moved_count := int((is_held_out & ~is_new).sum()):
        notice += f" Photos that join training because they are related to a training photo: {moved_count:,}."
    return PhotoSplit(_split_units(units, labels, seed, alpha, ~is_new), _to_dependence(units), True, notice)


def _split_units(
    units: PhotoUnits, labels: np.ndarray, seed: int, alpha: float, train_mask: np.ndarray | None = None
) -> Split:
    fractions = STRATIFIED_FRACTIONS if train_mask is None else HALF_FRACTIONS
    if not units.is_continuous or train_mask is not None or units.count < 2 * (labels.max() + 1):
        by_class = is_imbalanced(np.bincount(labels))
        return split_units(
            units.indices, seed, alpha, fractions, labels=labels, by_class=by_class, train_mask=train_mask
        )
    # Each class is its own recording, so a run's time is its relative position within its class.
    unit_labels = labels[np.unique(units.indices, return_index=True)[1]]
    ranks = np.arange(units.count) - np.searchsorted(np.sort(unit_labels), unit_labels)
    times = (ranks + (ranks > 0) * np.linspace(0, 1e-3, units.count)) / np.bincount(unit_labels)[unit_labels]
    return Split(*(np.flatnonzero(np.isin(units.indices, part)) for part in split_by_time(times, alpha, fractions)))


def _to_dependence(units: PhotoUnits) -> Dependence:
    if not units.split_by:
        return Dependence()
    return (_RecordingDependence if units.is_continuous else Dependence)(units.basis, units.indices)
