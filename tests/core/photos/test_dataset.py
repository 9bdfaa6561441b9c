import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecpc_core.errors import InputError
from ecpc_core.models.storage import write_zip
from ecpc_core.photos import dataset
from ecpc_core.photos.dataset import load_dataset
from tests.support.photos import write_files


def make_files(*directories, extra_files=()):
    return {
        f"{directory}/{index}.jpg".lstrip("/"): b"x" for directory in directories for index in range(5)
    } | dict.fromkeys(extra_files, b"")


THREE_CLASSES = write_zip(make_files("cat", "dog", "emu"))


def count_by_class(source):
    dataset = load_dataset(source)
    return dict(zip(dataset.classes, np.bincount(dataset.labels).tolist(), strict=True))


@pytest.mark.parametrize(
    ("directories", "expected"),
    [
        (["cat", "dog"], {"cat": 5, "dog": 5}),
        (["pets/all/cat", "pets/all/dog"], {"cat": 5, "dog": 5}),
        (["train/cat", "train/dog"], {"cat": 5, "dog": 5}),
        (["d/train/cat", "d/train/dog", "d/val/cat", "d/val/dog"], {"cat": 10, "dog": 10}),
        (["train/cat", "train/dog", "val/cat"], {"cat": 10, "dog": 5}),
        (["train/cat", "train/dog", "test"], {"cat": 5, "dog": 5}),
        (["train/cat", "train/dog", "test/unknown"], {"cat": 5, "dog": 5}),
        (
            ["seg_train/x/cat", "seg_train/x/dog", "seg_test/y/cat", "seg_test/y/dog", "seg_pred"],
            {"cat": 10, "dog": 10},
        ),
        (["cat/train", "cat/val", "dog/train", "dog/val"], {"cat": 10, "dog": 10}),
        (["cat/2020", "cat/2021", "dog"], {"cat": 10, "dog": 5}),
        (["bus", "car", "train"], {"bus": 5, "car": 5, "train": 5}),
        (["bus/red", "train/steam", "train/diesel"], {"bus": 5, "train": 10}),
        (["valid", "invalid"], {"invalid": 5, "valid": 5}),
        (["cat", "dog", "__MACOSX/cat", ".git", "cat/.thumbnails"], {"cat": 5, "dog": 5}),
        (["cafe\u0301", "猫"], {"café": 5, "猫": 5}),
        (["cat", "dog", "test"], {"cat": 5, "dog": 5}),
        (["cat", "dog", "valid/cat", "valid/dog"], {"cat": 10, "dog": 10}),
        (["train/cat", "train/dog", "extra"], {"cat": 5, "dog": 5}),
        (["train/cat", "train/dog", "unseen/cat", "unseen/dog"], {"cat": 10, "dog": 10}),
        (["train_cat", "train_dog", "test_cat", "test_dog"], {"cat": 10, "dog": 10}),
        (["asl_train/a", "asl_train/b", "asl_test"], {"a": 5, "b": 5}),
        (["steam train", "test tube"], {"steam train": 5, "test tube": 5}),
        (["docs", "receipts"], {"docs": 5, "receipts": 5}),
        (["0", "1"], {"0": 5, "1": 5}),
    ],
)
def test_classes_are_inferred_from_directory_and_zip_layout(directories, expected, tmp_path):
    files = make_files(*directories)
    assert count_by_class(write_files(files, tmp_path)) == count_by_class(write_zip(files)) == expected


@pytest.fixture
def cluttered_dataset(tmp_path):
    others = ["cat/notes.txt", "loose.jpg", "cat/.DS_Store", "cat/Thumbs.db", "trained/pets/weights.safetensors"]
    directory = write_files(make_files("cat", "dog", extra_files=others), tmp_path)
    (directory / "cat" / "again").symlink_to(directory)
    return load_dataset(directory)


def test_checkpoint_directory_is_not_a_class(cluttered_dataset):
    assert cluttered_dataset.classes == ("cat", "dog")


def test_hidden_files_and_symlink_cycles_add_no_photos(cluttered_dataset):
    assert len(cluttered_dataset.photos) == 10


def test_skipped_files_are_reported(cluttered_dataset):
    assert cluttered_dataset.skipped[:2] == ["cat/notes.txt is not a photo.", "loose.jpg is in no class folder."]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (make_files(""), "in no class folders"),
        (make_files("train", "val"), "in no class folders"),
        (make_files("train_images", "test1"), "in no class folders"),
        (make_files("Training Set", "valid"), "in no class folders"),
        (make_files("train/cat", "train/dog", "val/Cat", "val/dog"), 'photos of "Cat", but no training photos'),
        ({f"{prefix}_{index}.jpg": b"" for prefix in ("IMG", "DSC") for index in range(5)}, "in no class folders"),
        (dict.fromkeys(["model/manifest.json", "model/weights.safetensors"], b""), "saved model"),
        (make_files("cat"), 'only one class, "cat"'),
        (make_files("cat", "dog", extra_files=["emu/"]), 'no photos in "emu"'),
        (make_files("cat", extra_files=["dog/"]), 'no photos in "dog"'),
        (make_files("cat", "dog", extra_files=["emu/1.jpg"]), 'at least 5 photos, and "emu" has 1'),
        ({"table.csv": b"a,b"}, "no photos in it"),
    ],
)
def test_invalid_layout_is_rejected_with_reason(files, message):
    with pytest.raises(InputError, match=message):
        count_by_class(write_zip(files))


@pytest.mark.parametrize("limit", ["MAX_PHOTOS", "MAX_CLASSES", "MAX_TOTAL_BYTES"])
def test_limits_are_applied_before_any_photo_is_read(limit, monkeypatch):
    monkeypatch.setattr(dataset, limit, 2)
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(InputError, match="the limit is"):
        count_by_class(THREE_CLASSES)


def test_truncated_zip_is_rejected():
    with pytest.raises(InputError, match="incomplete"):
        count_by_class(THREE_CLASSES[:-100])


def test_directories_that_differ_in_case_stay_separate():
    assert count_by_class(write_zip(make_files("Co", "CO", "a_b", "a b"))).keys() == {"Co", "CO", "a_b", "a b"}


@pytest.mark.parametrize("root", ["", "data/"])
@pytest.mark.parametrize(
    "stray_files", [["docs/README.md", "docs/LICENSE"], ["docs/figure.png"], ["code/a.py", "code/b.py", "code/c.png"]]
)
def test_stray_directory_is_not_a_class(root, stray_files):
    files = make_files(f"{root}cat", f"{root}dog", extra_files=stray_files)
    assert count_by_class(write_zip(files)) == {"cat": 5, "dog": 5}


@pytest.mark.parametrize(
    "template",
    [
        "train/{name}.{index}.jpg",
        "{name}_{index:03}.png",
        "images/{name} ({index}).JPG",
        "{index}-{name}.jpg",
        "{name}{index}.jpg",
        "train_{name}_{index}.jpg",
        "{name}-{index}_jpg.rf.0a{index}f.jpg",
        "{name}-!-{index}.jpg",
    ],
)
def test_classes_are_inferred_from_file_names(template):
    names = [template.format(name=name, index=index) for name in ("cat", "sea lion") for index in range(5)]
    assert count_by_class(write_zip(make_files("test1", extra_files=names))) == {"cat": 5, "sea lion": 5}


def make_table(header, row_template):
    labels = ["cat", "dog"] * 5
    rows = [
        row_template.format(index=i, label=label, code=i % 2, other=1 - i % 2, half=i // 5)
        for i, label in enumerate(labels)
    ]
    return "\n".join(filter(None, [header, *rows])).encode()


@pytest.mark.parametrize(
    ("header", "row_template"),
    [
        ("filename,label", "{index}.jpg,{label}"),
        ("", "{index}.jpg,{label}"),
        ("id;animal", "{index};{label}"),
        ("row,path,class_id,class_name,site", r"{index},C:\data\{index}.jpg,{code},{label},{half}"),
        ("filename, cat, dog", "{index}.jpg, {other}, {code}"),
    ],
)
@pytest.mark.parametrize("path", ["{index}.jpg", "train_images/{index}.jpg", "images_{half}/{index}.jpg"])
def test_classes_are_read_from_table(header, row_template, path):
    photos = {path.format(index=index, half=index // 5): b"" for index in range(10)}
    result = load_dataset(write_zip(photos | {"train.csv": make_table(header, row_template)}))
    assert result.classes == ("cat", "dog")
    assert result.labels.tolist() == [int(photo.parts[-1][0]) % 2 for photo in result.photos] == [0] * 5 + [1] * 5


def test_training_table_labels_training_directory_when_names_recur():
    photos = {f"{name}/{index}.jpg": b"" for name in ("train", "test") for index in range(10)}
    result = load_dataset(write_zip(photos | {"train.csv": make_table("file,label", "{index}.jpg,{label}")}))
    assert [photo.parts[0] for photo in result.photos] == ["train"] * 10


def test_class_directories_take_precedence_over_outdated_table():
    photos = {f"{'cat' if index < 5 else 'dog'}/{index}.jpg": b"" for index in range(10)}
    result = load_dataset(write_zip(photos | {"labels.csv": make_table("file,label", "{index}.jpg,{label}")}))
    assert [photo.parts[0] for photo in result.photos] == ["cat"] * 5 + ["dog"] * 5


def test_ambiguous_table_requires_target():
    table = make_table("file,animal,site", "{index}.jpg,{label},{half}")
    source = write_zip({f"{index}.jpg": b"" for index in range(10)} | {"info.csv": table})
    with pytest.raises(InputError, match=r'"animal", "site"\. Name one with --target'):
        load_dataset(source)
    assert load_dataset(source, target="site").classes == ("0", "1")


def test_photo_with_two_labels_is_rejected():
    table = make_table("file,label", "{index}.jpg,{label}") + b"\n0.jpg,dog"
    with pytest.raises(InputError, match="can have only one"):
        load_dataset(write_zip({f"{index}.jpg": b"" for index in range(10)} | {"labels.csv": table}))


@pytest.mark.parametrize("inner", ["", "{name}"])
def test_each_zip_is_a_class(inner, tmp_path):
    files = {f"{name}-samples.zip": write_zip(make_files(inner.format(name=name))) for name in ("cat", "dog")}
    assert count_by_class(write_files(files, tmp_path)) == count_by_class(write_zip(files)) == {"cat": 5, "dog": 5}


def test_backup_zip_beside_photos_is_not_opened():
    assert count_by_class(write_zip(make_files("cat", "dog") | {"old.zip": THREE_CLASSES})) == {"cat": 5, "dog": 5}


@pytest.mark.parametrize("template", ["{part}/{name}", "{name}/{part}"])
def test_parts_are_inferred_from_split_directories(template):
    directories = [template.format(part=part, name=name) for part in ("train", "valid") for name in ("cat", "dog")]
    result = load_dataset(write_zip(make_files(*directories)))
    expected = ["train" if "train" in photo.parts else "held out" for photo in result.photos]
    assert [annotation.part for annotation in result.annotations] == expected


PATH_PARTS = st.sampled_from(
    ["cat", "dog", "train", "test", "valid", "docs", "train_cat", "..", "İ", "²", " ", "a.zip"]
)
FILE_NAMES = st.sampled_from(
    ["{}.jpg", "cat.{}.jpg", "dog-!-{}", "-!-{}", "{}_aug.rf.1.png", "labels.csv", "a.zip", "{}/"]
)
CONTENTS = st.sampled_from([b"", THREE_CLASSES, make_table("file,label", "{index}.jpg,{label}")]) | st.binary(
    max_size=20
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    groups=st.lists(st.tuples(st.lists(PATH_PARTS, max_size=3), FILE_NAMES, CONTENTS), max_size=6),
    mutations=st.lists(st.tuples(st.integers(0, 10**5), st.integers(0, 255)), max_size=3),
)
def test_any_zip_gives_a_consistent_dataset_or_an_input_error(groups, mutations):
    files = {"/".join([*parts, name.format(index)]): content for parts, name, content in groups for index in range(6)}
    source = bytearray(write_zip(files))
    for index, value in mutations:
        source[index % len(source)] = value
    with suppress(InputError):
        result = load_dataset(bytes(source))
        assert len({id(photo) for photo in result.photos}) == len(result.labels)
        assert np.bincount(result.labels).min() >= 5
        for photo in result.photos:
            photo.read_bytes()
