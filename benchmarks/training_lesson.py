"""Measure the browser frame rate while the lesson's evidential network trains from scratch."""

import time

from benchmarks.timing import print_table
from ecpc_core.demos.train_evidential import EPOCHS
from tests.support.browser import LAPTOP, PHONE, launch_chromium, open_page, run_app

CASES = {"Laptop": (LAPTOP, "seed=1"), "Laptop, with outliers": (LAPTOP, "outliers=around"), "Phone": (PHONE, "seed=2")}


def measure_frame_rate(page):
    """Return epochs per second, which equals the frame rate because playback renders every epoch."""
    page.get_by_test_id("epoch-play").click()
    start = time.perf_counter()
    page.wait_for_function(
        "([caption, last]) => caption.textContent.includes(last)",
        arg=[page.locator("figcaption").first.element_handle(), f"epoch {EPOCHS}"],
        polling=50,
        timeout=90_000,
    )
    return EPOCHS / (time.perf_counter() - start)


def main():
    rows = []
    with run_app() as app, launch_chromium() as browser:
        for name, (device, query) in CASES.items():
            page = open_page(browser.new_page(**device), f"{app.url}/train-evidential?calibrated=1&{query}")
            rows.append([name, f"{measure_frame_rate(page):.1f}"])
            page.close()
    print_table(["Training", "Frames a second"], rows)


if __name__ == "__main__":
    main()
