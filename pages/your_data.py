"""Your data: calibrate external predictions, train on a labelled table, or open a saved model."""

from ecpc_ui.components.actions import ButtonRow
from ecpc_ui.components.blocks import Blocks
from ecpc_ui.components.controls import Choice
from ecpc_ui.components.directives import Hide
from ecpc_ui.components.panel import Panel
from ecpc_ui.components.tabs import render_tabs
from ecpc_ui.server.component import show_panel
from ecpc_ui.server.sessions import render_retention_note
from ecpc_ui.views.own_data.predictions import PredictionsSession
from ecpc_ui.views.own_data.result_view import ResultState, render_result
from ecpc_ui.views.own_data.session import SavedModelSession, TabSession
from ecpc_ui.views.own_data.training import TableSession
from ecpc_ui.views.session_models import open_training_session

# The keys are values of the URL parameter `part`, and must not change.
SESSION_TYPES: dict[str, type[TabSession]] = {
    "Predictions from any model": PredictionsSession,
    "Train on a labelled table": TableSession,
    "saved": SavedModelSession,
}
TAB_TITLES = {key: session.title for key, session in SESSION_TYPES.items()}


class PageState(ResultState):
    part = Choice("What do you have?", next(iter(TAB_TITLES)), TAB_TITLES, persist=True)


def render(state: PageState) -> Blocks:
    session = open_training_session(state.session, SESSION_TYPES[state.part])
    header = [
        ButtonRow([render_tabs("part", TAB_TITLES, state.part), *session.render_buttons()]),
        *session.render_form(),
    ]
    hidden = ["part", "view", "cases", "page"] + ["alpha"] * (session.result is None)
    result_blocks = [session.render_stale_note(), *render_result(session.result, state)] if session.result else []
    return [Hide(*hidden), *header, *result_blocks, render_retention_note(state.session)]


show_panel(Panel(PageState, render, title="Does it work on your data?"))
