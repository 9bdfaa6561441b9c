"""The manual's examples run, and its links resolve."""

import re

import pytest

from ecpc_core.locations import ROOT
from tests.compatibility.examples import RELEASED, read_example, run_example

DOCUMENTS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED_CODE = {read_example(path)[0] for path in RELEASED.glob("*/manual-*.txt")}


def extract_examples(document):
    return "\n".join(re.findall(r"```python\n(.*?)```", document.read_text(encoding="utf-8"), re.DOTALL))


# Examples that are unchanged since a release are run, against their recorded output, in tests/compatibility.
@pytest.mark.parametrize(
    "document",
    [document for document in DOCUMENTS if extract_examples(document) not in {"", *RELEASED_CODE}],
    ids=lambda path: path.name,
)
def test_unreleased_examples_run(document, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_example(extract_examples(document))


@pytest.mark.parametrize("document", DOCUMENTS, ids=lambda path: path.name)
def test_links_resolve_to_files(document):
    targets = re.findall(r"\]\((?!http)([^)#]+)[^)]*\)", document.read_text(encoding="utf-8"))
    assert [target for target in targets if not (document.parent / target).exists()] == []
