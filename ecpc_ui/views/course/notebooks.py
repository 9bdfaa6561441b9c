"""Generate a lesson's code sample, notebook and solutions from one Python file in notebooks/.

The file is in the percent format: ``# %%`` starts a code cell, and ``# %% [markdown]`` a cell of comment lines.
An exercise's solution is delimited by ``# BEGIN SOLUTION`` and ``# END SOLUTION``, and the next cell checks it.
"""

import json
import re
from dataclasses import dataclass
from itertools import takewhile

from ecpc_ui.site import LessonPage

_CELL_START = re.compile(r"^# %%( \[markdown\])?\n", re.MULTILINE)
_SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?\n) *# END SOLUTION$", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(r"^## (.*)", re.MULTILINE)
_UNSOLVED = r'\1raise NotImplementedError("Write your answer here.")'
_CODE_CELL: dict[str, object] = {"cell_type": "code", "execution_count": None, "outputs": []}
_METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}


@dataclass(frozen=True)
class Cell:
    source: str
    is_code: bool

    @property
    def is_exercise(self) -> bool:
        return bool(_SOLUTION.search(self.source))


def read_cells(page: LessonPage) -> list[Cell]:
    parts = _CELL_START.split(page.notebook.read_text(encoding="utf-8"))
    return [
        Cell(re.sub(r"(?m)^# ?", "", text).strip(), False) if markdown else Cell(text.strip(), True)
        for markdown, text in zip(parts[1::2], parts[2::2], strict=True)
    ]


def extract_page_code(page: LessonPage) -> str:
    """Return all code before the first exercise as one program, with the notebook's headings as comments."""
    example_cells = takewhile(lambda cell: not cell.is_exercise, read_cells(page))
    parts, comment = [], ""
    for cell in example_cells:
        if cell.is_code:
            parts.append(comment + cell.source)
        comment = "".join(f"# {heading}\n" for heading in _HEADING.findall("" if cell.is_code else cell.source))
    return "\n\n".join(parts)


def build_notebook(page: LessonPage, solved: bool) -> bytes:
    """Return the content of the .ipynb file, which includes the solutions only if ``solved``."""
    introduction = (
        f"# {page.title}{': solutions' if solved else ''}\n\nLesson {page.number} of the ECPC course. {page.summary}. "
        "Run this notebook in the Python environment where ECPC is installed; it needs no internet."
    )
    output_cells = []
    for number, cell in enumerate([Cell(introduction, False), *read_cells(page)]):
        source = _SOLUTION.sub((lambda match: match[2].rstrip()) if solved else _UNSOLVED, cell.source)
        cell_fields = _CODE_CELL if cell.is_code else {"cell_type": "markdown"}
        output_cells.append(cell_fields | {"id": f"cell-{number}", "metadata": {}, "source": source})
    document = {"cells": output_cells, "metadata": _METADATA, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(document, indent=1, ensure_ascii=False).encode()
