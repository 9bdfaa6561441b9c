"""Streaming .xlsx writer. Unlike CSV, a workbook opens identically in every Excel locale.

Existing libraries either hold every cell in memory or spool the sheet to disk, where uploaded data must never be
written. The single sheet is therefore streamed directly into the zip. It contains no formulas, so text stays text.
"""

import io
import math
import re
import zipfile
from collections.abc import Iterable, Iterator
from html import escape
from typing import BinaryIO, cast

import pandas as pd

from ecpc_core.errors import InputError

SHEET_PATH = "xl/worksheets/sheet1.xml"
MAX_ROWS, MAX_TEXT_LENGTH = 1_048_576, 32_767  # Excel's own limits
CELLS_PER_CHUNK = 100_000
TRUNCATION_NOTICE = "… [truncated to fit an Excel cell; a CSV file keeps all {:,} characters]"

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN, _LINKS = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"', f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_RELATIONSHIPS = f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{{}}</Relationships>'
FIXED_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="xml" ContentType="application/xml"/>'
    f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>'
    f'<Override PartName="/xl/styles.xml" ContentType="{_TYPE}.styles+xml"/>'
    f'<Override PartName="/{SHEET_PATH}" ContentType="{_TYPE}.worksheet+xml"/></Types>',
    "_rels/.rels": _RELATIONSHIPS.format(
        f'<Relationship Id="rId1" Type="{_LINKS}/officeDocument" Target="xl/workbook.xml"/>'
    ),
    "xl/_rels/workbook.xml.rels": _RELATIONSHIPS.format(
        f'<Relationship Id="rId1" Type="{_LINKS}/worksheet" Target="worksheets/sheet1.xml"/>'
        f'<Relationship Id="rId2" Type="{_LINKS}/styles" Target="styles.xml"/>'
    ),
    "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_LINKS}">'
    '<sheets><sheet name="ECPC" sheetId="1" r:id="rId1"/></sheets></workbook>',
    # Style 1 is the locale's date format, and style 2 its date and time format.
    "xl/styles.xml": f'<styleSheet {_MAIN}><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill>'
    '</fills><borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs><cellXfs count="3">'
    '<xf xfId="0"/><xf numFmtId="14" xfId="0" applyNumberFormat="1"/><xf numFmtId="22" xfId="0" applyNumberFormat="1"/>'
    '</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>',
}
PART_PATHS = {*FIXED_PARTS, SHEET_PATH}
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>'
_SHEET_START = (
    f'{_DECLARATION}<worksheet {_MAIN}><sheetFormatPr defaultColWidth="16" defaultRowHeight="15"/><sheetData>'
)

# Excludes 007, 1.10 and 16-digit identifiers, which do not round-trip through a number.
_NUMBER = r"-?(0|[1-9][0-9]{0,14})(%s[0-9]*[1-9])?(e[+-][0-9]{2})?"
_DATE = r"(19[1-9]|2[01][0-9])[0-9]-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}:[0-9]{2})?"
_EXCEL_EPOCH = pd.Timestamp("1899-12-30")
_NEEDS_XML_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def iter_xlsx_chunks(table: pd.DataFrame | Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """Yield the bytes of an .xlsx file for a DataFrame or a sequence of row chunks, without the index.

    A text column that contains only plain numbers, or only ISO dates, is written as numeric or date cells. A sheet has
    no infinite numbers, so they are written as text. Text beyond ``MAX_TEXT_LENGTH`` ends in ``TRUNCATION_NOTICE``.

    Raises:
        InputError: The table exceeds the row or size limit of a sheet.
    """
    stream, size = _UnseekableBuffer(), 0
    with zipfile.ZipFile(cast(BinaryIO, stream), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, xml in FIXED_PARTS.items():
            archive.writestr(name, _DECLARATION + xml)
        with archive.open(SHEET_PATH, "w") as sheet:
            sheet.write(_SHEET_START.encode())
            for last_row, rows in _iter_row_xml([table] if isinstance(table, pd.DataFrame) else table):
                if last_row > MAX_ROWS or (size := size + len(rows)) > 0.9 * zipfile.ZIP64_LIMIT:
                    raise InputError(f"A sheet holds at most {MAX_ROWS:,} rows and 2 GB. Write a CSV file instead.")
                sheet.write(rows)
                yield stream.drain()
            sheet.write(b"</sheetData></worksheet>")
    yield stream.drain()


class _UnseekableBuffer(io.BytesIO):
    """A buffer that reports itself as unseekable, so that ``zipfile`` never rewrites bytes already yielded."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def drain(self) -> bytes:
        written = self.getvalue()
        self.truncate(self.seek(0))
        return written


def _iter_row_xml(frames: Iterable[pd.DataFrame]) -> Iterator[tuple[int, bytes]]:
    """Yield the last row number and the XML of each batch of rows, one row per line."""
    row_count = 0
    for frame in frames:
        if not row_count:
            header = "".join(_format_text_cell(str(name)) for name in frame)
            yield (row_count := 1), f'<row r="1">{header}</row>\n'.encode()
        columns = [_infer_cell_type(column, frame.attrs.get("decimal", ".")) for _, column in frame.items()]
        for start in range(0, len(frame), step := CELLS_PER_CHUNK // len(columns) + 1):
            cells = zip(*(_format_cells(column.iloc[start : start + step]) for column in columns), strict=True)
            lines = [f'<row r="{number}">{"".join(row)}</row>\n' for number, row in enumerate(cells, row_count + 1)]
            yield (row_count := row_count + len(lines)), "".join(lines).encode()


def _infer_cell_type(column: pd.Series, decimal: str) -> pd.Series:
    if column.dtype.kind in "iuf":
        return column
    texts = column.astype("str")
    if (filled := texts.dropna()).str.fullmatch(_NUMBER % re.escape(decimal)).all():
        return texts.str.replace(decimal, ".").astype(float)
    if filled.str.fullmatch(_DATE).all():
        dates = pd.to_datetime(texts, format="ISO8601", errors="coerce")
        return dates if dates.count() == len(filled) else texts
    return texts


def _format_cells(column: pd.Series) -> list[str]:
    """Format each distinct value once. A missing value has code -1, which selects the final, empty cell."""
    codes, values = pd.factorize(column)
    if column.dtype.kind == "M":
        days = ((values - _EXCEL_EPOCH) / pd.Timedelta(days=1)).tolist()
        formatted = [f'<c s="{2 if day % 1 else 1}"><v>{day}</v></c>' for day in days]
    elif column.dtype.kind in "iuf":
        formatted = [
            f"<c><v>{number}</v></c>"
            if math.isfinite(number)
            else _format_text_cell("Infinity" if number > 0 else "-Infinity")
            for number in values.tolist()
        ]
    else:
        formatted = list(map(_format_text_cell, values.tolist()))
    formatted.append("<c/>")
    return [formatted[code] for code in codes.tolist()]


def _truncate_text(text: str) -> str:
    """Fit ``text`` into a cell, whose limit counts UTF-16 code units, and say so at its end."""
    if len(units := text.encode("utf-16-le")) <= 2 * MAX_TEXT_LENGTH:
        return text
    notice = TRUNCATION_NOTICE.format(len(text))
    start = units[: 2 * (MAX_TEXT_LENGTH - len(notice))].decode("utf-16-le", "ignore")
    return start + notice


def _format_text_cell(text: str) -> str:
    escaped = escape(_truncate_text(text) if 2 * len(text) > MAX_TEXT_LENGTH else text, quote=False)
    escaped = _NEEDS_XML_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", escaped)
    return f'<c t="inlineStr"><is><t xml:space="preserve">{escaped}</t></is></c>' if text else "<c/>"
