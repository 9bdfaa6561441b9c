"""Measure the playground over an emulated 10 Mbit/s link, beside stock Streamlit: python -m benchmarks.network"""

import argparse
import asyncio
import time

from benchmarks.browser import serve_stock_page
from benchmarks.classroom import SOAK_VISITOR_COUNT, measure_soak_memory
from benchmarks.playground import (
    GESTURES,
    PREDICTION_SELECTOR,
    STOCK_PREDICTION_SELECTOR,
    create_stock_path,
    measure_median_ms,
    measure_update_rate,
)
from benchmarks.timing import print_table
from tests.support.browser import ECPC_APP, IDLE_SELECTOR, LAPTOP, STREAMLIT_APP, launch_chromium, open_page, run_app
from tests.support.proxy import run_proxy

ROUND_TRIPS_MS = (0, 50, 150)
LAUNCHERS = {"ecpc": ECPC_APP, "streamlit": STREAMLIT_APP}
SETTLE_MS = 1500


def measure_loads(page, proxy, selector):
    """Return the cells of a cold and a warm load. Times end at ``selector``; bytes include what is fetched later."""
    cells = {}
    for name in ("Cold load", "Warm load"):
        page.goto("about:blank")
        proxy.downloaded.clear()
        start = time.perf_counter()
        page.goto(proxy.url, wait_until="commit")
        page.wait_for_function("selector => document.querySelector(selector)", arg=selector, timeout=90_000)
        seconds = time.perf_counter() - start
        page.wait_for_load_state("networkidle")
        page.wait_for_timeout(SETTLE_MS)
        cells[name] = f"{proxy.downloaded.total() / 1000:,.0f} KB, {seconds:.1f} s"
    return cells


def measure_gesture(page, proxy, name, selector, path, release_each=False):
    """Return the cells of one gesture. A frame's size is the mean over the single moves."""
    pause_ms = 1000 * proxy.round_trip
    rate = measure_update_rate(page, selector, path)
    page.wait_for_timeout(SETTLE_MS)
    proxy.downloaded.clear()
    latency = measure_median_ms(page, selector, path, release_each, pause_ms)
    frame_kilobytes = proxy.downloaded.total() / page.evaluate("stopwatch.changes") / 1000
    return {
        f"{name}: updates a second": f"{rate:.0f}",
        f"{name}: input to paint": f"{latency:.0f} ms",
        f"{name}: a frame on the wire": f"{frame_kilobytes:.1f} KB",
    }


def measure_stock_page(page, proxy):
    cells = measure_loads(page, proxy, f"body:has({STOCK_PREDICTION_SELECTOR}) .main-svg")
    return cells | measure_gesture(page, proxy, "Rotation", STOCK_PREDICTION_SELECTOR, create_stock_path(page), True)


def measure_playground(page, proxy):
    cells = measure_loads(page, proxy, IDLE_SELECTOR)
    for name, test_id, create_path in GESTURES:
        path = create_path(open_page(page, proxy.url).get_by_test_id(test_id).bounding_box())
        cells |= measure_gesture(page, proxy, name, PREDICTION_SELECTOR, path)
    return cells


def measure_columns(browser, app, title, measure, round_trips_ms):
    """Return one column of cells per round trip, each from a new browser profile."""
    columns = {}
    with browser.new_page() as page:  # the server's own start is timed by benchmarks.playground
        page.goto(app.url)
        page.wait_for_selector(f"{IDLE_SELECTOR}, {STOCK_PREDICTION_SELECTOR}", timeout=90_000)
    for round_trip_ms in round_trips_ms:
        with run_proxy(app, round_trip_ms) as proxy, browser.new_page(**LAPTOP) as page:
            columns[f"{title}, {round_trip_ms} ms"] = measure(page, proxy)
    return columns


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--round-trips", type=int, nargs="+", default=ROUND_TRIPS_MS, help="in milliseconds")
    parser.add_argument("--launcher", choices=LAUNCHERS, default="ecpc")
    parser.add_argument("--quick", action="store_true", help="skip stock Streamlit and the memory test")
    arguments = parser.parse_args()
    with launch_chromium() as browser:
        with run_app(LAUNCHERS[arguments.launcher]) as app:
            columns = measure_columns(browser, app, "ECPC", measure_playground, arguments.round_trips)
        if not arguments.quick:
            with serve_stock_page() as stock:
                columns |= measure_columns(browser, stock, "Stock", measure_stock_page, arguments.round_trips)
    names = next(iter(columns.values()))
    print_table(["", *columns], [[name, *(cells.get(name, "–") for cells in columns.values())] for name in names])
    if not arguments.quick:
        memory = asyncio.run(measure_soak_memory())[SOAK_VISITOR_COUNT]
        print_table(["Visitors come and gone", "Server memory"], [[SOAK_VISITOR_COUNT, f"{memory:,.0f} MB"]])


if __name__ == "__main__":
    main()
