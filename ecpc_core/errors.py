"""Exceptions with user-facing messages. The app and the command line show them without a traceback."""

import shlex
from collections.abc import Iterable
from typing import Literal

type Scale = Literal["fractions", "percent", "logits"]


class InputError(ValueError):
    """An argument or input file is invalid. The message states the cause and the fix."""


class MissingHeaderError(InputError):
    """A table's first row holds values where column names are expected."""


class AmbiguousLabelsError(InputError):
    """A spelling in a label column could be a class of its own, or else a typo or a missing label."""

    @property
    def finding(self) -> str:
        """The message without the advice on the library's parameter."""
        return str(self.args[0])

    def __str__(self) -> str:
        return f"{self.finding} Pass exact_labels=True if each spelling is a class of its own, and otherwise False."


class ScaleError(InputError):
    """A model's outputs seem to be on another scale than the expected one. ``scales`` lists the plausible ones."""

    def __init__(self, message: str, scales: Iterable[Scale] = ()) -> None:
        super().__init__(message)
        self.scales = list(scales)


class FileOptionError(InputError):
    """A file cannot be read until the user chooses its encoding or sheet.

    Attributes:
        question: The message without the list of choices.
        option: "encoding" or "sheet", the name of both the keyword argument and the command-line option.
        choices: The option's candidate values, each with a description or "".
    """

    def __init__(self, question: str, option: str, choices: dict[str, str]) -> None:
        super().__init__(question, option, choices)
        self.question, self.option, self.choices = question, option, choices

    def __str__(self) -> str:
        lines = [f"  --{self.option} {shlex.quote(value):10} {label}".rstrip() for value, label in self.choices.items()]
        heading = f"{self.question} The option is --{self.option} NAME, or {self.option}= in Python:"
        return "\n".join([heading, *(line for line in lines if line.isprintable())])


class CheckpointError(InputError):
    """A checkpoint is missing, damaged or inconsistent."""


class SmallCalibrationWarning(UserWarning):
    """The calibration set is too small to exclude any label at the requested alpha."""
