"""Training on a table and querying the model, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_page
from tests.support.checked_pages import open_page_factory


@pytest.fixture(scope="module")
def trained_page(app, browser):
    """A page that was reloaded while it trained on the example."""
    with open_page_factory(browser) as create_page:
        page = open_page(create_page(), f"{app.url}/your-data?part=Train+on+a+labelled+table")
        page.get_by_role("button", name="Try the example").click()
        expect(page.get_by_role("button", name="Stop training")).to_be_visible()
        page.reload()
        expect(page.get_by_test_id("result")).to_be_visible(timeout=180_000)
        yield page


@pytest.fixture
def row_page(trained_page):
    trained_page.get_by_role("button", name="One row").click()
    trained_page.get_by_label("Age", exact=True).fill("400")
    trained_page.keyboard.press("Enter")
    expect(trained_page.get_by_test_id("view")).to_contain_text("Far from the training data: Age")
    return trained_page


def test_training_survives_reload(trained_page):
    expect(trained_page.get_by_test_id("result")).to_have_text("Results for passengers.csv")


def test_entered_row_gets_prediction_set(row_page):
    expect(row_page.get_by_test_id("prediction-set")).to_be_visible()


def test_entered_row_survives_visit_to_choose_alpha(row_page):
    row_page.get_by_role("link", name="what they mean in cases and cost").click()
    expect(row_page.get_by_test_id("recommendation")).to_contain_text("held-out cases")
    row_page.go_back()
    expect(row_page.get_by_label("Age", exact=True)).to_have_value("400")


def test_cancelled_replacement_preserves_entered_row(row_page):
    row_page.get_by_role("button", name="Try the example").click()
    row_page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    expect(row_page.get_by_label("Age", exact=True)).to_have_value("400")
