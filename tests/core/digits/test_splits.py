import hashlib
from dataclasses import replace

import numpy as np
import pytest

from ecpc_core import Assessment, InputError
from ecpc_core.digits.datasets import load_mnist_calibration, mnist_test
from ecpc_core.digits.recipes import RECIPES
from ecpc_core.digits.splits import (
    RANDOM_SPLIT,
    get_held_out_logits,
    get_split_name,
    get_split_numbers,
    pictures_of,
    with_papers_split,
)
from ecpc_core.models.pretrained import load_pretrained
from ecpc_core.models.spec import HeldOutSet


@pytest.fixture(scope="module")
def model():
    return load_pretrained("mnist-logistic")


@pytest.fixture(scope="module")
def version_1_model(model):
    """A model whose split metadata is as checkpoint format 1 stored it."""
    paper_model = with_papers_split(model)
    return replace(paper_model, spec=replace(paper_model.spec, split={"data": "MNIST", "seed": 0}))


@pytest.fixture(scope="module")
def custom_split_model(model):
    return replace(model, test_set=HeldOutSet(model.test_set.logits[:100], model.test_set.labels[:100]))


def test_random_split_partitions_held_out_images():
    calibration, test = get_split_numbers(RANDOM_SPLIT)
    assert (len(calibration), len(test)) == (12_000, 10_000)
    assert sorted([*calibration, *test]) == list(range(22_000))


def test_random_split_mixes_official_train_and_test_images():
    _, test = get_split_numbers(RANDOM_SPLIT)
    assert (test < 10_000).mean() == pytest.approx(10 / 22, abs=0.015)


def test_random_split_is_stable():
    _, test = get_split_numbers(RANDOM_SPLIT)
    assert hashlib.sha256(test.astype("<i8").tobytes()).hexdigest()[:16] == "5cb553e4e3db0b89"


@pytest.mark.parametrize("name", RECIPES)
def test_pretrained_model_uses_random_split(name):
    assert get_split_name(load_pretrained(name)) == RANDOM_SPLIT


@pytest.mark.parametrize("name", RECIPES)
def test_stored_logits_align_with_split_images(name):
    model = load_pretrained(name)
    images = pictures_of(model)
    for part, stored in ((images.calibration, model.calibration_set), (images.test, model.test_set)):
        assert np.array_equal(part.labels, stored.labels)
        assert np.allclose(model.logits(part[:20].images), stored.logits[:20], atol=1e-3)


@pytest.mark.parametrize("name", RECIPES)
def test_held_out_logits_are_indexed_by_image_number(name):
    model, numbers = load_pretrained(name), [0, 9_999, 10_000, 21_999]
    expected = model.logits(pictures_of(model).held_out[numbers].images)
    assert np.allclose(expected, get_held_out_logits(model).logits[numbers], atol=1e-3)


@pytest.mark.parametrize("name", RECIPES)
def test_image_numbers_start_with_official_test_set(name):
    images = pictures_of(load_pretrained(name))
    assert np.array_equal(images.held_out[:10_000].pixels, images.dataset.official_test.pixels)


def test_ood_images_are_the_other_datasets_test_set():
    assert pictures_of(load_pretrained("fashion")).ood is mnist_test()
    assert pictures_of(load_pretrained("mnist")).ood is pictures_of(load_pretrained("fashion")).dataset.official_test


def test_with_papers_split_restores_official_split(model):
    paper_model = with_papers_split(model)
    assert np.allclose(paper_model.test_set.logits, model.logits(mnist_test().images), atol=1e-3)
    assert np.array_equal(paper_model.calibration_set.labels, load_mnist_calibration().labels)


def test_version_1_checkpoint_uses_paper_split(version_1_model):
    assert np.array_equal(pictures_of(version_1_model).test.pixels, mnist_test().pixels)


def test_description_states_whether_split_is_random(model, version_1_model):
    assert "This split is not random" in Assessment.of_predictor(version_1_model).description["Split"]
    assert "one random split" in Assessment.of_predictor(model).description["Split"]


def test_accuracy_is_measured_on_official_test_set(model):
    prediction, labels = model.predict(mnist_test().images), mnist_test().labels
    metrics = Assessment.of_predictor(model).compute_metrics(0.01)
    assert metrics["accuracy"] == (prediction.best_columns == labels).mean()
    assert metrics["brier"] == pytest.approx(((prediction.probabilities - np.eye(10)[labels]) ** 2).sum(axis=1).mean())
    assert metrics["accuracy_measured_on"] == "the official test set"


def test_custom_split_accuracy_is_measured_on_its_test_split(custom_split_model):
    assert Assessment.of_predictor(custom_split_model).compute_metrics(0.01)["accuracy_measured_on"] == "the test split"


def test_pictures_of_rejects_custom_split(custom_split_model):
    with pytest.raises(InputError, match="not calibrated on the images"):
        pictures_of(custom_split_model)
