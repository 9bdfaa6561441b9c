"""Shell commands that reproduce a result, quoted for the host's shell."""

import os
import shlex
import subprocess
from collections.abc import Iterable

from ecpc_core.assessment import Assessment
from ecpc_core.models.checkpoints import list_pretrained

RETRAINED_DIRECTORY = "retrained-model"


def format_command(arguments: Iterable[object], system: str = os.name) -> str:
    """Quote and join ``arguments`` for the shell of ``system``, a value of ``os.name``.

    >>> [format_command(["ecpc", "evaluate", "my model"], system) for system in ("posix", "nt")]
    ["ecpc evaluate 'my model'", 'ecpc evaluate "my model"']
    """
    texts = [str(argument) for argument in arguments]
    return " ".join(map(_quote_windows_argument, texts)) if system == "nt" else shlex.join(texts)


def format_reproduce_command(assessment: Assessment, *options: str) -> str:
    """Format the command that reproduces ``assessment``, with ``options`` appended.

    An unsaved model is rebuilt from its data, with the options recorded in its recipe.
    """
    spec = assessment.predictor.spec
    evaluation_options = ["--score", spec.head.score, "--by-class" if spec.by_class else "--no-by-class", *options]
    if assessment.model or spec.name in list_pretrained():
        return format_command(["ecpc", "evaluate", _escape_path(assessment.model or spec.name), *evaluation_options])
    source = _escape_path(spec.provenance.source or spec.name)
    arguments = [source, *format_options(spec.provenance.options), "--seed", spec.seed]
    if assessment.predictor.network is None:
        return format_command(["ecpc", "calibrate", *arguments, *evaluation_options])
    return format_command(["ecpc", "train", *arguments, "--out", RETRAINED_DIRECTORY, "--force", *evaluation_options])


def format_options(options: dict[str, str | bool | list[str]]) -> list[str]:
    """Convert a recipe's options to command-line arguments."""
    arguments = []
    for name, value in options.items():
        option = f"--{name.replace('_', '-')}"
        if isinstance(value, bool):
            arguments += [option] * value
        else:
            arguments += [f"{option}={item}" for item in ([value] if isinstance(value, str) else value)]
    return arguments


def _escape_path(name: str) -> str:
    return f"./{name}" if name.startswith("-") else name


def _quote_windows_argument(argument: str) -> str:
    # list2cmdline quotes only for white space, but the shells also act on these characters.
    quoted = subprocess.list2cmdline([argument])
    return f'"{quoted}"' if not quoted.startswith('"') and set(argument) & set("&|<>^();,'{}@#") else quoted
