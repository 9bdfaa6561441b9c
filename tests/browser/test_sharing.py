"""The share button, and pages embedded in another site."""

from playwright.sync_api import expect

from tests.support.browser import PHONE, open_page, wait_until_idle
from tests.support.proxy import run_proxy

PLAIN_HTTP_SCRIPT = """
  Object.defineProperty(navigator, "clipboard", { value: undefined });
  addEventListener("copy", () => (window.copiedText = getSelection().toString().trim()));
"""


def test_share_button_copies_current_link_without_clipboard_api(app, page):
    page.add_init_script(PLAIN_HTTP_SCRIPT)
    open_page(page, f"{app.url}/titanic?embed=true").get_by_test_id("alpha-entry").fill("0.25")
    page.keyboard.press("Enter")
    page.get_by_test_id("share").click()
    expect(page.get_by_test_id("share")).to_have_text("Link copied")
    assert page.evaluate("copiedText") == f"{app.url}/titanic?alpha=0.25"


def test_share_button_opens_share_sheet_on_phone(app, new_page):
    page = new_page(**PHONE)
    page.add_init_script("navigator.share = async (data) => { window.sharedData = data; }")
    open_page(page, f"{app.url}/glossary").get_by_test_id("share").tap()
    assert page.evaluate("sharedData") == {"title": "Glossary · ECPC", "url": f"{app.url}/glossary"}


def test_embedded_page_stays_embedded_in_cross_origin_iframe(app, page):
    with run_proxy(app, megabits_per_second=1000) as host_site:
        page.goto(f"{host_site.url}/_stcore/health")
    markup = f'<iframe src="{app.url}/?embed=true" width="1300" height="700"></iframe>'
    page.evaluate("markup => document.body.innerHTML = markup", markup)
    frame = page.locator("iframe").element_handle().content_frame()
    wait_until_idle(frame)
    frame.get_by_test_id("alpha-entry").fill("0.25")
    page.keyboard.press("Enter")
    frame.wait_for_function("location.search.includes('alpha=0.25') && location.search.includes('embed=true')")
    frame.locator('.ecpc a[href^="./tour"]').first.click()
    frame.wait_for_selector('[data-testid="panel"][data-path="/tour"]')
    assert "embed=true" in frame.evaluate("location.search")
    expect(frame.get_by_text("Explore", exact=True)).to_have_count(0)
