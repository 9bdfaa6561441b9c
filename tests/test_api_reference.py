"""The API reference is current, and every export is documented."""

import inspect
import re

import pytest

from docs.generate_api import (
    OUTPUT_PATH,
    collect_entries,
    generate_reference,
    get_signature,
    parse_docstring,
    parse_fields,
)

ENTRIES = list(collect_entries())


def parametrize_entries(predicate):
    entries = [entry for entry in ENTRIES if predicate(entry)]
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry.anchor)


def has_return_value(entry):
    signature = get_signature(entry.value)
    return signature and signature.return_annotation not in {signature.empty, "None", "Self"}


def test_reference_is_current():
    is_current = OUTPUT_PATH.read_text(encoding="utf-8") == generate_reference()
    assert is_current, "docs/api.md is out of date; run `make docs`."


def test_reference_links_resolve_to_anchors():
    text = OUTPUT_PATH.read_text(encoding="utf-8")
    assert set(re.findall(r"\]\(#(.+?)\)", text)) <= set(re.findall(r'<a id="(.+?)">', text))


@pytest.mark.parametrize(
    "anchor",
    [
        "ecpc_core.Predictor.predict",
        "ecpc_core.conformal.SplitClassifier.evaluate",
        "ecpc_core.digits.shifts.rotated",
        "ecpc_core.tables.training.held_out_rows",
    ],
)
def test_entries_include_methods_inherited_methods_and_manual_imports(anchor):
    assert anchor in {entry.anchor for entry in ENTRIES}


@parametrize_entries(lambda entry: callable(entry.value) or "." in entry.name)
def test_export_has_description(entry):
    assert parse_docstring(entry.docstring)[0]


@parametrize_entries(lambda entry: get_signature(entry.value))
def test_export_documents_exactly_its_parameters(entry):
    _, sections, _ = parse_docstring(entry.docstring)
    arguments, attributes = (
        {name.strip(" *") for names in parse_fields(sections.get(title, "")) for name in names.split(",")}
        for title in ("Args", "Attributes")
    )
    parameters = {name for name in get_signature(entry.value).parameters if not name.startswith("_")}
    # The fields of a dataclass are documented as attributes.
    assert arguments | (attributes & parameters if inspect.isclass(entry.value) else set()) == parameters


@parametrize_entries(has_return_value)
def test_export_documents_its_return_value(entry):
    description, sections, _ = parse_docstring(entry.docstring)
    assert sections.keys() & {"Returns", "Yields"} or description.startswith("Return ")
