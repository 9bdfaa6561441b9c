from ecpc_ui.components.blocks import Blocks
from ecpc_ui.components.controls import Choice, Seed, Slider
from ecpc_ui.components.panel import Panel, State
from ecpc_ui.server.component import show_panel
from ecpc_ui.views.paper import figures, tables, titanic

PARTS = {"tables": "Tables", "pipeline": "Pipeline", "p-values": "p-values", "digits": "Digits", "splits": "Titanic"}
TABLES = {"data": "I", "mnist": "II: MNIST", "titanic": "II: Titanic", "baselines": "III"}


class PageState(State):
    part = Choice("Part of the paper", "tables", PARTS)
    table = Choice("Table", "mnist", TABLES, when=("part", {"tables"}))
    digit = Slider("MNIST test digit", 0, 0, 9999, when=("part", {"pipeline"}))
    whose = Choice("Which p-value", "largest", figures.P_VALUE_TYPES, when=("part", {"p-values"}))
    seed = Seed("Show other digits", when=("part", {"digits"}))


def render(state: PageState) -> Blocks:
    if state.part == "tables":
        renderers = {"data": tables.render_table_one, "baselines": tables.render_table_three}
        return renderers[state.table]() if state.table in renderers else tables.render_table_two(state.table)
    if state.part == "splits":
        return titanic.render_splits_and_ood()
    if state.part == "pipeline":
        return figures.render_pipeline(state.digit)
    if state.part == "p-values":
        return figures.render_histograms(state.whose)
    return [*figures.render_rotations(state.seed), *figures.render_empty_sets(state.seed)]


show_panel(
    Panel(
        PageState,
        render,
        title="The paper, reproduced",
        intro="Hoblos, Dridi, Zerhouni and Al Masry proposed evidential conformal prediction for classification "
        "(ECPC). **Published** values are theirs. **Measured** values are ours, from one run each, with our own "
        "choices where the paper gives no details. **Our default** is the model that this app uses by default.",
        layout="top",
    )
)
