"""mypy rejects misspelled controls, layouts and block fields."""

import re
import subprocess
import sys

import pytest

from ecpc_core.locations import ROOT

IMPORTS = """\
from ecpc_ui.components.blocks import Html, Row, serialize_blocks
from ecpc_ui.components.controls import make_alpha_slider
from ecpc_ui.components.panel import Panel
from ecpc_ui.components.serialization import HtmlPayload
from ecpc_ui.components.state import State

class PageState(State):
    alpha = make_alpha_slider(0.1)
"""
# Each template is checked with its correct word and with its misspelled word.
CASES = {
    "control": ("PageState().%s", "alpha", "aplha"),
    "layout": ('Panel(State, lambda _: [], layout="%s")', "side", "sied"),
    "constructor_argument": ("Row([], %s=[1.0])", "widths", "widhts"),
    "written_field": ('_payload: HtmlPayload = {"kind": "html", "%s": ""}', "html", "hmtl"),
    "read_field": ('Html("").serialize()["%s"]', "html", "hmtl"),
    "common_field": ('serialize_blocks([])[0]["%s"]', "kind", "knid"),
    "kind": ('HtmlPayload(kind="%s", html="")', "html", "hmtl"),
}
# Checking the numerical code against NumPy's stubs takes minutes, and no case depends on it.
MYPY_CONFIG = """\
[mypy]
ignore_missing_imports = True
[mypy-ecpc_core.*,numpy.*,pandas.*,PIL.*]
follow_imports = skip
follow_imports_for_stubs = True
"""


@pytest.fixture(scope="module")
def rejected_modules(tmp_path_factory):
    directory = tmp_path_factory.mktemp("snippets")
    for name, (template, correct, misspelled) in CASES.items():
        (directory / f"correct_{name}.py").write_text(IMPORTS + template % correct)
        (directory / f"misspelled_{name}.py").write_text(IMPORTS + template % misspelled)
    (config := directory / "mypy.ini").write_text(MYPY_CONFIG)
    command = [sys.executable, "-m", "mypy", "--config-file", config, "--cache-dir", directory / ".cache", directory]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return set(re.findall(r"(\w+)\.py:\d+: error", result.stdout))


@pytest.mark.parametrize("name", CASES)
def test_mypy_rejects_only_misspelled_variant(rejected_modules, name):
    assert f"misspelled_{name}" in rejected_modules
    assert f"correct_{name}" not in rejected_modules
