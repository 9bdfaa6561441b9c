"""A loopback TCP proxy that emulates a link's bandwidth and round trip, and counts the bytes sent to the client."""

import asyncio
import threading
from collections import Counter
from contextlib import contextmanager, suppress

CHUNK_BYTES = 8192
# A connection reads its next chunk this long before the link is free, so that timer overshoot wastes no bandwidth.
READ_AHEAD_SECONDS = 0.005


class Proxy:
    """All connections share one link per direction, and wait one round trip to open. There is no loss or slow start.

    Attributes:
        url: The address to open instead of the server's.
        downloaded: Bytes sent to the client, by the path of each connection's first request.
    """

    def __init__(self, server_port, round_trip_ms, megabits_per_second):
        self.server_port, self.round_trip = server_port, round_trip_ms / 1000
        self.bytes_per_second = megabits_per_second * 1e6 / 8
        self.url, self.downloaded, self._free_at = "", Counter(), {"up": 0.0, "down": 0.0}

    async def handle_connection(self, client_reader, client_writer):
        path = ""

        def record_path(chunk):
            nonlocal path
            path = path or chunk.split(b" ")[1].decode()

        def count_bytes(chunk):
            self.downloaded[path] += len(chunk)

        with suppress(OSError, asyncio.CancelledError):
            await asyncio.sleep(self.round_trip)
            server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self.server_port)
            try:
                await asyncio.gather(
                    self._forward(client_reader, server_writer, "up", record_path),
                    self._forward(server_reader, client_writer, "down", count_bytes),
                )
            finally:
                server_writer.close()
        client_writer.close()

    async def _forward(self, reader, writer, direction, on_chunk):
        loop = asyncio.get_running_loop()

        def deliver(chunk):
            if not writer.is_closing():
                writer.write(chunk)

        while chunk := await reader.read(CHUNK_BYTES):
            on_chunk(chunk)
            sent_at = max(self._free_at[direction], loop.time()) + len(chunk) / self.bytes_per_second
            self._free_at[direction] = sent_at
            loop.call_at(sent_at + self.round_trip / 2, deliver, chunk)
            await asyncio.sleep(sent_at - READ_AHEAD_SECONDS - loop.time())
        await asyncio.sleep(self.round_trip / 2 + 2 * READ_AHEAD_SECONDS)
        writer.close()


@contextmanager
def run_proxy(app, round_trip_ms=0, megabits_per_second=10):
    """Yield a ``Proxy`` in front of ``app``, served by a background thread."""
    proxy, started, stop = Proxy(app.port, round_trip_ms, megabits_per_second), threading.Event(), threading.Event()

    async def serve():
        server = await asyncio.start_server(proxy.handle_connection, "127.0.0.1", 0)
        proxy.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        started.set()
        await asyncio.to_thread(stop.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
    thread.start()
    started.wait()
    try:
        yield proxy
    finally:
        stop.set()
        thread.join()
