"""Validation and writing of output files. Commands check the paths before slow work.

By default a command replaces only a file whose SHA-256 digest it recorded when it wrote it. The digests are the names
of empty files in the user's state directory, since a CSV file has no room for one.
"""

import argparse
import hashlib
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_state_path

from ecpc_core.errors import InputError
from ecpc_core.io.atomic import check_writable, is_stream, open_atomic
from ecpc_core.models.registry import FileReader
from ecpc_core.models.storage import FILES, check_destination, has_checkpoint

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Predictor

MAX_RECORDED_DIGESTS = 2_000


def add_force_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace a model or file that is already there")


def check_outputs(
    force: bool,
    inputs: Iterable[str | Path] = (),
    *,
    sets: Path | None = None,
    report: Path | None = None,
    model: Path | None = None,
) -> None:
    """Raise ``InputError`` if an output is not writable, or would overwrite an input, another output or user data."""
    input_paths = [Path(path) for path in inputs]
    input_paths += [directory / name for directory in input_paths if directory.is_dir() for name in FILES]
    output_paths = [path for path in (sets, report, model) if path and not is_stream(path)]
    for index, output in enumerate(output_paths):
        if _get_file_identity(output) in map(_get_file_identity, [*input_paths, *output_paths[:index]]):
            raise InputError(f"{output} is named twice. Inputs and outputs must be different files.")
    for path in (sets, report):
        if path is None or is_stream(path):
            continue
        if has_checkpoint(path.parent) or (model and path.resolve().is_relative_to(model.resolve())):
            raise InputError(f"{path.parent} is for the checkpoint alone. Put {path.name} somewhere else.")
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder is missing'}.")
        check_writable(path.parent)
        _check_replaceable(path, force)
    if model:
        check_destination(model)
        if has_checkpoint(model) and not force:
            raise InputError(f"{model} already holds a model. Choose another folder, or replace it with --force.")


def write_output(path: Path, chunks: Iterable[bytes], force: bool) -> None:
    """Write a file atomically, and record its digest. An existing file is checked again, as it may have changed."""
    digest = hashlib.sha256()
    with open_atomic(path) as file:
        for chunk in chunks:
            file.write(chunk)
            digest.update(chunk)
        _check_replaceable(path, force)
    if path.is_file():
        _record_digest(digest.hexdigest())


def save_model(predictor: Predictor, directory: Path) -> str:
    """Save a model, print the command that uses it, and return its absolute path."""
    from ecpc_core.models.checkpoints import save_predictor
    from ecpc_ui.report.commands import format_command

    try:
        save_predictor(predictor, directory)
    except (OSError, InputError) as error:
        # The destination became invalid during training, which can take an hour; do not lose the model.
        save_predictor(predictor, fallback := tempfile.mkdtemp(prefix="ecpc-model-"))
        raise InputError(f"Cannot save to {directory} ({error}). The model is in {fallback} instead.") from error
    path = str(directory.resolve())  # a relative "mnist" would resolve to the pretrained model
    reader = predictor.model_type.reader
    inputs = reader.noun.upper() if isinstance(reader, FileReader) else reader.placeholder
    print(f"Saved. Use it with: {format_command(['ecpc', 'predict', inputs, '--model', path])}", file=sys.stderr)
    return path


def _get_file_identity(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def _check_replaceable(path: Path, force: bool) -> None:
    if force or not path.is_file() or not path.stat().st_size:
        return
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if not (_get_digest_directory() / digest).exists():
        raise InputError(
            f"{path} exists, and either ECPC did not write it or it has been edited since. "
            "Choose another name, or replace it with --force."
        )


def _record_digest(digest: str) -> None:
    """Record a digest and drop the oldest. If that fails, replacing the file later needs ``--force``."""
    with suppress(OSError):
        (directory := _get_digest_directory()).mkdir(mode=0o700, parents=True, exist_ok=True)
        (directory / digest).touch()
        if len(paths := list(directory.iterdir())) > MAX_RECORDED_DIGESTS:
            for path in sorted(paths, key=lambda path: path.stat().st_mtime)[: len(paths) // 4]:
                path.unlink()


def _get_digest_directory() -> Path:
    return user_state_path("ecpc", appauthor=False) / "output-digests"
