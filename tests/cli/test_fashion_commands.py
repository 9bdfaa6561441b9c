import json

import numpy as np

from ecpc_cli import main
from ecpc_core import load_predictor
from ecpc_core.digits.datasets import CLOTHING_CLASSES, fashion_test
from tests.support.fashion import photograph_garment, write_training_files


def test_predict_classifies_garment_photograph(tmp_path, capsys):
    trousers = fashion_test().pixels[fashion_test().labels == CLOTHING_CLASSES.index("trousers")][0]
    photograph_garment(trousers, "white", "navy").save(tmp_path / "jeans.jpg")
    assert main(["predict", str(tmp_path / "jeans.jpg"), "--model", "fashion", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["set"] == ["trousers"]


def test_train_fashion_reads_data_directory(tmp_path, monkeypatch):
    directory = tmp_path / "files"
    write_training_files(directory, monkeypatch)
    monkeypatch.setattr("ecpc_core.digits.training.get_split_numbers", lambda _: (np.arange(100), np.arange(100, 200)))
    assert main(["train", "fashion", "--data", str(directory), "--epochs", "1", "--out", str(tmp_path / "model")]) == 0
    model = load_predictor(tmp_path / "model")
    assert (model.classes, model.model_type.input_description, model.spec.split["train"]) == (
        CLOTHING_CLASSES,
        "images of clothes",
        48,
    )


def test_train_mnist_rejects_data_option(tmp_path, capsys):
    assert main(["train", "mnist", "--data", str(tmp_path), "--out", str(tmp_path / "model")]) == 2
    assert "--data applies only to the fashion recipe" in capsys.readouterr().err
