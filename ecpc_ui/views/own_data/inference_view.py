"""Predictions of a user's model for new cases: an uploaded batch, or one entered row."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ecpc_core.assessment import Measurement
from ecpc_core.errors import InputError, Scale, ScaleError
from ecpc_core.metrics import set_metrics
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import FileReader
from ecpc_core.tables.columns import CategoryColumn
from ecpc_core.tables.encoding import TableEncoder
from ecpc_core.tables.inference import answer_rows, build_typical_row, get_table_encoder
from ecpc_ui.components.actions import Button, ButtonRow, Download, FileUpload, Form, Selection
from ecpc_ui.components.blocks import Blocks, Stat, render_caption, render_note, render_stats
from ecpc_ui.components.controls import Choice, Control, Text
from ecpc_ui.components.markup import escape_markdown, format_coverage, format_percent
from ecpc_ui.components.palette import COVERED, EMPTY, ERROR, MULTIPLE, SINGLE, TEXT
from ecpc_ui.components.prediction_view import PredictionView
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.report.findings import render_class_coverage, render_undercoverage_note
from ecpc_ui.report.messages import format_drift
from ecpc_ui.views.own_data.batch import MAX_IMAGES, ImageBatch, PendingBatch, TableBatch
from ecpc_ui.views.own_data.row_tables import (
    RowState,
    render_input_description,
    render_row_browser,
    render_table_download,
)
from ecpc_ui.views.own_data.session import TABLE_EXTENSIONS, TableResult

MAX_FIELDS, MAX_OPTIONS = 100, 200
BATCH_HELP = (
    "Each case gets a set, and the batch is checked for drift. If it has true labels, its coverage is measured."
)
GUARANTEE = "Coverage is guaranteed on average over cases like those that calibrated the model, not for a single case."
SCALE_TITLES = {"fractions": "Probabilities from 0 to 1", "percent": "Percentages", "logits": "Logits"}


def is_table_model(predictor: Predictor) -> bool:
    return isinstance(predictor.encoder, TableEncoder)


def get_leading_columns(result: TableResult, rows: pd.DataFrame) -> list[str]:
    """Return the columns that are not model inputs, such as an id, with the label column first."""
    encoder = result.predictor.encoder
    input_columns = {column.name for column in encoder.columns} if isinstance(encoder, TableEncoder) else set()
    return sorted((name for name in rows if name not in input_columns), key=lambda name: name != result.label_column)


def render_batch(result: TableResult, state: RowState) -> Blocks:
    predictor, batch = result.predictor, result.batch
    if pending := result.pending_batch:
        return [*_render_file_drop(result), *_render_scale_question(result, pending)]
    if batch is None:
        template = _render_template_download(result) if is_table_model(predictor) else None
        return [*_render_file_drop(result), ButtonRow([render_caption(BATCH_HELP), template])]
    metrics, measurement = set_metrics(batch.sets.sets(state.alpha)), batch.measure(state.alpha)
    case_count = f"of {metrics.n:,} new case{'s' * (metrics.n != 1)}"
    statistics = [
        Stat("One label", format_percent(metrics.singleton_share), case_count, SINGLE),
        Stat("Several labels", format_percent(metrics.several_share), "more than one fits", MULTIPLE),
        Stat("Empty sets", format_percent(metrics.empty_share), "none fits at this α", EMPTY),
    ]
    if measurement:
        detail = f"of {measurement.n:,} labelled; target {format_coverage(state.alpha)}"
        statistics.insert(0, Stat("Coverage", format_percent(measurement.coverage), detail, COVERED))
    return [
        *_render_file_drop(result),
        render_input_description(batch.sets.rows, batch.input_description),
        *(_render_reading_warnings(result, batch) if isinstance(batch, TableBatch) else []),
        *(_render_coverage_warnings(measurement) if measurement else []),
        render_note(escape_markdown(format_drift(batch.drift)), ERROR if batch.drift.detected else TEXT),
        render_shortfall(predictor.calibration.format_shortfall(state.alpha)),
        render_stats(*statistics),
        *render_row_browser(batch.sets, state, get_leading_columns(result, batch.sets.rows), "new-sets", "all"),
        render_class_coverage(measurement) if measurement else None,
        render_caption(GUARANTEE) if predictor.spec.split_info.is_guaranteed else None,
    ]


def render_row_form(result: TableResult, state: RowState) -> Blocks:
    """Render a field for each input column, and the prediction for the entered values."""
    predictor = result.predictor
    columns = get_table_encoder(predictor).columns
    if len(columns) > MAX_FIELDS:
        message = f"This model reads {len(columns):,} columns, too many to type. Put the row in a file instead."
        return [render_note(message)]
    typical_row = build_typical_row(predictor).iloc[0]
    defaults = {name: f"{cell:.12g}" if isinstance(cell, float) else cell for name, cell in typical_row.items()}
    cells = {name: result.entered_row.get(name, cell) for name, cell in defaults.items()}

    def update_row(values: dict[str, str]) -> None:
        result.entered_row |= {columns[int(key.removeprefix("cell-"))].name: text for key, text in values.items()}

    fields = [_build_field(f"cell-{index}", column, cells[column.name]) for index, column in enumerate(columns)]
    form = Form("row", fields, update_row)
    try:
        row = pd.DataFrame({name: [text.strip() or None] for name, text in cells.items()}, index=[1], dtype="str")
        answers = answer_rows(predictor, row)
    except InputError as error:
        return [form, render_note(escape_markdown(error), ERROR)]
    cause = answers.causes[0]
    return [
        form,
        render_shortfall(predictor.calibration.format_shortfall(state.alpha)),
        render_note(f"Far from the training data: {escape_markdown(cause)}.", EMPTY) if cause else None,
        PredictionView(predictor.from_logits(answers.logits), baseline=result.uncertainty_baseline),
        render_caption(GUARANTEE) if predictor.spec.split_info.is_guaranteed else None,
    ]


def _build_field(key: str, column: Any, text: str) -> Control:
    categories = column.categories if isinstance(column, CategoryColumn) else ()
    if 0 < len(categories) <= MAX_OPTIONS:
        return Choice(column.name, text, {name: name for name in (*categories, text)} | {"": "missing"}, key=key)
    return Text(column.name, text, placeholder="missing", suggestions=categories[:MAX_OPTIONS], key=key)


def _render_template_download(result: TableResult) -> Download[RowState]:
    row = build_typical_row(result.predictor)
    row.attrs = {} if result.test_rows is None else result.test_rows.attrs
    return render_table_download("Template for new rows", "new-rows", row, lambda _: [row])


def _render_file_drop(result: TableResult) -> Blocks:
    predictor = result.predictor

    def remove_batch(_: str) -> None:
        result.batch = result.pending_batch = result.batch_menu.accepted = None

    def add_images(outputs: dict[str, np.ndarray]) -> None:
        batch = result.batch if isinstance(result.batch, ImageBatch) else ImageBatch(predictor)
        result.batch = batch.add_outputs(outputs)

    files = [batch.name] if (batch := result.pending_batch or result.batch) else []
    render_drop = partial(FileUpload, files=files, on_remove=remove_batch)
    if isinstance(reader := predictor.model_type.reader, FileReader):
        plural = f"{reader.noun}s"
        selection = Selection(add_images, ImageBatch(predictor).compute_output, MAX_IMAGES)
        return [render_drop(plural, f"New {plural}", selection, accept=reader.media_types, directories=True)]
    label = "New rows, with the same columns; the labels may be absent"
    load_batch, menu = partial(_load_table_batch, result), result.batch_menu
    drop = render_drop("batch", label, partial(menu.receive_file, load_batch), accept=TABLE_EXTENSIONS)
    return [drop, *menu.render("batch", load_batch)]


def _load_table_batch(
    result: TableResult, name: str, content: bytes, scale: Scale | None = None, **options: Any
) -> dict[Any, Any]:
    """Return the ``attrs`` of the batch's rows, or nothing if their scale must be chosen first."""
    try:
        batch = TableBatch.from_upload(result.predictor, name, content, scale, **options)
    except ScaleError as error:
        if not error.scales:
            raise
        result.batch, result.pending_batch = None, PendingBatch(name, content, str(error), error.scales, options)
        return {}
    result.batch, result.pending_batch = batch, None
    return batch.sets.rows.attrs


def _render_scale_question(result: TableResult, batch: PendingBatch) -> Blocks:
    load_batch = partial(_load_table_batch, result, batch.name, batch.content, **batch.options)
    buttons = [
        Button(SCALE_TITLES[scale], partial(load_batch, scale), primary=not index, key=f"scale-{scale}")
        for index, scale in enumerate(batch.scales)
    ]
    return [render_note(escape_markdown(batch.message), MULTIPLE), ButtonRow([render_caption("They are:"), *buttons])]


def _render_reading_warnings(result: TableResult, batch: TableBatch) -> Blocks:
    answers = batch.sets
    label_note = render_note(escape_markdown(answers.label_warning), MULTIPLE) if answers.label_warning else None
    if not answers.scale_warning:
        return [label_note]
    question = PendingBatch(batch.name, batch.content, answers.scale_warning, ["fractions"], batch.options)
    return [*_render_scale_question(result, question), label_note]


def _render_coverage_warnings(measurement: Measurement) -> Blocks:
    low = measurement.expected_coverage[0]
    hint = "Calibrate again on recent labelled cases."
    verdict = " by more than sampling error" if measurement.has_valid_range else ""
    warning = render_note(f"**Coverage is below the target{verdict}.** {hint}", ERROR)
    return [warning if measurement.coverage < low else None, render_undercoverage_note(measurement)]
