"""Reading of untrusted zip archives, with memory use bounded by the sizes that they declare."""

import io
import struct
import weakref
import zipfile
import zlib
from pathlib import Path

from ecpc_core.errors import InputError

MAX_MEMBERS, MAX_DIRECTORY_BYTES = 200_000, 40 * 2**20
_MEMBER_SIGNATURE = b"PK\1\2"
_SIZE_MESSAGE = f"The file lists too many files, or their names are too long; the limit is {MAX_MEMBERS:,} files."
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
    OSError,
    struct.error,
)
_DAMAGE_MESSAGE = "The file is a damaged, incomplete or encrypted zip archive. Save it again."


class _BoundedReader(io.BufferedReader):
    """While ``is_listing``, refuses to read a central directory that would take too much memory to parse."""

    is_listing = True

    def read(self, size: int | None = -1, /) -> bytes:
        if self.is_listing and (size or 0) > MAX_DIRECTORY_BYTES:
            raise InputError(_SIZE_MESSAGE)
        content = super().read(size)
        if self.is_listing and content.count(_MEMBER_SIGNATURE) > MAX_MEMBERS:
            raise InputError(_SIZE_MESSAGE)
        return content


def open_archive(source: bytes | Path) -> zipfile.ZipFile:
    """Open an archive from its bytes or path; raise ``InputError`` if it is damaged or has too many members."""
    file = _BoundedReader(io.BytesIO(source) if isinstance(source, bytes) else io.FileIO(source))
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE_ERRORS as error:
        file.close()
        raise InputError(str(error) if isinstance(error, InputError) else _DAMAGE_MESSAGE) from error
    file.is_listing = False
    weakref.finalize(archive, file.close)
    return archive


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Return a member's bytes, decompressing at most ``member.file_size``; raise ``InputError`` if it is damaged.

    ``ZipFile.read`` decompresses up to 2 GB before it compares sizes, and bzip2 and LZMA streams without any limit.
    """
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("The zip archive uses an unusual compression method. Save it again with the standard one.")
    try:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    except _DAMAGE_ERRORS as error:
        raise InputError(_DAMAGE_MESSAGE) from error
