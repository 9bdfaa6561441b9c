"""The contract of a model type, checked for every registered type and for a stub.

A new type needs a checkpoint in tests/compatibility/stored/, an entry in ``INPUT_FILES`` and, if it has its own
trainer, one in ``TRAINING_COMMANDS``.
"""

import argparse
import json
import shlex
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ecpc_cli import main
from ecpc_cli import train as train_command
from ecpc_core import Assessment, InputError, check_drift, load_predictor, save_predictor
from ecpc_core.digits.datasets import fashion_test, mnist_test
from ecpc_core.locations import ASSETS, DATA
from ecpc_core.models.registry import MODEL_TYPES, FileReader, list_trainers
from ecpc_ui.report import report_html
from tests.support import text_model
from tests.support.photos import encode_image, make_photo_zip, read_photo
from tests.support.texts import make_embedding_file, make_text_table

STORED = Path(__file__).parents[2] / "compatibility" / "stored"
INPUT_FILES = {
    "digits": ("digit.png", lambda: encode_image(Image.fromarray(mnist_test().pixels[0]).resize((280, 280)))),
    "clothes": ("garment.png", lambda: encode_image(Image.fromarray(fashion_test().pixels[2]).resize((280, 280)))),
    "table": ("rows.csv", (DATA / "titanic.csv").read_bytes),
    "predictions": ("predictions.csv", (ASSETS / "examples" / "clothing-predictions.csv").read_bytes),
    "photos": ("photo.webp", lambda: read_photo("glass", 100)),
    "texts": ("questions.csv", lambda: make_text_table(4).to_csv(index=False).encode()),
    "embeddings": ("vectors.npz", lambda: make_embedding_file(4)),
    "text": ("word.txt", lambda: b"conformal"),
}
TRAINING_COMMANDS = {
    "digit recipes": "mnist-logistic --epochs 1",
    "tables": "passengers.csv --target Survived",
    "photos": "photos.zip",
    "texts": "tickets.csv --target category",
    "embeddings": "embeddings.npz",
    "words": "corpus.texts --separator ,",
}


@pytest.fixture(scope="module", autouse=True)
def working_directory(tmp_path_factory):
    """Register the stub, and enter a directory with the training data."""
    with pytest.MonkeyPatch.context() as patch, chdir(tmp_path_factory.mktemp("model-types")):
        patch.setitem(MODEL_TYPES, "text", text_model.REGISTRY_ENTRY)
        Path("corpus.texts").write_text(",".join(["ab", "cd", "12", "34"] * 20))
        Path("passengers.csv").write_text("\n".join((DATA / "titanic.csv").read_text().splitlines()[:100]))
        make_text_table(20).to_csv("tickets.csv", index=False)
        Path("embeddings.npz").write_bytes(make_embedding_file(20))
        Path("photos.zip").write_bytes(make_photo_zip())
        assert main(["train", *shlex.split(TRAINING_COMMANDS["words"]), "--out", "text-model"]) == 0
        yield


@pytest.fixture(scope="module", params=[*MODEL_TYPES, "text"])
def type_name(request):
    return request.param


@pytest.fixture(scope="module")
def checkpoint(type_name):
    return "text-model" if type_name == "text" else str(max(STORED.glob(f"format-*-{type_name}.zip")))


@pytest.fixture(scope="module")
def predictor(checkpoint):
    return load_predictor(checkpoint)


@pytest.fixture(scope="module")
def input_file(type_name):
    name, make_content = INPUT_FILES[type_name]
    Path(name).write_bytes(make_content())
    return name


def compute_file_logits(predictor, source):
    if isinstance(reader := predictor.model_type.reader, FileReader):
        return predictor.logits([reader.read_input(source)])
    return reader.predict_table(predictor, source, None).logits


def test_manifest_names_registered_type(predictor, type_name):
    assert predictor.spec.type_name == type_name


def test_reader_gives_equal_logits_for_path_and_bytes(predictor, input_file):
    logits = compute_file_logits(predictor, input_file)
    assert logits.shape[1] == len(predictor.classes)
    assert np.array_equal(logits, compute_file_logits(predictor, Path(input_file).read_bytes()))


def test_reader_rejects_invalid_file(predictor):
    with pytest.raises(InputError):
        compute_file_logits(predictor, b"\xff\x00\xfe")


def test_checkpoint_round_trip_preserves_spec_and_logits(predictor, input_file, tmp_path):
    save_predictor(predictor, tmp_path)
    restored = load_predictor(tmp_path)
    assert restored.spec == predictor.spec
    assert np.array_equal(compute_file_logits(restored, input_file), compute_file_logits(predictor, input_file))


def test_ood_input_has_one_column_per_class(predictor):
    prediction = predictor.predict_ood()
    assert prediction is None or prediction.p_values.shape[1] == len(predictor.classes)


def test_test_split_shows_no_drift(predictor):
    assert not check_drift(predictor, predictor.test_set.logits).detected


def test_report_describes_model(predictor):
    assessment = Assessment.of_predictor(predictor)
    report = report_html(assessment, predictor.default_alpha)
    assert all(heading in report for heading in assessment.description)


def test_evaluate_command_uses_default_alpha(predictor, checkpoint, capsys):
    assert main(["evaluate", checkpoint, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["alpha"] == predictor.default_alpha


def test_predict_command_matches_library(predictor, checkpoint, input_file, capsys):
    assert main(["predict", input_file, "--model", checkpoint, "--json"]) == 0
    p_values = [list(record["p_values"].values()) for record in json.loads(capsys.readouterr().out)]
    assert p_values == predictor.from_logits(compute_file_logits(predictor, input_file)).p_values.tolist()


@pytest.mark.parametrize("trainer", [*list_trainers(), text_model.TRAINER], ids=lambda trainer: trainer.name)
def test_trainer_reports_progress_rising_to_one(trainer):
    parser, updates = argparse.ArgumentParser(), []
    train_command.add_arguments(parser)
    train = trainer.prepare_training(parser.parse_args(shlex.split(TRAINING_COMMANDS[trainer.name])), print)
    train(lambda status, fraction: updates.append((status, fraction)))
    statuses, fractions = zip(*updates, strict=True)
    assert all(isinstance(status, str) for status in statuses)
    assert 0 <= fractions[0] <= fractions[-1] == 1
    assert list(fractions) == sorted(fractions)


def test_train_command_rejects_option_of_other_trainer(capsys):
    assert main(["train", "titanic", "--separator", ","]) == 2
    assert "--separator is for words, not for tables" in capsys.readouterr().err


def test_train_command_suggests_predict_command_for_type(capsys):
    assert main(["train", *shlex.split(TRAINING_COMMANDS["words"]), "--out", "other-model"]) == 0
    assert "ecpc predict TEXT --model" in capsys.readouterr().err
