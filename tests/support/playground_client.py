"""Generated inputs for the playground."""

import base64
import io

import numpy as np
from PIL import Image

from ecpc_core.digits.datasets import mnist_test
from ecpc_ui.components.panel import Panel
from ecpc_ui.views.playground.inputs import PlaygroundState, resolve_input
from ecpc_ui.views.playground.view import to_display_pixels

PLAYGROUND = Panel(PlaygroundState, lambda _: [])


def make_two_digit_jpeg():
    """Return a JPEG with a 7 in its left half and a 2 in its right half."""
    photo = io.BytesIO()
    Image.fromarray(255 - np.hstack(np.pad(mnist_test().pixels[:2], ((0, 0), (4, 4), (4, 4))))).resize((900, 450)).save(
        photo, "JPEG"
    )
    return photo.getvalue()


def make_random_input(rng):
    """Return control values for either a random drawing or a rotated, noisy digit, with equal probability."""
    if rng.random() < 0.5:
        scribble = 128 + np.cumsum([[rng.gauss(0, 6), rng.gauss(0, 6)] for _ in range(60)], axis=0)
        return PLAYGROUND.format_values({"drawing": [scribble.clip(0, 255)]})
    digit = rng.randrange(len(mnist_test()))
    return PLAYGROUND.format_values({"source": "mnist", "digit": digit, "rotation": rng.randrange(360), "noise": 0.1})


async def send_random_input(request_frame, rng):
    """Send one input. Return a function that verifies the response, so that benchmarks can call it after timing."""
    raw_values = make_random_input(rng)
    pixels = (await request_frame(**raw_values))["blocks"][0]["pixels"]
    return lambda: (
        base64.b64decode(pixels) == to_display_pixels(resolve_input(PLAYGROUND.parse_state(raw_values)[0]).image, 0)
    )
