from ecpc_ui.components.blocks import Blocks, render_heading
from ecpc_ui.components.panel import Panel
from ecpc_ui.server.component import show_panel
from ecpc_ui.views.tour.slides import SLIDES, TourState


def render(state: TourState) -> Blocks:
    title, render_slide = SLIDES[state.step]
    return [render_heading(title), *render_slide(state)]


show_panel(Panel(TourState, render, title="Five-minute tour", layout="stage"))
