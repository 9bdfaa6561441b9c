"""The per-session state of the "Your data" page: uploads and their results."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import pandas as pd

from ecpc_core.assessment import Assessment
from ecpc_core.errors import InputError, MissingHeaderError
from ecpc_core.predictions.calibration import CalibratedPredictions
from ecpc_core.tables.dependence.detection import SplitChoice
from ecpc_core.tables.groups import Groups, list_group_columns
from ecpc_core.tables.inference import RowAnswers, answer_rows
from ecpc_core.tables.reading import UPLOAD_TYPES, read_cells
from ecpc_ui.components.actions import Button, ButtonRow, FileUpload, Selection
from ecpc_ui.components.blocks import Blocks, Html, render_caption, render_note, render_text
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.palette import MULTIPLE, Color
from ecpc_ui.views.own_data.batch import Batch, PendingBatch
from ecpc_ui.views.own_data.file_options import FileOptionMenu
from ecpc_ui.views.own_data.row_tables import render_template
from ecpc_ui.views.session_models import ModelResult, TrainingSession, Upload, load_uploaded_model

TABLE_EXTENSIONS = ",".join(f".{suffix.lstrip('.')}" for suffix in UPLOAD_TYPES)
SAVED_MODEL_HELP = (
    "Open a calibration or a model that you downloaded from this app, or a folder written by "
    "`ecpc calibrate --save` or `ecpc train`. Then give it a new batch. You get every case's set, a check of whether "
    "the cases have changed since calibration, and the coverage if the batch has labels."
)


@dataclass(eq=False)
class TableUpload(Upload):
    """An uploaded table. ``header_warning`` says why the first row was not read as a header, until the user decides."""

    header: bool = True
    header_warning: str = ""
    options: dict[str, Any] = field(default_factory=dict)  # the encoding or sheet that the user chose
    _cells: pd.DataFrame | None = None

    @classmethod
    def from_bytes(cls, name: str, content: bytes, **options: Any) -> TableUpload:
        if name.lower().endswith(".zip"):
            raise InputError("If this is a model that you saved, open it under “A saved model”.")
        try:
            return cls(name, content, options=options, _cells=read_cells(content, **options))
        except MissingHeaderError as error:
            cells = read_cells(content, header=False, **options)
            return cls(name, content, header=False, header_warning=str(error), options=options, _cells=cells)

    @property
    def cells(self) -> pd.DataFrame:
        if self._cells is None:
            self._cells = read_cells(self.content, self.header, **self.options)
        return self._cells

    def release_cells(self) -> None:
        """Free the parsed cells, which take twice the file's size. ``cells`` parses them again on demand."""
        self._cells = None

    def set_header(self, header: bool) -> None:
        if header != self.header:
            self._cells, self.header = read_cells(self.content, header, **self.options), header
        self.header_warning = ""


@dataclass(eq=False)
class TableResult(ModelResult):
    """A result with the rows and new cases that "Your data" displays.

    Attributes:
        name: The uploaded file's name.
        upload: The table; None if the model was opened from a checkpoint.
        test_rows: The table's original columns for the test cases, in test order.
        batch: New cases with their predictions.
        pending_batch: New cases whose scale the user has yet to state.
        is_alpha_applied: Whether the page's α has been set to the one that the model was saved with.
        entered_row: The values entered in the row form, by column.
        batch_menu: The choice of the batch's sheet or encoding.
    """

    name: str
    upload: TableUpload | None = None
    test_rows: pd.DataFrame | None = None
    batch: Batch | None = None
    pending_batch: PendingBatch | None = None
    is_alpha_applied: bool = False
    entered_row: dict[str, str] = field(default_factory=dict)
    batch_menu: FileOptionMenu = field(default_factory=FileOptionMenu)

    @property
    def label_column(self) -> str | None:
        provenance = self.predictor.spec.provenance
        return provenance.target or provenance.options.get("label")

    @cached_property
    def description(self) -> dict[str, str]:
        return self.assessment.description

    @cached_property
    def answers(self) -> RowAnswers | None:
        """The sets of the uploaded rows that the model was not trained on."""
        if isinstance(self.assessment, CalibratedPredictions):
            return self.assessment.answers
        return None if self.test_rows is None else answer_rows(self.predictor, self.test_rows)

    @cached_property
    def group_columns(self) -> list[str]:
        columns = [] if self.test_rows is None else list_group_columns(self.test_rows)
        return [name for name in columns if name != self.label_column]

    def update_settings(self, settings: dict[str, Any]) -> None:
        """Apply a new ``score``, ``by_class`` or ``group``."""
        if "group" in settings and self.test_rows is not None:
            self.group = Groups.from_column(self.test_rows, settings["group"]) if settings["group"] else None
        if settings.keys() & {"score", "by_class"}:
            super().update_settings(settings)
            self.batch = self.batch and self.batch.apply_predictor(self.predictor)
            for cached_name in ("description", "answers"):
                vars(self).pop(cached_name, None)

    def copy_state_from(self, previous: TableResult | None) -> None:
        """Copy the entered row, group and batch from a previous result for the same upload."""
        if previous is None or previous.upload is not self.upload:
            return
        self.entered_row = previous.entered_row
        if previous.group and previous.group.column in self.group_columns:
            self.update_settings({"group": previous.group.column})
        self.batch = previous.batch and previous.batch.apply_predictor(self.predictor)
        self.batch_menu = previous.batch_menu if self.batch else self.batch_menu


@dataclass(eq=False)
class TabSession(TrainingSession[TableUpload, TableResult]):
    """One tab's latest readable upload and latest result. A result is stale if it came from an earlier upload."""

    key: ClassVar[str]
    title: ClassVar[str]
    label: ClassVar[str]
    accept: ClassVar[str] = TABLE_EXTENSIONS

    seed: int = 0
    split_choice: SplitChoice = field(default_factory=SplitChoice)
    is_editing: bool = False
    file_menu: FileOptionMenu = field(default_factory=FileOptionMenu)

    def accept_upload(self, name: str, content: bytes) -> None:
        """Accept a table, or ask for its sheet or encoding. The session is unchanged if this raises."""
        self.file_menu.receive_file(self._read_upload, name, content)

    def use_upload(self, upload: TableUpload) -> None:
        """Make ``upload`` the current table."""
        raise NotImplementedError

    def _read_upload(self, name: str, content: bytes, **options: str) -> dict[Any, Any]:
        upload = TableUpload.from_bytes(name, content, **options)
        attrs = upload.cells.attrs
        self.use_upload(upload)
        return attrs

    def render_upload(self) -> Blocks:
        """Render the drop zone, and below it the file's sheet or encoding if there is a choice."""
        return [self.render_file_drop(), *self.file_menu.render(self.key, self._read_upload)]

    def replace_upload(self, upload: TableUpload) -> None:
        """Take a new table with default settings and no error. The result stays, as stale, until it is replaced."""
        vars(self).update(vars(type(self)(upload, self.result, file_menu=self.file_menu)))

    def render_buttons(self) -> Blocks:
        """Render the buttons beside the page's tabs."""
        return []

    def render_form(self) -> Blocks:
        """Render the blocks above the result."""
        raise NotImplementedError

    def remove_upload(self, name: str) -> None:
        """Discard a file and everything derived from it. If a stale result remains, restore its upload."""
        if self.has_stale_result and name == self._result_name:
            self.result = None
            return
        previous = self.result if self.has_stale_result else None
        vars(self).update(vars(type(self)(previous.upload if previous else None, previous)))
        if previous:
            self.restore_settings(previous)

    def restore_settings(self, result: TableResult) -> None:
        """Restore the settings that produced ``result``."""

    @property
    def has_stale_result(self) -> bool:
        return bool(self.upload and self.result and self.result.upload is not self.upload)

    def render_file_drop(self) -> FileUpload:
        names = list(dict.fromkeys(filter(None, [self.upload.name if self.upload else "", self._result_name])))
        return FileUpload(
            self.key, self.label, self.accept_upload, accept=self.accept, files=names, on_remove=self.remove_upload
        )

    def render_empty_form(self, format_help: str, template: pd.DataFrame, credit: str) -> Blocks:
        return [*self.render_upload(), render_text(format_help), render_template(template), render_caption(credit)]

    def render_summary(self, summary: Html) -> Blocks:
        return [*self.render_upload(), ButtonRow([summary, Button("Change", partial(self.set_editing, True))])]

    def render_upload_note(self, message: str, color: Color, suffix: str = "") -> Html | None:
        if not (message and self.upload):
            return None
        return render_note(f"**{escape_markdown(self.upload.name)}**: {escape_markdown(message)}{suffix}", color)

    def render_stale_note(self) -> Html | None:
        if not (self.has_stale_result and self.upload and self.result):
            return None
        old, new = escape_markdown(self.result.name), escape_markdown(self.upload.name)
        if self.result.upload and self.result.upload.content is self.upload.content:  # another sheet or encoding
            return render_note(f"Everything below is still for **{old}** as it was read earlier.", MULTIPLE)
        return render_note(f"Everything below is still for the earlier file, **{old}**, and not for {new}.", MULTIPLE)

    def set_editing(self, is_editing: bool) -> None:
        self.is_editing = is_editing
        if self.upload and not is_editing:
            self.upload.release_cells()

    def format_replace_prompt(self) -> str:
        """Return the confirmation prompt for replacing the upload, or "" if there is none."""
        name = self.result.name if self.result else self.upload and self.upload.name
        return f"This replaces {name} and its results. Continue?" if name else ""

    @property
    def _result_name(self) -> str:
        return f"{self.result.name}{' (earlier)' * self.has_stale_result}" if self.result else ""


@dataclass(eq=False)
class SavedModelSession(TabSession):
    """The tab that opens a saved model or calibration of any model type."""

    key = "saved"
    title = "A saved model"
    label = "A calibration or a model: its zip, its folder or its three files"
    accept = ""

    def accept_upload(self, name: str, content: bytes) -> None:
        self.accept_files({name: content})

    def accept_files(self, files: dict[str, bytes]) -> None:
        name, predictor = load_uploaded_model(files)
        self.result = TableResult(Assessment.of_predictor(predictor, name), name)

    def render_file_drop(self) -> FileUpload:
        selection = Selection(self.accept_files, lambda _, content: content)
        return replace(super().render_file_drop(), on_upload=selection, directories=True)

    def render_form(self) -> Blocks:
        if self.result is None:
            return [self.render_file_drop(), render_text(SAVED_MODEL_HELP)]
        source = escape_markdown(self.result.assessment.name)
        inputs = escape_markdown(self.result.predictor.model_type.input_description)
        return [self.render_file_drop(), render_caption(f"It was made from **{source}**, and reads {inputs}.")]
