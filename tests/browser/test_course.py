"""Guided steps, learning paths and notebook downloads in Chromium."""

import json

from playwright.sync_api import expect

from tests.support.browser import PHONE, open_page, wait_until_idle


def click_next_step(page):
    page.get_by_test_id("next-step").click()
    wait_until_idle(page)


def test_steps_set_controls_and_highlight_target(app, page):
    open_page(page, f"{app.url}/p-values")
    expect(page.locator(".view .plot")).to_have_count(1)
    click_next_step(page)
    click_next_step(page)
    expect(page.get_by_test_id("alpha-entry")).to_have_value("0.1")
    expect(page.get_by_test_id("doubt-entry")).to_have_value("95")
    expect(page.locator("[data-pointed]")).to_contain_text("True-label p-values")


def test_step_url_reproduces_view(app, page, new_page):
    open_page(page, f"{app.url}/p-values")
    click_next_step(page)
    click_next_step(page)
    page.wait_for_url(lambda url: "step=3" in url and "doubt" not in url)

    receiver = open_page(new_page(), page.url)
    for test_id in ("step-text", "view"):
        assert receiver.get_by_test_id(test_id).inner_text() == page.get_by_test_id(test_id).inner_text()


def test_url_without_step_opens_its_values_in_free_play(app, page):
    open_page(page, f"{app.url}/venn-abers?boldness=0.4&lean=1.5")
    expect(page.get_by_test_id("temperature-entry")).to_have_value("2.5")
    expect(page.get_by_role("button", name="Free play")).to_have_attribute("aria-current", "step")
    expect(page.get_by_test_id("notice")).to_be_empty()


def test_next_link_opens_last_lesson_of_path_with_default_alpha(app, page):
    open_page(page, f"{app.url}/groups?path=short&alpha=0.001")
    page.get_by_role("link", name="Next →").click()
    expect(page.get_by_role("heading", name="You have finished: the essentials")).to_be_visible()
    expect(page.get_by_test_id("alpha-entry")).to_have_value("0.1")
    expect(page.get_by_role("link", name="Next →")).to_have_count(0)


def test_notebook_download_is_valid(app, page):
    open_page(page, f"{app.url}/evidence")
    with page.expect_download() as download:
        page.get_by_test_id("notebook-download").click()
    assert download.value.suggested_filename == "evidence.ipynb"
    assert json.loads(download.value.path().read_text(encoding="utf-8"))["nbformat"] == 4


def test_phone_shows_step_target_between_guide_and_controls(app, new_page):
    page = open_page(new_page(**PHONE), f"{app.url}/guarantee")
    for _ in range(3):
        click_next_step(page)
        guide, target, controls = (
            page.locator(selector).bounding_box() for selector in (".guide", "[data-pointed]", ".tools")
        )
        assert guide["y"] + guide["height"] <= target["y"] < target["y"] + target["height"] <= controls["y"] < 664
        expect(page.locator("[data-control]:visible")).to_have_count(1)
