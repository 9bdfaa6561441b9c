"""App and Chromium launchers for browser tests, benchmarks and screenshots."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from ecpc_core.locations import ROOT

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 390, "height": 664}, "has_touch": True, "is_mobile": True}
ECPC_APP = [sys.executable, "-m", "ecpc_cli", "app", "--no-browser", "--port"]
STREAMLIT_APP = [
    sys.executable,
    "-m",
    "streamlit",
    "run",
    str(ROOT / "app.py"),
    "--server.headless=true",
    "--server.port",
]
IDLE_SELECTOR = '[data-testid="panel"][data-status="live"][data-pending="false"]'


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def run_app(command=ECPC_APP, port=None, **popen):
    """Run ``command`` with a port appended. Yield the process, with ``url`` and ``port`` attributes."""
    port = port or find_free_port()
    process = subprocess.Popen([*command, str(port)], **{"stdout": subprocess.DEVNULL, **popen})
    process.url, process.port = f"http://127.0.0.1:{port}", port
    try:
        deadline = time.monotonic() + 120
        while not is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command} did not start listening on port {port}.")
            time.sleep(0.02)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()


@contextmanager
def launch_chromium():
    """Launch the Chromium in $CHROMIUM or on the PATH, falling back to Playwright's."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"),
            args=["--disable-gpu", "--disable-quic"],
        )
        yield browser
        browser.close()


def wait_until_idle(page):
    """Wait until the panel is connected and has no pending request."""
    page.wait_for_selector(IDLE_SELECTOR, state="attached", timeout=90_000)


def open_page(page, url):
    page.goto(url, timeout=90_000)
    wait_until_idle(page)
    return page


def drag_slider(page, slider, start, end, steps=10, release=True):
    """Drag ``slider`` with the mouse from ``start`` to ``end``, which are fractions of its width."""
    slider.scroll_into_view_if_needed()
    box = slider.bounding_box()
    y = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + box["width"] * start, y)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * end, y, steps=steps)
    if release:
        page.mouse.up()


def swipe_element(page, target, start=0.5, dx=0, dy=0, steps=10):
    """Touch ``target`` at fraction ``start`` of its width, move by (``dx``, ``dy``) pixels, and release."""
    box, cdp_session = target.bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] * start, box["y"] + box["height"] / 2
    for step in [*range(steps + 1), steps]:
        touch_point = {"x": x + dx * step / steps, "y": y + dy * step / steps}
        cdp_session.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": [touch_point]}
        )
    page.wait_for_timeout(120)  # pausing before release prevents inertial scrolling
    cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    cdp_session.detach()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
