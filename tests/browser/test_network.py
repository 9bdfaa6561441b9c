"""Bytes on the wire, and the flow control and ordering of frames. No test measures time."""

import json

import pytest
from playwright.sync_api import expect

from ecpc_ui.server.assets import SCRIPTS_PATH
from tests.support.browser import open_page, wait_until_idle
from tests.support.proxy import run_proxy

# Replays input events and replies on a virtual clock. The server answers the newest request that has reached it.
SIMULATE_SCRIPT = """async ([path, roundTripMs, renderMs]) => {
  const sendWindow = new (await import(path)).SendWindow();
  sendWindow.add({ id: 0 }, -roundTripMs - 5);
  sendWindow.acknowledge(0, 0);
  const arrivals = [], replies = [];
  let id = 0, isDirty = false, busyUntil = 0, painted = 0;
  for (let now = 0; now < 5000; now++) {
    isDirty ||= now % 17 === 0;
    while (replies[0]?.at <= now) painted += Boolean(sendWindow.acknowledge(replies.shift().id, now));
    if (isDirty && !sendWindow.isFull && sendWindow.getDelay(now) < 1) {
      sendWindow.add({ id: ++id }, now);
      arrivals.push({ id, at: now + roundTripMs / 2 });
      isDirty = false;
    }
    const newest = now >= busyUntil && arrivals.splice(0, arrivals.filter(({ at }) => at <= now).length).pop();
    if (newest) replies.push({ id: newest.id, at: (busyUntil = now + renderMs) + roundTripMs / 2 });
  }
  return { sent: id, painted };
}"""


def simulate_drag(app, page, round_trip_ms, render_ms):
    page.goto(f"{app.url}/_stcore/health")
    return page.evaluate(SIMULATE_SCRIPT, [f"/{SCRIPTS_PATH}send_window.js", round_trip_ms, render_ms])


def set_slider(page, key, fraction):
    page.get_by_test_id(f"{key}-slider").evaluate(
        """(slider, fraction) => {
          slider.value = Number(slider.min) + fraction * (slider.max - slider.min);
          slider.dispatchEvent(new Event("input"));
        }""",
        fraction,
    )


@pytest.mark.parametrize("round_trip_ms", [0, 50, 150, 300])
def test_send_window_keeps_display_rate_at_any_round_trip(app, page, round_trip_ms):
    assert simulate_drag(app, page, round_trip_ms, 5)["painted"] >= 0.9 * 5000 / 17


def test_send_window_shrinks_when_server_is_slow(app, page):
    counts = simulate_drag(app, page, 150, 300)
    assert counts["sent"] <= 3 * counts["painted"]


def test_older_frame_is_not_painted_over_newer_one(app, page):
    held_frames, sockets, is_holding = [], [], False

    def route_socket(socket):
        sockets.append(socket)
        socket.connect_to_server().on_message(lambda frame: (held_frames.append if is_holding else socket.send)(frame))

    page.route_web_socket("**/live/frames", route_socket)
    open_page(page, f"{app.url}/?source=mnist&digit=0")
    is_holding = True
    for frame_count, digit in enumerate(("1", "2"), 1):  # a 2, then a 1
        page.get_by_test_id("digit-entry").evaluate(
            "(entry, value) => Object.assign(entry, { value }).dispatchEvent(new Event('change'))", digit
        )
        for _ in range(600):
            if len(held_frames) >= frame_count:
                break
            page.wait_for_timeout(50)
    older, newer = held_frames
    assert json.loads(older)["id"] < json.loads(newer)["id"]
    revision = int(page.get_by_test_id("panel").get_attribute("data-revision"))
    sockets[-1].send(newer)
    sockets[-1].send(older)
    wait_until_idle(page)
    expect(page.get_by_test_id("prediction-set")).to_have_attribute("data-labels", "1")
    expect(page.get_by_test_id("panel")).to_have_attribute("data-revision", str(revision + 1))


def test_loads_and_frames_stay_within_byte_budgets(app, page):
    def count_load_bytes():
        proxy.downloaded.clear()
        open_page(page, proxy.url).wait_for_load_state("networkidle")
        return proxy.downloaded.total()

    with run_proxy(app, megabits_per_second=1000) as proxy:
        assert count_load_bytes() <= 1_300_000
        page.goto("about:blank")
        assert count_load_bytes() <= 60_000
        for step in range(1, 6):
            proxy.downloaded.clear()
            set_slider(page, "noise", step / 5)
            wait_until_idle(page)
            assert 0 < proxy.downloaded["/live/frames"] <= 3000
