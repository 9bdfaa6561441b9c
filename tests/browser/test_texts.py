"""The "Your texts" page in a browser."""

import pytest
from playwright.sync_api import expect

from ecpc_core.texts.encoder import ENGLISH
from tests.support.browser import open_page


@pytest.fixture
def example_page(app, page):
    ENGLISH.fetch_files()
    return open_page(page, f"{app.url}/texts")


def test_set_follows_typing(example_page):
    example_page.get_by_test_id("text-input").fill("I want to change my PIN")
    expect(example_page.get_by_test_id("prediction-set")).to_have_attribute("data-labels", "change_pin")


def test_typed_text_is_in_no_url(example_page):
    example_page.get_by_test_id("text-input").fill("secret")
    with example_page.expect_request("**/live/download/**") as request:
        example_page.get_by_role("button", name="Report").click()
    assert "secret" not in request.value.url + example_page.url
