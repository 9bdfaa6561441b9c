"""``ecpc train``, ``evaluate`` and ``predict`` on digits."""

import json
import re

import pytest
from PIL import Image, ImageOps

from ecpc_cli import main
from ecpc_core import load_predictor, save_predictor
from ecpc_core.digits.datasets import mnist_test
from ecpc_core.digits.splits import pictures_of

TRAIN_COMMAND = ["train", "mnist-logistic", "--epochs", "1"]


@pytest.fixture
def existing_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_predictor(load_predictor("mnist-logistic"), "trained/mnist-logistic")
    return "trained/mnist-logistic"


def test_train_saves_to_default_directory_after_full_progress(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(TRAIN_COMMAND) == 0
    assert "100%" in capsys.readouterr().err
    assert load_predictor("trained/mnist-logistic").spec.seed == 0


def test_train_keeps_existing_model_without_force(existing_checkpoint, capsys):
    assert main([*TRAIN_COMMAND, "--seed", "5"]) == 2
    assert "--force" in capsys.readouterr().err
    assert load_predictor(existing_checkpoint).spec.seed == 0


def test_train_replaces_existing_model_with_force(existing_checkpoint):
    assert main([*TRAIN_COMMAND, "--seed", "5", "--force"]) == 0
    assert load_predictor(existing_checkpoint).spec.seed == 5


def test_train_rejects_directory_with_other_files_despite_force(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["train", "mnist-logistic", "--out", str(tmp_path), "--force"]) == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_evaluate_matches_forward_pass(capsys):
    assert main(["evaluate", "mnist-logistic", "--alpha", "0.05", "--json"]) == 0
    output = json.loads(capsys.readouterr().out)
    model = load_predictor("mnist-logistic")
    test = pictures_of(model).test
    sets = model.predict(test.images).sets(0.05)
    assert output["n"] == 10_000
    assert output["coverage"] == pytest.approx(sets[range(10_000), test.labels].mean(), abs=2e-4)
    assert output["mean_set_size"] == pytest.approx(sets.sum(axis=1).mean(), abs=2e-4)
    assert output["expected_coverage"][0] < 0.95 < output["expected_coverage"][1]


def test_evaluate_applies_score_option(capsys):
    assert main(["evaluate", "mnist", "--score", "ecpc", "--verbose"]) == 0
    assert re.search(r"Nonconformity score +ecpc", capsys.readouterr().out)


@pytest.mark.parametrize("flags", [[], ["--verbose"]])
def test_evaluate_prints_secondary_metrics_only_if_verbose(flags, capsys):
    assert main(["evaluate", "mnist-logistic", *flags]) == 0
    output = capsys.readouterr().out
    assert all(name in output for name in ("Coverage", "Mean set size", "Accuracy"))
    details = ("PSCP", "MPSW", "OneC", "Brier score", "Entropy", "Coverage by class")
    assert {name in output for name in details} == {bool(flags)}


def test_verbose_does_not_change_json(capsys):
    for flags in ([], ["--verbose"]):
        assert main(["evaluate", "mnist-logistic", "--json", *flags]) == 0
    default, verbose = capsys.readouterr().out.splitlines()
    assert default == verbose


def test_evaluate_marks_metrics_from_official_test_set(capsys):
    assert main(["evaluate", "mnist", "--verbose"]) == 0
    assert capsys.readouterr().out.count(", on the official test set") == 2


def test_evaluate_explains_full_sets_at_tiny_alpha(capsys):
    assert main(["evaluate", "mnist", "--alpha", "0.00001"]) == 0
    output = capsys.readouterr().out
    assert "10.000" in output
    assert "every label is kept" in output


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["evaluate", "mnist", "--alpha", "5"], "between 0 and 1"),
        (["evaluate", "nist"], "no model"),
        (["evaluate", "mnist", "--score", "best"], "no score"),
        (["predict", "absent.png"], "absent.png"),
    ],
)
def test_invalid_arguments_exit_with_message(argv, message, capsys):
    assert main(argv) == 2
    assert message in capsys.readouterr().err


@pytest.fixture
def seven_path(tmp_path):
    ImageOps.invert(Image.fromarray(mnist_test().pixels[0])).resize((300, 300)).save(tmp_path / "seven.jpg")
    return str(tmp_path / "seven.jpg")


def test_predict_prints_json(seven_path, capsys):
    assert main(["predict", seven_path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["set"] == ["7"]


def test_predict_continues_after_invalid_image(seven_path, tmp_path, capsys):
    Image.new("L", (50, 50)).save(tmp_path / "blank.png")
    assert main(["predict", str(tmp_path / "blank.png"), seven_path]) == 2
    output = capsys.readouterr()
    assert "seven.jpg: {7}" in output.out
    assert re.search(r"blank\.png: The \w+ is blank", output.err)
