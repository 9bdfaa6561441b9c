"""Time each page's load or slowest control, or each command.

python -m benchmarks.pages [opening | controls | commands] [PAGE...]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from benchmarks.browser import start_stopwatch
from benchmarks.timing import print_table
from ecpc_core.digits.datasets import mnist_test
from ecpc_core.locations import DATA
from ecpc_ui.site import LESSONS, PAGES, build_url
from tests.support.browser import IDLE_SELECTOR, LAPTOP, launch_chromium, open_page, run_app

# Navigates client-side, like a menu click. Resolves after the new page's first response is painted.
NAVIGATE_SCRIPT = """([href, ready]) => new Promise((resolve, reject) => {
  const start = performance.now();
  setTimeout(() => reject(new Error(`${href} did not open`)), 30000);
  history.pushState({}, "", href);
  dispatchEvent(new PopStateEvent("popstate"));
  const check = () => document.querySelector(ready.replace("PATH", location.pathname))
    ? setTimeout(() => resolve(performance.now() - start)) : requestAnimationFrame(check);
  requestAnimationFrame(check);
})"""
READY_SELECTOR = f'{IDLE_SELECTOR}[data-path="PATH"]'
# Resolves after the response to the last input is painted and timed.
WAIT_FOR_PAINT_SCRIPT = """(settled) => new Promise((resolve) => {
  const check = () => document.querySelector(settled) ? setTimeout(resolve, 20) : requestAnimationFrame(check);
  requestAnimationFrame(check);
}).then(() => (stopwatch.began = null))"""
# Sets a control to the given fraction of its range, or selects its next option.
MOVE_CONTROL_SCRIPT = """(node, share) => {
  const [range, menu] = [node.querySelector("[type=range]"), node.querySelector("select")];
  const radios = [...node.querySelectorAll("[type=radio]")];
  if (range) range.value = +range.min + share * (range.max - range.min);
  if (menu) menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
  if (range || menu) return (range ?? menu).dispatchEvent(new Event(range ? "input" : "change", { bubbles: true }));
  const next = radios[(radios.findIndex((radio) => radio.checked) + 1) % radios.length];
  (next ?? node.querySelector(".primary") ?? node.querySelector("[type=checkbox], button")).click();
}"""


def build_page_url(path):
    """Return the URL to time. Lessons use free play, in which all charts are rendered."""
    if PAGES[path] in LESSONS:
        return build_url(path, step="free")
    return build_url(path, source="mnist") if path == "playground" else build_url(path)


def find_slowest_control(app, page, path):
    """Return a row for the control with the highest median input-to-paint time. Slider values are never repeated."""
    medians, url = {}, build_page_url(path)
    page.evaluate(NAVIGATE_SCRIPT, [url, READY_SELECTOR])
    for key in page.locator("[data-control]:visible").evaluate_all("all => all.map((node) => node.dataset.control)"):
        start_stopwatch(page, '[data-testid="panel"]', ["input", "change", "click"])
        for fraction in (0.3, 0.6, 0.9):
            page.locator(f'[data-control="{key}"]').evaluate(MOVE_CONTROL_SCRIPT, fraction)
            page.evaluate(WAIT_FOR_PAINT_SCRIPT, IDLE_SELECTOR)
        if times := page.evaluate("stopwatch.times"):
            medians[key] = statistics.median(times)
        page.evaluate(NAVIGATE_SCRIPT, [url, READY_SELECTOR])
        page.evaluate(WAIT_FOR_PAINT_SCRIPT, IDLE_SELECTOR)
    key = max(medians, key=medians.get, default=None)
    return [PAGES[path].menu_title, f"{key}, {medians[key]:.0f} ms" if key else "none"]


def measure_load_times(app, page, path):
    times, target = [], build_page_url(path)
    for _ in range(2):
        page.evaluate(NAVIGATE_SCRIPT, [build_url("course" if path == "invite" else "invite"), READY_SELECTOR])
        times.append(page.evaluate(NAVIGATE_SCRIPT, [target, READY_SELECTOR]) / 1000)
    start = time.perf_counter()
    page.goto(app.url + target.removeprefix("."), wait_until="commit")
    page.wait_for_function("ready => document.querySelector(ready)", arg=IDLE_SELECTOR)
    return [PAGES[path].menu_title, *(f"{seconds:.2f} s" for seconds in (*times, time.perf_counter() - start))]


def time_pages(measure, columns, paths):
    with run_app() as app, launch_chromium() as browser:
        page = open_page(browser.new_page(**LAPTOP), f"{app.url}/titanic")
        print_table(["Page", *columns], (measure(app, page, path) for path in paths))


def time_commands():
    with tempfile.TemporaryDirectory() as directory:
        Image.fromarray(mnist_test().pixels[0]).resize((1000, 1000)).save(Path(directory, "digit.png"))
        Path(directory, "titanic.csv").write_bytes((DATA / "titanic.csv").read_bytes())
        rows = [f"{label},{0.2 + 0.6 * label:g},{0.8 - 0.6 * label:g}" for label in (0, 1) * 5000]
        Path(directory, "predictions.csv").write_text("\n".join(["label,1,0", *rows]))
        timings = []
        for command in (
            "--help",
            "evaluate mnist --alpha 0.01",
            "predict digit.png",
            "calibrate predictions.csv --label label --alpha 0.1",
            "train titanic.csv --target Survived --out model",
            "predict titanic.csv --model model",
            "reproduce",
        ):
            start = time.perf_counter()
            arguments = [sys.executable, "-m", "ecpc_cli", *command.split()]
            subprocess.run(arguments, cwd=directory, check=True, capture_output=True)
            timings.append([f"`ecpc {command}`", f"{time.perf_counter() - start:.2f} s"])
    print_table(["Command", "Time"], timings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="opening", choices=["opening", "controls", "commands"])
    parser.add_argument("pages", nargs="*", default=list(PAGES))
    arguments = parser.parse_args()
    if arguments.part == "opening":
        time_pages(measure_load_times, ["First visit", "From the menu", "From a link"], arguments.pages)
    elif arguments.part == "controls":
        time_pages(find_slowest_control, ["Slowest control"], arguments.pages)
    else:
        time_commands()
