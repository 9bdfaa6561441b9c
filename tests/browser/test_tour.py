"""The tour in Chromium, on a laptop and on a phone."""

import itertools

import pytest
from playwright.sync_api import expect

from ecpc_ui.views.tour.slides import SLIDES
from tests.support.browser import LAPTOP, PHONE, open_page, wait_until_idle

OVERFLOW = "node => node.scrollHeight - node.clientHeight"


@pytest.mark.parametrize("device", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_keys_advance_through_slides_that_fit_screen(app, new_page, device):
    page = open_page(new_page(**device), f"{app.url}/tour")
    for (title, _), key in zip(SLIDES.values(), itertools.cycle(["Space", "ArrowDown", "ArrowRight", "PageDown"])):
        expect(page.get_by_role("heading", name=title)).to_be_visible()
        wait_until_idle(page)
        assert page.get_by_test_id("stMain").evaluate(OVERFLOW) <= 0, title
        assert page.locator(".view").evaluate(OVERFLOW) <= 0, title
        expect(page.locator(".tools")).to_be_in_viewport(ratio=1)
        page.keyboard.press(key)


@pytest.mark.parametrize("device", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_last_slide_links_to_playground_and_back_to_first_slide(app, new_page, device):
    page = open_page(new_page(**device), f"{app.url}/tour?step=cost")
    page.get_by_role("link", name="draw a digit").click()
    page.get_by_role("link", name="five-minute tour", exact=True).click()
    expect(page.get_by_role("heading", name=SLIDES["guess"][0])).to_be_visible()


@pytest.mark.parametrize("key", ["Space", "ArrowDown"])
def test_keys_advance_slides_after_opening_tour_from_menu(app, new_page, key):
    page = open_page(new_page(**LAPTOP), f"{app.url}/glossary")
    for _ in range(2):  # the second time, the tour is already open
        page.get_by_role("button", name="Present").click()
        page.locator("a:visible", has_text="Five-minute tour").click()
        page.get_by_role("button", name=SLIDES["guess"][0]).click(trial=True)
        wait_until_idle(page)
        current = int(page.locator(".steps [aria-current=step]").inner_text())
        for step in (1, 2):
            page.keyboard.press(key)
            expect(page.locator(".steps [aria-current=step]")).to_have_text(str(current + step))
        expect(page.locator("a:visible", has_text="Invite the class")).to_have_count(0)
