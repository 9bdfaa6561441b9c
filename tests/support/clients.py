"""Headless clients of Streamlit's WebSocket protocol and of the panel protocol."""

import json
import urllib.parse
from contextlib import asynccontextmanager

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect


def connect_socket(app, path):
    address = urllib.parse.urljoin(app.url.replace("http", "ws"), path)
    return connect(address, proxy=None, max_size=None, open_timeout=60, ping_interval=None, close_timeout=1)


async def run_script(session, page="", sliders=()):
    """Run ``page`` with (widget ID, value) pairs in ``sliders``, and return the elements that Streamlit sends."""
    request = BackMsg()
    request.rerun_script.page_name = page
    for widget_id, value in sliders:
        request.rerun_script.widget_states.widgets.add(id=widget_id).double_array_value.data.append(value)
    await session.send(request.SerializeToString())
    elements = []
    while (message := ForwardMsg.FromString(await session.recv())).WhichOneof("type") != "script_finished":
        elements.append(message.delta.new_element)
    return elements


@asynccontextmanager
async def connect_panel_client(app, page=""):
    """Open ``page``, and yield a function from control values to the rendered frame."""
    async with connect_socket(app, "/_stcore/stream") as session, connect_socket(app, "/live/frames") as frames:
        mounted = next(e.bidi_component for e in await run_script(session, page) if e.HasField("bidi_component"))
        token = json.loads(mounted.json)["token"]

        async def request_frame(**state):
            raw_values = {key: str(value) for key, value in state.items()}
            await frames.send(json.dumps({"id": 1, "token": token, "dark": False, "state": raw_values}))
            return json.loads(await frames.recv())

        yield request_frame


@asynccontextmanager
async def connect_stock_client(app):
    """Open the plain Streamlit benchmark page, and yield a function from a rotation to the response text."""
    async with connect_socket(app, "/_stcore/stream") as session:
        slider = next(element.slider.id for element in await run_script(session) if element.HasField("slider"))

        async def request_text(rotation):
            return "".join(element.text.body for element in await run_script(session, sliders=[(slider, rotation)]))

        yield request_text
