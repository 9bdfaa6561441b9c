"""Written .xlsx files, as openpyxl and calamine read them."""

import io
from datetime import datetime
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ecpc_core import InputError
from ecpc_core.tables.formats import xlsx_writing
from ecpc_core.tables.formats.xlsx_writing import iter_xlsx_chunks
from ecpc_core.tables.reading import read_cells
from tests.support.tables import make_predictions

read_excel = partial(pd.read_excel, engine="openpyxl")


def encode_xlsx(table):
    return b"".join(iter_xlsx_chunks(table))


def write_and_read_cells(column, **attrs):
    table = pd.DataFrame({"x": column, "y": 1})
    table.attrs = attrs
    return [row[0] for row in openpyxl.load_workbook(io.BytesIO(encode_xlsx(table))).active][1:]


@pytest.mark.parametrize(
    "texts",
    [
        ["=1+1", "@SUM(A1)", "-5 Grad", "{=A1}", "<b>&amp;</b>", " Köln\n😀"],
        ["007", "12"],
        ["1.10", "1.1"],
        ["1234567890123456", "1"],
        ["1e5", "2"],
        ["2026-02-30", "2026-02-03"],
    ],
)
def test_text_is_written_as_string_cells(texts):
    assert [(cell.value, cell.data_type) for cell in write_and_read_cells(texts)] == [(text, "s") for text in texts]


@pytest.mark.parametrize(
    ("column", "decimal", "values"),
    [
        (["12.5", None, "-3", "1e-05"], ".", [12.5, None, -3, 1e-5]),
        (["12,5", "3"], ",", [12.5, 3]),
        ([0.1 + 0.2, np.nan], ",", [0.1 + 0.2, None]),
        (
            ["2026-03-01", None, "1999-12-31 18:30:00"],
            ".",
            [datetime(2026, 3, 1), None, datetime(1999, 12, 31, 18, 30)],
        ),
        (pd.Categorical(["test", None]), ".", ["test", None]),
        ([None, None], ".", [None, None]),
    ],
)
def test_numbers_dates_and_missing_values_keep_their_cell_type(column, decimal, values):
    assert [cell.value for cell in write_and_read_cells(column, decimal=decimal)] == values


def test_xml_control_characters_round_trip():
    texts = ["a\x01b", "_x0041_", "c\x0bd"]
    assert read_cells(encode_xlsx(pd.DataFrame({"<x>": texts, "y": 1})))["<x>"].tolist() == texts


def test_chunks_are_consumed_lazily(monkeypatch):
    monkeypatch.setattr(xlsx_writing, "CELLS_PER_CHUNK", 90)
    table = make_predictions()
    frames = iter([table[:150], table[150:]])
    chunks = iter_xlsx_chunks(frames)
    first_chunk = next(chunks)
    assert frames.__length_hint__() == 1
    pd.testing.assert_frame_equal(read_excel(io.BytesIO(first_chunk + b"".join(chunks))), table, check_exact=True)


def test_empty_table_is_written_as_header():
    table = make_predictions()[:0]
    assert list(read_excel(io.BytesIO(encode_xlsx(table)))) == list(table)


def test_row_limit_is_enforced(monkeypatch):
    monkeypatch.setattr(xlsx_writing, "MAX_ROWS", 400)
    with pytest.raises(InputError, match="at most 400 rows"):
        encode_xlsx(make_predictions(400))


def test_infinite_numbers_are_written_as_text():
    assert [cell.value for cell in write_and_read_cells([np.inf, -np.inf, 1.5])] == ["Infinity", "-Infinity", 1.5]


@pytest.mark.parametrize("character", ["x", "😀"])
def test_overlong_text_ends_in_a_notice(character):
    text = write_and_read_cells([character * 40_000])[0].value
    assert text.endswith("a CSV file keeps all 40,000 characters]")
    assert len(text.encode("utf-16-le")) // 2 <= xlsx_writing.MAX_TEXT_LENGTH
