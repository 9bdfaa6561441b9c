"""Browser support for benchmarks: the baseline Streamlit server and an input-to-paint timer."""

import sys
from pathlib import Path

from tests.support.browser import run_app

BENCHMARK_DIRECTORY = Path(__file__).parent


def serve_stock_page():
    """Serve the baseline page from this directory, so that the project's Streamlit configuration does not apply."""
    server_options = ["--server.headless=true", "--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
    return run_app(
        [sys.executable, "-m", "streamlit", "run", "stock_page.py", *server_options, "--server.port"],
        cwd=BENCHMARK_DIRECTORY,
    )


def start_stopwatch(page, selector, events):
    """Record in the page's ``stopwatch.times`` the milliseconds from ``events`` to a change in ``selector``."""
    page.evaluate((BENCHMARK_DIRECTORY / "stopwatch.js").read_text())
    page.evaluate("([selector, events]) => stopwatch.start(selector, events)", [selector, events])
