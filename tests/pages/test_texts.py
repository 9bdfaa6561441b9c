"""The "Your texts" page, driven without a browser."""

import huggingface_hub
import pytest

from ecpc_core.models.checkpoints import save_predictor_zip
from ecpc_core.models.pretrained import load_pretrained
from ecpc_core.texts import example
from ecpc_ui.components.actions import lookup_action
from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.components.serialization import to_json
from ecpc_ui.components.state import SessionData
from ecpc_ui.site import PAGES
from ecpc_ui.views.session_models import TEXT_MODEL_KEY, find_session_model
from ecpc_ui.views.texts.session import TextSession
from tests.support.texts import make_text_table


@pytest.fixture
def session_data():
    return SessionData()


@pytest.fixture
def render_page(run_page, session_data):
    (panel,) = run_page(PAGES["texts"])[1]
    return lambda **values: panel.render(panel.parse_state(panel.format_values(values), session_data)[0])


def serialize_text(blocks):
    return to_json(serialize_blocks(blocks))


def test_stored_examples_need_no_encoder(render_page, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", None)
    assert "“card not working” or “declined card payment”" in serialize_text(render_page())
    assert "Unfamiliar input" in serialize_text(render_page(text=example.UNRELATED_TEXT))
    assert lookup_action(render_page(text="Something new"), "Download the encoder")


def test_long_text_is_reported_as_cut(render_page):
    example_text = "my card " * 200
    load_pretrained(example.NAME).logits([example_text])  # downloads the encoder
    assert "This text is cut" in serialize_text(render_page(text=example_text))


def test_uploaded_table_trains_model_and_stays_text(render_page, session_data):
    table = "<img src=x> " + make_text_table(20)
    lookup_action(render_page(source="own"), "texts").on_upload("inbox.csv", table.to_csv(index=False).encode())
    lookup_action(render_page(source="own"), "Train").on_click()
    assert session_data.find(TextSession).job.wait(120)
    assert len(find_session_model(session_data, TEXT_MODEL_KEY)[0].predictor.classes) == 3
    for view in ("coverage", "texts", "labels", "batch"):
        blocks = serialize_blocks(render_page(source="own", view=view, cases="all"))
        assert not any("<img" in block.get("html", "") for block in blocks)


def test_saved_model_opens(render_page):
    content = save_predictor_zip(load_pretrained(example.NAME))
    lookup_action(render_page(source="own"), "texts").on_upload("text-model.zip", content)
    assert "text-field" in serialize_text(render_page(source="own"))
