"""Your photos: train on one directory per class and run live inference, with TrashNet as the example."""

from ecpc_core.photos import example
from ecpc_core.photos.model_type import format_min_alpha
from ecpc_core.photos.training import format_outliers
from ecpc_ui.components.actions import Button, ButtonRow, Form
from ecpc_ui.components.blocks import Blocks, Details, render_caption, render_heading, render_note
from ecpc_ui.components.controls import Choice
from ecpc_ui.components.directives import ControlPanelBlocks, Hide
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.panel import Panel
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.components.tabs import render_tabs
from ecpc_ui.report.findings import render_data_description, render_findings
from ecpc_ui.server.component import show_panel
from ecpc_ui.server.sessions import render_retention_note
from ecpc_ui.site import build_url
from ecpc_ui.views.photos import galleries
from ecpc_ui.views.photos.inference_view import INPUT_DEFAULTS, InferenceState, PhotoState, render_inference
from ecpc_ui.views.photos.session import PhotoResult, PhotoSession, load_example_result
from ecpc_ui.views.photos.upload_form import render_upload_form
from ecpc_ui.views.session_models import PHOTO_MODEL_KEY, open_training_session

EXAMPLE_CREDIT = f"Photos: {example.CREDIT}."
SOURCES = {"example": "Example: sorting rubbish", "own": "Train on your photos"}


class PageState(PhotoState):
    source = Choice("Photos", "example", SOURCES, persist=True)


def render(state: PageState) -> Blocks:
    header: Blocks = [Hide("source", "photo"), render_tabs("source", SOURCES, state.source, resets=INPUT_DEFAULTS)]
    if state.source == "example":
        blocks = [*render_result(load_example_result(), state), render_caption(EXAMPLE_CREDIT)]
        has_upload = state.session.get_or_create(InferenceState).uploaded_photo is not None
        return [*header, *blocks, render_retention_note(state.session) if has_upload else None]
    return [*header, *render_session(state), render_retention_note(state.session)]


def render_session(state: PageState) -> Blocks:
    session = open_training_session(state.session, PhotoSession)
    if (result := session.result) is None:
        hide = Hide(*(control.key for control in state.get_controls()), reset=list(INPUT_DEFAULTS))
        return [hide, *render_upload_form(session)]
    settings = Form("calibration", [result.build_by_class_field()], result.update_settings)
    prompt = "This discards the model. Download it first if you want to keep it."
    buttons = ButtonRow([Button("Change the photos", session.discard_result, confirm=prompt)])
    return [*render_result(result, state, session), ControlPanelBlocks([settings, buttons])]


def render_result(result: PhotoResult, state: PageState, session: PhotoSession | None = None) -> Blocks:
    assessment, measurement, notes = result.assessment, result.assessment.measure(state.alpha), result.notes
    checkpoint = result.render_checkpoint_download("Model (zip)", "photo-model.zip")
    downloads = ButtonRow([checkpoint, result.render_report_download("Report", state.alpha)])
    alpha_hint = f"These photos support an α of {format_min_alpha(result.predictor)}."
    next_url = build_url("choose-alpha", model=PHOTO_MODEL_KEY if session else example.NAME, alpha=state.alpha)
    statement = " ".join([result.predictor.spec.split_info.statement, *notes.notices]).strip()
    outliers = format_outliers(result.predictor, notes, state.alpha)
    return [
        ControlPanelBlocks([render_shortfall(measurement.notice and f"{measurement.notice} {alpha_hint}")]),
        render_caption(escape_markdown(statement)) if statement else None,
        render_note(escape_markdown(outliers)) if outliers else None,
        *render_inference(result, state),
        ControlPanelBlocks([render_caption(f"Next: [what α means in cases and cost]({next_url})"), downloads]),
        Details("Some files were left out", [galleries.render_skipped_files(result)]) if notes.left_out else None,
        *(galleries.render_outcomes(result, state.alpha) if notes.test_photos else []),
        render_heading("Does the guarantee hold?"),
        *render_findings(assessment, measurement),
        render_caption(escape_markdown(alpha_hint)),
        *(galleries.render_label_issues(result, session) if notes.test_photos else []),
        Details("How the photos were read and split", [render_data_description(assessment)]),
    ]


show_panel(Panel(PageState, render, title="Does it work on your photos?", script="photos.js"))
