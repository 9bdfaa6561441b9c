"""A running server and its frame WebSocket, tested on loopback without a browser."""

import asyncio
import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from ecpc_ui.server.websocket import CLOSE_MALFORMED, CLOSE_TOO_LARGE, MAX_MESSAGE_LENGTH
from tests.support.browser import ECPC_APP, run_app
from tests.support.clients import connect_panel_client, connect_socket
from tests.support.playground_client import send_random_input

REQUEST = {"id": 1, "token": "unknown", "dark": False, "state": {}}


@pytest.fixture(scope="module")
def app():
    with run_app() as process:
        yield process


def run_async(coroutine):
    """Run ``coroutine`` in another thread, because Playwright may own this thread's event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, asyncio.wait_for(coroutine, 120)).result()


async def send_message(app, message):
    async with connect_socket(app, "/live/frames") as frames:
        await frames.send(message)
        try:
            return json.loads(await frames.recv())
        except ConnectionClosed as closed:
            return closed.rcvd.code


def test_server_listens_on_loopback_only(app):
    hosts = [c.laddr.ip for c in psutil.Process(app.pid).net_connections() if c.status == psutil.CONN_LISTEN]
    assert hosts == ["127.0.0.1"]


def test_busy_port_exits_with_usage_error(app):
    result = subprocess.run([*ECPC_APP, str(app.port)], capture_output=True, text=True, timeout=60)
    assert (result.returncode, "Try another --port" in result.stderr, "Traceback" in result.stderr) == (2, True, False)


@pytest.mark.parametrize("message", ["{", "[]", b"bytes", json.dumps(REQUEST | {"state": {"alpha": [1]}})])
def test_malformed_message_closes_socket(app, message):
    assert run_async(send_message(app, message)) == CLOSE_MALFORMED


def test_oversized_message_closes_socket(app):
    assert (
        run_async(send_message(app, json.dumps(REQUEST | {"state": {"drawing": "A" * MAX_MESSAGE_LENGTH}})))
        == CLOSE_TOO_LARGE
    )


def test_unknown_token_is_reported_as_expired(app):
    assert run_async(send_message(app, json.dumps(REQUEST))) == {"id": 1, "expired": True}


def test_concurrent_clients_receive_their_own_frames(app):
    async def run_client(seed):
        rng = random.Random(seed)
        async with connect_panel_client(app) as request_frame:
            return [await send_random_input(request_frame, rng) for _ in range(10)]

    async def run_clients():
        return await asyncio.gather(*map(run_client, range(10)))

    assert [check() for checks in run_async(run_clients()) for check in checks] == [True] * 100
