"""Checks that the stored TrashNet example is current. To regenerate it: python -m ecpc_core.photos.example"""

import numpy as np
import pytest

from ecpc_core import load_predictor
from ecpc_core.embeddings import fitting
from ecpc_core.models.splitting import split_stratified
from ecpc_core.photos import example
from ecpc_core.photos.listing import list_entries
from ecpc_core.photos.training import TrainingNotes


@pytest.fixture(scope="module")
def model():
    return load_predictor(example.NAME)


@pytest.fixture(scope="module")
def photo_names():
    return TrainingNotes.from_json(example.NOTES_PATH.read_bytes()).test_photos


@pytest.fixture(scope="module")
def entries():
    return {entry.name: entry for entry in list_entries(example.PHOTOS_PATH)}


def test_notes_align_with_test_labels(model, photo_names):
    assert [name.split("/")[0] for name in photo_names] == [model.classes[label] for label in model.test_set.labels]


def test_stored_logits_match_photos(model, photo_names, entries):
    logits = model.logits([entries[name].load_image() for name in photo_names[:8]])
    np.testing.assert_allclose(logits, model.test_set.logits[:8], atol=0.02)


def test_stored_options_match_current_defaults(model):
    expected = fitting.make_head_options(model.spec.split["train"], len(model.predict_ood()))
    assert model.spec.network_options == expected


def test_stored_split_is_reproducible(model):
    labels = np.repeat(range(len(model.classes)), model.spec.split["by_label"])
    assert np.array_equal(labels[split_stratified(labels, seed=0)[2]], model.test_set.labels)


def test_stored_counts_cover_all_files(model, entries):
    assert sum(model.spec.split["by_label"]) + model.spec.split["copies"] == len(entries)
