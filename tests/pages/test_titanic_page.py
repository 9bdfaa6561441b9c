import pytest

from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.components.serialization import to_json
from ecpc_ui.site import PAGES


def render_json(panel, **values):
    state, invalid_keys = panel.parse_state(panel.format_values(values))
    assert not invalid_keys
    return to_json(serialize_blocks(panel.render(state)))


@pytest.fixture
def panel(run_page):
    return run_page(PAGES["titanic"])[1][0]


def test_default_passenger_survives(panel):
    assert "It is “survived”" in render_json(panel)


def test_presets_match_their_hints(panel):
    sentences = ["It is “died”", "No label can be ruled out", "Unfamiliar"]
    for preset, expected in zip(panel.presets, sentences, strict=True):
        assert expected in render_json(panel, **preset.values)


def test_small_alpha_shows_calibration_shortfall(panel):
    assert "999 calibration examples are needed" in render_json(panel, alpha=0.001)


@pytest.mark.parametrize("passenger", [{"fare": 7.25}, {"fare": 0}, {"fare": 512.3292}, {"age": 0.42}])
def test_controls_accept_fares_and_ages_from_dataset(panel, passenger):
    assert render_json(panel, **passenger) != render_json(panel)
