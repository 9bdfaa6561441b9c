"""The views, settings and downloads of a ``TableResult`` on "Your data"."""

from collections.abc import Iterator

import pandas as pd

from ecpc_ui.components.actions import ButtonRow, Form
from ecpc_ui.components.blocks import Blocks, Details, Html, render_caption, render_heading, render_note
from ecpc_ui.components.controls import MAX_ALPHA, MIN_ALPHA, Choice, Control
from ecpc_ui.components.directives import ControlPanelBlocks, SetControls, SliderMarks
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.palette import MULTIPLE
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.components.tabs import render_tabs
from ecpc_ui.report.findings import (
    render_data_description,
    render_findings,
    render_split_statement,
    render_undercoverage_note,
)
from ecpc_ui.site import build_url
from ecpc_ui.views.own_data.inference_view import get_leading_columns, is_table_model, render_batch, render_row_form
from ecpc_ui.views.own_data.row_tables import RowState, render_row_browser, render_table_download
from ecpc_ui.views.own_data.session import TableResult
from ecpc_ui.views.session_models import DATA_MODEL_KEY

VIEWS = {"coverage": "Coverage", "cases": "Cases", "batch": "New batch", "row": "One row"}
SCORE_DESCRIPTIONS = {
    "hinge": "1 − probability",
    "margin": "gap to the best other class",
    "aps": "adaptive",
    "raps": "adaptive, shorter sets",
    "ecpc": "the paper's",
    "share": "share of the evidence",
}


class ResultState(RowState):
    view = Choice("View", "", {"": "", **VIEWS}, private=True)  # "" selects the default for the data


def render_result(result: TableResult, state: ResultState) -> Blocks:
    is_available = {"cases": result.test_rows is not None, "row": is_table_model(result.predictor)}
    views = {key: title for key, title in VIEWS.items() if is_available.get(key, True)}
    # A saved model has no upload, and opens on the batch view.
    view = state.view if state.view in views else "coverage" if result.upload else "batch"
    renderers = {"coverage": _render_coverage, "cases": _render_cases, "batch": render_batch, "row": render_row_form}
    next_url = build_url("choose-alpha", model=DATA_MODEL_KEY, alpha=state.alpha)
    next_link = render_caption(f"Next: [what they mean in cases and cost]({next_url})")
    heading = render_heading(f"Results for {result.name}")
    return [
        _apply_saved_alpha(result, state),
        None if view == "row" else SliderMarks("alpha", []),  # clear the slider marks that the row view sets
        ControlPanelBlocks([_render_settings(result), _render_downloads(result, state.alpha)]),
        Html(f'<div class="result-title" data-testid="result">{heading.html}</div>'),
        ButtonRow([render_tabs("view", views, view, "pills"), next_link]),
        render_split_statement(result.predictor.spec.split_info),
        *renderers[view](result, state),
    ]


def _apply_saved_alpha(result: TableResult, state: RowState) -> SetControls | None:
    """Move the slider to the α that an opened model was saved with, once."""
    if result.is_alpha_applied or (saved_alpha := result.predictor.spec.alpha) is None:
        return None
    alpha = min(max(saved_alpha, MIN_ALPHA), MAX_ALPHA)
    result.is_alpha_applied = state.alpha == alpha
    return None if result.is_alpha_applied else SetControls({"alpha": repr(alpha)})


def _render_coverage(result: TableResult, state: RowState) -> Blocks:
    assessment = result.assessment
    warnings = [f"{text}." for heading, text in result.description.items() if heading.startswith("Check the")]
    measurement = assessment.measure(state.alpha)
    return [
        render_undercoverage_note(measurement),
        *(render_note(escape_markdown(warning), MULTIPLE) for warning in warnings),
        render_shortfall(measurement.notice),
        render_caption(escape_markdown(_format_calibration(result))),
        *render_findings(assessment, measurement, result.group, warnings=False),
        Details("How the data was read and split", [render_data_description(assessment)]),
    ]


def _render_cases(result: TableResult, state: RowState) -> Blocks:
    answers, predictor = result.answers, result.predictor
    assert answers is not None
    is_trained = is_table_model(predictor)
    scope = "test rows, on which the model never trained" if is_trained else "rows, not only the test half"
    return [
        render_shortfall(predictor.calibration.format_shortfall(state.alpha)),
        *render_row_browser(answers, state, get_leading_columns(result, answers.rows), "cases"),
        render_caption(f"These are among the file's {len(answers):,} {scope}. Rows are numbered as in a spreadsheet."),
    ]


def _format_calibration(result: TableResult) -> str:
    if imbalance := result.description.get("Unbalanced classes"):
        return f"The classes are unbalanced: {imbalance}."
    if result.predictor.spec.by_class:
        return "Each class is calibrated separately, so the target coverage applies to each class."
    return "All classes are calibrated together, so the target coverage applies to their average."


def _render_settings(result: TableResult) -> Form:
    head = result.predictor.spec.head
    titles = {name: f"{name} ({description})" for name, description in SCORE_DESCRIPTIONS.items()}
    scores = {name: titles.get(name, name) for name in head.score_names}
    fields: list[Control] = [result.build_by_class_field(), Choice("Score", head.score, scores, key="score")]
    if len(groups := {"": "No column"} | {column: column for column in result.group_columns}) > 1:
        fields.append(Choice("Coverage by group", result.group.column if result.group else "", groups, key="group"))
    return Form("calibration", fields, result.update_settings)


def _render_downloads(result: TableResult, alpha: float) -> ButtonRow:
    def iterate_sets(state: RowState) -> Iterator[pd.DataFrame]:
        assert result.answers is not None
        return result.answers.iter_chunks(state.alpha)

    artifact = "calibration" if result.predictor.network is None else "model"
    checkpoint = result.render_checkpoint_download(f"The {artifact} (zip)", f"{artifact}.zip")
    rows = result.test_rows if result.predictor.network is None else None
    sets = None if rows is None else render_table_download("Every row's set", "sets", rows, iterate_sets)
    return ButtonRow([sets, checkpoint, result.render_report_download("Report (HTML)", alpha)])
