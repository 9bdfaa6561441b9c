import numpy as np
import pytest

from ecpc_cli import main
from ecpc_core import load_predictor
from tests.support.texts import make_embeddings, make_text_table

TABLE = make_text_table(20).assign(channel=["mail", "chat"] * 30)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train_model(table, *options):
    table.to_csv("table.csv", index=False)
    return main(["train", "table.csv", "--target", "category", "--out", "model", *options])


def test_train_detects_informative_text():
    assert train_model(TABLE) == 0
    assert load_predictor("model").spec.inputs["columns"] == ["text"]


def test_train_keeps_table_model_if_other_columns_predict_as_well():
    assert train_model(TABLE.assign(team=TABLE["category"].str[:2] + "x", channel=None)) == 0
    assert load_predictor("model").spec.type_name == "table"


def test_train_asks_between_text_columns(capsys):
    assert train_model(TABLE.assign(subject="Re: " + TABLE["text"])) == 2
    assert "--text-column" in capsys.readouterr().err


def test_train_joins_repeated_text_columns():
    assert train_model(TABLE, "--text-column", "channel", "--text-column", "text") == 0
    assert load_predictor("model").spec.inputs["columns"] == ["channel", "text"]


def test_npz_class_names_replace_indices(capsys):
    np.savez("data.npz", features=make_embeddings(40)[0], y=np.arange(120) % 3, classes=["cat", "dog", "emu"])
    assert main(["train", "data.npz", "--out", "model"]) == 0
    assert load_predictor("model").classes == ("cat", "dog", "emu")
    assert main(["predict", "data.npz", "--model", "model"]) == 0
    assert "Coverage of the 120 labelled rows" in capsys.readouterr().err


def test_predict_reads_one_text_per_line(tmp_path, capsys):
    (tmp_path / "texts.txt").write_text("Hello, I want to change my PIN\n\nWhat's the weather?\n")
    assert main(["predict", "texts.txt", "--model", "banking77"]) == 0
    assert capsys.readouterr().out.startswith("row 1: {change_pin}\nrow 3: {} I don't know")
