"""Choose α: the cheapest policy, and the case counts and costs at an error rate."""

from ecpc_core.decision import DEFAULT_COSTS, DEFAULT_ERROR_LIMIT, Costs
from ecpc_core.decision.outcomes import MAX_COST
from ecpc_core.models.checkpoints import list_pretrained
from ecpc_ui.components.actions import ButtonRow, Download
from ecpc_ui.components.blocks import Blocks, render_caption, render_heading, render_note, render_progress
from ecpc_ui.components.controls import IMAGE_MODELS, Choice, Slider, make_alpha_slider
from ecpc_ui.components.directives import ControlPanelBlocks, Hide, Poll
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.panel import Panel, State
from ecpc_ui.report import REPORT_FILENAME, report_html
from ecpc_ui.report.decisions import render_decisions
from ecpc_ui.report.outcomes import load_pretrained_assessment
from ecpc_ui.report.thresholds import ERROR_LIMIT_HEADING, THRESHOLD_HEADING
from ecpc_ui.server.component import show_panel
from ecpc_ui.server.warmup import prefetch_ood_prediction
from ecpc_ui.site import build_url
from ecpc_ui.views.session_models import SESSION_MODELS, ModelResult, find_session_model

DEFAULT_MODEL = "fashion"
PRETRAINED_TITLES = IMAGE_MODELS | {"titanic": "Titanic passengers", "trashnet": "Photos of rubbish (TrashNet)"}
PRETRAINED_TITLES |= {"banking77": "Questions to a bank (Banking77)"}
MODELS = {name: title for name, title in PRETRAINED_TITLES.items() if name in list_pretrained()}
MODELS |= {name: title for name, (title, _) in SESSION_MODELS.items()}


def build_cost_slider(label: str, default: float, help: str) -> Slider[float]:
    return Slider(label, default, 0.001, MAX_COST, 0.001, log=True, persist=True, help=help)


class PageState(State):
    model = Choice("Model", DEFAULT_MODEL, MODELS, persist=True)
    alpha = make_alpha_slider(0.01, persist=True)
    mistake = build_cost_slider("Cost of a mistake", DEFAULT_COSTS.mistake, "In any currency.")
    review = build_cost_slider(
        "Cost of a review", DEFAULT_COSTS.review, "We assume that the reviewer is always correct."
    )
    foreign = Slider(
        "Out-of-distribution input", 0, 0, 50, unit="%", persist=True, help="Cases that belong to no known class."
    )
    limit = Slider(
        "Wrong answers allowed",
        100 * DEFAULT_ERROR_LIMIT,
        0.01,
        50,
        0.01,
        log=True,
        unit="%",
        persist=True,
        help="Sets the guarantee at the bottom of the page.",
    )


def render(state: PageState) -> Blocks:
    is_session_model = state.model in SESSION_MODELS
    model, job = find_session_model(state.session, state.model)
    if not is_session_model:
        model = ModelResult(load_pretrained_assessment(state.model))
    if model is None:
        title, page = SESSION_MODELS[state.model]
        explanation = (
            "Your own model is available only in the browser tab that created it, and is never included in a link."
        )
        missing_note = render_note(f"{explanation} Create one on the [{title}]({build_url(page)}) page first.")
        status: Blocks = [render_progress(job.stage, job.fraction), Poll()] if job else [missing_note]
        return [Hide(*(control.key for control in PageState.get_controls()[1:])), *status]
    costs, ood_fraction, limit = Costs(state.mistake, state.review), state.foreign / 100, round(state.limit / 100, 12)

    def build_link(alpha: float) -> str:
        return build_url("choose-alpha", **vars(state) | {"alpha": alpha})

    def build_report(_: State) -> bytes:
        return report_html(model.assessment, state.alpha, costs, ood_fraction, model.group, limit).encode()

    model_caption = render_caption(f"For **{escape_markdown(model.assessment.model or model.assessment.name)}**")
    blocks = render_decisions(model.assessment, state.alpha, costs, ood_fraction, limit, build_link)
    return [
        ControlPanelBlocks([ButtonRow([Download("Report (HTML)", REPORT_FILENAME, build_report)])]),
        model_caption if is_session_model else None,
        Poll(1) if job else None,
        *blocks.summary,
        *blocks.policies,
        *blocks.cases,
        blocks.undercoverage_note,
        render_heading(THRESHOLD_HEADING),
        *blocks.threshold,
        render_heading(ERROR_LIMIT_HEADING),
        *blocks.guarantee,
    ]


prefetch_ood_prediction(DEFAULT_MODEL)
show_panel(
    Panel(
        PageState,
        render,
        title="Which error rate is right for you?",
        intro="A **prediction set** contains the labels that the model cannot rule out. If it has one label, act on "
        "it automatically. Otherwise, send the case to a person for review.",
    )
)
