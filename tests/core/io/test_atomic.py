import pytest

from ecpc_core.io.atomic import open_atomic


def test_interrupted_write_leaves_directory_unchanged(tmp_path):
    target = tmp_path / "table.csv"
    target.write_bytes(b"original")
    with pytest.raises(KeyboardInterrupt), open_atomic(target) as file:
        file.write(b"partial")
        raise KeyboardInterrupt
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {target: b"original"}
