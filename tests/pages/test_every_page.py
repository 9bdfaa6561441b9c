"""Invariants of every page, checked without a browser."""

import random
import re

import pytest

from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.components.serialization import to_json
from ecpc_ui.site import PAGES

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning", "error::RuntimeWarning")


def render_frame(panel, values):
    state, invalid_keys = panel.parse_state(panel.format_values(values))
    assert not invalid_keys
    return serialize_blocks(panel.render(state))


def generate_test_values(panel):
    """Yield the defaults, the presets, the extremes of each control, and combinations of extremes."""
    yield {}
    yield from (preset.values for preset in panel.presets)
    for control in panel.controls:
        visible = {control.when[0]: min(control.when[1])} if control.when else {}
        yield from (visible | {control.key: value} for value in control.get_extremes())
    for index in (0, -1):
        yield {control.key: control.get_extremes()[index] for control in panel.controls}
    rng = random.Random(0)
    for _ in range(2):
        yield {control.key: rng.choice(control.get_extremes()) for control in panel.controls}


@pytest.mark.parametrize("path", PAGES)
def test_page_renders_valid_output_at_control_extremes(path, run_page):
    _, panels = run_page(PAGES[path])
    assert panels
    for panel in panels:
        to_json(panel.serialize())
        for values in generate_test_values(panel):
            payload = re.sub(r'base64,[^"]*', "", to_json(render_frame(panel, values)))
            assert not re.search(r"[ >(\"]-?(nan|inf)[ %<,)\"]", payload), values
            assert set(re.findall(r'"\./([\w-]+)', payload)) <= set(PAGES)
