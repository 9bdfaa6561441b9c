"""CSV output and its protection against formula injection."""

import csv
import io

import pandas as pd

from ecpc_core.tables.reading import read_table
from ecpc_core.tables.writing import csv_bytes

TEXTS = ["=1+1", "+cmd", "-x", "@SUM(A1)", "-1", 'say "é", ok']
TABLE = pd.DataFrame({"=name": TEXTS, "kind": pd.Categorical(TEXTS), "n": -1.5})


def test_csv_bytes_escapes_formulas():
    header, *rows = csv.reader(io.StringIO(csv_bytes(TABLE).decode("utf-8-sig")))
    assert header[0] == "'=name"
    assert rows == [[text, text, "-1.5"] for text in ["'=1+1", "'+cmd", "'-x", "'@SUM(A1)", "-1", 'say "é", ok']]


def test_read_table_reverses_formula_escaping():
    assert read_table(csv_bytes(TABLE))["=name"].tolist() == TEXTS
