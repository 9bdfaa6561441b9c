"""The server's peak memory under image uploads and photo training, with a budget of 200 MB. Linux only.

python -m benchmarks.upload_memory
"""

import asyncio
import json
import os
import urllib.error
import urllib.request
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.browser import run_app
from tests.support.clients import connect_socket, run_script
from tests.support.photos import encode_image

BUDGET_MB, SESSION_ID = 200, "a" * 32


def send_request(url, content=b"", method="POST", **headers):
    """Return the HTTP status. The server may close the connection of a refused upload before it is sent."""
    headers = {f"X-{name}": str(value) for name, value in headers.items()} | {"X-Visitor": SESSION_ID}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, content, headers, method=method)) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return "closed"


async def fetch_token(socket, page):
    mounted = next(item.bidi_component for item in await run_script(socket, page) if item.HasField("bidi_component"))
    return json.loads(mounted.json)["token"]


@contextmanager
def measure_peak(process, title):
    """Print the rise of the resident set, and the counts of the statuses that the block appends to the yielded list."""

    def read_megabytes(field):
        return int(Path(f"/proc/{process.pid}/status").read_text().partition(field)[2].split()[0]) * 1024 / 1e6

    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets VmHWM
    before, statuses = read_megabytes("VmRSS:"), []
    yield statuses
    print(f"{title}: peak {read_megabytes('VmHWM:') - before:+.0f} MB, statuses {dict(Counter(statuses))}")


async def measure_playground(app):
    async with connect_socket(app, "/_stcore/stream") as socket:
        url = f"{app.url}/live/picture/{await fetch_token(socket, '')}"
        send_request(url, encode_image(Image.new("RGB", (64, 64))))
        with measure_peak(app, "20 simultaneous uploads of 40 MB") as statuses:
            content = bytes(40_000_000)
            statuses += await asyncio.gather(*(asyncio.to_thread(send_request, url, content) for _ in range(20)))
        with measure_peak(app, "One transparent PNG of 49 million pixels") as statuses:
            statuses.append(send_request(url, encode_image(Image.new("RGBA", (7000, 7000)), "PNG")))


async def measure_training(app):
    photo = encode_image(Image.fromarray(np.random.default_rng(0).integers(256, size=(220, 220, 3), dtype="u1")), "BMP")
    async with connect_socket(app, "/_stcore/stream") as socket:
        url = f"{app.url}/live/act/{await fetch_token(socket, 'photos')}?source=own"
        send_request(url, photo, Key="class-0", Name="warm-up.bmp")
        for count in (800, 550):
            with measure_peak(app, f"A directory of {count * len(photo) / 1e6:.0f} MB, then Train") as statuses:
                for index in range(count):
                    send_request(url, photo, Key="zip", Name=f"all/{'ab'[index % 2]}/{index}.bmp", Selection=count)
                statuses.append(send_request(url, method="PUT", Key="zip", Selection=count, Count=count))
                statuses.append(send_request(url, Key="train"))
            send_request(url, Key="Delete%20my%20data%20now")


if __name__ == "__main__":
    with run_app(env=os.environ | {"ECPC_MEMORY_MB": str(BUDGET_MB)}) as server:
        asyncio.run(measure_playground(server))
        asyncio.run(measure_training(server))
