"""Small table files in every format, and random damage to them."""

import io
import re
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

TOKENS = [
    *(bytes([byte]) for byte in b'\0\xff\x80\xe9\r\n\t,;"\\<>[]{}-.:e '),
    *(b"99999999999", b"1e999", b"NaN", b"null", b"Total", b"\\ud800", b"\xef\xbb\xbf", b"<c/>", b"<f>1</f>", b"XFD"),
]


def encode_parquet(table, **options):
    parquet.write_table(pa.table(table), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def encode_numpy(array=None, **arrays):
    """Return a .npy file of ``array``, or else a .npz file of ``arrays``."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays) if arrays else np.save(buffer, array)
    return buffer.getvalue()


@cache
def build_sample_files():
    """Return a file of six rows for each format."""
    table = pd.DataFrame({"p": [0.25, 0.5] * 3, "day": pd.date_range("2026-03-01", periods=6), "y": ["été", "b"] * 3})
    nested = table.assign(scores=[{"cat": [0.5], "name": "x"}] * 6)
    with pd.ExcelWriter(workbook := io.BytesIO(), engine="openpyxl") as writer:
        table.to_excel(writer, index=False)
        writer.book.active.merge_cells("C2:C3")
    return {
        "csv": table.to_csv(sep=";", decimal=",").encode("cp1252"),
        "jsonl": nested.to_json(orient="records", lines=True, date_format="iso").encode(),
        "json": nested.to_json(orient="records", date_format="iso").encode(),
        "parquet": encode_parquet(nested, compression="none", store_schema=False),
        "npy": encode_numpy(table.to_records(column_dtypes={"y": "U3"})),
        "npz": encode_numpy(probs=np.full((6, 2), 0.5), y=np.arange(6), classes=["a", "b"]),
        "xlsx": workbook.getvalue(),
    }


def mutate_file(content, rng):
    """Overwrite, insert or delete a few bytes. In a zip, usually do so inside a member, so that its CRC is valid."""
    if content.startswith(b"PK") and rng.random() < 0.8:
        source = zipfile.ZipFile(io.BytesIO(content))
        target = rng.choice([name for name in source.namelist() if not re.search("docProps|theme", name)])
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name in source.namelist():
                archive.writestr(name, mutate_file(source.read(name), rng) if name == target else source.read(name))
        return buffer.getvalue()
    for _ in range(rng.randint(1, 3)):
        start, token = rng.randrange(len(content) + 1), rng.choice([rng.choice(TOKENS), rng.randbytes(1)])
        content = content[:start] + token + content[start + rng.choice([0, len(token), len(token), 5]) :]
    return content
