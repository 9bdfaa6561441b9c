"""Your texts: train on a table of texts and labels and run live inference, with Banking77 as the example."""

from functools import cache

import numpy as np

from ecpc_core.texts import example
from ecpc_ui.components.actions import ButtonRow, Form
from ecpc_ui.components.blocks import Blocks, Details, render_caption, render_heading
from ecpc_ui.components.controls import Choice
from ecpc_ui.components.directives import ControlPanelBlocks, Hide, SetControls
from ecpc_ui.components.panel import Panel
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.components.tabs import render_tabs
from ecpc_ui.report.findings import render_data_description, render_findings, render_split_statement
from ecpc_ui.server.component import show_panel
from ecpc_ui.server.sessions import render_retention_note
from ecpc_ui.site import build_url
from ecpc_ui.views.own_data.inference_view import render_batch
from ecpc_ui.views.session_models import TEXT_MODEL_KEY, open_training_session
from ecpc_ui.views.texts.inference_view import TextField, TextState, render_inference
from ecpc_ui.views.texts.session import MAX_TYPED_LENGTH, TextResult, TextSession, load_example_result
from ecpc_ui.views.texts.text_lists import render_label_issues, render_test_texts

SOURCES = {"example": "Example: a bank's inbox", "own": "Train on your texts"}
VIEWS = {"coverage": "Coverage", "texts": "Test texts", "labels": "Doubtful labels", "batch": "New batch"}
HIDDEN_KEYS = ("source", "view", "cases", "page", "text", "own_text")
EXAMPLE_FIELD = TextField("text", "Type a customer's question, on any of 77 topics")
OWN_FIELD = TextField("own_text", "Type a text")


class PageState(TextState):
    source = Choice("Texts", "example", SOURCES, persist=True)
    view = Choice("View", "coverage", VIEWS, private=True)


def render(state: PageState) -> Blocks:
    tabs = render_tabs("source", SOURCES, state.source)
    if state.source == "example":
        result = load_example_result()
        return [
            Hide(*HIDDEN_KEYS),
            tabs,
            *render_inference(result, EXAMPLE_FIELD, state.text, list_example_suggestions()),
            *render_result(result, state, EXAMPLE_FIELD),
            render_caption(f"Questions: {example.CREDIT}."),
        ]
    session = open_training_session(state.session, TextSession)
    header = [ButtonRow([tabs, *session.render_buttons()]), *session.render_form()]
    if not isinstance(own_result := session.result, TextResult):
        return [Hide(*HIDDEN_KEYS, "alpha"), *header, render_retention_note(state.session)]
    suggestions = {text[:60]: text for text in [*own_result.notes.test_texts[:3], example.UNRELATED_TEXT]}
    return [
        Hide(*HIDDEN_KEYS),
        apply_first_text(own_result, state),
        *header,
        session.render_stale_note(),
        *render_inference(own_result, OWN_FIELD, state.own_text, suggestions),
        ControlPanelBlocks([Form("calibration", [own_result.build_by_class_field()], own_result.update_settings)]),
        *render_result(own_result, state, OWN_FIELD),
        render_retention_note(state.session),
    ]


@cache
def list_example_suggestions() -> dict[str, str]:
    result = load_example_result()
    is_singleton = result.assessment.prediction.sets(result.predictor.default_alpha).sum(axis=1) == 1
    clear_text = result.notes.test_texts[np.argmax(is_singleton)]
    texts = {"An ambiguous question": example.AMBIGUOUS_TEXT, "A clear one": clear_text}
    return texts | {example.UNRELATED_TEXT: example.UNRELATED_TEXT}


def apply_first_text(result: TextResult, state: PageState) -> SetControls | None:
    """Put a new model's first test text in the field, once."""
    if result.is_text_applied or not result.notes.test_texts:
        return None
    text = result.notes.test_texts[0][:MAX_TYPED_LENGTH]
    result.is_text_applied = state.own_text == text
    return None if result.is_text_applied else SetControls({OWN_FIELD.key: text})


def render_result(result: TextResult, state: PageState, field: TextField) -> Blocks:
    is_own, has_texts = field is OWN_FIELD, bool(result.notes.test_texts)
    is_available = {"coverage": True, "texts": has_texts, "labels": has_texts, "batch": is_own}
    views = {key: title for key, title in VIEWS.items() if is_available[key]}
    view = state.view if state.view in views else "coverage"
    next_url = build_url("choose-alpha", model=TEXT_MODEL_KEY if is_own else example.NAME)
    checkpoint = result.render_checkpoint_download("Model (zip)", "text-model.zip")
    side_blocks = [
        render_shortfall(result.predictor.calibration.format_shortfall(state.alpha)),
        render_caption(f"Next: [what α means in cases and cost]({next_url})"),
        ButtonRow([checkpoint, result.render_report_download("Report", state.alpha)]),
    ]
    cached_key, blocks = result.cached_blocks
    if view == "batch":
        blocks = render_batch(result, state)
    elif cached_key != (key := (view, state.alpha, state.cases, state.page, result.predictor.spec.by_class)):
        result.cached_blocks = key, (blocks := render_view(result, state, view, field.key))
    return [
        ControlPanelBlocks(side_blocks),
        render_heading("How well does it work?"),
        render_split_statement(result.predictor.spec.split_info),
        render_tabs("view", views, view, "pills"),
        *blocks,
    ]


def render_view(result: TextResult, state: PageState, view: str, text_key: str) -> Blocks:
    if view != "coverage":
        return (render_test_texts if view == "texts" else render_label_issues)(result, state, text_key)
    assessment = result.display_assessment
    return [
        *render_findings(assessment, assessment.measure(state.alpha)),
        Details("How the texts were read and split", [render_data_description(result.assessment)]),
    ]


show_panel(Panel(PageState, render, title="Does it work on your texts?", script="texts.js"))
