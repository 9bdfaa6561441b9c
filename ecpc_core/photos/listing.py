"""Listing of an untrusted directory or zip. File contents are read lazily, and memory use is bounded."""

import mimetypes
import os
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PIL.Image import Image

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.io.archives import MAX_MEMBERS, open_archive, read_member
from ecpc_core.io.images import MAX_FILE_BYTES, load_image
from ecpc_core.photos.name_decoding import detect_encoding, is_decodable, validate_encoding

MAX_DEPTH = 30
MAX_PATH_LENGTH = 1024
MAX_TOTAL_PARTS = 1_500_000  # path components, summed over all entries
MAX_NESTED_ZIPS = 200
MAX_NESTED_BYTES = 500_000_000  # zips within a zip are held in memory
MAX_NESTED_RATIO = 10  # of their total size to the outer zip's; photos hardly compress
MAX_STRAY_PHOTOS = 9  # with more photos than this beside them, zips are not opened
IGNORED_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r", "__pycache__"}
ZIP_UTF8_FLAG, ZIP_ENCRYPTED_FLAG = 0x800, 0x1
# Names of files that are no photos, and that ``mimetypes`` does not identify as such.
_OTHER_FILE_PATTERN = re.compile(
    r"(readme|licen[cs]e|copying|makefile|dockerfile|changelog|citation)|"
    r".*\.(md|rst|ya?ml|toml|cfg|ini|log|ipynb|jsonl|parquet|np[yz]|mat|pkl|pth?|onnx|safetensors|svg|tm|xlsx?|cache)",
    re.IGNORECASE,
)

# The path of a directory or a zip, or the bytes of a zip.
Source = str | os.PathLike[str] | bytes


@dataclass(frozen=True, slots=True)
class Entry:
    """A file or directory, identified by its path relative to the source. For a directory, ``content`` is None.

    ``guessed_encoding`` is set if the path is not Unicode, and no encoding was given.
    """

    parts: tuple[str, ...]
    size: int = 0
    content: Callable[[], bytes] | None = None
    guessed_encoding: str = ""

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def is_photo(self) -> bool:
        return self.content is not None and is_photo_name(self.parts[-1])

    def read_bytes(self) -> bytes:
        """Return the file's content, or raise an ``InputError`` whose message starts with the file's name."""
        assert self.content
        if self.size > MAX_FILE_BYTES:
            raise InputError(f"{self.name} is larger than {MAX_FILE_BYTES >> 20} MB.")
        try:
            return self.content()
        except (InputError, OSError) as error:
            raise InputError(
                f"{self.name} cannot be read. {error if isinstance(error, InputError) else ''}".strip()
            ) from error

    def load_image(self) -> Image:
        """Decode the file, or raise an ``InputError`` whose message starts with the file's name."""
        content = self.read_bytes()
        try:
            return load_image(content)
        except InputError as error:
            raise InputError(str(error).replace("The file", self.name, 1)) from error


class _RawEntry(NamedTuple):
    """An entry before decoding. ``content`` is None for a directory, and ``file`` is set for a file on disk."""

    path: str | bytes
    size: int = 0
    content: Callable[[], bytes] | None = None
    file: Path | None = None


def is_photo_name(name: str) -> bool:
    """Exclude only known non-image types, because downloaded photos often have an unusual extension or none."""
    mime_type = mimetypes.types_map.get(f".{name.rpartition('.')[2].lower()}", "image/")
    return mime_type.startswith("image/") and not _OTHER_FILE_PATTERN.fullmatch(name)


def list_entries(source: Source, encoding: str | None = None) -> list[Entry]:
    """Return all non-hidden entries, in an order that is the same for a directory and for its zip.

    If the source holds zips in place of photos, each is listed as a directory. ``encoding`` is that of the names that
    are not Unicode; None guesses it.

    Raises:
        InputError: The source is unreadable, or exceeds a limit.
    """
    is_directory = not isinstance(source, bytes) and Path(source).is_dir()
    raw_entries = _walk_directory(Path(str(source))) if is_directory else _walk_zip(source)
    pairs = _decode_entries(_collect_entries(raw_entries), encoding, is_zip=not is_directory)
    entries = [entry for entry, _ in pairs]
    zips = [(entry, file) for entry, file in pairs if entry.content and entry.name.lower().endswith(".zip")]
    if zips and sum(entry.is_photo for entry in entries) <= MAX_STRAY_PHOTOS:
        if not is_directory:
            _validate_nested_size(sum(entry.size for entry, _ in zips), source)
        expanded = {id(entry) for entry, _ in zips}
        entries = [entry for entry in entries if id(entry) not in expanded] + _expand_zips(zips, encoding)
    return sorted(entries, key=lambda entry: entry.parts)


def _walk_directory(root: Path) -> Iterator[_RawEntry]:
    visited = set()
    for directory, subdirectories, files in os.walk(root, followlinks=True):
        real_path, relative_path = Path(directory).resolve(), Path(directory).relative_to(root)
        subdirectories[:] = sorted(name for name in subdirectories if not _is_hidden(name) and real_path not in visited)
        if real_path in visited:  # reached again through a symlink
            continue
        visited.add(real_path)
        yield _RawEntry(os.fsencode(relative_path.as_posix()))
        for path in (Path(directory, name) for name in files):
            if path.is_file() or not path.exists():  # a broken symlink is reported later as unreadable
                size = path.stat().st_size if path.exists() else 0
                yield _RawEntry(os.fsencode((relative_path / path.name).as_posix()), size, path.read_bytes, path)


def _walk_zip(source: Source, title: str = "") -> Iterator[_RawEntry]:
    title = title or ("The file" if isinstance(source, bytes) else str(source))
    try:
        archive = open_archive(source if isinstance(source, bytes) else Path(source))
    except FileNotFoundError as error:
        raise InputError(f"There is no folder or zip {title}.") from error
    except InputError as error:
        raise InputError(str(error).replace("The file", title, 1)) from error
    for member in archive.infolist():
        if member.flag_bits & ZIP_ENCRYPTED_FLAG:
            raise InputError(f"{title} has a password. Zip the photos without one.")
        is_directory = member.filename.endswith("/") or (member.filename.endswith("\\") and not member.file_size)
        content = None if is_directory else partial(read_member, archive, member)
        yield _RawEntry(_get_member_path(member), member.file_size, content)


def _get_member_path(member: zipfile.ZipInfo) -> str | bytes:
    """Return the path as text if the zip declares it as Unicode, by its flag or an extra field, or else as bytes."""
    has_unicode_field = member.filename != member.orig_filename.replace(os.sep, "/")
    return (
        member.filename
        if member.flag_bits & ZIP_UTF8_FLAG or has_unicode_field
        else member.orig_filename.encode("cp437")
    )


def _collect_entries(raw_entries: Iterable[_RawEntry]) -> list[_RawEntry]:
    """Consume ``raw_entries``, and raise ``InputError`` as soon as their number or their paths exceed a limit."""
    collected, part_count = [], 0
    for entry in raw_entries:
        path = entry.path if isinstance(entry.path, str) else entry.path.decode(errors="replace")
        depth = path.count("/") + path.count("\\")
        if len(path) > MAX_PATH_LENGTH or depth > MAX_DEPTH:
            raise InputError(
                f"The path {quote_value(path)} is too long: the limit is {MAX_PATH_LENGTH:,} characters and "
                f"{MAX_DEPTH} nested folders."
            )
        collected.append(entry)
        part_count += depth + 1
        _validate_count(len(collected), part_count)
    return collected


def _validate_count(entry_count: int, part_count: int) -> None:
    if entry_count > MAX_MEMBERS or part_count > MAX_TOTAL_PARTS:
        raise InputError(
            f"There are too many files and folders: the limit is {MAX_MEMBERS:,}, or fewer if they are deeply nested. "
            "Give a folder that holds just the photos."
        )


def _decode_entries(
    raw_entries: list[_RawEntry], encoding: str | None, is_zip: bool
) -> list[tuple[Entry, Path | None]]:
    """Return the visible entries with their files on disk. Names are normalized to NFC, as macOS decomposes them."""
    raw_names = {name for entry in raw_entries if isinstance(entry.path, bytes) for name in entry.path.split(b"/")}
    legacy_names = {name for name in raw_names if not is_decodable(name, "utf-8")}
    if encoding:
        validate_encoding(legacy_names, encoding)
    legacy_encoding = (encoding or detect_encoding(legacy_names)) if legacy_names else "utf-8"
    if is_zip and legacy_names:  # one program wrote all names, even those that happen to be valid UTF-8
        legacy_names = {name for name in raw_names if not name.isascii() and is_decodable(name, legacy_encoding)}
    pairs = []
    for path, size, content, file in raw_entries:
        is_guessed = False
        if isinstance(path, bytes):
            names = path.split(b"/")
            is_guessed = not encoding and not legacy_names.isdisjoint(names)
            path = "/".join(name.decode(legacy_encoding if name in legacy_names else "utf-8") for name in names)
        # A backslash is a separator only after decoding: it is also the second byte of some Shift-JIS characters.
        text = unicodedata.normalize("NFC", path.replace("\\", "/") if is_zip else path)
        parts = tuple(part for part in text.split("/") if part not in ("", "."))
        if parts and not any(map(_is_hidden, parts)):
            pairs.append((Entry(parts, size, content, legacy_encoding * is_guessed), file))
    return pairs


def _validate_nested_size(size: int, source: Source) -> None:
    outer_size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
    if size > min(MAX_NESTED_BYTES, MAX_NESTED_RATIO * outer_size + 2**20):
        raise InputError(f"The zips inside this zip unpack to {size / 1e6:,.0f} MB, which is too much. Unzip it first.")


def _expand_zips(zips: list[tuple[Entry, Path | None]], encoding: str | None) -> list[Entry]:
    """List each zip as a directory of its name. Teachable Machine saves a class as ``NAME-samples.zip``."""
    if len(zips) > MAX_NESTED_ZIPS:
        raise InputError(f"There are {len(zips):,} zips inside, and the limit is {MAX_NESTED_ZIPS}.")
    entries: list[Entry] = []
    part_count = 0
    for archive, file in zips:
        assert archive.content
        raw_entries = _collect_entries(_walk_zip(file or archive.content(), archive.name))
        members = [entry for entry, _ in _decode_entries(raw_entries, encoding, is_zip=True)]
        name = re.sub(r"-samples( ?\(\d+\))?$", "", archive.parts[-1][: -len(".zip")]) or archive.parts[-1]
        for member in members:
            inner_parts = member.parts[1:] if member.parts[0] == name and member.parts[1:] else member.parts
            if member.content or member.parts != (name,):
                guessed_encoding = member.guessed_encoding or archive.guessed_encoding
                parts = (*archive.parts[:-1], name, *inner_parts)
                entries.append(replace(member, parts=parts, guessed_encoding=guessed_encoding))
                part_count += len(parts)
                _validate_count(len(entries), part_count)
    return entries


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in IGNORED_NAMES
