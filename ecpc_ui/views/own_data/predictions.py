"""The tab of "Your data" that calibrates an external model's predictions."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ecpc_core.errors import InputError
from ecpc_core.locations import ASSETS
from ecpc_core.predictions.calibration import CalibratedPredictions, calibrate_cells
from ecpc_core.predictions.mapping import ColumnMapping, MappingError
from ecpc_core.tables.dependence.detection import SplitChoice, SplitError
from ecpc_core.tables.reading import read_cells
from ecpc_ui.components.actions import Button, ButtonRow, Download, Form
from ecpc_ui.components.blocks import Blocks, render_caption
from ecpc_ui.components.palette import MULTIPLE
from ecpc_ui.views.own_data.mapping_form import MappingFields, render_split_question, update_mapping
from ecpc_ui.views.own_data.row_tables import render_input_description, render_preview
from ecpc_ui.views.own_data.session import TableResult, TableUpload, TabSession

EXAMPLE_PATH = ASSETS / "examples" / "clothing-predictions.csv"
TEMPLATE_PATH = ASSETS / "examples" / "predictions-template.csv"
EXAMPLE_CREDIT = "The example holds a logistic regression's predictions for 4,000 Fashion-MNIST items (Zalando)."
FORMAT_HELP = (
    "Give each class a column of probabilities, or just one column if there are two classes, and add a column of true "
    "labels. Use rows that your model was **not trained on**. Half of the labelled rows calibrate the sets and the "
    "other half test them. Other columns, such as an id or a site, are kept in the results."
)
NOT_PREDICTIONS_HINT = "If the file holds no model's predictions, open it under “A table to train on”."


@dataclass(eq=False)
class PredictionsSession(TabSession):
    """If ``mapping`` cannot be calibrated, ``error_message`` says why and ``alternatives`` suggests other mappings."""

    key = "predictions"
    title = "A model's predictions"
    label = "A file of predictions: CSV, Excel, JSON Lines, Parquet or NumPy"

    mapping: ColumnMapping = field(default_factory=ColumnMapping)
    alternatives: list[ColumnMapping] = field(default_factory=list)
    split_alternatives: list[SplitChoice] = field(default_factory=list)
    fields: MappingFields | None = None
    suspended_result: TableResult | None = None  # the upload's last result, while its edited mapping is invalid

    def use_upload(self, upload: TableUpload) -> None:
        self.replace_upload(upload)
        self.apply_mapping(ColumnMapping(header=upload.header), warning=upload.header_warning)

    def restore_settings(self, result: TableResult) -> None:
        assert isinstance(result.assessment, CalibratedPredictions)
        self.mapping, self.seed = result.assessment.mapping, result.predictor.spec.seed
        self.split_choice = SplitChoice.from_options(result.predictor.spec.provenance.options)

    def apply_mapping(self, mapping: ColumnMapping, warning: str = "") -> None:
        assert self.upload
        self.upload.set_header(mapping.header)
        if self.result and not self.has_stale_result:
            self.suspended_result, self.result = self.result, None
        self.mapping, self.error_message, self.alternatives, self.fields = mapping, "", [], None
        self.split_alternatives = []
        try:
            if warning:
                raise MappingError(warning, [mapping])
            assessment = calibrate_cells(
                self.upload.cells, mapping, self.split_choice, seed=self.seed, name=self.upload.name
            )
        except SplitError as error:
            self.error_message, self.split_alternatives = error.question, error.alternatives
            return
        except InputError as error:
            self.error_message, self.alternatives = str(error), getattr(error, "alternatives", [])
            if len(labels := {alternative.label for alternative in self.alternatives}) == 1:
                self.mapping = replace(mapping, label=labels.pop())
            return
        if previous := self.suspended_result:
            spec = previous.predictor.spec
            # Per-class calibration is decided again whenever the labels change.
            has_same_labels = previous.label_column == assessment.mapping.label and spec.classes == assessment.classes
            assessment = assessment.recalibrate(spec.head.score, spec.by_class if has_same_labels else None)
        self.result = TableResult(assessment, self.upload.name, self.upload, assessment.test_rows)
        self.result.copy_state_from(previous)
        self.mapping, self.suspended_result = assessment.mapping, None
        self.set_editing(self.is_editing)

    def apply_split(self, choice: SplitChoice) -> None:
        self.split_choice = choice
        self.apply_mapping(self.mapping)

    def render_buttons(self) -> Blocks:
        def load_example() -> None:
            self.accept_upload(EXAMPLE_PATH.name, EXAMPLE_PATH.read_bytes())

        return [
            Button("Try the example", load_example, primary=not self.upload, confirm=self.format_replace_prompt()),
            Download("Template", TEMPLATE_PATH.name, lambda _: TEMPLATE_PATH.read_bytes()),
        ]

    def render_form(self) -> Blocks:
        if self.upload is None:
            return self.render_empty_form(FORMAT_HELP, read_cells(TEMPLATE_PATH), EXAMPLE_CREDIT)
        if (result := self.result) and result.test_rows is not None and not (self.error_message or self.is_editing):
            return self.render_summary(render_input_description(result.test_rows, result.description["Read as"]))
        self.fields = self.fields or MappingFields.from_cells(self.upload.cells, self.mapping, self.split_choice)
        choices = [
            Button(str(mapping), partial(self.apply_mapping, mapping), primary=not index, key=f"reading-{index}")
            for index, mapping in enumerate(self.alternatives)
        ]
        done_button = Button("Done", partial(self.set_editing, False), primary=True)
        is_unrecognized = self.error_message and not (self.mapping.label or choices or self.split_alternatives)
        return [
            *self.render_upload(),
            self.render_upload_note(self.error_message, MULTIPLE),
            ButtonRow([render_caption("Read it as:"), *choices]) if choices else None,
            render_split_question(self.split_alternatives, self.apply_split),
            render_caption(NOT_PREDICTIONS_HINT) if is_unrecognized else None,
            render_preview(self.upload.cells, self.upload.name),
            Form(
                "mapping",
                self.fields.build_general_fields(self.mapping, self.split_choice, self.seed),
                self._update_form,
            ),
            Form("columns", self.fields.build_column_fields(self.mapping), self._update_form),
            None if self.error_message else ButtonRow([done_button]),
        ]

    def _update_form(self, values: dict[str, Any]) -> None:
        assert self.fields
        self.seed, self.is_editing = values.pop("seed", self.seed), True
        if "split" in values:
            self.split_choice = self.fields.split_choices[int(values["split"])]
        elif values.keys() & {"header", "label"}:  # the chosen column may be gone
            self.split_choice = SplitChoice()
        self.apply_mapping(update_mapping(self.mapping, values, self.fields.candidates))
