"""The menu for an uploaded table's sheet or encoding."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ecpc_core.errors import FileOptionError
from ecpc_core.tables.formats.decoding import list_encodings
from ecpc_ui.components.actions import Button, ButtonRow, Form
from ecpc_ui.components.blocks import Blocks, render_note
from ecpc_ui.components.controls import Choice
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.palette import MULTIPLE
from ecpc_ui.views.session_models import Upload


@dataclass(eq=False)
class FileOption(Upload):
    """A file with a choice of ``option``. If there is a ``question``, it has not been read yet."""

    option: str
    choices: dict[str, str]
    selected: str = ""
    question: str = ""


@dataclass(eq=False)
class FileOptionMenu:
    """The menu of one drop zone. An earlier file stays in use until the new one has been read."""

    accepted: FileOption | None = None
    pending: FileOption | None = None

    def receive_file(self, read: Callable[..., dict[Any, Any]], name: str, content: bytes, **options: str) -> None:
        """Call ``read(name, content, **options)``, which returns the ``attrs`` of the table that it accepts."""
        try:
            attrs = read(name, content, **options)
        except FileOptionError as error:
            self.pending = FileOption(name, content, error.option, error.choices, question=error.question)
            return
        self.accepted = self.pending = None
        if len(sheets := attrs.get("sheets", ())) > 1:
            self.accepted = FileOption(name, content, "sheet", dict.fromkeys(sheets, ""), attrs["sheet"])
        elif (encoding := attrs.get("encoding")) and encoding in (encodings := list_encodings(content)):
            self.accepted = FileOption(name, content, "encoding", encodings, encoding)

    def render(self, key: str, read: Callable[..., dict[Any, Any]]) -> Blocks:
        if (file := self.pending or self.accepted) is None:
            return []

        def apply_choice(values: dict[str, Any]) -> None:
            if values.get(file.option):
                self.receive_file(read, file.name, file.content, **values)

        labels = {value: description or value for value, description in file.choices.items()}
        labels = labels if file.selected else {"": "Choose…"} | labels
        form = Form(
            f"{key}-options", [Choice(file.option.capitalize(), file.selected, labels, key=file.option)], apply_choice
        )
        if not file.question:
            return [form]
        return [
            render_note(f"**{escape_markdown(file.name)}**: {escape_markdown(file.question)}", MULTIPLE),
            form,
            ButtonRow([Button("Cancel", lambda: setattr(self, "pending", None), key=f"{key}-cancel")]),
        ]
