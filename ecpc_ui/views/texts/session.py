"""The per-session state of "Your texts": the uploaded table, its form, the training job and the result."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ecpc_core.assessment import Assessment
from ecpc_core.embeddings.training import MIN_EXAMPLES
from ecpc_core.errors import InputError
from ecpc_core.models.pretrained import load_pretrained
from ecpc_core.tables.free_text import list_text_columns
from ecpc_core.tables.reading import is_index_column, read_cells
from ecpc_core.texts import example
from ecpc_core.texts.dataset import MAX_TEXTS
from ecpc_core.texts.encoder import DIRECTORY_VARIABLE, ENCODERS, ENGLISH, MULTILINGUAL
from ecpc_core.texts.notes import TextNotes
from ecpc_ui.components.actions import Download, FileUpload
from ecpc_ui.components.blocks import Blocks, render_note
from ecpc_ui.components.controls import Choice, Control, Toggle
from ecpc_ui.views.own_data.mapping_form import build_column_field
from ecpc_ui.views.own_data.session import TableResult, TableUpload
from ecpc_ui.views.own_data.training import TableSession
from ecpc_ui.views.session_models import TEXT_MODEL_KEY, load_uploaded_model
from ecpc_ui.views.texts.training_job import run_training, unpack_result

MAX_TYPED_LENGTH = 2000
JOB_THREADS, JOB_TIMEOUT = 2, 3600
ENCODER_CHOICES = {"": "Decide from the texts", ENGLISH.name: "English", MULTILINGUAL.name: "Other, or several"}
TEMPLATE = b"""text,label
My parcel has not arrived,delivery
I was charged twice this month,billing
How do I reset my password?,account
"""
FORMAT_HELP = (
    "Use one row per text, with its class in another column. About 60% of the texts train the model, 20% calibrate "
    f"its sets and 20% test them. Copies are left out. You can use {MIN_EXAMPLES} to {MAX_TEXTS:,} texts; aim for 30 "
    "or more in each class. You can also drop a text model that you downloaded here."
)
DOWNLOAD_NOTICE = (
    f"Training needs a pretrained sentence encoder: {ENGLISH.megabytes} MB for English, or {MULTILINGUAL.megabytes} MB "
    "for other languages. If it is missing, it will be downloaded once from huggingface.co. No text is sent anywhere."
)


def _replace_underscores(name: str) -> str:
    return name.replace("_", " ")


@dataclass(eq=False)
class TextResult(TableResult):
    """A text model and the texts that its page displays. A saved model has empty ``notes``.

    Attributes:
        format_name: Formats a class name for display.
        is_text_applied: Whether the text field has been set to this model's first test text.
        cached_blocks: The blocks below the answer and their key, so that a keystroke does not render them again.
    """

    notes: TextNotes = field(default_factory=lambda: TextNotes([], [], [], {}))
    format_name: Callable[[str], str] = _replace_underscores
    is_text_applied: bool = False
    cached_blocks: tuple[tuple[Any, ...], Blocks] = ((), ())

    def update_settings(self, settings: dict[str, Any]) -> None:
        super().update_settings(settings)
        vars(self).pop("display_assessment", None)

    @cached_property
    def display_assessment(self) -> Assessment:
        """The assessment with formatted class names, which wrap between words, unless two would be equal."""
        names, predictor = tuple(map(self.format_name, self.predictor.classes)), self.predictor
        if len(set(names)) < len(names):
            return self.assessment
        return Assessment.of_predictor(replace(predictor, spec=replace(predictor.spec, classes=names)))

    @cached_property
    def test_indices(self) -> dict[str, int]:
        """The row of ``test_set`` for each test text, as the text field holds it."""
        return {text[:MAX_TYPED_LENGTH]: index for index, text in enumerate(self.notes.test_texts)}


@cache
def load_example_result() -> TextResult:
    assessment, notes = (
        Assessment.of_predictor(load_pretrained(example.NAME), example.NAME),
        example.load_example_notes(),
    )
    return TextResult(assessment, example.NAME, notes=notes, format_name=example.format_class_name)


@dataclass(eq=False)
class TextSession(TableSession):
    """A table's training form with the fields for texts. An empty ``encoder`` is chosen from the texts."""

    key, model_key = "texts", TEXT_MODEL_KEY
    label = "A table of texts and their labels: CSV, Excel, JSON Lines or Parquet"
    summary_keys = ("Left out", "Long texts")

    text_column: str = ""
    encoder: str = ""
    keep_copies: bool = False

    def accept_upload(self, name: str, content: bytes) -> None:
        """Accept a table, or open the zip of a saved text model."""
        if not name.lower().endswith(".zip"):
            return super().accept_upload(name, content)
        _, predictor = load_uploaded_model({name: content})
        if predictor.spec.type_name != "texts":
            description = predictor.model_type.input_description
            raise InputError(f"This model reads {description}, not texts. Open it on the page “Your data”.")
        vars(self).update(vars(TextSession(None, TextResult(Assessment.of_predictor(predictor, name), name))))

    def restore_settings(self, result: TableResult) -> None:
        super().restore_settings(result)
        options = result.predictor.spec.provenance.options
        self.text_column, self.keep_copies = result.predictor.spec.inputs["columns"][0], options["keep_copies"]

    def start_training(self) -> None:
        assert self.upload
        directory = os.environ.get(DIRECTORY_VARIABLE, "")
        settings = self.get_settings() | {
            "text_column": self.text_column,
            "keep_copies": self.keep_copies,
            "encoder": self.encoder,
            "encoder_directory": directory and str(Path(directory).expanduser().absolute()),
        }
        self.start_job(run_training, self.upload, settings, threads=JOB_THREADS, timeout=JOB_TIMEOUT)
        self.upload.header_warning, self.is_editing = "", True

    def load_result(self, upload: TableUpload, output: bytes) -> TextResult:
        predictor, notes = unpack_result(output, upload.name)
        self.set_editing(False)
        return TextResult(Assessment.of_predictor(predictor), upload.name, upload, notes=notes)

    @property
    def is_complete(self) -> bool:
        return super().is_complete and self.text_column not in ("", self.target)

    def build_fields(self) -> list[Control]:
        assert self.upload
        target_field, *others = super().build_fields()
        return [
            build_column_field("text_column", "Column of texts", self.text_column, self.upload.cells),
            replace(target_field, label="Column of labels"),
            Choice("Language", self.encoder, ENCODER_CHOICES, key="encoder"),
            *others,
            Toggle("Equal texts are separate cases", self.keep_copies, key="keep_copies"),
        ]

    def update_form(self, values: dict[str, Any]) -> None:
        super().update_form(values)
        vars(self).update({key: values[key] for key in ("text_column", "encoder", "keep_copies") if key in values})

    def infer_columns(self) -> None:
        assert self.upload
        super().infer_columns()
        cells = self.upload.cells
        self.text_column = next((name for name in list_text_columns(cells) if name != self.target), "")
        others = [name for name in cells if name != self.text_column and not is_index_column(name)]
        self.target = self.target or (others[0] if len(others) == 1 else "")

    def render_buttons(self) -> Blocks:
        return [None if self.upload or self.result else Download("Template", "template.csv", lambda _: TEMPLATE)]

    def render_file_drop(self) -> FileUpload:
        return replace(super().render_file_drop(), accept=f"{self.accept},.zip")

    def render_form(self) -> Blocks:
        if self.upload is None:
            caption = "Other columns are not used, except to keep related rows together."
            return (
                self.render_upload()
                if self.result
                else self.render_empty_form(FORMAT_HELP, read_cells(TEMPLATE), caption)
            )
        is_form_open = not self.job and (self.is_editing or not self.result or self.has_stale_result)
        has_notice = is_form_open and not os.environ.get(DIRECTORY_VARIABLE)
        has_notice = has_notice and not all(spec.has_local_files() for spec in ENCODERS.values())
        return [*super().render_form(), render_note(DOWNLOAD_NOTICE) if has_notice else None]
