from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from ecpc_core.errors import InputError
from ecpc_core.models.splitting import split_stratified
from ecpc_core.photos.splitting import split_photos
from tests.support.photo_features import SIMULATIONS, PhotoSimulation


def split_simulation(simulation, get_directory=lambda unit, view: "", **options):
    extracted = simulation.generate_dataset(0, get_directory=get_directory)[0]
    return extracted, split_photos(extracted, 0, 0.05, **options)


def get_names(extracted, rows):
    return [extracted.photos[row].name for row in rows]


@pytest.mark.parametrize(
    ("kind", "basis", "unit_count"),
    [
        ("Roboflow copies", "source photo", 90),
        ("Augmentation suffixes", "source photo", 90),
        ("A subfolder per object", "subfolder", 60),
        ("A name prefix per object", "the start of the file name", 60),
        ("Separate bursts", "runs of consecutive frames", pytest.approx(60, abs=5)),
    ],
)
def test_units_are_detected(kind, basis, unit_count):
    split = split_simulation(SIMULATIONS[kind])[1]
    assert split.dependence.to_manifest() == {"method": "units", "basis": basis, "unit_count": unit_count}


@pytest.mark.parametrize("template", ["IMG_{index:04}.jpg", "batch{unit}/{view}.jpg", "IMG_2024{unit}_{view}.jpg"])
def test_independent_photos_keep_stratified_split(template):
    extracted, split = split_simulation(PhotoSimulation(template, 20, 4, correlation=0))
    assert all(map(np.array_equal, split.parts, split_stratified(extracted.labels, 0), strict=True))


def test_recording_is_split_in_time_order():
    extracted, split = split_simulation(SIMULATIONS["One recording per class"])
    frames = [[int(name[2:-4]) for name in get_names(extracted, rows) if name[0] == "a"] for rows in split.parts]
    assert all(max(earlier) < min(later) for earlier, later in pairwise(frames))
    assert split.dependence.to_manifest()["method"] == "time"


@pytest.mark.parametrize(
    ("simulation", "split_by"),
    [
        (PhotoSimulation("breed{unit}/{view}.jpg", 3, 20), "folder"),
        (PhotoSimulation("{index}.jpg", 30, 4, correlation=0.33), "frames"),
    ],
)
def test_unclear_evidence_requires_an_option(simulation, split_by):
    with pytest.raises(InputError, match=f"--split-by {split_by} .* --random-split"):
        split_simulation(simulation)
    assert not split_simulation(simulation, split_by=split_by)[1].dependence.is_independent
    assert not split_simulation(simulation, random_split=True)[1].dependence.leakage


def test_random_split_of_related_photos_withdraws_guarantee():
    assert "source photo" in split_simulation(SIMULATIONS["Roboflow copies"], random_split=True)[1].dependence.leakage


def test_identifier_column_gives_units():
    extracted = PhotoSimulation("{hash}_{unit}.jpg", 20, 4).generate_dataset(0)[0]
    annotations = [
        replace(annotation, columns={"patient_id": annotation.class_name + photo.name.rpartition("_")[2]})
        for annotation, photo in zip(extracted.annotations, extracted.photos, strict=True)
    ]
    assert split_photos(replace(extracted, annotations=annotations), 0, 0.05).dependence.basis == 'column "patient_id"'


@pytest.mark.parametrize("kind", SIMULATIONS)
def test_train_directory_stays_in_training(kind):
    simulation = SIMULATIONS[kind]
    extracted, split = split_simulation(
        simulation, lambda unit, view: "train/" if unit < simulation.unit_count / 2 else "test/"
    )
    assert {name.partition("/")[0] for rows in split.parts[1:] for name in get_names(extracted, rows)} == {"test"}


def test_held_out_copy_of_training_photo_joins_training():
    extracted, split = split_simulation(
        SIMULATIONS["Roboflow copies"], lambda unit, view: "train/" if unit < 10 and view else "valid/"
    )
    assert sum(name.startswith("valid/") for name in get_names(extracted, split.parts.train)) == 30


def test_leaky_user_split_requires_an_option():
    with pytest.raises(InputError, match=r"not independent.*--split-by source"):
        split_simulation(SIMULATIONS["Roboflow copies"], lambda unit, view: "train/" if view else "test/")


@pytest.mark.parametrize("options", [{"split_by": "patient"}, {"split_by": "folder", "random_split": True}])
def test_invalid_options_are_rejected(options):
    with pytest.raises(InputError, match="--split-by"):
        split_simulation(SIMULATIONS["Independent photos"], **options)


def test_split_by_missing_subfolders_is_rejected():
    with pytest.raises(InputError, match="no two of them"):
        split_simulation(SIMULATIONS["Independent photos"], split_by="folder")


def test_split_that_leaves_a_class_untrained_is_rejected():
    with pytest.raises(InputError, match="fewer than 2 training photos"):
        split_simulation(PhotoSimulation("object{unit}/{view}.jpg", 1, 20), split_by="folder")
