import hashlib
import io
import itertools
import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from ecpc_core import CheckpointError, load_predictor, save_predictor
from ecpc_core.digits.datasets import mnist_test
from ecpc_core.locations import CHECKPOINTS
from ecpc_core.models.checkpoints import load_predictor_zip, save_predictor_zip
from ecpc_core.models.storage import CALIBRATION, FILES, MANIFEST, WEIGHTS


@pytest.fixture(scope="module")
def predictor():
    return load_predictor("mnist-logistic")


@pytest.fixture
def directory(predictor, tmp_path):
    save_predictor(predictor, tmp_path / "model")
    return tmp_path / "model"


def edit_manifest(directory, **changes):
    (directory / MANIFEST).write_text(json.dumps(json.loads((directory / MANIFEST).read_text()) | changes))


def test_directory_and_zip_round_trips_preserve_predictions(predictor, directory):
    images = mnist_test()[:50].images
    for copy in (load_predictor(directory), load_predictor_zip(save_predictor_zip(predictor), "zip")):
        assert copy.spec == predictor.spec
        assert (copy.predict(images).p_values == predictor.predict(images).p_values).all()


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("corrupt", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-40])])
def test_load_names_missing_or_truncated_file(directory, name, corrupt):
    corrupt(directory / name)
    with pytest.raises(CheckpointError, match=name):
        load_predictor(directory)


@pytest.mark.parametrize(
    ("size", "method", "message"),
    [(17 * 2**20, zipfile.ZIP_DEFLATED, "larger than 16 MB"), (10, zipfile.ZIP_BZIP2, "not a readable zip")],
)
def test_load_rejects_zip_that_could_expand_without_bound(size, method, message):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr(WEIGHTS, bytes(size))
    with pytest.raises(CheckpointError, match=message):
        load_predictor_zip(buffer.getvalue(), "zip")


@pytest.mark.parametrize("name", [WEIGHTS, CALIBRATION])
def test_load_detects_flipped_bit(directory, name):
    content = bytearray((directory / name).read_bytes())
    content[len(content) // 2] ^= 1
    (directory / name).write_bytes(content)
    with pytest.raises(CheckpointError, match=f"{name} is damaged"):
        load_predictor(directory)


def test_load_rejects_calibration_of_other_weights_with_matching_digest(directory):
    shutil.copy(CHECKPOINTS / "mnist-softmax" / CALIBRATION, directory)
    edit_manifest(
        directory, sha256={name: hashlib.sha256((directory / name).read_bytes()).hexdigest() for name in FILES}
    )
    with pytest.raises(CheckpointError, match="belongs to other weights"):
        load_predictor(directory)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "upgrade"), ({"network": "lenet"}, "has been changed"), ({"head": 3}, "damaged")],
)
def test_load_rejects_invalid_manifest(directory, change, message):
    edit_manifest(directory, **change)
    with pytest.raises(CheckpointError, match=message):
        load_predictor(directory)


@pytest.mark.parametrize("version", [1, 2])
def test_load_detects_edited_manifest_value(directory, version):
    edit_manifest(directory, head={"activation": "softmax", "clip": 1.0, "score": "hinge"}, format_version=version)
    with pytest.raises(CheckpointError, match="has been changed"):
        load_predictor(directory)


def test_load_accepts_reformatted_manifest(predictor, directory):
    manifest = json.loads((directory / MANIFEST).read_text())
    (directory / MANIFEST).write_bytes(json.dumps(manifest, indent=8, sort_keys=True).replace("\n", "\r\n").encode())
    assert load_predictor(directory).spec == predictor.spec


@pytest.mark.parametrize("failing_write", range(3))
def test_save_rolls_back_when_disk_is_full(predictor, directory, monkeypatch, failing_write):
    for target in (directory, directory.with_name("new")):
        writes = itertools.count()

        def fail_fsync(_, writes=writes):
            if next(writes) == failing_write:
                raise OSError(28, "No space left on device")

        monkeypatch.setattr(os, "fsync", fail_fsync)
        with pytest.raises(OSError, match="No space"):
            save_predictor(predictor.recalibrate("aps"), target)
    assert load_predictor(directory).spec == predictor.spec
    assert sorted(path.name for path in directory.parent.rglob("*")) == sorted(["model", *FILES])


@pytest.fixture
def interrupted_saves(directory, monkeypatch):
    """Snapshots of the directory before each rename of a save: the states that a SIGKILL can leave."""
    original_replace, snapshots = Path.replace, []

    def snapshot_and_replace(source, target):
        snapshots.append(shutil.copytree(directory, directory.with_name(f"killed-{len(snapshots)}")))
        return original_replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", snapshot_and_replace)
        save_predictor(load_predictor("mnist-softmax"), directory)
    return snapshots


def test_interrupted_save_leaves_old_or_new_checkpoint(predictor, interrupted_saves):
    expected = [predictor.spec] * 3 + [load_predictor("mnist-softmax").spec] * 3
    assert [load_predictor(snapshot).spec for snapshot in interrupted_saves] == expected


def test_save_removes_files_of_interrupted_save(predictor, interrupted_saves, monkeypatch):
    monkeypatch.setattr("psutil.pid_exists", lambda _: False)
    for snapshot in interrupted_saves:
        save_predictor(predictor, snapshot)
        assert sorted(path.name for path in snapshot.iterdir()) == sorted(FILES)


def test_save_ignores_file_manager_metadata(predictor, directory):
    for name in (".DS_Store", "Thumbs.db"):
        (directory / name).write_text("theirs")
    save_predictor(predictor.recalibrate("aps", by_class=True), directory)
    assert (load_predictor(directory).spec.head.score, load_predictor(directory).spec.by_class) == ("aps", True)
    assert (directory / ".DS_Store").read_text() == "theirs"


def test_save_rejects_directory_with_other_files(predictor, directory):
    (directory / "thesis.txt").write_text("only copy")
    with pytest.raises(CheckpointError, match="something other than a checkpoint"):
        save_predictor(predictor, directory)
    assert (directory / "thesis.txt").read_text() == "only copy"


def test_load_lists_pretrained_models_for_unknown_name():
    with pytest.raises(CheckpointError, match="mnist-paper"):
        load_predictor("nmist")


@pytest.mark.parametrize("change", [{"classes": list(range(10))}, {"seed": [0]}, {"split": []}, {"sha256": None}])
def test_load_rejects_manifest_value_of_wrong_type(directory, change):
    edit_manifest(directory, **change)
    with pytest.raises(CheckpointError, match=f"{MANIFEST} is damaged"):
        load_predictor(directory)


@pytest.mark.parametrize("name", ["mnist", "titanic", "trashnet"])
def test_resaving_preserves_manifest_values(name, tmp_path):
    save_predictor(load_predictor(name), tmp_path)
    saved, original = (json.loads((path / MANIFEST).read_text()) for path in (tmp_path, CHECKPOINTS / name))
    assert saved["sha256"][WEIGHTS] == original["sha256"][WEIGHTS]
    versioned = {"format_version": None, "sha256": None}
    assert saved | versioned == {"alpha": None} | original | versioned
