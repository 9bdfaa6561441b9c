"""Time the playground against a stock Streamlit page, in a browser: python -m benchmarks.playground"""

import math
import statistics
import subprocess
import sys
import time
from itertools import count

import psutil

from benchmarks.browser import serve_stock_page, start_stopwatch
from benchmarks.timing import measure_median_seconds, print_table
from tests.support.browser import LAPTOP, launch_chromium, open_page, run_app

PREDICTION_SELECTOR = '[data-testid="prediction-set"]'
STOCK_PREDICTION_SELECTOR = '[data-testid="stText"]'
MOVE_COUNT, STOCK_MOVE_COUNT, LAUNCH_COUNT = 30, 12, 3
LEAD_IN_SECONDS = 0.3  # longer than a round trip, so that updates are arriving when counting starts


def create_slider_path(box):
    return lambda step: (box["x"] + box["width"] * (0.5 + 0.4 * math.sin(step / 9)), box["y"] + box["height"] / 2)


def create_canvas_path(box):
    def get_point(step):
        x, y = 0.5 + 0.25 * math.sin(step / 5), 0.5 + 0.35 * math.cos(step / 10)
        return box["x"] + box["width"] * x, box["y"] + box["height"] * y

    return get_point


def create_stock_path(page):
    box = page.get_by_test_id("stSlider").first.bounding_box()
    thumb = page.get_by_role("slider").first.bounding_box()
    return create_slider_path(box | {"y": thumb["y"], "height": thumb["height"]})


# Name, test ID and path factory of each gesture that needs the server.
GESTURES = (
    ("Drawing", "digit-canvas", create_canvas_path),
    ("Rotation", "rotation-slider", create_slider_path),
    ("Noise", "noise-slider", create_slider_path),
)


def measure_median_ms(page, selector, path, release_each=False, round_trip_ms=0):
    """Return the median latency of single moves. Stock Streamlit sends values on release, so it is timed from there."""
    page.mouse.move(*path(0))
    page.mouse.down()
    page.wait_for_timeout(500)
    start_stopwatch(page, selector, ["pointerup" if release_each else "pointermove"])
    for step in range(1, (STOCK_MOVE_COUNT if release_each else MOVE_COUNT) + 1):
        page.mouse.move(*path(step * 3 + 0.4))
        if release_each:
            page.mouse.up()
        # Jitter the delay, so that moves do not synchronize with the display refresh.
        page.wait_for_timeout((900 if release_each else 80) + round_trip_ms + step * 7 % 17)
        if release_each:
            page.mouse.down()
    page.mouse.up()
    return statistics.median(page.evaluate("stopwatch.times"))


def measure_update_rate(page, selector, path, seconds=2):
    """Return the updates per second during one continuous drag."""
    page.mouse.move(*path(0))
    page.mouse.down()
    page.wait_for_timeout(500)
    steps = count(1)

    def drag_until(deadline):
        while time.perf_counter() < deadline:
            page.mouse.move(*path(next(steps)))

    drag_until(time.perf_counter() + LEAD_IN_SECONDS)
    start_stopwatch(page, selector, [])
    drag_until((start := time.perf_counter()) + seconds)
    rate = page.evaluate("stopwatch.changes") / (time.perf_counter() - start)
    page.mouse.up()
    return rate


def measure_launch_seconds(browser):
    page, start = browser.new_page(**LAPTOP), time.perf_counter()
    with run_app() as app:
        open_page(page, app.url)
        elapsed = time.perf_counter() - start
    page.close()
    return elapsed


def main():
    with launch_chromium() as browser:
        with serve_stock_page() as stock:
            page = browser.new_page(**LAPTOP)
            page.goto(stock.url)
            page.wait_for_selector(STOCK_PREDICTION_SELECTOR, timeout=90_000)
            page.wait_for_timeout(2000)
            path = create_stock_path(page)
            stock_ms = measure_median_ms(page, STOCK_PREDICTION_SELECTOR, path, release_each=True)
            stock_rate = measure_update_rate(page, STOCK_PREDICTION_SELECTOR, path)
            page.close()
        rows = [["Stock Streamlit, rotation", f"{stock_ms:.0f} ms", "", f"{stock_rate:.0f}"]]

        with run_app() as app:
            page = browser.new_page(**LAPTOP)
            for name, test_id, create_path, selector in (
                *((*gesture, PREDICTION_SELECTOR) for gesture in GESTURES),
                ("α (no request)", "alpha-slider", create_slider_path, '[data-testid="measured"]'),
            ):
                open_page(page, app.url).wait_for_selector('[data-testid="strip"] img')
                path = create_path(page.get_by_test_id(test_id).bounding_box())
                ms, rate = measure_median_ms(page, selector, path), measure_update_rate(page, selector, path)
                rows.append([name, f"{ms:.0f} ms", f"{stock_ms / ms:.1f}x", f"{rate:.0f}"])
            memory = psutil.Process(app.pid).memory_info().rss / 1e6
            page.close()
        print_table(["Gesture", "Input to paint, median", "Faster by", "Updates a second while moving"], rows)

        launch = statistics.median(measure_launch_seconds(browser) for _ in range(LAUNCH_COUNT))
    imports = measure_median_seconds(
        lambda: subprocess.run([sys.executable, "-c", "import torch, streamlit"], check=True)
    )
    print_table(
        ["Launch to first prediction", "`import torch, streamlit`", "Ratio", "Server memory"],
        [[f"{launch:.2f} s", f"{imports:.2f} s", f"{launch / imports:.2f}", f"{memory:.0f} MB"]],
    )


if __name__ == "__main__":
    main()
