"""Reading of .xlsx workbooks with calamine."""

import csv
import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from ecpc_core.errors import FileOptionError, InputError
from ecpc_core.formatting import normalize_name, quote_value
from ecpc_core.io.archives import open_archive, read_member
from ecpc_core.tables.formats import xlsx_validation
from ecpc_core.tables.formats.limits import validate_expanded_size
from ecpc_core.tables.formats.xlsx_writing import FIXED_PARTS, SHEET_PATH

MAX_UNPACKED_BYTES = 250 * 10**6  # about five million cells
MAX_SHEETS, MAX_COVER_SHEETS = 1_000, 10
MAX_SUMMARY_ROWS = 100
_SAVE_AS_CSV = 'Save the sheet as "CSV UTF-8"'


class Workbook:
    """An untrusted workbook. calamine only sees a package rebuilt from one sheet's validated parts.

    Attributes:
        sheet_names: The visible worksheets, in order.
    """

    def __init__(self, content: bytes) -> None:
        self._archive, self._file_bytes = open_archive(content), len(content)
        self._members = {member.filename.replace("\\", "/").lower(): member for member in self._archive.infolist()}
        with _report_damage():
            elements = self._find_elements("xl/workbook.xml", {"sheet", "workbookPr", "calcPr"})
            links = self._find_elements("xl/_rels/workbook.xml.rels", {"Relationship"})["Relationship"]
            targets = {link["Id"]: link["Target"] for link in links if link["Type"].endswith("/worksheet")}
            self._paths: dict[str, str] = {}
            self.sheet_names: list[str] = []
            for sheet in elements["sheet"]:
                if target := next((targets.get(value) for key, value in sheet.items() if key.endswith(":id")), None):
                    self._paths[sheet["name"]] = posixpath.normpath(posixpath.join("/xl", target))[1:].lower()
                    self.sheet_names += [sheet["name"]] * (sheet.get("state", "visible") == "visible")
            self._sizes = {name: self._members[path].file_size for name, path in self._paths.items()}
        settings = [item for element in elements["workbookPr"] + elements["calcPr"] for item in element.items()]
        self._flags = {key for key, value in settings if value in ("1", "true")}

    def convert_sheet_to_csv(self, requested: str | None = None) -> tuple[bytes, str]:
        """Return a sheet as CSV text with unchanged row numbers, and its name. The default is the first table.

        Raises:
            FileOptionError: ``requested`` does not exist, or is None while the first table looks like a summary.
            InputError: The sheet is damaged or too large, or has an error value or a formula without a result.
        """
        with _report_damage():
            name, sheet, xml = self._find_first_table() if requested is None else self._load_named_sheet(requested)
            xlsx_validation.reject_uncached_formulas(xml, "fullCalcOnLoad" in self._flags)
            del xml
            rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            _fill_merged_ranges(rows, sheet.merged_cell_ranges, self._file_bytes)
        text = io.StringIO()
        csv.writer(text).writerows(_format_row(row, number) for number, row in enumerate(rows, start=1))
        return text.getvalue().encode(), name

    def build_sheet_error(self, cause: str) -> FileOptionError:
        return FileOptionError(f"{cause} Choose the sheet to read.", "sheet", dict.fromkeys(self.sheet_names, ""))

    def _load_named_sheet(self, requested: str) -> tuple[str, CalamineSheet, bytes]:
        names = {normalize_name(name): name for name in self._paths}
        if (name := requested if requested in self._paths else names.get(normalize_name(requested))) is None:
            raise self.build_sheet_error(f"The workbook has no sheet {quote_value(requested)}.")
        return name, *self._load_sheet(name)

    def _find_first_table(self) -> tuple[str, CalamineSheet, bytes]:
        for index, name in enumerate(self.sheet_names[:MAX_COVER_SHEETS]):
            sheet, xml = self._load_sheet(name)
            largest = max(self.sheet_names[index:], key=self._sizes.__getitem__)
            # A single column before a larger sheet is a cover page or notes.
            if sheet.height < 2 or (sheet.width < 2 and largest != name):
                continue
            if sheet.height < MAX_SUMMARY_ROWS and self._sizes[largest] > 2 * self._sizes[name]:
                raise self.build_sheet_error(
                    f"The sheet {quote_value(name)} has only {sheet.height} rows, and {quote_value(largest)} is larger."
                )
            return name, sheet, xml
        raise InputError("No table was found in the workbook.")

    def _load_sheet(self, name: str) -> tuple[CalamineSheet, bytes]:
        xml, strings = map(
            xlsx_validation.remove_tag_prefix, self._read_parts(self._paths[name], "xl/sharedstrings.xml")
        )
        string_sizes = xlsx_validation.measure_shared_strings(strings, self._file_bytes)
        xlsx_validation.validate_sheet_size(xml, string_sizes, self._file_bytes)
        epoch = '<workbookPr date1904="1"/>' * ("date1904" in self._flags)
        parts = {
            "xl/workbook.xml": FIXED_PARTS["xl/workbook.xml"].replace("<sheets>", f"{epoch}<sheets>").encode(),
            "xl/styles.xml": self._read_parts("xl/styles.xml")[0],
            # calamine reserves memory for the count that the root element declares.
            "xl/sharedStrings.xml": re.sub(rb"""<sst\b("[^"]*"|'[^']*'|[^"'/>])*+""", b"<sst", strings),
            SHEET_PATH: xml,
        }
        with zipfile.ZipFile(package := io.BytesIO(), "w") as archive:
            for path, part in (FIXED_PARTS | parts).items():
                if part:
                    archive.writestr(path, part)
        package.seek(0)
        with CalamineWorkbook.from_filelike(package) as workbook:
            package.close()
            return workbook.get_sheet_by_index(0, load_merged_cells=True), xml

    def _read_parts(self, *paths: str) -> list[bytes]:
        """Return the bytes of each part, or b"" if it is absent."""
        members = [self._members.get(path) for path in paths]
        if (size := sum(member.file_size for member in members if member)) > MAX_UNPACKED_BYTES:
            limit = f"{MAX_UNPACKED_BYTES // 10**6} MB unpacked, or about 5,000,000 cells"
            raise InputError(f"The sheet is larger than the limit of {limit}. {_SAVE_AS_CSV}, which may be larger.")
        validate_expanded_size(size, self._file_bytes)
        return [read_member(self._archive, member) if member else b"" for member in members]

    def _find_elements(self, path: str, names: set[str]) -> dict[str, list[dict[str, str]]]:
        """Return the attributes of a part's elements by local name."""
        elements = defaultdict(list)

        def record_element(name: str, attributes: dict[str, str], _: int) -> None:
            if name in names:
                elements[name].append(attributes)
                if len(elements[name]) > MAX_SHEETS:
                    raise InputError(f"The workbook has more than {MAX_SHEETS:,} sheets. {_SAVE_AS_CSV}.")

        xlsx_validation.parse_xml(self._read_parts(path)[0], record_element)
        return elements


@contextmanager
def _report_damage() -> Generator[None]:
    try:
        yield
    except InputError:
        raise
    except BaseException as error:
        # A panic in calamine raises a BaseException whose class cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        if is_panic or isinstance(error, CalamineError | ExpatError | ValueError | KeyError | OverflowError):
            raise InputError(f"The file is neither text nor a readable .xlsx workbook. {_SAVE_AS_CSV}.") from error
        raise


def _fill_merged_ranges(
    rows: list[list[Any]], ranges: list[tuple[tuple[int, int], tuple[int, int]]], file_bytes: int
) -> None:
    """Copy each range's value into its cells. Titles, headings and notes are copied downwards but not across."""
    ranges = [((top, left), end) for (top, left), end in ranges if top < len(rows) and left < len(rows[0])]
    size = 0
    for (top, left), (bottom, right) in ranges:
        cell_count = len(range(len(rows))[top : bottom + 1]) * max(len(range(len(rows[0]))[left : right + 1]), 1)
        size += cell_count * (xlsx_validation.CELL_BYTES + len(str(rows[top][left]).encode()))
        validate_expanded_size(size, file_bytes)
        for row in rows[top + 1 : bottom + 1]:
            row[left] = rows[top][left]
    if not ranges:
        return
    header_index = min(range(min(len(rows), MAX_SUMMARY_ROWS)), key=lambda index: rows[index].count(""))
    named_columns = [column for column, name in enumerate(rows[header_index]) if name != ""]
    for (top, left), (bottom, right) in ranges:
        columns = [column for column in range(left, min(right + 1, len(rows[0]))) if rows[header_index][column] != ""]
        if top > header_index and len(columns) < len(named_columns):
            for row in rows[top : bottom + 1]:
                for column in columns:
                    row[column] = row[left]


def _format_row(row: list[Any], number: int) -> list[Any]:
    """Write the label 2.0 as 2, and reject error values other than #N/A, which marks a missing value."""
    cells = [int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e21 else cell for cell in row]
    if CellError in map(type, cells):
        for column, cell in enumerate(cells):
            if isinstance(cell, CellError):
                if cell.value != "#N/A":
                    raise InputError(
                        f"Cell {xlsx_validation.format_column_letters(column)}{number} shows the error "
                        f"{quote_value(cell.value)}. Correct its formula, or clear the cell if the value is missing."
                    )
                cells[column] = ""
    return cells
