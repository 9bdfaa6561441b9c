"""The per-session state of "Your photos": uploads, training job and result, all in memory."""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from ecpc_core.assessment import Assessment
from ecpc_core.errors import InputError
from ecpc_core.formatting import normalize_name
from ecpc_core.models.pretrained import load_pretrained
from ecpc_core.photos import backbone, example
from ecpc_core.photos.dataset import MAX_CLASSES
from ecpc_core.photos.listing import Entry, Source, list_entries
from ecpc_core.photos.training import TrainingNotes
from ecpc_core.photos.units import list_columns
from ecpc_ui.server.sessions import Reservation
from ecpc_ui.views.photos.training_job import encode_thumbnail, read_dataset, run_training, unpack_result
from ecpc_ui.views.photos.uploads import ClassPhoto, ClassUpload, decode_photo, is_zip, pack_files
from ecpc_ui.views.session_models import (
    PHOTO_MODEL_KEY,
    ModelResult,
    TrainingSession,
    Upload,
    is_checkpoint,
    load_uploaded_model,
)

DEFAULT_NAME = "Your photos"
MAX_MENU_COLUMNS = 40
JOB_THREADS, JOB_TIMEOUT = 2, 3600


@dataclass(eq=False)
class PhotoResult(ModelResult):
    """A photo model and its dataset. A saved model has no ``source``. ``thumbnails`` is filled lazily."""

    source: Source | None = None
    notes: TrainingNotes = field(default_factory=lambda: TrainingNotes([], [], []))
    thumbnails: dict[str, bytes] = field(default_factory=dict)

    def load_photo(self, name: str) -> np.ndarray:
        return decode_photo(self._entries[name].read_bytes())

    def get_thumbnail(self, name: str) -> bytes:
        if name not in self.thumbnails:
            self.thumbnails[name] = encode_thumbnail(self._entries[name].load_image())
        return self.thumbnails[name]

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        return {entry.name: entry for entry in list_entries(self.source)} if self.source else {}


@cache
def load_example_result() -> PhotoResult:
    assessment = Assessment.of_predictor(load_pretrained(example.NAME), example.NAME)
    return PhotoResult(assessment, example.PHOTOS_PATH, TrainingNotes.from_json(example.NOTES_PATH.read_bytes()))


@dataclass(eq=False)
class PhotoSession(TrainingSession[Upload, PhotoResult]):
    """Photos arrive in ``classes``, or as a zip or directory, which is stored as a zip in ``upload``.

    Attributes:
        class_counts: The number of photos in each class of ``upload``.
        removed_photos: The entries of the last training's zip that the user has removed.
        columns: The other columns of the label table in ``upload``.
        split: The choice in the split menu.
    """

    model_key = PHOTO_MODEL_KEY

    classes: list[ClassUpload] = field(default_factory=lambda: [ClassUpload(0, "Class 1"), ClassUpload(1, "Class 2")])
    class_counts: dict[str, int] = field(default_factory=dict)
    removed_photos: set[str] = field(default_factory=set)
    columns: list[str] = field(default_factory=list)
    split: str = "auto"

    def accept_files(self, files: dict[str, bytes]) -> None:
        """Open a saved model, or replace ``upload`` with ``files``. The session is unchanged if they are rejected."""
        if is_checkpoint(files):
            return self._open_model(files)
        name, roots = next(iter(files)), {path.partition("/")[0] for path in files}
        if len(files) > 1:
            name = roots.pop() if len(roots) == 1 else DEFAULT_NAME
            return self._replace_upload(Upload(name, pack_files(files)))
        if not is_zip(name, files[name]):
            raise InputError("Choose a folder or a zip here. Single photos go in their class, below.")
        if is_checkpoint([entry.name for entry in list_entries(files[name])]):
            return self._open_model(files)
        self._replace_upload(Upload(name, files[name]))
        if backbone.find_local_weights():
            self.start_training()

    def clear_upload(self, _name: str = "") -> None:
        if self.upload:  # a split chosen before the first upload applies to it
            self.split = "auto"
        self.upload, self.class_counts, self.removed_photos, self.error_message = None, {}, set(), ""
        self.columns = []

    def choose_split(self, changes: dict[str, str]) -> None:
        self.split, self.error_message = changes.get("split", self.split), ""

    def add_class(self) -> None:
        if len(self.classes) >= MAX_CLASSES:
            raise InputError(f"The limit is {MAX_CLASSES} classes.")
        number = max(upload.number for upload in self.classes) + 1
        self.classes.append(ClassUpload(number, f"Class {number + 1}"))
        self.error_message = ""

    def remove_class(self, upload: ClassUpload) -> None:
        """Remove a class and its photos. An empty class replaces it if fewer than two would remain."""
        if len(self.classes) <= 2:
            self.add_class()
        self.classes, self.error_message = [other for other in self.classes if other is not upload], ""

    def rename_class(self, upload: ClassUpload, name: str) -> None:
        upload.name, self.error_message = name, ""

    def add_class_photos(self, upload: ClassUpload, files: dict[str, dict[str, ClassPhoto]]) -> None:
        upload.add_photos(files)
        self.error_message = ""

    def remove_class_photo(self, upload: ClassUpload, name: str) -> None:
        upload.photos.pop(name, None)
        self.error_message = ""

    def remove_doubtful_photo(self, name: str) -> None:
        """Exclude a photo of ``result.notes.doubts`` from the next training."""
        assert self.result
        labels = {issue.name: self.result.predictor.classes[issue.label] for issue in self.result.notes.doubts}
        if name not in labels or name in self.removed_photos:
            return
        self.removed_photos.add(name)
        if self.upload:
            self.class_counts[labels[name]] -= 1
            return
        directory, _, path = name.partition("/")
        for upload in self.classes:
            if upload.directory == directory:
                upload.photos.pop(path, None)

    def start_training(self) -> None:
        if self.upload:
            return self._start_job(self.upload)
        self.removed_photos = set()
        archive = pack_files(self._collect_class_files())
        with Reservation(len(archive)):  # until the session's size includes it
            self._start_job(Upload(DEFAULT_NAME, archive))

    def load_result(self, upload: Upload, output: bytes) -> PhotoResult:
        predictor, notes, thumbnails = unpack_result(output)
        return PhotoResult(Assessment.of_predictor(predictor), upload.content, notes, thumbnails)

    def discard_result(self) -> None:
        self.result = None

    def _start_job(self, upload: Upload) -> None:
        removed = sorted(self.removed_photos)
        read_dataset(upload.content, removed)
        settings = {
            "name": upload.name,
            "weights": str(backbone.fetch_weights().absolute()),
            "removed": removed,
            "split": self.split,
        }
        self.start_job(run_training, upload, settings, threads=JOB_THREADS, timeout=JOB_TIMEOUT)
        self.discard_result()

    def _replace_upload(self, upload: Upload) -> None:
        dataset = read_dataset(upload.content)
        self.clear_upload()
        self.upload, self.columns = upload, list_columns(dataset.annotations)[:MAX_MENU_COLUMNS]
        self.class_counts = dict(zip(dataset.classes, np.bincount(dataset.labels).tolist(), strict=True))

    def _open_model(self, files: dict[str, bytes]) -> None:
        _, predictor = load_uploaded_model(files)
        if predictor.spec.type_name != "photos":
            description = predictor.model_type.input_description
            raise InputError(f"This model reads {description}, not photos. Open it on the page “Your data”.")
        self.result, self.error_message = PhotoResult(Assessment.of_predictor(predictor)), ""

    def _collect_class_files(self) -> dict[str, bytes]:
        names = [upload.directory for upload in self.classes]
        if not all(names) or len(set(map(normalize_name, names))) < len(names):
            raise InputError("Give each class a different name.")
        if not any(upload.photos for upload in self.classes):
            raise InputError("Add photos first: a folder, a zip, or some for each class.")
        files = {f"{name}/": b"" for name in names}
        for name, upload in zip(names, self.classes, strict=True):
            files |= {f"{name}/{path}": photo.content for path, photo in upload.photos.items()}
        return files
