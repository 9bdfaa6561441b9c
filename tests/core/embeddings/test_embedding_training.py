import re

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import models

from ecpc_core import Assessment, InputError, train_embeddings
from ecpc_core.embeddings import fitting
from ecpc_core.locations import ROOT
from tests.support.texts import make_embeddings


@pytest.mark.parametrize("width", [2, 64])
def test_far_vectors_get_empty_sets(width):
    model = train_embeddings(*make_embeddings(100, width))
    assert Assessment.of_predictor(model).measure(0.1).accuracy > 0.9
    assert not model.predict(np.full((1, width), -30.0)).sets(0.1).any()


def test_mean_coverage_on_new_vectors_is_nominal():
    vectors, labels = make_embeddings(300, seed=100)
    columns = np.unique(labels, return_inverse=True)[1]
    sets = [train_embeddings(*make_embeddings(33, seed=seed)).predict(vectors).sets(0.2) for seed in range(25)]
    # With 21 calibration examples the expectation is 18/22, and the standard error of this mean is 0.016.
    assert np.mean([mask[np.arange(len(columns)), columns] for mask in sets]) == pytest.approx(18 / 22, abs=0.05)


def test_boundary_landmarks_keep_accuracy(monkeypatch):
    recipe = fitting.HeadRecipe(30, fitting.SINGLE_LAYER_RECIPE.gate_options, prefers_boundary=True)
    monkeypatch.setattr(fitting, "SINGLE_LAYER_RECIPE", recipe)
    assert Assessment.of_predictor(train_embeddings(*make_embeddings(100))).measure(0.1).accuracy > 0.95


def test_tensors_are_accepted():
    vectors = torch.tensor(make_embeddings(20)[0], requires_grad=True)[..., None, None]
    assert train_embeddings(vectors, torch.arange(60) % 3).classes == ("0", "1", "2")


def test_copies_are_dropped():
    vectors, labels = make_embeddings(20)
    assert train_embeddings(np.tile(vectors, (3, 1)), np.tile(labels, 3)).spec.split_info.copies == 120


def test_groups_are_split_whole():
    model = train_embeddings(*make_embeddings(60), groups=np.arange(180) // 3)
    assert set(np.bincount(model.calibration_set.units)) == {3}


@pytest.mark.parametrize(
    ("vectors", "message"),
    [(np.ones(60), "shape"), (np.full((60, 4), np.nan), "missing"), ([["a"]] * 60, "numbers"), (np.eye(59), "each")],
)
def test_invalid_embeddings_are_rejected(vectors, message):
    with pytest.raises(InputError, match=message):
        train_embeddings(vectors, np.arange(60) % 2)


def test_other_width_is_rejected():
    with pytest.raises(InputError, match="of 8 numbers; got 5"):
        train_embeddings(*make_embeddings(20)).predict(np.ones((1, 5)))


def test_manual_torchvision_example_runs(tmp_path, monkeypatch):
    """The network is a small stand-in for ResNet-18, whose weights would have to be downloaded."""
    monkeypatch.chdir(tmp_path)
    network = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(4), torch.nn.Flatten())
    monkeypatch.setattr(models, "resnet18", lambda weights: network)
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(40, 8, 8, 3), dtype=np.uint8)):
        (directory := tmp_path / "my-photos" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(directory / f"{index}.png")
    exec(re.search(r"```py\n(.*?)```", (ROOT / "docs" / "texts.md").read_text(encoding="utf-8"), re.DOTALL)[1], {})
    assert (tmp_path / "my-model" / "manifest.json").is_file()
