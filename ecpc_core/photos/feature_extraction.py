"""Single-pass feature extraction. Decoded photos are not retained, so memory use is independent of their size."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from ecpc_core.errors import InputError
from ecpc_core.photos.backbone import FEATURE_WIDTHS, load_backbone
from ecpc_core.photos.dataset import Annotation, PhotoDataset, validate_classes
from ecpc_core.photos.deduplication import THUMBNAIL_SIZE, find_representatives, make_thumbnail
from ecpc_core.photos.listing import Entry
from ecpc_core.photos.preprocessing import prepare_photo
from ecpc_core.progress import Progress, ignore_progress

BATCH_SIZE = 4  # larger batches exceed the CPU cache
MAX_WORKERS = 8

EXTRACTION_FRACTION = 0.9


@dataclass(frozen=True)
class PhotoFeatures:
    """A dataset's distinct photos with their (n,) labels and (n, 1392) features, and a message per excluded file."""

    classes: tuple[str, ...]
    photos: list[Entry]
    labels: np.ndarray
    annotations: list[Annotation]
    features: np.ndarray
    backbone_sha256: str
    skipped: list[str]
    duplicates: list[str]


def extract_features(dataset: PhotoDataset, progress: Progress = ignore_progress) -> PhotoFeatures:
    """Compute each photo's features, skip unreadable files, and keep one photo of each group of near-duplicates."""
    progress("Loading the backbone", 0.0)
    backbone, count = load_backbone(), len(dataset.photos)
    features = np.empty((count, sum(FEATURE_WIDTHS)), np.float32)
    thumbnails = np.empty((count, THUMBNAIL_SIZE, THUMBNAIL_SIZE), np.float32)
    unreadable: dict[int, str] = {}

    def process_batch(start: int) -> dict[int, str]:
        images, error_messages = {}, {}
        for row, photo in enumerate(dataset.photos[start : start + BATCH_SIZE], start):
            try:
                images[row] = prepare_photo(photo.load_image())
            except InputError as error:
                error_messages[row] = str(error)
        if images:
            features[list(images)] = backbone.extract_features(np.stack(list(images.values())))
            thumbnails[list(images)] = [make_thumbnail(image) for image in images.values()]
        return error_messages

    starts = range(0, count, BATCH_SIZE)
    with _open_executor() as executor:
        for start, error_messages in zip(starts, executor.map(process_batch, starts), strict=True):
            unreadable |= error_messages
            progress("Reading the photos", EXTRACTION_FRACTION * min(start + BATCH_SIZE, count) / count)

    readable = np.delete(np.arange(count), list(unreadable))
    labels = dataset.labels[readable]
    _validate_remaining(dataset, labels, "readable photos", list(unreadable.values()))
    progress("Looking for copies", EXTRACTION_FRACTION)
    representatives = readable[find_representatives(features[readable], thumbnails[readable], labels)]
    pairs = np.stack([readable, representatives], 1).tolist()
    duplicates = [_format_duplicate(dataset, row, original) for row, original in pairs if row != original]
    distinct = readable[representatives == readable]
    photos, labels = [dataset.photos[row] for row in distinct], dataset.labels[distinct]
    _validate_remaining(dataset, labels, "photos that are not copies of others", duplicates)
    skipped = [*unreadable.values(), *dataset.skipped]
    # A photo that stands for a copy in the user's training directory must not be held out.
    trained = {original for row, original in pairs if dataset.annotations[row].part == "train"}
    annotations = [
        replace(dataset.annotations[row], part="train") if row in trained else dataset.annotations[row]
        for row in distinct.tolist()
    ]
    return PhotoFeatures(
        dataset.classes, photos, labels, annotations, features[distinct], backbone.sha256, skipped, duplicates
    )


@contextmanager
def _open_executor() -> Generator[ThreadPoolExecutor]:
    """Yield a pool that runs one batch per thread. The backbone's layers are too small for intra-op parallelism."""
    import torch

    thread_count = torch.get_num_threads()
    executor = ThreadPoolExecutor(min(thread_count, MAX_WORKERS), initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_num_threads(thread_count)


def _format_duplicate(dataset: PhotoDataset, row: int, original: int) -> str:
    suffix = "" if dataset.labels[row] == dataset.labels[original] else ", which is in another class"
    return f"{dataset.photos[row].name} is a copy or near-copy of {dataset.photos[original].name}{suffix}."


def _validate_remaining(dataset: PhotoDataset, labels: np.ndarray, noun: str, excluded: list[str]) -> None:
    counts = np.bincount(labels, minlength=len(dataset.classes)).tolist()
    try:
        validate_classes(dict(zip(dataset.classes, counts, strict=True)), noun)
    except InputError as error:
        raise InputError(f"{error} For example: {excluded[0]}") from error
