"""The interactive components in Chromium, on a dedicated test app."""

import io
import sys

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import PHONE, open_page, run_app, swipe_element, wait_until_idle
from tests.support.components_app import MAX_UPLOAD_BYTES, SOURCE

APP_COMMAND = [sys.executable, "-m", "tests.support.components_app"]
FLOAT_RANGE, INTEGER_RANGE = {"low": -5, "high": 2e6, "whole": False}, {"low": 0, "high": 5000, "whole": True}


@pytest.fixture(scope="module")
def components_app():
    with run_app(APP_COMMAND) as process:
        yield process


@pytest.fixture
def view(components_app, page):
    """The view of the uploads page."""
    return open_page(page, components_app.url).get_by_test_id("view")


@pytest.fixture
def charts_page(components_app, new_page):
    return open_page(new_page(permissions=["clipboard-read"]), f"{components_app.url}/charts")


@pytest.fixture
def phone_page(components_app, new_page):
    return open_page(new_page(**PHONE), f"{components_app.url}/charts")


@pytest.fixture(scope="module")
def call_numbers_js(components_app, browser):
    page = open_page(browser.new_page(), f"{components_app.url}/charts")
    url = page.evaluate("performance.getEntries().find(({name}) => name.endsWith('/numbers.js')).name")
    script = "async ([url, name, args]) => (await import(url))[name](...args)"
    yield lambda name, *arguments: page.evaluate(script, [url, name, arguments])
    page.close()


def upload_files(page, **files):
    payloads = [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files.items()]
    page.get_by_test_id("files-upload").set_input_files(payloads)
    wait_until_idle(page)


def enter_value(page, key, text):
    page.get_by_test_id(f"{key}-entry").fill(text)
    page.keyboard.press("Enter")


def leave_and_return(page):
    page.get_by_role("link", name="Charts").last.click()
    expect(page.get_by_test_id("alpha-entry")).to_have_value("0.05")
    page.get_by_role("link", name="Uploads").last.click()


def request_deletion(page, dialog_button):
    page.get_by_role("button", name="Delete my data now").click()
    page.get_by_role("dialog").get_by_role("button", name=dialog_button).click()


def test_hide_directive_applies_to_one_frame(page, view):
    expect(page.get_by_test_id("alpha-slider")).to_be_hidden()
    upload_files(page, first=b"one")
    expect(page.get_by_test_id("alpha-slider")).to_be_visible()


def test_upload_errors_are_listed_by_file_name(page, view):
    upload_files(page, first=b"one", worse=b"bad", huge=bytes(MAX_UPLOAD_BYTES + 1), second=b"two")
    expect(view.locator(".drop .problem li")).to_have_text(
        ["huge: It is larger than the limit of 2 MB.", "worse: It is <b>bad</b>."]
    )


def test_download_contains_only_accepted_uploads(page, view):
    upload_files(page, first=b"one ", worse=b"bad", huge=bytes(MAX_UPLOAD_BYTES + 1), second=b"two")
    expect(view.locator(".files li")).to_have_count(2)
    with page.expect_download() as event:
        page.get_by_test_id("all").click()
    assert (event.value.suggested_filename, event.value.path().read_bytes()) == ("all.bin", b"one two")


def test_uploads_are_invisible_to_other_sessions(page, view, new_page):
    upload_files(page, first=b"one")
    expect(view.locator(".files li")).to_have_count(1)
    expect(open_page(new_page(), page.url).get_by_test_id("view")).to_contain_text("Nothing yet")


def test_remove_button_deletes_one_file(page, view):
    upload_files(page, **{"é 1/2%": b"one", "second": b"two"})
    page.get_by_role("button", name="Remove second").click()
    expect(view.locator(".files li span")).to_have_text(["é 1/2%"])


def test_data_deletion_requires_confirmation(page, view):
    upload_files(page, first=b"one")
    request_deletion(page, "Cancel")
    expect(view.locator(".files li")).to_have_count(1)
    request_deletion(page, "Delete")
    expect(view).to_contain_text("Nothing yet")
    expect(page.get_by_test_id("notice")).to_be_hidden()


def test_job_continues_after_navigation(page, view):
    upload_files(page, first=b"quiet")
    page.get_by_role("button", name="Start").click()
    leave_and_return(page)
    expect(view).to_contain_text("Result: QUIET")


def test_form_values_are_stored_on_server_and_not_in_url(components_app, page, view):
    upload_files(page, first=b"one")
    page.get_by_test_id("note-entry").press_sequentially("my note")
    page.get_by_test_id("file-menu").select_option("first")
    enter_value(page, "seed", "1,000")
    leave_and_return(page)
    expect(view).to_contain_text("Entries: ['my note', 'first', 1000]")
    assert "?" not in page.url
    open_page(page, components_app.url)
    expect(view).to_contain_text("Entries: ['my note', 'first', 1000]")
    expect(page.get_by_test_id("note-entry")).to_have_value("my note")


def test_only_persistent_controls_survive_navigation_until_reload(components_app, page, view):
    upload_files(page, first=b"one")
    enter_value(page, "cost", "2,5")
    enter_value(page, "alpha", "0,2")
    leave_and_return(page)
    expect(page.get_by_test_id("alpha-entry")).to_have_value("0.01")
    expect(page).to_have_url(f"{components_app.url}/?cost=2.5")
    expect(open_page(page, components_app.url).get_by_test_id("cost-entry")).to_have_value("5")


def test_number_parser_accepts_locale_formats(call_numbers_js):
    cases = {"2,5": 2.5, "0,001": 0.001, "1.000,5": 1000.5, "1,000.5": 1000.5, "1 000": 1000, "1,000,000": 1e6}
    for text, expected in (cases | {"1e-3": 0.001, "−2": -2, ",5": 0.5, "1.50": 1.5}).items():
        assert call_numbers_js("read", text, FLOAT_RANGE) == {"value": expected}, text


@pytest.mark.parametrize("text", ["1,500", "1.500"])
def test_number_parser_rejects_ambiguous_separator(call_numbers_js, text):
    assert call_numbers_js("read", text, FLOAT_RANGE) == {"problem": "That could be 1.5 or 1500. Type one of those."}


@pytest.mark.parametrize(
    ("text", "limits", "expected"),
    [("1,500", FLOAT_RANGE | {"high": 10}, 1.5), ("1,500", INTEGER_RANGE, 1500), ("1.500", INTEGER_RANGE, 1500)],
)
def test_number_parser_disambiguates_separator_by_range(call_numbers_js, text, limits, expected):
    assert call_numbers_js("read", text, limits) == {"value": expected}


@pytest.mark.parametrize("text", ["", "2,5", "2 5", "1,2,3", "0x10", "many"])
def test_number_parser_rejects_invalid_integer(call_numbers_js, text):
    assert "Enter a whole number" in call_numbers_js("read", text, INTEGER_RANGE)["problem"]


def test_odds_are_formatted_as_frequencies(call_numbers_js):
    expected = {0.01: "1 in 100", 0.3: "3 in 10", 0.027: "27 in 1,000", 0.0001: "1 in 10,000", 0.0123: "about 1 in 81"}
    assert {rate: call_numbers_js("odds", rate) for rate in expected} == expected


def test_alpha_slider_displays_odds_and_marks(charts_page):
    expect(charts_page.get_by_test_id("alpha-odds")).to_have_text("1 in 20")
    expect(charts_page.locator(".marks i")).to_have_count(2)


def test_hover_value_is_not_rounded_like_ticks(charts_page):
    charts_page.locator(".scatterlayer .point").first.hover(force=True)
    expect(charts_page.locator(".hovertext")).to_contain_text("99.9%")


def test_saved_chart_image_includes_title(charts_page):
    charts_page.locator(".scatterlayer .point").first.hover(force=True)
    with charts_page.expect_download() as event:
        charts_page.get_by_role("button", name="Save as an image").click()
    image = Image.open(io.BytesIO(event.value.path().read_bytes())).convert("L")
    assert event.value.suggested_filename == "a-chart.png"
    assert image.crop((0, 0, 300, 100)).getextrema()[0] < 80


def test_copy_button_writes_code_to_clipboard(charts_page):
    charts_page.get_by_role("button", name="Copy").click()
    assert charts_page.evaluate("navigator.clipboard.readText()").strip() == SOURCE


def test_thumbnail_sets_private_control_without_changing_url(charts_page):
    charts_page.locator("button.tile").click()
    expect(charts_page.get_by_test_id("secret-entry")).to_have_value("chosen")
    enter_value(charts_page, "n", "7")
    charts_page.wait_for_url("**/charts?n=7")


def test_play_stops_at_slider_maximum(charts_page):
    charts_page.get_by_role("button", name="Play").click()
    charts_page.wait_for_url("**/charts?epoch=12")
    expect(charts_page.get_by_test_id("epoch-play")).to_have_text("Play")


def test_phone_control_panel_does_not_cover_chart(phone_page):
    chart_box, panel_box = (phone_page.locator(selector).bounding_box() for selector in (".chart", ".tools"))
    assert chart_box["y"] + chart_box["height"] <= panel_box["y"] + 1


def test_tap_on_chart_adds_one_point(phone_page):
    phone_page.locator(".plot").tap()
    expect(phone_page.locator(".tools")).to_contain_text("Points: 1")


def test_phone_controls_stay_in_place_when_hint_disappears(phone_page):
    slider = phone_page.get_by_test_id("n-slider")
    phone_page.get_by_role("button", name="A few").tap()
    expect(phone_page.locator(".hint")).to_be_visible()
    phone_page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 300)")
    for control in phone_page.locator(".tools .control").all():
        expect(control).to_be_in_viewport(ratio=0.99)
    initial_box = slider.bounding_box()
    swipe_element(phone_page, slider, 0.1, dx=initial_box["width"] * 0.6)
    assert int(phone_page.get_by_test_id("n-entry").input_value()) > 2500
    expect(phone_page.locator(".hint")).to_be_hidden()
    assert slider.bounding_box() == initial_box


def test_slider_distinguishes_vertical_swipe_from_tap(phone_page):
    main, slider, entry = (phone_page.get_by_test_id(name) for name in ("stMain", "n-slider", "n-entry"))
    main.evaluate("main => main.scrollTo(0, 300)")
    swipe_element(phone_page, slider, 0.1, dx=slider.bounding_box()["width"] * 0.6)
    value = entry.input_value()
    for start in (0.2, 0.7):
        scroll_top = main.evaluate("main => main.scrollTop")
        swipe_element(phone_page, slider, start, dx=12, dy=-120)
        assert main.evaluate("main => main.scrollTop") > scroll_top + 50
        assert entry.input_value() == value
    phone_page.wait_for_timeout(500)
    slider.tap(position={"x": 3, "y": 15})
    expect(entry).to_have_value("1")


def test_panel_recovers_from_connection_loss_without_data_loss(page, view):
    upload_files(page, retained=b"retained")
    page.context.set_offline(True)
    expect(page.get_by_test_id("status")).to_contain_text("out of date")
    expect(view).to_have_css("opacity", "0.3")
    page.context.set_offline(False)
    expect(page.get_by_test_id("panel")).to_have_attribute("data-status", "live")
    expect(view).to_contain_text("retained")
    expect(page.get_by_test_id("notice")).to_be_hidden()


def test_panel_reports_data_loss_after_server_restart(page):
    view, panel, notice = (page.get_by_test_id(name) for name in ("view", "panel", "notice"))
    with run_app(APP_COMMAND) as first_server:
        upload_files(open_page(page, f"{first_server.url}/?alpha=0.2"), first=b"one")
        expect(view.locator(".files li")).to_have_count(1)
    expect(panel).to_have_attribute("data-status", "offline")
    with run_app(APP_COMMAND, first_server.port):
        expect(panel).to_have_attribute("data-status", "live", timeout=90_000)
        expect(notice).to_contain_text("no longer on the server")
        expect(view).to_contain_text("Nothing yet")
        expect(view).to_have_css("opacity", "1")
        assert "alpha=0.2" in page.url
