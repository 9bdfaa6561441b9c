from dataclasses import replace

import numpy as np
import pytest
import torch

from ecpc_core import Assessment, load_predictor, save_predictor, train_photos
from ecpc_core.models.splitting import split_stratified
from ecpc_core.models.storage import write_zip
from ecpc_core.photos.ood_samples import load_sample
from ecpc_core.photos.training import format_outliers, train_on_features
from tests.support.photos import load_photo, make_photo_files, write_files

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")


def test_model_classifies_new_photos(training):
    model = training.predictor
    photos = [load_photo(class_name, number) for class_name in model.classes for number in range(3, 350, 35)]
    assert np.mean(model.predict(photos).best_columns == np.repeat([0, 1], 10)) >= 0.9


def test_model_rejects_ood_image(training):
    assert training.predictor.predict([load_sample("astronaut")]).labels(0.1) == [[]]


def test_mislabeled_photo_is_top_label_issue(training):
    assert training.notes.doubts[0].name == "cardboard/bottle.webp"


def test_description_states_min_alpha(training):
    description = Assessment.of_predictor(training.predictor).description
    assert description["α that these photos support"].startswith("0.048 or more")


def test_head_is_independent_of_held_out_photos(extracted, training):
    _, calibration, test = split_stratified(extracted.labels, seed=0)
    features = extracted.features.copy()
    features[[*calibration, *test]] = 1
    weights = train_on_features(replace(extracted, features=features), "sample", seed=0).predictor.network.state_dict()
    assert all(torch.equal(weights[key], value) for key, value in training.predictor.network.state_dict().items())


def test_train_photos_logs_skipped_files(caplog):
    train_photos(write_zip(make_photo_files(8) | {"glass/notes.txt": b""}))
    assert "glass/notes.txt" in caplog.text


def test_outlier_that_sets_threshold_is_named(extracted):
    stray_row = split_stratified(extracted.labels, seed=0).calibration[0]
    features = extracted.features.copy()
    features[stray_row] = np.random.default_rng(0).normal(size=features.shape[1])
    result = train_on_features(replace(extracted, features=features), "sample", seed=0)
    assert f"threshold: {extracted.photos[stray_row].name}." in format_outliers(result.predictor, result.notes, 0.05)
    assert format_outliers(result.predictor, result.notes, 0.3) == ""


def test_checkpoint_and_notes_contain_no_absolute_path(tmp_path, caplog):
    model = train_photos(write_files(make_photo_files(6) | {"glass/broken.jpg": b""}, tmp_path / "bins"))
    assert tmp_path.name not in repr(model.spec) + caplog.text


def test_unzipped_model_loads_from_parent_directory(training, tmp_path):
    save_predictor(training.predictor, tmp_path / "photo-model")
    assert load_predictor(tmp_path).classes == training.predictor.classes
