"""Reading of workbooks: sheets, errors, formulas, merged ranges and size limits."""

import io
import re
import zipfile
from datetime import date

import openpyxl
import pytest
from openpyxl.styles import Font
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from ecpc_core.errors import FileOptionError, InputError
from ecpc_core.tables.reading import find_column, read_cells

ROWS = [["x", "site", "y"], [1.5, "north", "a"], [2.5, None, "b"], [3.5, "south", "a"]]
SHEET, STRINGS = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"


def build_workbook(rows=ROWS, merged=(), edit=lambda _: None, **other_sheets):
    workbook = openpyxl.Workbook()
    for name, sheet_rows in ({"Sheet": rows} | other_sheets).items():
        sheet = workbook[name] if name in workbook else workbook.create_sheet(name)
        for row in sheet_rows:
            sheet.append(row)
    for cell_range in merged:
        workbook.active.merge_cells(cell_range)
    edit(workbook)
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def edit_part(content, path, edit):
    with zipfile.ZipFile(io.BytesIO(content)) as source:
        parts = {name: source.read(name).decode() for name in source.namelist()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in (parts | {path: edit(parts.get(path, ""))}).items():
            archive.writestr(name, xml)
    return buffer.getvalue()


def append_rows(rows_xml, strings=None):
    content = edit_part(build_workbook(), SHEET, lambda xml: xml.replace("</sheetData>", f"{rows_xml}</sheetData>"))
    return edit_part(content, STRINGS, lambda _: strings) if strings else content


def test_summary_sheet_first_raises_with_sheet_names():
    content = build_workbook([["Metric", "Value"], ["AUC", 0.9]], Data=ROWS + ROWS[1:] * 20)
    with pytest.raises(FileOptionError, match="--sheet Sheet\n  --sheet Data"):
        read_cells(content)
    assert len(read_cells(content, sheet="data")) == 63


def test_summary_sheet_last_is_named_but_not_read():
    cells = read_cells(build_workbook(Summary=[["Metric", "Value"], ["AUC", 0.9]]))
    assert (len(cells), cells.attrs["form"]) == (3, 'Sheet "Sheet" (not "Summary") of an Excel workbook')


def test_unknown_column_names_the_other_sheets():
    with pytest.raises(InputError, match='the workbook also has "Test"'):
        find_column(read_cells(build_workbook(Test=ROWS)), "label")


def test_unknown_sheet_raises_with_sheet_names():
    with pytest.raises(FileOptionError, match=r'(?s)no sheet "Data".*--sheet Sheet'):
        read_cells(build_workbook(), sheet="Data")


def test_invalid_first_sheet_offers_the_others():
    with pytest.raises(FileOptionError, match="two columns") as raised:
        read_cells(build_workbook([["a", "a"], [1, 2], [3, 4]], Data=ROWS))
    assert list(raised.value.choices) == ["Sheet", "Data"]


def test_error_value_is_named():
    with pytest.raises(InputError, match='Cell C5 shows the error "#REF!"'):
        read_cells(build_workbook([*ROWS, [1, "north", "#REF!"]]))


def test_not_available_error_is_a_missing_value():
    assert read_cells(build_workbook([*ROWS, ["#N/A", "north", "a"]]))["x"].isna().tolist() == [False] * 3 + [True]


@pytest.mark.parametrize("result", ["", "<v/>", "<v></v>", "<v>0</v>"])
def test_uncalculated_formula_is_named(result):
    with pytest.raises(InputError, match="Cell A5 has a formula whose result was never calculated"):
        read_cells(append_rows(f'<row r="5"><c r="A5"><f>A4+1</f>{result}</c></row>'))


def test_calculated_formulas_give_their_results():
    cells = '<c r="A5"><f t="shared" si="0"/><v>4.5</v></c><c r="B5" t="str"><f>""</f><v></v></c>'
    assert read_cells(append_rows(f'<row r="5">{cells}</row>')).loc[5].dropna().tolist() == ["4.5"]


def test_merged_ranges_are_filled():
    cells = read_cells(build_workbook(merged=["B2:B3", "B4:C4"]))
    assert (cells["site"].tolist(), cells["y"].tolist()) == (["north", "north", "south"], ["a", "b", "south"])


def test_merged_titles_and_headings_are_not_copied_across():
    rows = [["Survey"], ["y", "probability"], [None, "a", "b"], ["a", 0.7, 0.3], ["b", 0.2, 0.8]]
    assert list(read_cells(build_workbook(rows, ["A1:C1", "A2:A3", "B2:C2"]))) == ["y", "a", "b"]


def test_dates_follow_the_workbook_epoch():
    rows = [["day", "y"], [date(2026, 3, 1), "a"]]
    content = build_workbook(rows, edit=lambda workbook: setattr(workbook, "epoch", CALENDAR_MAC_1904))
    assert read_cells(content)["day"].tolist() == ["2026-03-01"]


def test_namespace_prefix_is_ignored():
    content = edit_part(build_workbook(), SHEET, lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml))
    assert read_cells(content).equals(read_cells(build_workbook()))


def test_form_control_anchor_is_ignored():
    anchor = '</sheetData><controls xmlns:xdr="x"><from><xdr:col>1</xdr:col><xdr:row>5</xdr:row></from></controls>'
    assert len(read_cells(edit_part(build_workbook(), SHEET, lambda xml: xml.replace("</sheetData>", anchor)))) == 3


def test_formatted_empty_cell_does_not_count_towards_the_span():
    content = build_workbook(edit=lambda workbook: setattr(workbook.active["Z900000"], "font", Font(bold=True)))
    assert len(read_cells(content)) == 3


@pytest.mark.parametrize(
    "rows_xml",
    [
        '<row r="99999"><c r="Z99999"><v>1</v></c></row>',
        "<row><c t='n' r = 'z99999'><v>1</v></c></row>",
        '<row r="99999"><c r="Z99999"><v>1</v></c></row><row r="6"><c r="A6"><v>1</v></c></row>',
        '<row r="99999">' + "<c/>" * 25 + "<c><v>1</v></c></row>",
        '<row r="99999">' + "<c/><!--</row>-->" * 25 + "<c><v>1</v></c></row>",
        "<row/>" * 99_999 + '<row><c r="Z5"/><c><v>1</v></c></row>',
    ],
    ids=range(6),
)
def test_distant_cell_is_rejected_however_it_is_addressed(rows_xml):
    with pytest.raises(InputError, match="spans more than the limit"):
        read_cells(append_rows(rows_xml))


@pytest.mark.parametrize("cell", ['<c t="s"><v>1</v></c>', "<c t = 's'><v> 1</v></c>"])
def test_repeated_long_shared_string_is_rejected(cell):
    strings = f"<sst><si><t>a</t></si><si><t>{'x' * 32_000}</t></si></sst>"
    with pytest.raises(InputError, match="expand to more than 50 MB"):
        read_cells(append_rows(f"<row>{cell}</row>" * 2000, strings))


def test_long_shared_string_counts_only_where_it_is_used():
    strings = f'<sst uniqueCount="99999999999999"><si><t>a</t></si><si><t>{"x" * 32_000}</t></si></sst>'
    assert len(read_cells(append_rows('<row><c t="s"><v>0</v></c></row>' * 2000, strings))) == 2003


def test_long_text_in_large_merged_range_is_rejected():
    content = build_workbook([*ROWS, ["x" * 32_000], *[[None, 1]] * 2000])
    merged = '</sheetData><mergeCells count="99999999999999"><mergeCell ref="A5:A9999"/></mergeCells>'
    with pytest.raises(InputError, match="expand to more than"):
        read_cells(edit_part(content, SHEET, lambda xml: xml.replace("</sheetData>", merged)))
