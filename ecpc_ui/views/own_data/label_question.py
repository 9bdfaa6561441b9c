"""The question on a training table's doubtful labels, such as a class that is called "null"."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ecpc_core.errors import AmbiguousLabelsError, InputError
from ecpc_core.tables.encoding import encode_target
from ecpc_ui.components.actions import Form
from ecpc_ui.components.blocks import Blocks, render_note
from ecpc_ui.components.controls import Choice
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.palette import MULTIPLE

ANSWERS = {None: "Choose…", True: "Yes", False: "No"}


@dataclass(eq=False)
class LabelQuestion:
    """The ``finding`` on the target ``column``, and the user's answer as ``exact_labels``."""

    column: str = ""
    finding: str = ""
    exact_labels: bool | None = None

    @property
    def is_open(self) -> bool:
        return bool(self.finding) and self.exact_labels is None

    def render(self, cells: pd.DataFrame, column: str) -> Blocks:
        """Render the question if ``column`` raises one. Another column than before discards the answer."""
        if column != self.column:
            self.column, self.finding, self.exact_labels = column, _find_doubt(cells[column]) if column else "", None
        if not self.finding:
            return []

        def store_answer(values: dict[str, Any]) -> None:
            self.exact_labels = {str(answer): answer for answer in ANSWERS}[values.get("exact", str(self.exact_labels))]

        options = {str(answer): title for answer, title in ANSWERS.items()}
        field = Choice("Is each of these a class of its own?", str(self.exact_labels), options, key="exact")
        return [render_note(escape_markdown(self.finding), MULTIPLE), Form("labels", [field], store_answer)]


def _find_doubt(target: pd.Series) -> str:
    try:
        encode_target(target)
    except InputError as error:  # training reports the other errors
        return error.finding if isinstance(error, AmbiguousLabelsError) else ""
    return ""
