from ecpc_core.digits.datasets import HELD_OUT_SIZE, TEST_SIZE
from ecpc_ui.components.blocks import Blocks, Row, render_caption, render_heading
from ecpc_ui.components.controls import IMAGE_MODELS, Choice, Slider, make_alpha_slider
from ecpc_ui.components.panel import Panel, Preset, State
from ecpc_ui.server.component import show_panel
from ecpc_ui.views.playground.examples import NOISY, ROTATED
from ecpc_ui.views.stress_test.figures import StressFigures


class PageState(State):
    shift = Choice("Shift", "rotation", {"rotation": "Rotation", "noise": "Noise"})
    model = Choice("Model", "mnist", IMAGE_MODELS)
    alpha = make_alpha_slider(0.01)
    digit = Slider("Image number", ROTATED["digit"], 0, HELD_OUT_SIZE - 1)


def render(state: PageState) -> Blocks:
    figures = StressFigures(state.shift, state.model, state.digit, state.alpha)
    return [
        figures.render_filmstrip(),
        Row([figures.render_probabilities(), figures.render_uncertainty()]),
        render_caption(
            "Click an image or a point above to open it in the playground. **Uncertainty** is high when the network "
            "finds no evidence for any label. **Credibility** is the largest p-value, and is low when no label fits."
        ),
        render_heading(f"All {TEST_SIZE:,} test images under the same shift"),
        Row([figures.render_coverage(), figures.render_outcomes()]),
        render_caption(
            "The guarantee holds only for unshifted images. Under a shift, the best a model can do is fail safely, by "
            "returning an empty set or several labels instead of only wrong ones."
        ),
        figures.render_separation(),
    ]


show_panel(
    Panel(
        PageState,
        render,
        title="Stress test",
        intro="What happens when the images no longer look like the model's calibration data?",
        presets=[
            Preset(
                "Increasing noise", {"shift": "noise", "digit": NOISY["digit"]}, "Sets first grow, then become empty."
            ),
            Preset("The paper's network", {"model": "mnist-paper"}, "Far more of its sets contain only wrong labels."),
            Preset("Clothes", {"model": "fashion", "shift": "noise"}, "Even clean clothes often get several labels."),
        ],
    )
)
