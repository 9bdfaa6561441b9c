"""Commands validate their output paths, and replace only their own files."""

import os
import shutil
from pathlib import Path

import pytest

from ecpc_cli import main
from ecpc_cli.outputs import write_output
from ecpc_core import InputError, load_predictor
from ecpc_core.locations import ASSETS, DATA
from ecpc_core.models.checkpoints import save_predictor_zip


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "titanic.csv", "old.csv")
    shutil.copy(DATA / "titanic.csv", "new.csv")
    shutil.copy(ASSETS / "examples" / "clothing-predictions.csv", "p.csv")
    Path("model.zip").write_bytes(save_predictor_zip(load_predictor("titanic")))
    Path("index.html").write_text("<h1>Mine</h1>")


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "predict new.csv --model model.zip --out old.csv",
        "predict new.csv --model model.zip --out model.zip --force",
        "predict new.csv --model model.zip --out new.csv --force",
        "calibrate p.csv --out old.csv",
        "calibrate p.csv --save old.csv --force",
        "calibrate p.csv --out same --report same",
        "evaluate titanic --report index.html",
        "train titanic --out old.csv/model",
        "train titanic --report nowhere/report.html",
        "train titanic --score hinje",
    ],
)
def test_invalid_destination_is_rejected_before_any_work(command, capsys, monkeypatch):
    monkeypatch.setattr("ecpc_core.tables.titanic.train_titanic", lambda *_: pytest.fail("Training must not start."))
    before = read_files()
    assert main(command.split()) == 2
    assert read_files() == before
    assert capsys.readouterr().out == ""


def test_previous_output_is_replaced_without_force():
    for alpha in ("0.1", "0.2"):
        assert main(["calibrate", "p.csv", "--out", "sets.csv", "--report", "r.html", "--alpha", alpha]) == 0
    assert "α = 0.2" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("option", "name", "edit"),
    [
        ("--out", "sets.csv", lambda content: content.replace(b"\n", b",verdict\n")),
        ("--out", "sets.csv", lambda content: content.replace(b"test", b"seen", 1)),
        ("--report", "r.html", lambda content: content.replace(b"</h1>", b"</h1><p>Approved</p>")),
    ],
    ids=["added column", "edited cell", "annotated report"],
)
def test_edited_output_is_kept(option, name, edit, capsys):
    assert main(["calibrate", "p.csv", option, name]) == 0
    Path(name).write_bytes(edited := edit(Path(name).read_bytes()))
    assert main(["calibrate", "p.csv", option, name]) == 2
    assert "--force" in capsys.readouterr().err
    assert Path(name).read_bytes() == edited


def test_output_edited_during_command_is_kept():
    def iter_chunks():
        Path("sets.csv").write_text("verdicts")
        yield b"sets"

    with pytest.raises(InputError, match="edited since"):
        write_output(Path("sets.csv"), iter_chunks(), force=False)
    assert Path("sets.csv").read_text() == "verdicts"


def test_force_replaces_unrelated_file():
    assert main(["evaluate", "titanic", "--report", "index.html", "--force"]) == 0
    assert "ECPC report" in Path("index.html").read_text(encoding="utf-8")


def test_model_is_saved_to_fallback_directory_when_destination_becomes_invalid(capsys, monkeypatch, tmp_path):
    def train_and_block_destination(*_):
        Path("model").write_text("appeared meanwhile")
        return load_predictor("titanic")

    monkeypatch.setattr("ecpc_core.tables.titanic.train_titanic", train_and_block_destination)
    monkeypatch.setattr("tempfile.tempdir", os.fspath(tmp_path))
    assert main(["train", "titanic", "--out", "model"]) == 2
    fallback_directory = next(tmp_path.glob("ecpc-model-*"))
    assert str(fallback_directory) in capsys.readouterr().err
    assert load_predictor(fallback_directory).spec.name == "titanic"
