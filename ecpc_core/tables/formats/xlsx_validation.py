"""Checks of a worksheet's XML before calamine loads it.

calamine allocates every cell up to the last row and column, copies a shared string into each cell that uses it, and
aborts the process if it runs out of memory. Where the XML is irregular, the bounds here are overestimates.
"""

import re
from collections.abc import Callable, Iterator
from xml.parsers import expat

import numpy as np

from ecpc_core.errors import InputError
from ecpc_core.tables.formats.limits import compute_expansion_limit, validate_expanded_size

CELL_BYTES = 32  # in calamine
RANGE_BYTES = 300  # a merged range, as Python tuples
WINDOW_BYTES = 2**20
MAX_REFERENCE_LENGTH = 12

_PREFIX = re.compile(rb":(?:c|v|is|si|sst)[\s/>]")
_IMPLICIT_TAG = re.compile(rb'<(c(?! r="[A-Z])|row(?! r="\d))[\s/>]')
_SHARED_CELL = re.compile(rb"""t\s*=\s*["']s["'](?:[^<>=]{0,9}(?:\w+="\d+" ?){0,3}>\s*<v>(\d{1,9})</v>\s*</c>)?""")
_FORMULA = re.compile(rb"<c\b([^<>]*+)>\s*+<f\b[^<>]*+>(?:[^<]*+</f>)?\s*+(?:<v\b[^<>]*+>\s*+([^<]*+))?")


def remove_tag_prefix(xml: bytes) -> bytes:
    """Rewrite ``<x:c>`` as ``<c>``, since calamine ignores namespaces and the patterns here have none."""
    root = re.search(rb"<(\w+:)(worksheet|sst)\b", xml[:1000])
    xml = xml.replace(b"<" + root[1], b"<").replace(b"</" + root[1], b"</") if root else xml
    if _PREFIX.search(xml) and re.search(rb"<[^\s<>:]++:(?:c|v|is|si|sst)[\s/>]", xml):
        raise ValueError("xml mixes several namespace prefixes.")
    return xml


def parse_xml(xml: bytes, handle_element: Callable[[str, dict[str, str], int], None] | None = None) -> None:
    """Call ``handle_element(local_name, attributes, byte_offset)`` for each start tag; raise for malformed XML."""

    def reject_doctype(*_: object) -> None:
        raise ValueError("xml must not have a document type declaration.")

    parser = expat.ParserCreate("utf-8")
    parser.StartDoctypeDeclHandler = reject_doctype
    if handle_element:
        parser.StartElementHandler = lambda name, attributes: handle_element(
            name.rpartition(":")[2], attributes, parser.CurrentByteIndex
        )
    try:
        parser.Parse(xml, True)
    finally:
        parser.StartElementHandler = None  # break the reference cycle, which would keep xml in memory


def measure_shared_strings(xml: bytes, file_bytes: int) -> np.ndarray:
    """Return an upper bound on the size in bytes of each shared string."""
    validate_expanded_size(2 * CELL_BYTES * xml.count(b"<si"), file_bytes)
    offsets: list[int] = []

    def record_string(name: str, _: dict[str, str], offset: int) -> None:
        if name == "si":
            if (
                offsets
                and xml.find(b"</si", offsets[-1], offset) < 0
                and xml.find(b"/>", offsets[-1], offsets[-1] + 6) < 0
            ):
                raise ValueError("xml has nested shared strings.")
            offsets.append(offset)

    if xml:
        parse_xml(xml, record_string)
    return np.diff([*offsets, len(xml)]) if offsets else np.zeros(1, int)


def validate_sheet_size(xml: bytes, string_sizes: np.ndarray, file_bytes: int) -> None:
    """Reject a sheet whose cells would take too much memory for a workbook of ``file_bytes``."""
    row_count, column_count = _measure_span(xml)
    if CELL_BYTES * row_count * column_count > compute_expansion_limit(file_bytes):
        raise InputError(
            f"The sheet reaches row {row_count:,} and column {format_column_letters(column_count - 1)}, so it spans "
            "more than the limit for a file of its size. Delete the rows and columns outside the table, or save the "
            'sheet as "CSV UTF-8".'
        )
    size = CELL_BYTES * max(row_count * column_count, xml.count(b"</c")) + RANGE_BYTES * xml.count(b"mergeCell")
    sizes = np.append(string_sizes, string_sizes.max())  # the last entry stands for an unrecognized index
    if size + int(sizes.max()) * xml.count(b"<v") <= compute_expansion_limit(file_bytes):
        return
    for window in _iter_windows(xml, xml.rfind(b"<v") + 100):
        indices = [int(index or len(sizes)) for index in _SHARED_CELL.findall(window)]
        size += int(sizes.take(indices, mode="clip").sum())
    validate_expanded_size(size, file_bytes)


def reject_uncached_formulas(xml: bytes, is_recalculated_on_load: bool) -> None:
    """Reject a formula without a stored result. XlsxWriter stores 0 for every result, and requests recalculation."""
    if not re.search(rb"<f[\s/>]", xml):
        return
    placeholders_only = is_recalculated_on_load and all(cell[2] in (b"0", b"", None) for cell in _FORMULA.finditer(xml))
    for cell in _FORMULA.finditer(xml):
        if placeholders_only or not (
            cell[2] or b"inlineStr" in cell[1] or (cell[2] is not None and b'"str"' in cell[1])
        ):
            reference = re.search(rb"""\br=["'](\w{1,12})""", cell[1])
            raise InputError(
                f"{f'Cell {reference[1].decode()}' if reference else 'A cell'} has a formula whose result was never "
                "calculated. Open the workbook in Excel or LibreOffice, recalculate it, and save it again."
            )


def format_column_letters(index: int) -> str:
    """Return the letters of a 0-based column index.

    >>> [format_column_letters(index) for index in (0, 25, 26, 702)]
    ['A', 'Z', 'AA', 'AAA']
    """
    return (format_column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _measure_span(xml: bytes) -> tuple[int, int]:
    """Bound the last row and column. A row or cell without a reference follows the previous one."""
    row_count = column_count = implicit_rows = implicit_cells = 0
    # Formatted empty cells can follow the last value, down to row 1,048,576, and are not allocated.
    for window in _iter_windows(xml, 1 + max(xml.rfind(b"<v"), xml.rfind(b"<is"))):
        rows, columns = _parse_references(window)
        row_count, column_count = int(rows.max(initial=row_count)), int(columns.max(initial=column_count))
        tags = _IMPLICIT_TAG.findall(window)
        implicit_rows += tags.count(b"row") + window.count(b":row")  # a prefixed row is valid in a drawing's anchor
        implicit_cells += tags.count(b"c")
    if implicit_cells:
        column_count += min(implicit_cells, _measure_longest_row(xml))
    return max(row_count + implicit_rows, 1), max(column_count, 1)


def _parse_references(xml: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and column numbers of the ``r`` attributes. NumPy does this five times as fast as a regex."""
    data = np.frombuffer(xml + bytes(MAX_REFERENCE_LENGTH + 3), np.uint8)
    signs = np.flatnonzero(data == ord("="))
    if ((data[signs - 1] <= ord(" ")) | (data[signs + 1] != ord('"'))).any():
        data = np.frombuffer(re.sub(rb"""r\s*=\s*["']""", b'r="', xml) + bytes(MAX_REFERENCE_LENGTH + 3), np.uint8)
        signs = np.flatnonzero(data == ord("="))
    is_reference = (data[signs - 1] == ord("r")) & (data[signs - 2] <= ord("'")) & (data[signs + 1] == ord('"'))
    starts = signs[is_reference] + 2
    rows, columns, is_open = np.zeros_like(starts), np.zeros_like(starts), np.ones(len(starts), bool)
    for offset in range(MAX_REFERENCE_LENGTH + 1):
        digits, letters = data[starts + offset] - ord("0"), (data[starts + offset] | 32) - ord("a")  # both wrap around
        is_open &= (digits < 10) | (letters < 26)
        if not is_open.any():
            return rows, columns * (rows > 0)
        rows = np.where(is_open & (digits < 10), rows * 10 + digits, rows)
        columns = np.where(is_open & (letters < 26), columns * 26 + letters + 1, columns)
    raise ValueError(f"xml has a cell reference of more than {MAX_REFERENCE_LENGTH} characters.")


def _measure_longest_row(xml: bytes) -> int:
    parse_xml(xml)  # in well-formed XML, only a comment, CDATA or an instruction can contain a false end tag
    if xml.find(b"<?", 4) > 0 or b"<!" in xml:
        xml = re.sub(rb"<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>", b"", xml, flags=re.DOTALL)
    start = longest = 0
    for row_end in re.finditer(rb"</row>|\Z", xml):
        longest, start = max(longest, xml.count(b"<c", start, row_end.start())), row_end.end()
    return longest


def _iter_windows(xml: bytes, length: int) -> Iterator[bytes]:
    """Split ``xml[:length]`` before a cell about every ``WINDOW_BYTES``, to bound the memory of a scan."""
    start = 0
    while start < length:
        end = end if (end := xml.find(b"<c", start + WINDOW_BYTES, length)) > 0 else length
        if end - start > 20 * WINDOW_BYTES:
            raise ValueError(f"xml has {end - start} bytes without a cell.")
        yield xml[start:end]
        start = end
