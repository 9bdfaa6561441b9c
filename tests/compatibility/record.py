"""Add what the checked-out release shows to ``released/``: ``python -m tests.compatibility.record``.

Nothing that is already recorded is replaced or removed.
"""

import contextlib
import json
import re
import tempfile

from ecpc_core import __version__
from ecpc_core.locations import ROOT
from tests.compatibility import interfaces
from tests.compatibility.examples import ANY_NUMBER, NUMBER, OUTPUT_MARKER, RELEASED, read_example, run_example


def list_examples():
    """Yield the name and the code of each notebook, and of each document's examples in their order."""
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        if blocks := re.findall(r"```python\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL):
            yield f"manual-{path.stem.lower()}", "\n".join(blocks)
    for path in sorted((ROOT / "notebooks").glob("*.py")):
        yield f"notebook-{path.stem}", path.read_text(encoding="utf-8")


def record_example(path, code):
    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            runs.append(NUMBER.split(run_example(code)))
    parts = [
        texts[0] if index % 2 == 0 or len(set(texts)) == 1 else ANY_NUMBER
        for index, texts in enumerate(zip(*runs, strict=True))
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(code + OUTPUT_MARKER + "".join(parts), encoding="utf-8")


def record_names(file_name, names):
    path = RELEASED / file_name
    recorded = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    merged = {key: sorted({*recorded.get(key, ()), *names.get(key, ())}) for key in recorded | names}
    path.write_text(json.dumps(merged, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def main():
    recorded_code = {read_example(path)[0] for path in RELEASED.glob("*/*.txt")}
    for name, code in list_examples():
        path = RELEASED / __version__ / f"{name}.txt"
        if code not in recorded_code and not path.exists():
            record_example(path, code)
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        record_names("flags.json", interfaces.collect_flags())
        record_names("json-keys.json", interfaces.collect_json_keys())
        record_names("stored-keys.json", interfaces.collect_stored_keys())
        record_names("url-parameters.json", interfaces.collect_url_parameters())


if __name__ == "__main__":
    main()
