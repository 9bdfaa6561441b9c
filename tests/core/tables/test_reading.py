"""Reading of CSV files and workbooks."""

import io
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecpc_core import InputError
from ecpc_core.tables.formats import limits, xlsx_reading
from ecpc_core.tables.reading import find_column, read_cells, read_table

CLEAN = "town,height,rooms\nOrléans,1.5,3\nNA,1234.25,\nOrléans,-0.125,12\n"


EXPECTED = {"town": ["Orléans", "NA", "Orléans"], "height": [1.5, 1234.25, -0.125], "rooms": [3, np.nan, 12]}


LINES = CLEAN.splitlines()


GERMAN = CLEAN.replace(",", ";").replace(".", ",")


EQUIVALENT_FILES = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "quoted decimal commas": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "exponent, percent, currency and minus": CLEAN.replace("1.5", "150%")
    .replace("1234.25", "$1.23425E3")
    .replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Survey 2024, final\n\n" + CLEAN,
    "title from a spreadsheet": "Survey,,\nExported,today,\n,,\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + GERMAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "no units": CLEAN.replace("\n", "\n,-,-\n", 1),
    "spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(",", "\xa0,"),
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "separator after data rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after the header": CLEAN.replace("\n", ",\n", 1),
    "macOS accents": unicodedata.normalize("NFD", CLEAN),
    "R's missing value": CLEAN.replace(",\n", ",NA\n"),
    "pandas index": "\n".join(f"{index},{line}" for index, line in zip(["", 0, 1, 2], LINES, strict=True)),
    "pandas index, saved again": "\n".join(
        f"{i},{line}" for i, line in zip(["Unnamed: 0", 0, 1, 2], LINES, strict=True)
    ),
    "R write.csv": "\n".join(f'"{index}",{line}' for index, line in zip(["", 1, 2, 3], LINES, strict=True)),
    "R write.table": "\n".join([LINES[0], *(f'"{n}",{line}' for n, line in enumerate(LINES[1:], start=1))]),
}


INVALID_FILES = {
    b"": "empty",
    b"a,b\n\n": "no rows",
    bytes(range(256)) * 9: "not a table in a format that can be read",
    b"PK\3\4 and no more": "damaged, incomplete or encrypted zip",
    b"a,b,a\n1,2,3\n": 'two columns "a"',
    b"0.5,0.5,cat\n0.2,0.8,cat\n": "Add a header row",
    b"a,b,c\n1,2,3\n\n  \n4,5\n6,7,8\n": "Row 5 should have 3 cells",
    b"age,sex,y\n22,5,m,1\n38,5,f,0\n26,5,f,1\n": "Row 2 .* decimal commas",
    b'a,b\n1,x\n2,"y\n3,z\n4,z\n': 'Row 3, column "b": a quote',
    b'a,b,c\n1,x,5\n2,",6\n3,",7\n': 'Row 3, column "b": a quote',
    b'a,b\n1,x\n"2,y\n3,z\n4,z\n5,z\n': "Row 3 .* never closed",
    b'a,b\n"1,234",x\n"12,500",y\n': 'Row 2, column "a": "1,234" could have decimals or thousands',
    b"a;b\n950;x\n1.234;y\n": 'Row 3, column "a": "1.234" could have decimals or thousands',
    b"a,b\n1,x\n2,y\n#DIV/0!,x\n4,y\n5,x\n": 'Row 4, column "a": "#DIV/0!" is not a number',
    b"a,b\n1,x\n2,y\ninf,x\n4,y\n5,x\n": 'Row 4, column "a": "inf"',
    b"a;b\n1,5;x\n2,5;y\n3.5;x\n4,5;y\n": 'Row 4, column "a": "3.5"',
    b"a,b\nx,1\ny,2\nTotal,3\n": 'Row 4 says "Total"',
    b"a,b,c\nx,10,u\ny,25,v\nMean,17.5,u\n": 'Row 4 says "Mean"',
    b"a,b,c\nx,1,u\ny,2,v\nTotal,9,\n": 'Row 4 says "Total"',
}


def build_workbook(rows, distant_cell=None):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], sheet = "Notes", workbook.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    if distant_cell:
        sheet[distant_cell] = 1
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("case", EQUIVALENT_FILES)
def test_read_table_accepts_csv_variant(case):
    table = read_table(EQUIVALENT_FILES[case].encode())
    pd.testing.assert_frame_equal(table.reset_index(drop=True), pd.DataFrame(EXPECTED), rtol=1e-15)


@pytest.mark.parametrize("content", INVALID_FILES, ids=INVALID_FILES.values())
def test_read_table_rejects_invalid_file_with_cause(content):
    with pytest.raises(InputError, match=INVALID_FILES[content]):
        read_table(content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_read_table_decodes_excel_encodings(encoding):
    text = CLEAN.replace("NA,", "Köln – Süd €,")
    pd.testing.assert_frame_equal(read_table(text.encode(encoding)), read_table(text.encode()))


@pytest.mark.parametrize("cell", ["€", "€€€€", "£m", "m³", "½", "±3", "×", "ÄÖÜ", "€ ° µ ½ ’ –", "„Größe“", "São João"])
@pytest.mark.parametrize("rows", [1, 200])
def test_read_table_decodes_windows_1252_symbols(cell, rows):
    content = ("name;p\r\n" + f"{cell};0,5\r\n" * rows).encode("cp1252")
    assert read_table(content)["name"].tolist() == [cell] * rows


def test_read_table_rejects_unsupported_encoding():
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_table(CLEAN.encode("utf-16-le"))


@pytest.fixture(scope="module")
def survey_workbook():
    rows = [["Survey"], [], list(EXPECTED), ["Orléans", 1.5, 3], ["NA", 1234.25], ["Orléans", -0.125, 12]]
    return build_workbook([[None, *row] for row in rows])


def test_read_table_reads_workbook_with_sheet_row_numbers(survey_workbook):
    pd.testing.assert_frame_equal(read_table(survey_workbook), pd.DataFrame(EXPECTED, pd.Index([4, 5, 6], name="row")))


def test_read_cells_formats_workbook_integers_without_decimals(survey_workbook):
    assert read_cells(survey_workbook)["rooms"][4] == "3"


def test_read_cells_reports_sheet_name(survey_workbook):
    assert read_cells(survey_workbook).attrs["form"] == 'Sheet "Data" (not "Sheet") of an Excel workbook'


def test_workbook_cell_span_is_limited():
    with pytest.raises(InputError, match="spans more than the limit"):
        read_cells(build_workbook([["a", "b"], [1, 2]], distant_cell="ZZ50000"))


def test_workbook_unpacked_size_is_limited(monkeypatch):
    monkeypatch.setattr(xlsx_reading, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="larger than the limit"):
        read_cells(build_workbook([["a", "b"], [1, 2]]))


def test_category_named_average_is_not_summary_row():
    rows = b"income,age,credit,share\n79543,54,Good,23%\n64587,73,Poor,93%\n55779,57,Average,81%\n"
    assert read_table(rows)["credit"].tolist() == ["Good", "Poor", "Average"]


def test_index_holds_spreadsheet_row_numbers():
    assert read_table(b'Title\n\na,b\n1,x\n\n \n2,"two\nlines"\n3,y\n').index.tolist() == [4, 7, 8]


def test_multiline_cells_are_not_unclosed_quotes():
    assert len(read_table(b'y,text\n1,"Good.\nYes, good."\n2,"Bad.\nVery bad."\n')) == 2


@pytest.mark.parametrize(
    ("content", "expected"),
    [(b"a;b\n1.234;0,5\n1,234;0,5\n", [1234, 1.234]), (b'a,b\n"1,234",0.5\n', [1234]), (b"a,b\n1.234,x\n", [1.234])],
)
def test_other_columns_resolve_ambiguous_decimal_mark(content, expected):
    assert read_table(content)["a"].tolist() == expected


def test_decimal_comma_outside_sample_is_detected():
    assert read_table(b"a;b\n" + b"1;x\n" * 5001 + b"2,5;x\n1;x\n")["a"].max() == 2.5


def test_single_column_with_decimal_commas_is_not_split():
    assert read_table(b"weight\n1,5\n2,5\n").to_dict("list") == {"weight": [1.5, 2.5]}


def test_header_is_detected_despite_unnamed_column():
    assert list(read_table(b"a,b,\n1.5,2,note\n2.5,3,\n")) == ["a", "b", "column 3"]


def test_labels_categories_and_codes_stay_text():
    table = read_table(b"y,rooms\n" + b"01,1\n1.0,2\nNA,3\n01,4+\n" * 10, text_columns=["Y", "absent"])
    assert table.head(4).to_dict("list") == {"y": ["01", "1.0", "NA", "01"], "rooms": ["1", "2", "3", "4+"]}


def test_find_column_prefers_exact_match():
    assert find_column(["a", "A"], "A") == "A"


def test_find_column_ignores_case_and_spacing():
    assert find_column(["True Label"], " true_label") == "True Label"


def test_find_column_rejects_ambiguous_name():
    with pytest.raises(InputError, match="Spell it exactly"):
        find_column(["ab", "AB"], "Ab")


def test_find_column_lists_columns_for_unknown_name():
    with pytest.raises(InputError, match=r'no column "c"\. The columns are "a", "b"'):
        find_column(["a", "b"], "c")


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 20), ("MAX_CELLS", 8), ("MAX_COLUMNS", 2)])
def test_read_table_enforces_size_limits(limit, value, monkeypatch, tmp_path):
    (path := tmp_path / "table.csv").write_text(CLEAN, encoding="utf-8")
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="limit"):
        read_table(path)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("cell", ["x", '"a, b;"'])
def test_separators_inside_quotes_are_ignored(separator, cell):
    rows = [["dog", '"site, ward;"', "label"], *[["0.45", cell, "dog"]] * 3]
    table = read_table("\n".join(map(separator.join, rows)).encode())
    assert (list(table), len(table)) == (["dog", "site, ward;", "label"], 3)


@pytest.mark.parametrize("names", [['"140"', '"7"', '"52"'], ["140", "141", "142"]])
def test_r_row_names_of_a_subset_are_an_index(names):
    content = '"p","label"\n' + "".join(f'{name},0.{index}5,"elm"\n' for index, name in enumerate(names))
    assert read_table(content.encode()).to_dict("list") == {"p": [0.05, 0.15, 0.25], "label": ["elm"] * 3}


def test_blank_lines_below_wide_header_are_limited():
    header = ",".join(f"c{index}" for index in range(2000))
    with pytest.raises(InputError, match="expand to more than"):
        read_cells(header.encode() + b"\n" * 10_000)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*',,;\t"\n\n\r .-%\0', "a", "b", "é", "1", "0.5", "2,5", "1,234", "NA", "\ufeff"])))
def test_arbitrary_text_yields_table_or_input_error(tokens):
    try:
        table = read_table("".join(tokens).encode())
    except InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert table.index.is_monotonic_increasing
        assert table.columns.is_unique


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from([",.", ";,", "\t,"]))
def test_floats_round_trip_exactly(numbers, marks):
    text = pd.DataFrame({"x": numbers, "half": 0.5}).to_csv(sep=marks[0], decimal=marks[1])
    assert read_table(text.encode())["x"].tolist() == numbers


def test_read_cells_preserves_text():
    assert read_cells(b",id\n0,00712345678901234567890\n").to_dict("list") == {
        "": ["0"],
        "id": ["00712345678901234567890"],
    }
