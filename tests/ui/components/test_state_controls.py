import pytest

from ecpc_ui.components.controls import Choice, Slider, Toggle
from ecpc_ui.components.panel import Panel
from ecpc_ui.components.state import State


class BaseState(State):
    n = Slider("Sample size", 100, 1, 500)
    smoothed = Toggle("Smooth", False)


class PageState(BaseState):
    method = Choice("Method", "aps", {"aps": "APS", "hinge": "Hinge"})


PANEL = Panel(PageState, lambda _: [])


def test_controls_are_keyed_by_attribute_name_in_declaration_order():
    assert [control.key for control in PageState.get_controls()] == ["n", "smoothed", "method"]


def test_unset_value_is_default():
    assert PageState().n == 100


def test_parsed_state_holds_only_control_values():
    state, _ = PANEL.parse_state({"n": "20", "smoothed": "1", "unknown": "1"})
    assert vars(state) == {"n": 20, "smoothed": True, "method": "aps"}


def test_invalid_value_is_reported_and_falls_back_to_default():
    state, invalid_keys = PANEL.parse_state({"n": "501"})
    assert (state.n, invalid_keys) == (100, ["n"])


def test_undeclared_attribute_raises():
    with pytest.raises(AttributeError, match="aplha"):
        _ = PageState().aplha
