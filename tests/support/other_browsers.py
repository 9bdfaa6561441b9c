"""Drivers for Debian's Firefox and WebKit, which Playwright does not support. Each yields ``evaluate(url, script)``."""

import json
import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from http.client import HTTPConnection

from websockets.sync.client import connect

from tests.support.browser import find_free_port, is_listening

TIMEOUT = 180
PROGRAMS = {"firefox": ["firefox-esr"], "webkit": ["WebKitWebDriver", "xvfb-run"]}


@contextmanager
def launch_firefox():
    """Drive Firefox over WebDriver BiDi. ``script`` must evaluate to a promise of a string."""
    port = find_free_port()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = ["firefox-esr", "--headless", "--no-remote", "--profile", profile, f"--remote-debugging-port={port}"]
        # These variables prevent Firefox from making external connections.
        environment = {"HOME": profile, "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
        with _run_server(command, port, environment), connect(f"ws://127.0.0.1:{port}/session", proxy=None) as socket:

            def send_command(method, **params):
                socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                reply = json.loads(socket.recv(TIMEOUT))
                assert reply["type"] == "success", reply
                return reply["result"]

            send_command("session.new", capabilities={})
            tab = send_command("browsingContext.create", type="tab")["context"]

            def evaluate(url, script):
                send_command("browsingContext.navigate", context=tab, url=url, wait="complete")
                result = send_command("script.evaluate", expression=script, target={"context": tab}, awaitPromise=True)
                assert result["type"] == "success", result
                return result["result"]["value"]

            yield evaluate


@contextmanager
def launch_webkit():
    """Drive WebKit over classic WebDriver, on a virtual display."""
    port = find_free_port()

    def send_command(path, **body):
        connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
        connection.request("POST", path, json.dumps(body))
        with connection.getresponse() as response:
            value = json.load(response)["value"]
        connection.close()
        assert response.status == 200, value
        return value

    with _run_server(["xvfb-run", "-a", "WebKitWebDriver", f"--port={port}"], port, {"no_proxy": "127.0.0.1"}):
        capabilities = {"alwaysMatch": {"timeouts": {"script": 1000 * TIMEOUT}}}
        session = f"/session/{send_command('/session', capabilities=capabilities)['sessionId']}"

        def evaluate(url, script):
            send_command(f"{session}/url", url=url)
            return send_command(f"{session}/execute/sync", script=f"return {script}", args=[])

        yield evaluate


@contextmanager
def _run_server(command, port, environment):
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | environment, start_new_session=True, **streams) as process:
        try:
            deadline = time.monotonic() + TIMEOUT
            while not is_listening(port):
                assert process.poll() is None and time.monotonic() < deadline, f"{command} did not start"
                time.sleep(0.05)
            yield
        finally:
            os.killpg(process.pid, signal.SIGTERM)
