"""Reading of a file's bytes, and their decoding to UTF-8. A code page is never guessed: the user chooses it."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from ecpc_core.errors import FileOptionError, InputError
from ecpc_core.formatting import quote_value, quote_values
from ecpc_core.tables.formats.limits import MAX_BYTES, validate_file_size
from ecpc_core.tables.formats.western_text import find_non_western_character

WORKBOOK_FORMAT = "an Excel workbook"
ENCODINGS = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp1258": "Vietnamese",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
    "mac_roman": "Western European, Mac",
    "cp850": "Western European, DOS",
}
SAMPLE_BYTES = 2**16

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
_CELL = re.compile(rb'[^,;\t\r\n"]+')  # no multibyte character of ENCODINGS contains one of these bytes

Source = str | os.PathLike[str] | bytes


def read_content(source: Source) -> bytes:
    """Return a file's bytes; raise ``InputError`` if it is unreadable or too large."""
    content = source if isinstance(source, bytes) else _read_file(Path(source))
    validate_file_size(len(content))
    return content


def decode_text(content: bytes, encoding: str | None = None) -> tuple[bytes, str]:
    r"""Return ``content`` as UTF-8, and its original encoding ("" for UTF-8).

    A byte-order mark overrides ``encoding``. Without either, the text must be UTF-8 or Western European Windows-1252.

    Raises:
        FileOptionError: The text is in some other encoding. Its ``choices`` show how each candidate reads.
        InputError: ``encoding`` is unknown, or the file is not text.

    >>> decode_text("town\nBesançon\n".encode("cp1252"))
    (b'town\nBesan\xc3\xa7on\n', 'cp1252')
    """
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if content.startswith(mark)), encoding)
    if encoding in (None, "UTF-8") and b"\0" not in content[:4] and _is_utf8(content):
        return content, ""
    if not encoding and b"\0" in content:
        raise InputError(
            'The file is not a table in a format that can be read. Save it as "CSV UTF-8" or as .xlsx, without a '
            "password, and unpack it if it is compressed."
        )
    try:
        text = content.decode(encoding or "cp1252", "strict" if encoding else "replace")
        if encoding or (offset := find_non_western_character(text)) is None:
            return text.encode(), encoding or "cp1252"
    except UnicodeDecodeError as error:
        if b"\0" in content:
            raise InputError(f"The file is not valid {encoding} text. Save it again.") from error
        offset = error.start
    except (LookupError, ValueError) as error:
        raise InputError(f"{quote_value(encoding)} is not a text encoding. Try {', '.join(ENCODINGS)}.") from error
    raise _build_encoding_error(content, offset, encoding)


def list_encodings(content: bytes, offset: int | None = None) -> dict[str, str]:
    """Return a label for each candidate encoding, with how it reads the non-ASCII cells from byte ``offset`` on."""
    first = match.start() if (match := re.search(rb"[\x80-\xff]", content)) else 0
    cells = dict.fromkeys([*_iter_non_ascii_cells(content, offset or first), *_iter_non_ascii_cells(content, first)])
    labels = {}
    for encoding, script in ENCODINGS.items():
        with suppress(UnicodeDecodeError):
            labels[encoding] = f"{script}: {quote_values([cell.decode(encoding) for cell in cells][:3])}"
    return labels


def _iter_non_ascii_cells(content: bytes, offset: int) -> Iterator[bytes]:
    """Yield the complete non-ASCII cells in ``SAMPLE_BYTES`` of the file, from the cell at ``offset`` on."""
    start = max(content.rfind(delimiter, 0, offset) for delimiter in b',;\t\r\n"') + 1
    end = start + SAMPLE_BYTES
    return (cell[0] for cell in _CELL.finditer(content, start, end) if not cell[0].isascii() and cell.end() < end)


def _build_encoding_error(content: bytes, offset: int, encoding: str | None) -> FileOptionError:
    """Build the error for a file whose byte at ``offset`` does not fit ``encoding``, or else Windows-1252."""
    valid = content.decode(errors="ignore")
    multibyte_count = len(valid) - len(valid.encode("ascii", "ignore"))
    is_mostly_utf8 = multibyte_count >= len(content) - len(valid.encode()) > 0
    if is_mostly_utf8:
        try:
            content.decode()
        except UnicodeDecodeError as error:
            offset = error.start
    row = (content.count(b"\n", 0, offset) or content.count(b"\r", 0, offset)) + 1
    if is_mostly_utf8:
        cell = quote_value(next(_iter_non_ascii_cells(content, offset), b"").decode(errors="replace"))
        question = (
            f"Most of the file is UTF-8, but row {row} is not: it has {cell}. Type that cell again, or delete the "
            "row. If the whole file is in another encoding, choose it."
        )
    else:
        cause = (
            f"is not {encoding} text" if encoding else "is not UTF-8, and the file does not say which encoding it uses"
        )
        question = f'Row {row} {cause}. Choose the encoding that spells it correctly, or save the file as "CSV UTF-8".'
    return FileOptionError(question, "encoding", list_encodings(content, offset))


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            validate_file_size(os.fstat(file.fileno()).st_size)
            return file.read(-1 if path.is_file() else MAX_BYTES + 1)  # a pipe can be unbounded
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _is_utf8(content: bytes) -> bool:
    # Arrow validates in place, whereas bytes.decode would allocate a copy of twice the size.
    offsets = pa.array([0, len(content)], pa.int64()).buffers()[1]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(content)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
