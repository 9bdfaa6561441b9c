"""Load-test one server over loopback: python -m benchmarks.classroom [playground | lessons | cold | soak]"""

import argparse
import asyncio
import gzip
import random
import re
import time
from contextlib import AsyncExitStack
from functools import partial
from itertools import cycle, islice

import numpy as np
import psutil

from benchmarks.browser import serve_stock_page
from benchmarks.timing import print_table
from ecpc_ui.components.controls import Play, Seed
from ecpc_ui.site import LESSONS, PAGES
from ecpc_ui.views.course.lesson import load_lesson
from tests.support.browser import run_app
from tests.support.clients import connect_panel_client, connect_stock_client
from tests.support.lessons import is_movable, sample_control_value
from tests.support.playground_client import send_random_input

PLAYGROUND_INTERVAL, LESSON_INTERVAL = 0.5, 1.0
CLASS_SIZE, TRAINING_CLIENT_COUNT = 50, 10
CLIENT_COUNTS = (100, 200, 300)
COLD_VISITOR_COUNT, ARRIVAL_SECONDS = 120, 5
SOAK_VISITOR_COUNT = 300
TRAINING_PAGE = "train-evidential"
COLUMNS = ["Page", "Visitors", "Seconds", "Median", "p95", "Frames dropped", "Errors", "Wrong answers"]
MAX_P95_MS = 150


async def send_stock_input(request, rng):
    rotation = rng.randrange(360)
    text = await request(rotation)
    return lambda: text.startswith(f"At {rotation}°")


def create_lesson_driver(page):
    """Return a coroutine function that changes one random control per call, in free play (all charts are rendered)."""
    lesson, values = load_lesson(page), {}
    panel, controls = (
        lesson.create_panel(),
        [control for control in lesson.state_type.get_controls() if is_movable(control)],
    )

    async def send_input(request, rng):
        control = rng.choice(controls)
        values[control.key] = sample_control_value(control, rng)
        frame = await request(**panel.format_values(values))
        return lambda: not frame.get("failed") and not frame["unreadable"]

    return send_input


class LoadTest:
    """The latencies and response checks of clients that send an input every ``interval`` for ``seconds``."""

    def __init__(self, seconds, interval=PLAYGROUND_INTERVAL):
        self.seconds, self.interval, self.latencies, self.checks = seconds, interval, [], []

    async def send_inputs(self, request, send_input, rng):
        """Follow a fixed schedule. A superseded input's latency runs until the next response, as it does on screen."""
        start = time.perf_counter()
        deadline = start + rng.uniform(0, self.interval)
        while deadline < start + self.seconds:
            await asyncio.sleep(deadline - time.perf_counter())
            scheduled_times = np.arange(deadline, max(time.perf_counter(), deadline) + 1e-9, self.interval)
            self.checks.append(await send_input(request, rng))
            self.latencies.extend(time.perf_counter() - scheduled_times)
            deadline = scheduled_times[-1] + self.interval

    async def run_clients(self, coroutines):
        """Run one coroutine per client concurrently. Return the p95 latency in ms and a table row."""
        tasks = [asyncio.wait_for(coroutine, self.seconds + 60) for coroutine in coroutines]
        errors = sum(outcome is not None for outcome in await asyncio.gather(*tasks, return_exceptions=True))
        median, p95 = 1000 * np.percentile(self.latencies, [50, 95])
        dropped, wrong = f"{1 - len(self.checks) / len(self.latencies):.0%}", sum(not check() for check in self.checks)
        return p95, [len(tasks), self.seconds, f"{median:,.0f} ms", f"{p95:,.0f} ms", dropped, errors, wrong]


async def run_load_test(clients, seconds, interval=PLAYGROUND_INTERVAL):
    """Connect all ``(connect, send_input)`` clients, and then run them. Return the p95 latency and a table row."""
    test = LoadTest(seconds, interval)
    async with AsyncExitStack() as stack:
        connections = [(await stack.enter_async_context(connect()), send_input) for connect, send_input in clients]
        for request, send_input in connections[: len(LESSONS)]:
            await send_input(request, random.Random(-1))  # warm-up; benchmarks.pages times the first load
        return await test.run_clients(
            test.send_inputs(*pair, random.Random(seed)) for seed, pair in enumerate(connections)
        )


async def download_page(app):
    """Fetch the playground's HTML and every file that it links to, over one connection."""
    reader, writer = await asyncio.open_connection("127.0.0.1", app.port)

    async def fetch(path):
        writer.write(f"GET /{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAccept-Encoding: gzip\r\n\r\n".encode())
        headers = await reader.readuntil(b"\r\n\r\n")
        return await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))

    for path in re.findall(r'"\./((?:live|static)/[^"]+)"', gzip.decompress(await fetch("")).decode()):
        await fetch(path)
    writer.close()


async def benchmark_cold_start(seconds):
    """Let visitors arrive from the moment that the server listens. Each sends inputs after its first prediction."""
    test, load_seconds = LoadTest(seconds), []

    async def run_visitor(app, rng):
        await asyncio.sleep(rng.uniform(0, ARRIVAL_SECONDS))
        start = time.perf_counter()
        await download_page(app)
        async with connect_panel_client(app) as request:
            await send_random_input(request, rng)
            load_seconds.append(time.perf_counter() - start)
            await test.send_inputs(request, send_random_input, rng)

    with run_app() as app:
        _, row = await test.run_clients(run_visitor(app, random.Random(seed)) for seed in range(COLD_VISITOR_COUNT))
        processor_seconds = sum(psutil.Process(app.pid).cpu_times()[:2])
    extra_cells = [f"{np.percentile(load_seconds, 95):.1f} s", f"{processor_seconds:.1f} s"]
    print_table([*COLUMNS, "First prediction, p95", "Processor time"], [["Playground", *row, *extra_cells]])


async def benchmark_playground(seconds):
    with serve_stock_page() as stock:
        _, row = await run_load_test([(partial(connect_stock_client, stock), send_stock_input)] * CLASS_SIZE, seconds)
        rows = [["Stock Streamlit", *row]]
    with run_app() as app:
        for size in (CLASS_SIZE, *CLIENT_COUNTS):
            clients = [(partial(connect_panel_client, app), send_random_input)] * size
            p95, row = await run_load_test(clients, seconds if size == CLASS_SIZE else seconds / 2)
            rows.append(["Playground", *row])
            if p95 > MAX_P95_MS:
                break
    print_table(COLUMNS, rows)


async def benchmark_lessons(seconds):
    """Load-test all lessons, then a single lesson, then the playground while ten networks train."""
    with run_app() as app:
        rows = []
        for name, pages in (("All lessons", LESSONS), ("Active learning", [PAGES["active-learning"]])):
            assigned_pages = islice(cycle(pages), CLASS_SIZE)
            clients = [
                (partial(connect_panel_client, app, page.path), create_lesson_driver(page)) for page in assigned_pages
            ]
            rows.append([name, *(await run_load_test(clients, seconds, LESSON_INTERVAL))[1]])
        print_table(COLUMNS, rows)
        rates = [
            await measure_training_contention(app, training_client_count, seconds / 2)
            for training_client_count in (0, TRAINING_CLIENT_COUNT)
        ]
    print_table(["Visitors training", "Playground predictions a second", "Training frames a second, each"], rates)


async def measure_training_contention(app, training_client_count, seconds):
    """Measure the request rate of one unthrottled playground client while each other client trains a network."""
    controls = load_lesson(PAGES[TRAINING_PAGE]).controls
    play, seed = (
        next(control for control in controls if isinstance(control, control_type)) for control_type in (Play, Seed)
    )

    async def measure_rate(send_input, interval):
        count = 0
        while (start := time.perf_counter()) < end:
            count += 1
            await send_input(count)
            await asyncio.sleep(start + interval - time.perf_counter())
        return count / seconds

    def request_epoch(request, client_index, frame):
        run, step_index = divmod(frame, round((play.high - play.low) / play.step))
        return request(**{play.key: play.low + step_index * play.step, seed.key: 100 * client_index + run + 1})

    async with AsyncExitStack() as stack:
        playground_request, *training_requests = [
            await stack.enter_async_context(connect_panel_client(app, page))
            for page in ["", *[TRAINING_PAGE] * training_client_count]
        ]
        rng, end = random.Random(0), time.perf_counter() + seconds
        predictions, *frames = await asyncio.gather(
            measure_rate(lambda _: send_random_input(playground_request, rng), 0),
            *(
                measure_rate(partial(request_epoch, request, client_index), 1 / play.max_fps)
                for client_index, request in enumerate(training_requests)
            ),
        )
    return [training_client_count, f"{predictions:.0f}", f"{np.mean(frames):.1f}" if frames else "–"]


async def measure_soak_memory(concurrency=20, change_count=60):
    """Return resident MB by visitor count. Each visitor uses the playground, then α and the seed on another page."""
    other_paths = [path for path in PAGES if path not in ("playground", "your-data", "texts", "photos")]

    async def run_session(client_index):
        rng = random.Random(client_index)
        async with connect_panel_client(app) as request:
            for _ in range(change_count - 10):
                await send_random_input(request, rng)
        async with connect_panel_client(app, other_paths[client_index % len(other_paths)]) as request:
            for _ in range(10):
                frame = await request(alpha=round(rng.uniform(0.01, 0.5), 3), seed=rng.randrange(10**6))
                assert not frame.get("failed")

    memory = {}
    with run_app() as app:
        for completed_count in range(concurrency, SOAK_VISITOR_COUNT + 1, concurrency):
            await asyncio.gather(*map(run_session, range(completed_count - concurrency, completed_count)))
            memory[completed_count] = psutil.Process(app.pid).memory_info().rss / 1e6
    return memory


async def benchmark_soak(_):
    rows = [[visitor_count, f"{memory:,.0f} MB"] for visitor_count, memory in (await measure_soak_memory()).items()]
    print_table(["Visitors come and gone", "Server memory"], rows)


if __name__ == "__main__":
    parts = {
        "playground": benchmark_playground,
        "lessons": benchmark_lessons,
        "cold": benchmark_cold_start,
        "soak": benchmark_soak,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="playground", choices=parts)
    parser.add_argument("--seconds", type=int, default=12, help="of each crowd's inputs")
    arguments = parser.parse_args()
    asyncio.run(parts[arguments.part](arguments.seconds))
