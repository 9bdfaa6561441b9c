from ecpc_ui.components.panel import Panel, Preset
from ecpc_ui.server.component import show_panel
from ecpc_ui.views.playground.examples import EXAMPLES
from ecpc_ui.views.playground.inputs import PlaygroundState
from ecpc_ui.views.playground.sections import INTRO, render_sections
from ecpc_ui.views.playground.view import render

show_panel(
    Panel(
        PlaygroundState,
        render,
        title="ECPC: a model that can say “I don't know”",
        intro=INTRO,
        presets=[Preset(name, values) for name, values in EXAMPLES],
        footer=[render_sections()],
        layout="playground",
        script="playground.js",
    )
)
