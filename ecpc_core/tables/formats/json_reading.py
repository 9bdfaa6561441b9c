"""Reading of JSON Lines, and of a JSON list of records. Nested values stay JSON text, and are never expanded."""

import json
import re
from collections.abc import Iterator
from itertools import batched

import msgspec
import numpy as np
import pyarrow as pa

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.tables.formats.limits import validate_expanded_size, validate_shape

MAX_RECORD_BYTES = 10**6
RECORDS_PER_BATCH = 2_000
RAW_VALUE_BYTES = 56  # a msgspec.Raw in a list

_START = re.compile(rb'(\xef\xbb\xbf)?(\s++|(//|```)[^\r\n]*+)*+(\[\s*+)?\{\s*+"')
_LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_RECORD_DECODER = msgspec.json.Decoder(dict[str, msgspec.Raw])
_TEXT_DECODER = msgspec.json.Decoder(str)
_CONSTANTS = {"null": None, "NaN": None, "true": "True", "false": "False"}


def is_json(content: bytes) -> bool:
    return bool(_START.match(content))


def read_json(content: bytes) -> tuple[list[str], list[pa.ChunkedArray], np.ndarray]:
    """Return the keys of UTF-8 records, a text column for each key, and the (n,) line or record numbers."""
    chunks: dict[str, list[pa.Array]] = {}
    row_numbers: list[np.ndarray] = []
    row_count = 0
    for batch in batched(_iter_records(content.removeprefix(b"\xef\xbb\xbf")), RECORDS_PER_BATCH, strict=False):
        cells: dict[str, list[str | None]] = {name: [None] * len(batch) for name in chunks}
        for index, (number, text) in enumerate(batch):
            for name, cell in _parse_record(text, number).items():
                if name not in cells:
                    validate_shape(row_count + len(batch), len(cells) + 1, len(content))
                    cells[name], chunks[name] = [None] * len(batch), [pa.nulls(row_count, pa.large_string())]
                cells[name][index] = cell
        validate_shape(row_count := row_count + len(batch), max(len(cells), 1), len(content))
        row_numbers.append(np.array([number for number, _ in batch]))
        for name, column in cells.items():
            chunks[name].append(pa.array(column, pa.large_string()))
    return list(chunks), [pa.chunked_array(column) for column in chunks.values()], np.concatenate(row_numbers)


def _iter_records(content: bytes) -> Iterator[tuple[int, bytes]]:
    if not re.match(rb"\s*\[", content):
        lines = enumerate((line[1].strip().removesuffix(b",") for line in _LINE.finditer(content)), start=1)
        return ((number, line) for number, line in lines if line and not line.startswith((b"//", b"```")))
    validate_expanded_size(RAW_VALUE_BYTES * content.count(b","), len(content))
    try:
        return enumerate(map(bytes, msgspec.json.decode(content, type=list[msgspec.Raw])), start=1)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"The file is not a valid JSON list of records: {error}.") from error


def _parse_record(text: bytes, number: int) -> dict[str, str | None]:
    if len(text) > MAX_RECORD_BYTES:
        raise InputError(f"Row {number} is over {MAX_RECORD_BYTES // 10**6} MB long. Write one case on each line.")
    try:
        try:
            values = {name: str(value, "utf-8") for name, value in _RECORD_DECODER.decode(text).items()}
        except msgspec.DecodeError:  # Python writes NaN and Infinity, which are not JSON
            values = {name: json.dumps(value) for name, value in json.loads(text).items()}
            "".join(values).encode()  # raises for a lone surrogate in a key
        return {
            name: _TEXT_DECODER.decode(value) if value[0] == '"' else _CONSTANTS.get(value, value)
            for name, value in values.items()
        }
    except (ValueError, AttributeError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(
            f"Row {number} is not a complete JSON object: {quote_value(text[:250].decode(errors='ignore').strip())}. "
            "Write one object on each line."
        ) from error
