"""Reading of JSON Lines, Parquet and NumPy files, and of damaged files in every format."""

import json
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ecpc_core.errors import InputError
from ecpc_core.tables.reading import read_cells, read_table
from tests.support.table_files import build_sample_files, encode_numpy, encode_parquet, mutate_file

TABLE = pd.DataFrame({"p": np.float32([0.1, 0.75, np.nan]), "n": [1, 20, 3], "ok": True, "y": ["é", "NA", "b"]})
ENCODERS = {
    "jsonl": lambda table: table.to_json(orient="records", lines=True, double_precision=4).encode(),
    "json": lambda table: table.to_json(orient="records", indent=2, double_precision=4).encode("utf-8-sig"),
    "parquet": encode_parquet,
    "parquet, version 2 pages": lambda table: encode_parquet(table, data_page_version="2.0", row_group_size=2),
    "parquet, shared prefixes": lambda table: encode_parquet(
        table, use_dictionary=False, column_encoding={"y": "DELTA_BYTE_ARRAY"}
    ),
    "npz": lambda table: encode_numpy(
        **{name: np.array(column.tolist(), "f4" if name == "p" else None) for name, column in table.items()}
    ),
    "npy": lambda table: encode_numpy(table.to_records(index=False, column_dtypes={"y": "U2", "n": ">i4"})),
}


@pytest.mark.parametrize("file_format", ENCODERS)
def test_typed_file_reads_as_its_csv_export(file_format):
    expected = read_cells(TABLE.to_csv(index=False).encode()).reset_index(drop=True)
    pd.testing.assert_frame_equal(read_cells(ENCODERS[file_format](TABLE)).reset_index(drop=True), expected)


def test_json_lines_keep_line_numbers_and_allow_absent_keys():
    cells = read_cells(b'{"a": 1, "b": NaN}\r\n\n{"c": {"x": [1]}, "a": 2}\n').fillna("")
    assert cells.to_dict("index") == {1: {"a": "1", "b": "", "c": ""}, 3: {"a": "2", "b": "", "c": '{"x": [1]}'}}


@pytest.mark.parametrize("template", ["%s\r%s\r", "```jsonl\n%s\n%s\n```", "// exported\n%s,\n%s,\n"])
def test_json_lines_ignore_line_ends_fences_and_comments(template):
    assert read_cells((template % ('{"a": 1}', '{"a": 2}')).encode())["a"].tolist() == ["1", "2"]


@pytest.mark.parametrize("line", [b'{"a": 1', b"[1]", b'{"a": "\\ud800"}', b'{"a": ' + b"[" * 400_000], ids=range(4))
def test_invalid_json_line_is_named(line):
    with pytest.raises(InputError, match="Row 2 is not a complete JSON object"):
        read_cells(b'{"a": 1}\n' + line)


def test_nested_parquet_cells_become_json():
    columns = {
        "list": pa.array([[0.1, 0.9]], pa.list_(pa.float32())),
        "struct": [{"label": "cat", "score": 0.5}],
        "map": pa.array([{"cat": 0.1}], pa.map_(pa.string(), pa.float32())),
        "image": [{"bytes": b"\xff", "path": "a.png"}],
    }
    expected = [[0.1, 0.9], {"label": "cat", "score": 0.5}, {"cat": 0.1}, {"bytes": None, "path": "a.png"}]
    assert list(map(json.loads, read_cells(encode_parquet(pa.table(columns))).iloc[0])) == expected


def test_parquet_index_is_dropped_and_dates_are_iso():
    table = pd.DataFrame({"day": pd.to_datetime(["2026-03-01 10:30"] * 3), "y": pd.Categorical(list("aba"))}, [7, 1, 2])
    assert read_table(encode_parquet(table)).iloc[0].to_dict() == {"day": "2026-03-01 10:30:00", "y": "a"}


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [({}, ["probs_0", "probs_1", "y"]), ({"classes": ["cat", "dog"], "seed": 0}, ["probs_cat", "probs_dog", "y"])],
)
def test_npz_matrix_becomes_columns(arrays, expected):
    cells = read_cells(encode_numpy(probs=np.asfortranarray([[0.25, 0.75]] * 3), y=[0, 1, 1], **arrays))
    assert (list(cells), cells.iloc[0].tolist()) == (expected, ["0.25", "0.75", "0"])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y": np.array(["a", None])}, "holds Python objects"),
        ({"x": [1, 2], "y": [1]}, '"x" has 2, "y" has 1'),
        ({"x": np.zeros((2, 3, 4))}, "one or two dimensions"),
        ({"x": np.zeros((5000, 1000), bool)}, "expand to more than"),
    ],
)
def test_unusable_npz_is_rejected_with_cause(arrays, message):
    with pytest.raises(InputError, match=message):
        read_cells(encode_numpy(**arrays))


def test_false_npy_shape_is_rejected():
    with pytest.raises(InputError, match="damaged"):
        read_cells(encode_numpy(np.zeros(3)).replace(b"(3,), }" + b" " * 11, b"(300000000000,), }"))


def repeat_long_text(count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), ["x" * 100_000])


@pytest.mark.parametrize(
    "build_column",
    [
        lambda: repeat_long_text(1000),
        lambda: pa.ListArray.from_arrays([0, 1000], repeat_long_text(1000)),
        lambda: pa.ListArray.from_arrays([0, 2 * 10**6], np.zeros(2 * 10**6, bool)),
        lambda: pa.array([{"k" * 100_000: 1}] * 1000),
        lambda: pa.nulls(5 * 10**6, pa.int8()),
    ],
)
def test_parquet_that_expands_too_far_is_rejected(build_column):
    content = encode_parquet(pa.table({"x": build_column()}), compression="zstd", store_schema=False)
    with pytest.raises(InputError, match="expand to more than"):
        read_cells(content)


def test_parquet_footer_that_arrow_aborts_on_is_rejected():
    # The schema calls the column required (0) instead of optional (2), which contradicts its level histogram.
    content = encode_parquet(pa.table({"x": ["a", None]}))
    assert b"\x25\x02\x18\x01x" in content
    with pytest.raises(InputError, match="damaged"):
        read_cells(content.replace(b"\x25\x02\x18\x01x", b"\x25\x00\x18\x01x"))


def test_sparse_json_lines_are_limited():
    wide_line = json.dumps(dict.fromkeys(map(str, range(2000)), 1)).encode()
    with pytest.raises(InputError, match="expand to more than"):
        read_cells(b'{"0": 1}\n' * 4000 + wide_line)


@pytest.mark.parametrize("file_format", build_sample_files())
def test_mutated_file_yields_table_or_input_error(file_format):
    content, rng = build_sample_files()[file_format], random.Random(0)
    assert len(read_table(content)) == 6
    for _ in range(60):
        with suppress(InputError):
            assert read_table(mutate_file(content, rng)).columns.is_unique
