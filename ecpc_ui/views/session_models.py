"""A user's own models: the upload, the training job and the result, and their lookup for Choose α."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

from ecpc_core.assessment import Assessment
from ecpc_core.errors import InputError
from ecpc_core.models.checkpoints import load_predictor_zip, save_predictor_zip
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.storage import CALIBRATION, FILES, MANIFEST, WEIGHTS, write_zip
from ecpc_ui.components.actions import Download
from ecpc_ui.components.controls import Toggle
from ecpc_ui.components.state import SessionData
from ecpc_ui.components.uncertainty_gauges import UncertaintyBaseline
from ecpc_ui.report import REPORT_FILENAME, report_html
from ecpc_ui.report.findings import Grouping
from ecpc_ui.server.jobs import Job
from ecpc_ui.server.sessions import Reservation

DATA_MODEL_KEY, TEXT_MODEL_KEY, PHOTO_MODEL_KEY = "own", "texts", "photos"
# Key -> (menu title, path of the page that creates the model).
SESSION_MODELS = {
    DATA_MODEL_KEY: ("Your data", "your-data"),
    TEXT_MODEL_KEY: ("Your texts", "texts"),
    PHOTO_MODEL_KEY: ("Your photos", "photos"),
}
MAX_CHECKPOINT_ENTRIES = 9  # more entries are a dataset that contains a checkpoint


@dataclass(eq=False)
class Upload:
    """An uploaded dataset, held in memory."""

    name: str
    content: bytes


@dataclass(eq=False)
class ModelResult:
    """A calibrated model of any type. It owns all data derived from its upload, so that dropping it frees all of it.

    Subclasses add what their page displays. ``group`` holds the groups for coverage by group.
    """

    assessment: Assessment
    _: KW_ONLY
    group: Grouping | None = None

    @property
    def predictor(self) -> Predictor:
        return self.assessment.predictor

    @cached_property
    def uncertainty_baseline(self) -> UncertaintyBaseline:
        return UncertaintyBaseline.from_opinion(self.assessment.prediction.opinion)

    def update_settings(self, settings: dict[str, Any]) -> None:
        """Recalibrate with a new ``score`` or ``by_class``."""
        self.assessment = self.assessment.recalibrate(settings.get("score"), settings.get("by_class"))

    def build_by_class_field(self) -> Toggle:
        return Toggle("Calibrate each class separately", self.predictor.spec.by_class, key="by_class")

    def render_checkpoint_download(self, label: str, filename: str) -> Download:
        """Render a download of the checkpoint, which stores the page's α."""

        def build_checkpoint(state: Any) -> bytes:
            return save_predictor_zip(self.predictor.with_alpha(state.alpha))

        return Download(label, filename, build_checkpoint)

    def render_report_download(self, label: str, alpha: float) -> Download:
        def build_report(_: object) -> bytes:
            return report_html(self.assessment, alpha, group=self.group).encode()

        return Download(label, REPORT_FILENAME, build_report)


def is_checkpoint(paths: Collection[str]) -> bool:
    """Return whether ``paths`` are some of the files of a saved model, and not a dataset."""
    names = {path.rpartition("/")[2] for path in paths}
    return names == {MANIFEST} or (len(paths) <= MAX_CHECKPOINT_ENTRIES and bool(names & {WEIGHTS, CALIBRATION}))


def load_uploaded_model(files: Mapping[str, bytes]) -> tuple[str, Predictor]:
    """Load a model from its zip, its directory or its three files. Return the upload's name and the model."""
    (path, content), *others = files.items()
    if not others and not is_checkpoint(files):
        return path, load_predictor_zip(content, path)
    names = [path.rpartition("/")[2] for path in files]
    if missing := [name for name in FILES if name not in names]:
        raise InputError(
            f"A saved model has three files, and this upload lacks {' and '.join(missing)}. Choose all three, or "
            "their folder or zip."
        )
    if names.count(WEIGHTS) > 1:
        raise InputError("This folder contains several models. Choose the folder of one of them.")
    name = path.partition("/")[0] if "/" in path else "model"
    checkpoint_files = {name: content for name, content in zip(names, files.values(), strict=True) if name in FILES}
    with Reservation(2 * sum(map(len, checkpoint_files.values()))):
        return name, load_predictor_zip(write_zip(checkpoint_files), name)


@dataclass(eq=False)
class TrainingSession[U: Upload, R: ModelResult]:
    """The path from an upload to a result. ``job`` keeps running while the user is on another page.

    ``model_key`` is a key of ``SESSION_MODELS``. ``updated_at`` is when the result was last created or displayed.
    """

    model_key: ClassVar[str] = DATA_MODEL_KEY

    upload: U | None = None
    result: R | None = None
    error_message: str = ""
    job: Job | None = None
    _job_upload: U | None = None
    updated_at: float = 0.0

    def start_job(self, function: Callable[..., bytes], upload: U, settings: dict[str, Any], **limits: int) -> None:
        """Run ``function`` on the content of ``upload``. ``limits`` are the ``Job``'s ``threads`` and ``timeout``."""
        subprocess_copy = Reservation(len(upload.content))
        self.job = Job(function, upload.content, settings, on_finish=subprocess_copy.release, **limits)
        self._job_upload, self.error_message = upload, ""

    def stop_job(self) -> None:
        self.job = self._job_upload = None

    def poll_job(self) -> None:
        """Set ``result`` or ``error_message`` if the job has finished."""
        job, upload = self.job, self._job_upload
        if job is None or upload is None or job.is_running:
            return
        self.stop_job()
        try:
            if job.result is None:
                raise InputError(job.error_message)
            self.result, self.updated_at = self.load_result(upload, job.result), time.monotonic()
        except InputError as error:
            self.error_message = str(error)

    def load_result(self, upload: U, output: bytes) -> R:
        """Build the result from the ``output`` of a job that trained on ``upload``."""
        raise NotImplementedError


def open_training_session[S: TrainingSession](data: SessionData, session_type: type[S]) -> S:
    """Return the session that a page is about to display, with the result of its job if that has finished."""
    session = data.get_or_create(session_type)
    session.poll_job()
    session.updated_at = time.monotonic()
    return session


def find_session_model(data: SessionData, model_key: str) -> tuple[ModelResult | None, Job | None]:
    """Return the most recently created or displayed result for ``model_key``, and a job that is still running."""
    sessions = [session for session in data.find_all(TrainingSession) if session.model_key == model_key]
    for session in sessions:
        session.poll_job()
    sessions.sort(key=lambda session: session.updated_at, reverse=True)
    result = next((session.result for session in sessions if session.result), None)
    return result, next((session.job for session in sessions if session.job), None)
