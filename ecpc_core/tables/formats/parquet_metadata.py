"""The page headers of a Parquet file, which declare what Arrow allocates, whatever totals the footer states.

pyarrow does not expose them, and its accessor for a column chunk's position aborts the process on a damaged footer.
Both are therefore read here, from Thrift's compact protocol. Field ids are those of parquet.thrift.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_ROW_GROUPS, _COLUMNS, _COLUMN_METADATA = 4, 1, 3
_CHUNK_SIZE, _DATA_OFFSET, _DICTIONARY_OFFSET = 7, 9, 11
_UNCOMPRESSED_SIZE, _COMPRESSED_SIZE, _DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 2, 3, 5, 7, 8
_VALUE_COUNT, _ENCODING, _ENCODING_V2, _DELTA_BYTE_ARRAY = 1, 2, 4, 7

_BOOLEANS, _INTEGERS, _BINARY, _LIST, _STRUCT = (1, 2), (4, 5, 6), 8, 9, 12
_FIXED_SIZES = {1: 1, 2: 1, 3: 1, 7: 8}  # a boolean in a list, a byte and a double
_MAX_FIELD_ID = 2**15


@dataclass(frozen=True)
class Page:
    column_index: int
    byte_count: int  # decompressed
    value_count: int
    has_shared_prefixes: bool  # each value may repeat all of the previous one


def get_footer_size(content: bytes) -> int:
    if not content.endswith(b"PAR1") or (size := int.from_bytes(content[-8:-4], "little")) > len(content) - 12:
        raise ValueError("content does not end in a Parquet footer.")
    return size


def iter_pages(content: bytes) -> Iterator[Page]:
    """Yield the pages of every column chunk; raise ``ValueError`` if the footer or a page header is invalid."""
    stream = io.BytesIO(content)
    stream.seek(len(content) - 8 - get_footer_size(content))
    try:
        for group in _read_struct(stream)[_ROW_GROUPS]:
            for index, column in enumerate(group[_COLUMNS]):
                chunk = column[_COLUMN_METADATA]
                offsets = chunk[_DATA_OFFSET], chunk.get(_DICTIONARY_OFFSET)
                start = stream.seek(min(filter(None, offsets), default=0))
                while stream.tell() < start + chunk[_CHUNK_SIZE]:
                    yield _read_page(stream, index)
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"The metadata before byte {stream.tell()} is invalid.") from error


def _read_page(stream: io.BytesIO, column_index: int) -> Page:
    header = _read_struct(stream, allow_lists=False)
    counts = [header[field][_VALUE_COUNT] for field in (_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2) if field in header]
    if min(header[_UNCOMPRESSED_SIZE], header[_COMPRESSED_SIZE], *counts) < 0:
        raise ValueError(f"The page header before byte {stream.tell()} has a negative size.")
    stream.seek(header[_COMPRESSED_SIZE], io.SEEK_CUR)
    encodings = header.get(_DATA_PAGE, {}).get(_ENCODING), header.get(_DATA_PAGE_V2, {}).get(_ENCODING_V2)
    return Page(column_index, header[_UNCOMPRESSED_SIZE], sum(counts), _DELTA_BYTE_ARRAY in encodings)


def _read_struct(stream: io.BytesIO, allow_lists: bool = True) -> dict[int, Any]:
    fields: dict[int, Any] = {}
    field_id = 0
    while tag := stream.read(1)[0]:
        field_id, type_code = field_id + (tag >> 4) if tag >> 4 else _read_integer(stream), tag & 15
        if field_id in fields or not 0 <= field_id < _MAX_FIELD_ID or (type_code == _LIST and not allow_lists):
            raise ValueError(f"Field {field_id} of type {type_code} is repeated or invalid.")
        fields[field_id] = None if type_code in _BOOLEANS else _read_value(stream, type_code, allow_lists)
    return fields


def _read_value(stream: io.BytesIO, type_code: int, allow_lists: bool) -> Any:
    """Return an integer, a list or a struct, and skip any other value."""
    if type_code in _INTEGERS:
        return _read_integer(stream)
    if type_code == _STRUCT:
        return _read_struct(stream, allow_lists)
    if type_code == _LIST:
        tag = stream.read(1)[0]
        return [_read_value(stream, tag & 15, True) for _ in range(tag >> 4 if tag < 0xF0 else _read_varint(stream))]
    size = _read_varint(stream) if type_code == _BINARY else _FIXED_SIZES[type_code]
    if len(stream.read(size)) < size:
        raise ValueError(f"A value of {size} bytes runs past the end of the file.")
    return None


def _read_integer(stream: io.BytesIO) -> int:
    zigzag = _read_varint(stream)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _read_varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        value |= ((byte := stream.read(1)[0]) & 127) << shift
        if byte < 128:
            return value
    raise ValueError("An integer has more than 10 bytes.")
