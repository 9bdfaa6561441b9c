import pytest
from playwright.sync_api import expect

from tests.support.browser import launch_chromium, run_app
from tests.support.checked_pages import open_page_factory

# No test measures latency, so the timeout can be long.
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def app():
    with run_app() as process:
        yield process


@pytest.fixture(scope="session")
def browser():
    with launch_chromium() as launched:
        yield launched


@pytest.fixture
def new_page(browser):
    with open_page_factory(browser) as create_page:
        yield create_page


@pytest.fixture
def page(new_page):
    return new_page()
