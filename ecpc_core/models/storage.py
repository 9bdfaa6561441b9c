"""Storage of a checkpoint's three files in a directory or a zip.

Replacing a directory is crash-safe. The new files are staged beside the old ones, the manifest last. The staged
manifest is the commit point: once it exists, readers use the staged files, and the next writer completes the renames.
"""

import io
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ecpc_core.errors import CheckpointError, InputError
from ecpc_core.io.archives import open_archive, read_member
from ecpc_core.io.atomic import check_writable, write_atomic

MANIFEST, WEIGHTS, CALIBRATION = "manifest.json", "weights.safetensors", "calibration.safetensors"
FILES = (WEIGHTS, CALIBRATION, MANIFEST)
MAX_FILE_BYTES, MAX_MANIFEST_BYTES = 200 * 2**20, 16 * 2**20
MAX_EXPANSION_RATIO = 100  # weights hardly compress at all
IGNORED_FILES = {"thumbs.db", "desktop.ini"}


def read_directory(directory: Path) -> dict[str, bytes]:
    """Return the contents of the readable checkpoint files by name."""
    is_being_replaced, files = _get_staged_path(directory, MANIFEST).exists(), {}
    for name in FILES:
        staged = _get_staged_path(directory, name)
        with suppress(OSError):
            files[name] = (staged if is_being_replaced and staged.exists() else directory / name).read_bytes()
    return files


def find_checkpoint(directory: Path) -> Path:
    """Return ``directory``, or its only subdirectory with a manifest, which unzipping a checkpoint often creates."""
    manifests = [] if (directory / MANIFEST).exists() else list(directory.glob(f"[!.]*/{MANIFEST}"))
    return manifests[0].parent if len(manifests) == 1 else directory


def write_directory(directory: Path, files: Mapping[str, bytes]) -> None:
    check_destination(directory)
    is_new = not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    _commit_or_roll_back(directory)
    try:
        for name in FILES:
            write_atomic(_get_staged_path(directory, name), files[name])
    finally:
        _commit_or_roll_back(directory)
        if is_new and not any(directory.iterdir()):
            directory.rmdir()


def check_destination(directory: Path) -> None:
    """Raise ``InputError`` if ``directory`` is not writable, or contains anything other than a checkpoint."""
    if directory.exists() and not (directory.is_dir() and _is_empty_or_checkpoint(directory)):
        raise CheckpointError(f"{directory} exists and holds something other than a checkpoint. Choose another folder.")
    check_writable(directory)


def has_checkpoint(directory: Path) -> bool:
    return len(read_directory(directory)) == len(FILES)


def read_zip(content: bytes, source_name: str) -> dict[str, bytes]:
    """Return the checkpoint files of a zip by name, at any depth. ``source_name`` identifies it in error messages."""
    max_bytes = min(MAX_FILE_BYTES, max(MAX_MANIFEST_BYTES, MAX_EXPANSION_RATIO * len(content)))
    files = {}
    try:
        with open_archive(content) as archive:
            for name in FILES:
                members = [member for member in archive.infolist() if member.filename.rpartition("/")[2] == name]
                limit = min(max_bytes, MAX_MANIFEST_BYTES) if name == MANIFEST else max_bytes
                if any(member.file_size > limit for member in members):
                    raise CheckpointError(f"Checkpoint {source_name}: {name} is larger than {limit >> 20} MB.")
                if len(members) == 1:
                    files[name] = read_member(archive, members[0])
    except CheckpointError:
        raise
    except InputError as error:
        raise CheckpointError(f"Checkpoint {source_name} is not a readable zip file.") from error
    return files


def write_zip(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def _is_empty_or_checkpoint(directory: Path) -> bool:
    names = {entry.name for entry in directory.glob("[!.]*") if entry.name.lower() not in IGNORED_FILES}
    return not names or (names <= set(FILES) and has_checkpoint(directory))


def _commit_or_roll_back(directory: Path) -> None:
    """Rename the staged files into place if the manifest is staged, and delete them otherwise."""
    is_complete = _get_staged_path(directory, MANIFEST).exists()
    for name in FILES:
        if (staged := _get_staged_path(directory, name)).exists():
            staged.replace(directory / name) if is_complete else staged.unlink()


def _get_staged_path(directory: Path, name: str) -> Path:
    return directory / f".{name}.new"
