"""Cross-page behavior in Chromium: URLs, navigation, phones, accessibility and themes."""

import subprocess
import sys

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from ecpc_core.locations import ROOT
from ecpc_ui.site import LESSONS, PAGES, build_url
from tests.support.browser import IDLE_SELECTOR, PHONE, open_page, run_app, swipe_element

# All lessons share one layout, so only the first is checked in the dark theme.
DEVICES = {
    "phone-light": (PHONE, list(PAGES)),
    "laptop-dark": ({"color_scheme": "dark"}, [p for p, page in PAGES.items() if page not in LESSONS[1:]]),
}


def navigate_to(page, path, **values):
    """Navigate within the app, which is much faster than a full page load."""
    address = build_url(path, **values)
    page.evaluate("to => { history.pushState({}, '', to); dispatchEvent(new PopStateEvent('popstate')); }", address)
    page.wait_for_selector(f'{IDLE_SELECTOR}[data-path="{address.partition("?")[0][1:]}"]', timeout=90_000)


def choose_from_menu(page, section, title):
    page.get_by_test_id("stHeader").get_by_text(section).click()
    page.get_by_test_id("stTopNavPopover").get_by_text(title, exact=True).click()


def find_axe_violations(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    # Contrast is final only after the fade-in transition of a delayed frame has ended.
    page.wait_for_function("!document.getAnimations().some((animation) => animation instanceof CSSTransition)")
    violations = page.evaluate("axe.run('.ecpc', { resultTypes: ['violations'] }).then(({ violations }) => violations)")
    return [
        (rule["id"], rule["nodes"][0]["html"][:200]) for rule in violations if rule["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize("device", DEVICES)
def test_every_page_passes_layout_and_accessibility_audit(device, app, new_page):
    options, paths = DEVICES[device]
    page, errors = open_page(new_page(**options), f"{app.url}/invite"), []
    for path in paths:
        navigate_to(page, path)
        if page.locator('[data-failed="true"], [data-testid="notice"]:not(:empty)').count():
            errors.append((path, "error is displayed"))
        if page.get_by_test_id("stMain").evaluate("main => main.scrollWidth > main.clientWidth"):
            errors.append((path, "horizontal overflow"))
        errors += [(path, *violation) for violation in find_axe_violations(page)]
    assert errors == []


def enter_alpha(page, text):
    page.get_by_test_id("alpha-entry").fill(text)
    page.keyboard.press("Enter")
    page.wait_for_url(f"**alpha={text}**")


def test_shared_url_restores_control_values(app, page, new_page):
    enter_alpha(open_page(page, f"{app.url}/p-values"), "0.0123")
    expect(open_page(new_page(), page.url).get_by_test_id("alpha-entry")).to_have_value("0.0123")


def test_back_button_restores_control_values(app, page):
    enter_alpha(open_page(page, f"{app.url}/p-values"), "0.0123")
    navigate_to(page, "guarantee")
    page.go_back()
    expect(page.get_by_test_id("alpha-entry")).to_have_value("0.0123")


def test_control_values_do_not_leak_between_pages(app, page):
    alpha = open_page(page, f"{app.url}/guarantee").get_by_test_id("alpha-entry")
    default = alpha.input_value()
    navigate_to(page, "p-values")
    enter_alpha(page, "0.0123")
    navigate_to(page, "guarantee")
    expect(alpha).to_have_value(default)
    page.go_back()
    expect(alpha).to_have_value("0.0123")
    choose_from_menu(page, "Explore", "Playground")
    expect(alpha).to_have_value("0.01")
    assert "alpha" not in page.url
    navigate_to(page, "p-values")
    expect(alpha).not_to_have_value("0.0123")


@pytest.mark.parametrize(("address", "key"), [("?source=mnist", "rotation"), ("guarantee?step=free", "alpha")])
def test_vertical_swipe_on_slider_scrolls_without_changing_value(app, new_page, address, key):
    page = open_page(new_page(**PHONE), f"{app.url}/{address}")
    slider, entry, main = (page.get_by_test_id(name) for name in (f"{key}-slider", f"{key}-entry", "stMain"))
    slider.scroll_into_view_if_needed()
    before = entry.input_value(), main.evaluate("main => main.scrollTop")
    swipe_element(page, slider, 0.7, dx=10, dy=150 if before[1] > 100 else -150)
    assert entry.input_value() == before[0]
    assert main.evaluate("main => main.scrollTop") != before[1]


def test_stress_thumbnail_opens_playground(app, page):
    open_page(page, f"{app.url}/stress-test?digit=4&alpha=0.02").locator("a.tile").nth(3).click()
    expect(page.get_by_test_id("rotation-entry")).to_have_value("90")
    expect(page.get_by_test_id("digit-entry")).to_have_value("4")
    expect(page.get_by_test_id("alpha-entry")).to_have_value("0.02")


def test_stress_chart_point_opens_playground(app, page):
    open_page(page, f"{app.url}/stress-test?digit=4&alpha=0.02")
    page.locator(".scatterlayer .point").nth(2).click(force=True)
    expect(page.get_by_test_id("rotation-entry")).to_have_value("30")


def test_invalid_url_parameters_fall_back_with_notice(app, page):
    open_page(page, f"{app.url}/?source=mnist&digit=0&alpha=nan&model=<b>x&drawing=%25%25&picture=AAAA&rotat=9")
    for name in ("could not be read", "alpha", "model", "drawing", "picture", "rotat"):
        expect(page.get_by_test_id("notice")).to_contain_text(name)
    expect(page.get_by_test_id("alpha-entry")).to_have_value("0.01")
    expect(page.get_by_test_id("prediction-set")).to_have_attribute("data-labels", "7")


@pytest.fixture(scope="module")
def base_path_app(tmp_path_factory):
    """A server started by ``streamlit run`` under /ecpc, with the URL that it printed as ``printed_url``."""
    settings = ["--server.headless=true", "--server.baseUrlPath=ecpc", "--server.port"]
    command = [sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py"), *settings]
    directory = tmp_path_factory.mktemp("cwd")
    with run_app(command, cwd=directory, stdout=subprocess.PIPE, text=True) as process, process.stdout:
        process.printed_url = next(line for line in process.stdout if "ECPC is at" in line).split()[3]
        yield process


def test_printed_url_includes_base_path(base_path_app):
    assert base_path_app.printed_url == f"{base_path_app.url}/ecpc/"


def test_deep_link_works_under_base_path(base_path_app, page):
    open_page(page, f"{base_path_app.printed_url}guarantee?alpha=0.12")
    expect(page.get_by_test_id("alpha-entry")).to_have_value("0.12")


def test_menu_works_under_base_path(base_path_app, page):
    choose_from_menu(open_page(page, f"{base_path_app.printed_url}guarantee"), "Explore", "Playground")
    expect(page.get_by_test_id("digit-canvas")).to_be_visible()
    page.wait_for_selector(IDLE_SELECTOR)


@pytest.mark.parametrize("path", ["/ecpc/playground", "/ecpc"])
def test_home_redirect_preserves_query_under_base_path(base_path_app, page, path):
    open_page(page, f"{base_path_app.url}{path}?source=mnist&digit=1")
    expect(page.get_by_test_id("prediction-set")).to_have_attribute("data-labels", "2")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_phone_menu_closes_after_navigation(app, new_page):
    page = open_page(new_page(**PHONE), app.url)
    page.get_by_test_id("stExpandSidebarButton").tap()
    page.get_by_test_id("stSidebar").get_by_text("Titanic").tap()
    expect(page.get_by_role("heading", name="Who survived")).to_be_visible()
    expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")


def test_colors_follow_theme_change(app, page):
    panel = open_page(page, f"{app.url}/invite").get_by_test_id("panel")
    expect(panel).to_have_css("color", "rgb(27, 33, 48)")
    page.emulate_media(color_scheme="dark")
    expect(panel).to_have_css("color", "rgb(233, 236, 242)")
