"""The flags, JSON keys, stored keys and URL parameters that the product has today."""

import contextlib
import io
import json
import re
import runpy
from pathlib import Path
from unittest.mock import patch

from PIL import Image, ImageDraw
from safetensors import safe_open

from ecpc_cli import COMMANDS, main
from ecpc_core import load_predictor, save_predictor
from ecpc_core.locations import ASSETS, DATA, RESULTS
from ecpc_ui.server import component
from ecpc_ui.site import PAGES
from ecpc_ui.views.course import lesson

STORED = Path(__file__).parent / "stored"
JSON_COMMANDS = {
    "calibrate": "calibrate {predictions} --save calibration",
    "evaluate digits": "evaluate mnist --alpha 0.01",
    "evaluate table": "evaluate titanic",
    "evaluate photos": "evaluate trashnet",
    "train table": "train {titanic} --target Survived --out table",
    "predict image": "predict digit.png",
    "predict rows": "predict {titanic} --model titanic",
    "predict predictions": "predict {predictions} --model calibration",
}


def list_key_paths(value, prefix=""):
    """Return the dotted path of every key in a JSON value. The items of a list share one path."""
    if isinstance(value, dict):
        return {
            path for key, item in value.items() for path in (prefix + key, *list_key_paths(item, f"{prefix}{key}."))
        }
    return set().union(*(list_key_paths(item, prefix) for item in value)) if isinstance(value, list) else set()


def run_command(words):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        assert main(words) == 0
    return output.getvalue()


def collect_flags():
    return {name: set(re.findall(r"(?<![\w-])--[a-z-]*[a-z]", run_command([name, "--help"]))) for name in COMMANDS}


def collect_json_keys():
    """Run ``JSON_COMMANDS`` in the working directory, which receives the checkpoints ``calibration`` and ``table``."""
    image = Image.new("RGB", (300, 400), "white")
    ImageDraw.Draw(image).line([(70, 80), (230, 80), (130, 330)], fill="navy", width=12)
    image.save("digit.png")
    paths = {"predictions": ASSETS / "examples" / "clothing-predictions.csv", "titanic": DATA / "titanic.csv"}
    return {
        name: list_key_paths(json.loads(run_command([*(word.format(**paths) for word in command.split()), "--json"])))
        for name, command in JSON_COMMANDS.items()
    }


def list_checkpoint_keys(directory):
    keys = list_key_paths(json.loads((directory / "manifest.json").read_text(encoding="utf-8")), "manifest:")
    for path in directory.glob("*.safetensors"):
        with safe_open(path, "numpy") as tensors:
            keys |= {f"{path.stem}:{key}" for key in [*tensors.keys(), *(tensors.metadata() or ())]}
    return keys


def collect_stored_keys():
    """List the keys of checkpoints as they are written today. Call it after ``collect_json_keys``."""
    names = ["calibration", "table"]
    for path in sorted(STORED.glob("format-2-*.zip")):
        save_predictor(load_predictor(path), path.stem)
        names.append(path.stem)
    results = {path.name: json.loads(path.read_text(encoding="utf-8")) for path in sorted(RESULTS.glob("*.json"))}
    return {name: list_checkpoint_keys(Path(name)) for name in names} | {
        name: {path for path in list_key_paths(result) if path.count(".") < 2} for name, result in results.items()
    }


def load_panels(path):
    """Run the script of the page at URL path ``path``, and return the panels that it shows."""
    panels = []

    def record_panel(panel, key="panel"):
        panels.append(panel)

    with (
        patch.object(component, "show_panel", record_panel),
        patch.object(lesson, "show_panel", record_panel),
        # The invitation page has controls only when the server is on a network.
        patch("ecpc_ui.views.addresses.get_network_urls", return_value=["http://192.0.2.1:8501"]),
    ):
        runpy.run_path(str(PAGES[path].script), run_name="__main__")
    return panels


def collect_url_parameters():
    """List ``key=value`` for the default and the extremes of every control of every page."""
    return {
        path: {
            f"{control.key}={control.format(value)}"
            for panel in load_panels(path)
            for control in panel.controls
            for value in (control.default, *control.get_extremes())
        }
        for path in PAGES
    }
