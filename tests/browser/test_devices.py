"""The app in other browsers, without recent JavaScript features or storage, and inside an iframe."""

import json
import os
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.support import other_browsers
from tests.support.browser import open_page, wait_until_idle

# Reads the prediction set, changes the rotation, and navigates to a page with a chart.
SMOKE_SCRIPT = """(async () => {
  const find = (id) => document.querySelector(`[data-testid="${id}"]`);
  const waitUntil = async (condition) => {
    while (!condition()) await new Promise((resolve) => setTimeout(resolve, 50));
    return condition();
  };
  const labels = await waitUntil(() => find("prediction-set")?.dataset.labels);
  const { revision } = find("prediction-set").dataset;
  Object.assign(find("rotation-slider"), { value: 90 }).dispatchEvent(new Event("input"));
  await waitUntil(() => find("prediction-set").dataset.revision !== revision);
  await waitUntil(() => location.search.includes("rotation=90"));
  const track = getComputedStyle(find("rotation-slider")).backgroundImage;
  history.pushState({}, "", "./guarantee");
  dispatchEvent(new PopStateEvent("popstate"));
  const chart = await waitUntil(() => document.querySelector(".plot .main-svg"));
  return JSON.stringify({ labels, track, chartHeight: chart.getBoundingClientRect().height });
})()"""

# Removes the features that Safari 16.4 lacks and that Streamlit, Plotly or our scripts might use.
SAFARI_16_SCRIPT = """
  const iterators = Object.getPrototypeOf(Object.getPrototypeOf([].keys()));
  const unsupported = [
    [iterators, "toArray map filter forEach find some every reduce flatMap take drop"],
    [Set.prototype, "union intersection difference symmetricDifference isSubsetOf isSupersetOf isDisjointFrom"],
    [window, "Iterator requestIdleCallback"], [Promise, "withResolvers try"], [Object, "groupBy"], [Map, "groupBy"],
    [AbortSignal, "any"], [URL, "canParse parse"], [URLSearchParams.prototype, "size"], [RegExp, "escape"],
    [Element.prototype, "checkVisibility"], [String.prototype, "isWellFormed toWellFormed"],
    [HTMLElement.prototype, "popover showPopover"],
  ];
  for (const [owner, names] of unsupported) for (const name of names.split(" ")) delete owner[name];
  const withoutV = (Native, [pattern, flags]) => new Native(pattern, flags?.includes("v") ? "no such flag" : flags);
  window.RegExp = new Proxy(RegExp, { construct: withoutV, apply: (Native, _, args) => withoutV(Native, args) });
"""
BLOCK_STORAGE_SCRIPT = """
  for (const name of ["localStorage", "sessionStorage"]) {
    Object.defineProperty(window, name, { configurable: true, get() { throw new DOMException("", "SecurityError"); } });
  }
"""
SEVEN_QUERY = "?source=mnist&digit=0"


def assert_smoke_result(report):
    result = json.loads(report)
    assert result["labels"] == "7"
    assert "gradient" in result["track"]
    assert result["chartHeight"] > 100


@pytest.mark.parametrize("name", other_browsers.PROGRAMS)
def test_app_works_in_other_browser(name, app):
    missing = [program for program in other_browsers.PROGRAMS[name] if not shutil.which(program)]
    if missing and not os.environ.get("CI"):
        pytest.skip(f"{missing[0]} is not installed")
    with getattr(other_browsers, f"launch_{name}")() as evaluate:
        assert_smoke_result(evaluate(f"{app.url}/{SEVEN_QUERY}", SMOKE_SCRIPT))


def test_app_works_without_recent_javascript_or_storage(app, page):
    page.add_init_script(SAFARI_16_SCRIPT + BLOCK_STORAGE_SCRIPT)
    assert_smoke_result(open_page(page, f"{app.url}/{SEVEN_QUERY}").evaluate(SMOKE_SCRIPT))


def test_failed_panel_script_shows_alert(app, page):
    page.route("**/mount.js", lambda route: route.abort())
    page.goto(app.url)
    expect(page.get_by_role("alert")).to_contain_text("could not be loaded")


def test_failed_streamlit_script_shows_alert(app, page):
    page.route(re.compile(r"/static/js/index\."), lambda route: route.abort())
    page.goto(app.url)
    expect(page.get_by_role("alert")).to_contain_text("could not start")


def test_iframe_host_receives_query_parameters(app, page):
    page.goto(f"{app.url}/_stcore/health")
    page.evaluate(
        """addEventListener("message", ({ data }) => data.type === "SET_QUERY_PARAM" && (window.hostMessage = data))"""
    )
    page.evaluate("""document.body.innerHTML = '<iframe src="/guarantee" width="1200" height="700"></iframe>'""")
    frame = page.locator("iframe").element_handle().content_frame()
    wait_until_idle(frame)
    frame.get_by_test_id("alpha-entry").fill("0.25")
    page.keyboard.press("Enter")
    page.wait_for_function("window.hostMessage?.stCommVersion === 1 && hostMessage.queryParams.includes('alpha=0.25')")
