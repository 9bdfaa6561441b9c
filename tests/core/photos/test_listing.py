import io
import os
import struct
import sys
import tracemalloc
import zipfile

import pytest

from ecpc_core.errors import InputError
from ecpc_core.io import archives
from ecpc_core.models.storage import write_zip
from ecpc_core.photos.dataset import load_dataset
from ecpc_core.photos.listing import list_entries

LEGACY_NAMES = [
    ("utf-8", ["pâté", "猫"]),
    ("cp850", ["pâté", "Äpfel"]),
    ("shift_jis", ["猫", "犬"]),
    ("shift_jis", ["表", "裏", "ソファ"]),  # the second byte of two characters is a backslash
    ("shift_jis", ["あ", "ぁ", "い"]),
    ("cp866", ["Кошка", "собака"]),
    ("cp949", ["고양이", "개"]),
    ("gbk", ["猫", "狗", "熊猫", "兔子"]),
]


def make_legacy_zip(names, encoding):
    """Return a zip with five photos in each directory, whose names have no UTF-8 flag."""
    raw_names = {
        chr(ord("Q") + index) * len(name.encode(encoding)): name.encode(encoding) for index, name in enumerate(names)
    }
    content = write_zip({f"{placeholder}\\{index}.jpg": b"" for placeholder in raw_names for index in range(5)})
    for placeholder, raw_name in raw_names.items():
        content = content.replace(placeholder.encode() + b"\\", raw_name + b"\\")
    return content


def make_deflated_zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(("encoding", "names"), LEGACY_NAMES)
def test_zip_names_are_decoded_without_utf8_flag(encoding, names):
    assert set(load_dataset(make_legacy_zip(names, encoding)).classes) == set(names)


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems store Unicode")
def test_shift_jis_directories_on_disk_stay_separate(tmp_path):
    for name in ("あ", "い"):
        (directory := tmp_path / os.fsdecode(name.encode("shift_jis"))).mkdir()
        for index in range(5):
            (directory / f"{index}.jpg").touch()
    assert load_dataset(tmp_path).classes == ("あ", "い")


def test_guessed_encoding_is_reported():
    assert "--encoding" in load_dataset(make_legacy_zip(["猫", "犬"], "shift_jis")).notices[0]


def test_encoding_overrides_guess():
    assert load_dataset(make_legacy_zip(["γάτα", "σκύλος"], "cp737"), encoding="cp737").classes == ("γάτα", "σκύλος")


@pytest.mark.parametrize("path", ["d/" * 20_000 + "a.jpg", "d\\" * 40 + "a.jpg", "x" * 2000], ids=len)
def test_long_path_is_rejected(path):
    with pytest.raises(InputError, match="too long"):
        list_entries(write_zip({path: b""}))


@pytest.mark.parametrize("limit", ["MAX_MEMBERS", "MAX_DIRECTORY_BYTES"])
def test_large_central_directory_is_rejected_before_parsing(limit, monkeypatch):
    content = write_zip({f"{index}.jpg": b"" for index in range(200)})
    monkeypatch.setattr(archives, limit, 100)
    monkeypatch.setattr(zipfile, "ZipInfo", None)
    with pytest.raises(InputError, match="too many files"):
        list_entries(content)


def test_highly_compressed_inner_zip_is_rejected():
    with pytest.raises(InputError, match="Unzip it first"):
        list_entries(make_deflated_zip({"cat.zip": bytes(5_000_000)}))


def test_member_is_not_expanded_beyond_its_declared_size():
    size = 20_000_000
    (entry,) = list_entries(
        make_deflated_zip({"a.jpg": bytes(size)}).replace(struct.pack("<I", size), struct.pack("<I", 9))
    )
    tracemalloc.start()
    with pytest.raises(InputError, match="cannot be read"):
        entry.read_bytes()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 10
