"""Photo training, as run in a job's subprocess, and the zip format of its result. It must not import Streamlit."""

import base64
import io
import os
import zipfile
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

from PIL import Image, ImageOps

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.io.images import to_rgb
from ecpc_core.models.checkpoints import load_predictor_zip, save_predictor_zip
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.storage import write_zip
from ecpc_core.photos.backbone import DIRECTORY_VARIABLE
from ecpc_core.photos.dataset import PhotoDataset, build_dataset
from ecpc_core.photos.feature_extraction import EXTRACTION_FRACTION, extract_features
from ecpc_core.photos.listing import list_entries
from ecpc_core.photos.splitting import UnclearSplitError
from ecpc_core.photos.training import TrainingNotes, train_on_features

THUMBNAIL_SIZE = 96
PREVIEW_COUNT, MAX_VISIBLE_PREVIEWS = 40, 8
SPLIT_LABEL = "How to split the photos"
SPLIT_CHOICES = {
    "auto": "Automatically",
    "by:source": "By source photo",
    "by:folder": "By subfolder",
    "by:prefix": "By name prefix",
    "by:frames": "By run of frames",
    "random": "At random",
}


def list_split_choices(columns: Collection[str]) -> dict[str, str]:
    """Return the split menu's labels by value, including one for each of a label table's ``columns``."""
    by_column = {f"by:{name}": f"By {quote_value(name)}" for name in columns}
    return SPLIT_CHOICES | {key: label for key, label in by_column.items() if key not in SPLIT_CHOICES}


def encode_thumbnail(photo: Image.Image) -> bytes:
    buffer = io.BytesIO()
    ImageOps.fit(to_rgb(photo), (THUMBNAIL_SIZE, THUMBNAIL_SIZE)).save(buffer, "JPEG", quality=70, optimize=True)
    return buffer.getvalue()


def read_dataset(archive: bytes, removed: Collection[str] = ()) -> PhotoDataset:
    """Return the dataset in a zip, without the entries named in ``removed``."""
    return build_dataset([entry for entry in list_entries(archive) if entry.name not in removed])


def run_training(
    archive: bytes, progress: Callable[..., None], name: str, weights: str, removed: list[str], split: str
) -> bytes:
    """Train on a zip of photos. Progress reports the latest photos read in ``seen``, as (class, base64 JPEG).

    ``split`` is a key of ``list_split_choices``.
    """
    os.environ[DIRECTORY_VARIABLE] = weights  # the job's working directory differs from the server's
    dataset = read_dataset(archive, removed)
    previews: list[tuple[str, str]] = []

    def report_progress(stage: str, fraction: float) -> None:
        if not len(previews) < PREVIEW_COUNT * fraction <= PREVIEW_COUNT * EXTRACTION_FRACTION:
            return progress(stage, fraction)
        row = round(len(dataset.photos) * fraction / EXTRACTION_FRACTION) - 1
        with suppress(InputError):
            image = base64.b64encode(encode_thumbnail(dataset.photos[row].load_image())).decode()
            previews.append((dataset.classes[dataset.labels[row]], image))
        progress(stage, fraction, seen=previews[-MAX_VISIBLE_PREVIEWS:])

    extracted = extract_features(dataset, report_progress)
    split_by = split.removeprefix("by:") if split.startswith("by:") else None
    try:
        training = train_on_features(extracted, name, 0, progress, split_by=split_by, random_split=split == "random")
    except UnclearSplitError as error:
        choices = list_split_choices([error.split_by])
        raise InputError(
            f"{error.question} Under “{SPLIT_LABEL}”, choose “{choices[f'by:{error.split_by}']}” or "
            f"“{choices['random']}”, and train again."
        ) from error
    notes = replace(training.notes, notices=[*dataset.notices, *training.notes.notices])
    progress("Making thumbnails", 0.99)
    visible_names = {*notes.test_photos, *(issue.name for issue in notes.doubts)}
    thumbnails = {
        f"thumbnails/{photo.name}": encode_thumbnail(photo.load_image())
        for photo in extracted.photos
        if photo.name in visible_names
    }
    return write_zip({"model": save_predictor_zip(training.predictor), "notes": notes.to_json(), **thumbnails})


def unpack_result(result: bytes) -> tuple[Predictor, TrainingNotes, dict[str, bytes]]:
    """Unpack the result of ``run_training`` into the model, its notes, and thumbnails by photo name."""
    with zipfile.ZipFile(io.BytesIO(result)) as archive:
        files = {name.removeprefix("thumbnails/"): archive.read(name) for name in archive.namelist()}
    return load_predictor_zip(files.pop("model"), "of your photos"), TrainingNotes.from_json(files.pop("notes")), files
