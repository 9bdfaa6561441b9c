"""A test app that uses every interactive component. Run it with: python -m tests.support.components_app PORT"""

import sys
from dataclasses import dataclass, field

import numpy as np
import streamlit as st
import uvicorn

from ecpc_core.errors import InputError
from ecpc_ui.components import charts
from ecpc_ui.components.actions import Button, ButtonRow, Download, FileUpload, Form
from ecpc_ui.components.blocks import Row, Thumbnail, render_code, render_gallery, render_progress, render_text
from ecpc_ui.components.controls import Choice, Number, Play, Points, Slider, Text, make_alpha_slider
from ecpc_ui.components.directives import ControlPanelBlocks, Hide, Poll, SliderMarks
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.palette import COVERED
from ecpc_ui.components.panel import Panel, Preset, State
from ecpc_ui.server.component import show_panel
from ecpc_ui.server.jobs import Job
from ecpc_ui.server.middleware import MIDDLEWARE
from ecpc_ui.server.routes import create_routes
from ecpc_ui.server.sessions import render_retention_note, schedule_cleanup
from tests.support.job_functions import convert_to_upper

MAX_UPLOAD_BYTES = 2_000_000
SOURCE = 'print("copied")'


@dataclass
class UploadSession:
    files: dict = field(default_factory=dict)
    entries: dict = field(default_factory=lambda: {"note": "", "file": "", "seed": 0})
    job: Job | None = None

    def add_file(self, name, content):
        if content.startswith(b"bad"):
            raise InputError("It is <b>bad</b>.")
        self.files[name] = content

    def start_job(self):
        self.job = Job(convert_to_upper, b"".join(self.files.values()), {"steps": 5})


def render_uploads(state):
    session = state.session.get_or_create(UploadSession)
    upload = FileUpload(
        "files",
        "Files",
        session.add_file,
        max_bytes=MAX_UPLOAD_BYTES,
        directories=True,
        files=list(session.files),
        on_remove=session.files.pop,
    )
    if not session.files:
        return [Hide("alpha", "cost"), upload, render_text("Nothing yet."), render_retention_note(state.session)]
    fields = [
        Text("Note", session.entries["note"], suggestions=["one", "two"], key="note"),
        Choice(
            "File",
            session.entries["file"],
            {"": "Choose one of your own files"} | {n: n for n in session.files},
            key="file",
        ),
        Number("Seed", session.entries["seed"], 0, 10_000, key="seed"),
    ]
    job = session.job
    return [
        upload,
        Form("entries", fields, session.entries.update),
        render_text(escape_markdown(f"Entries: {list(session.entries.values())}")),
        ButtonRow([Button("Start", session.start_job, primary=True, confirm="Start again?" if job else "")]),
        *([render_progress(job.stage, job.fraction), Poll(0.05)] if job and job.is_running else []),
        render_text(escape_markdown(f"Result: {job.result.decode()}")) if job and job.result else None,
        ControlPanelBlocks([Download("Everything", "all.bin", lambda _: iter(session.files.values()), testid="all")]),
        render_retention_note(state.session),
    ]


def render_charts(state):
    coverage = charts.plot_points([1, 2], [0.999, 0.5], COVERED, "coverage")
    axes = charts.make_axis("x", [0, 3]), charts.make_axis("y", [0, 1.2], tickformat=".0%")
    photo = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    return [
        charts.Chart("A chart", [coverage], *axes, click=charts.AddPoint("points")),
        SliderMarks("alpha", [0.003, 0.2]),
        Row([render_gallery([Thumbnail(photo, ["a photo"], values={"secret": "chosen"})]), render_code(SOURCE)]),
        render_text("\n\n".join(["A line, to give the page some length."] * 30)),
    ]


class UploadsState(State):
    alpha = make_alpha_slider(0.01)
    cost = Slider("Cost", 5, 0.1, 10_000, 0.01, log=True, persist=True, help="In any currency.")


class ChartsState(State):
    alpha = make_alpha_slider(0.05)
    n = Slider("Cases in the sample", 200, 1, 5000, help="Any number.")
    epoch = Play("Epoch", 0, 0, 12)
    side = Choice("Side", "left", {"left": "Left", "right": "Right"})
    points = Points("Points", [])
    secret = Text("Secret", "", private=True)


def main():
    st.set_page_config(layout="wide")

    def show_uploads():
        show_panel(Panel(UploadsState, render_uploads, title="Uploads", intro="[Charts](./charts)"))

    def show_charts():
        presets = [Preset("A few", {"n": 5}, "A hint that is long enough to take two lines on the screen of a phone.")]
        show_panel(
            Panel(ChartsState, render_charts, title="Charts", intro="[Uploads](./)", presets=presets, layout="lesson")
        )

    st.navigation(
        [st.Page(show_uploads, title="Uploads", default=True), st.Page(show_charts, title="Charts", url_path="charts")],
        position="top",
    ).run()


if __name__ == "__main__":
    app = st.App(
        main,
        routes=create_routes({}),
        middleware=MIDDLEWARE,
        lifespan=lambda _: schedule_cleanup(),
    )
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", timeout_graceful_shutdown=1)
