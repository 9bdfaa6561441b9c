"""Every released name, flag, JSON key, stored key and URL parameter still exists."""

import contextlib
import dataclasses
import inspect
import json
from pkgutil import resolve_name

import pytest

from tests.compatibility import interfaces
from tests.compatibility.examples import RELEASED


def read_recorded(file_name):
    return json.loads((RELEASED / file_name).read_text(encoding="utf-8"))


def find_missing(file_name, actual):
    missing = {key: set(names) - actual.get(key, set()) for key, names in read_recorded(file_name).items()}
    return {key: names for key, names in missing.items() if names}


@pytest.fixture(scope="module")
def written_keys(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("commands")):
        return {"json": interfaces.collect_json_keys(), "stored": interfaces.collect_stored_keys()}


def list_members_and_parameters(target):
    """Return ``member`` for each attribute of ``target``, and ``parameter=`` for each parameter of a callable."""
    names = set(dir(target))
    if dataclasses.is_dataclass(target):
        names |= {field.name for field in dataclasses.fields(target)}
    with contextlib.suppress(TypeError, ValueError):
        names |= {f"{name}=" for name in inspect.signature(target).parameters}
    return names


def test_documented_names_exist():
    actual = {name: list_members_and_parameters(resolve_name(name)) for name in read_recorded("documented-names.json")}
    assert find_missing("documented-names.json", actual) == {}


def test_commands_accept_released_flags():
    assert find_missing("flags.json", interfaces.collect_flags()) == {}


def test_json_output_has_released_keys(written_keys):
    assert find_missing("json-keys.json", written_keys["json"]) == {}


def test_written_files_have_released_keys(written_keys):
    assert find_missing("stored-keys.json", written_keys["stored"]) == {}


@pytest.mark.parametrize("path", read_recorded("url-parameters.json"))
def test_page_reads_released_url_parameters(path):
    controls = {control.key: control for panel in interfaces.load_panels(path) for control in panel.controls}
    for parameter in read_recorded("url-parameters.json")[path]:
        key, text = parameter.split("=", 1)
        controls[key].parse(text)
    assert {parameter.split("=")[0] for parameter in read_recorded("url-parameters.json")[path]} <= set(controls)
