"""Record the README's animation from the running app: python -m benchmarks.record"""

import io

import numpy as np
from PIL import Image
from scipy.interpolate import CubicSpline

from ecpc_core.locations import ROOT
from tests.support.browser import LAPTOP, launch_chromium, open_page, run_app, wait_until_idle

DIGIT_THREE_POINTS = [(0.3, 0.24), (0.5, 0.14), (0.67, 0.28), (0.46, 0.48), (0.7, 0.64), (0.54, 0.85), (0.28, 0.78)]
CAPTURE_REGION = {"x": 45, "y": 58, "width": 1276, "height": 682}


def interpolate_slider_path(*fractions, steps):
    """Return ``steps`` points on a slider, interpolated through these fractions of its width."""
    return [(x, 0.5) for x in np.interp(np.linspace(0, len(fractions) - 1, steps), range(len(fractions)), fractions)]


def save_animation(frames, durations):
    """Write the GIF with one shared palette, so that each frame stores only the changed pixels."""
    sample = Image.fromarray(np.vstack([np.asarray(frame) for frame in frames[::4]]))
    palette = sample.quantize(255)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(ROOT / "docs" / "playground.gif", save_all=True, append_images=rest, duration=durations, loop=0)


def main():
    frames, durations = [], []

    def capture_frame(milliseconds):
        wait_until_idle(page)
        frames.append(Image.open(io.BytesIO(page.screenshot(clip=CAPTURE_REGION))).convert("RGB"))
        durations.append(milliseconds)

    def click_example(name, milliseconds):
        page.get_by_role("button", name=name).click()
        capture_frame(milliseconds)

    def record_gesture(test_id, points, milliseconds):
        box = page.get_by_test_id(test_id).bounding_box()
        for step, (x, y) in enumerate(points):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
            if not step:
                page.mouse.down()
            capture_frame(milliseconds)
        page.mouse.up()
        durations[-1] = 1300

    with run_app() as app, launch_chromium() as browser:
        page = open_page(browser.new_page(**LAPTOP), app.url)
        page.wait_for_timeout(3000)  # Streamlit's menu and fonts load last
        capture_frame(2200)
        record_gesture(
            "digit-canvas",
            CubicSpline(range(len(DIGIT_THREE_POINTS)), DIGIT_THREE_POINTS)(
                np.linspace(0, len(DIGIT_THREE_POINTS) - 1, 18)
            ),
            90,
        )
        click_example("Clean digit", 1200)
        record_gesture("noise-slider", interpolate_slider_path(0.3, 0.75, steps=13), 260)
        click_example("A shoe", 2200)
        click_example("Hard digit", 1000)
        record_gesture("alpha-slider", interpolate_slider_path(0.54, 0.15, 0.85, 0.54, steps=19), 220)
    save_animation(frames, durations)


if __name__ == "__main__":
    main()
