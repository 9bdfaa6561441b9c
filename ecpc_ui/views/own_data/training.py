"""The tab of "Your data" that trains on a labelled table."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from ecpc_core.assessment import Assessment
from ecpc_core.models.checkpoints import load_predictor_zip
from ecpc_core.models.splitting import compute_min_rows
from ecpc_core.tables.dependence.detection import SplitChoice, list_split_choices
from ecpc_core.tables.formats.labels import find_label_columns
from ecpc_core.tables.reading import read_cells
from ecpc_core.tables.titanic import TARGET, build_passengers_csv
from ecpc_core.tables.training import DEFAULT_ALPHA, held_out_rows
from ecpc_ui.components.actions import Button, ButtonRow, Download, Form
from ecpc_ui.components.blocks import Blocks, render_caption, render_progress, render_text
from ecpc_ui.components.controls import Control
from ecpc_ui.components.directives import Poll
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.palette import ERROR, MULTIPLE
from ecpc_ui.views.own_data import training_job
from ecpc_ui.views.own_data.label_question import LabelQuestion
from ecpc_ui.views.own_data.mapping_form import (
    build_column_field,
    build_header_field,
    build_seed_field,
    build_split_field,
)
from ecpc_ui.views.own_data.row_tables import render_preview
from ecpc_ui.views.own_data.session import TableResult, TableUpload, TabSession

EXAMPLE_FILENAME = "passengers.csv"
EXAMPLE_CREDIT = "The template is 891 Titanic passengers, from Kaggle. The example is the 712 with no missing values."
FORMAT_HELP = (
    "Use one row per case, with its class in one column. The other columns can hold numbers, categories and missing "
    "values; names, dates and identifiers are not used. About 64% of the rows train an evidential network, 16% "
    "calibrate its sets and 20% test them. Rows that share an identifier stay together, and a time series is tested on "
    f"its latest rows. You need at least {compute_min_rows(DEFAULT_ALPHA)} rows, and a few hundred are better."
)


@dataclass(eq=False)
class TableSession(TabSession):
    key = "table"
    title = "A table to train on"
    label = "A table with a row for each case: CSV, Excel, JSON Lines or Parquet"
    # Prefixes of the description's headings that are displayed above the result.
    summary_keys: ClassVar[tuple[str, ...]] = ("File", "Read as", "Columns not used", "Copies", "Rows without")

    target: str = ""
    label_question: LabelQuestion = field(default_factory=LabelQuestion)
    _split_choices: list[SplitChoice] | None = None  # cached, since every frame renders the menu

    def use_upload(self, upload: TableUpload) -> None:
        self.replace_upload(upload)
        self.infer_columns()

    def restore_settings(self, result: TableResult) -> None:
        spec = result.predictor.spec
        self.target, self.seed, self.error_message, self.is_editing = spec.provenance.target, spec.seed, "", False
        self.split_choice, self._split_choices = SplitChoice.from_options(spec.provenance.options), None
        self.label_question = LabelQuestion()
        if result.upload:
            result.upload.set_header(not spec.provenance.options.get("no_header"))

    def get_settings(self) -> dict[str, Any]:
        """Return the keyword arguments of the training job."""
        assert self.upload
        return {
            "target": self.target,
            "seed": self.seed,
            "name": self.upload.name,
            "header": self.upload.header,
            "split": self.split_choice.to_options(),
            "exact_labels": self.label_question.exact_labels,
        } | self.upload.options

    def start_training(self) -> None:
        assert self.upload
        self.start_job(training_job.run_training, self.upload, self.get_settings())
        self.upload.header_warning, self.is_editing = "", True

    def render_buttons(self) -> Blocks:
        def load_example() -> None:
            self.accept_upload(EXAMPLE_FILENAME, build_passengers_csv(include_incomplete=False))
            self.target = TARGET
            self.start_training()

        prompt = self.format_replace_prompt()
        return [
            Button("Try the example", load_example, primary=not self.upload, disabled=bool(self.job), confirm=prompt),
            Download("Template", "template.csv", lambda _: build_passengers_csv()),
        ]

    def render_form(self) -> Blocks:
        if self.upload is None:
            return self.render_empty_form(FORMAT_HELP, read_cells(build_passengers_csv()), EXAMPLE_CREDIT)
        name, target = escape_markdown(self.upload.name), escape_markdown(self.target)
        if self.job:
            return [
                render_text(
                    f"Training on **{name}** to predict **{target}**. Training continues if you leave this page."
                ),
                render_progress(self.job.stage, self.job.fraction),
                ButtonRow([Button("Stop training", self.stop_job)]),
                Poll(),
            ]
        current = None if self.has_stale_result else self.result
        if current and not (self.error_message or self.is_editing):
            items = current.description.items()
            details = "".join(f"; {key.lower()}: {value}" for key, value in items if key.startswith(self.summary_keys))
            return self.render_summary(render_caption(f"It predicts **{target}**{escape_markdown(details)}."))
        prompt = f"This replaces the model that you trained on {self.result.name}. Continue?" if self.result else ""
        question = self.label_question.render(self.upload.cells, self.target)
        train_button = Button("Train", self.start_training, primary=True, disabled=not self.is_complete, confirm=prompt)
        keep_button = Button("Keep this model", partial(self.restore_settings, current)) if current else None
        return [
            *self.render_upload(),
            self.render_upload_note(self.error_message, ERROR),
            self.render_upload_note(self.upload.header_warning, MULTIPLE, " Below it is read without one."),
            render_preview(self.upload.cells, self.upload.name),
            Form("training", self.build_fields(), self.update_form),
            *question,
            ButtonRow([train_button, keep_button]),
        ]

    @property
    def is_complete(self) -> bool:
        """Whether the form has all that training needs."""
        return bool(self.target) and not self.label_question.is_open

    def build_fields(self) -> list[Control]:
        assert self.upload
        target_field = build_column_field("target", "Column to predict", self.target, self.upload.cells)
        split_field = build_split_field(self.split_choice, self._list_split_choices())
        return [target_field, split_field, build_seed_field(self.seed), build_header_field(self.upload.header)]

    def update_form(self, values: dict[str, Any]) -> None:
        assert self.upload
        self.target, self.seed = values.get("target", self.target), values.get("seed", self.seed)
        self.error_message, self.is_editing = "", True
        if "split" in values:
            self.split_choice = self._list_split_choices()[int(values["split"])]
        if "header" in values or self.target in self.split_choice.to_options().values():
            self.split_choice = SplitChoice()
        if values.keys() & {"header", "target"}:
            self._split_choices = None
        if "header" in values:
            self.upload.set_header(values["header"])
            self.infer_columns()

    def _list_split_choices(self) -> list[SplitChoice]:
        assert self.upload
        if self._split_choices is None:
            choices = list_split_choices(self.upload.cells.drop(columns=self.target, errors="ignore"))
            self._split_choices = list(dict.fromkeys([*choices, self.split_choice]))
        return self._split_choices

    def infer_columns(self) -> None:
        assert self.upload
        candidates = find_label_columns(self.upload.cells)
        self.target = candidates[0] if len(candidates) == 1 else ""

    def load_result(self, upload: TableUpload, output: bytes) -> TableResult:
        predictor = load_predictor_zip(output, upload.name)
        test_rows = held_out_rows(upload.cells, predictor)
        result = TableResult(Assessment.of_predictor(predictor), upload.name, upload, test_rows)
        result.copy_state_from(self.result)
        self.set_editing(False)
        return result
