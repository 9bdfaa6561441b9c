"""The paper's page in Chromium."""

from playwright.sync_api import expect

from ecpc_core.experiments.results import load_metrics
from ecpc_core.models.pretrained import load_pretrained
from tests.support.browser import LAPTOP, open_page


def test_empty_set_image_opens_playground_with_same_set_and_coverage(app, new_page):
    page = open_page(new_page(**LAPTOP), f"{app.url}/paper?part=digits")
    page.locator("table").last.get_by_role("link").first.click()
    expect(page.get_by_test_id("prediction-set")).to_contain_text("I don't know")
    expect(page.get_by_test_id("measured")).to_contain_text(f"{load_metrics('mnist-lenet', 'test')['coverage']:.2%}")
    page.get_by_text("Random", exact=True).click()
    expect(page.get_by_test_id("measured")).to_contain_text(
        f"{load_pretrained('mnist-paper').test_profile.get_metrics(0.01).coverage:.2%}"
    )
