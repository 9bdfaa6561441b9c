import io
import json
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from ecpc_cli import main
from ecpc_core import train_photos
from ecpc_core.models.storage import write_zip
from tests.support.photos import encode_image, load_photo, make_photo_files, write_files

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")


@pytest.fixture(scope="module")
def photo_files():
    return make_photo_files(8) | {"glass/notes.txt": b""}


@pytest.fixture(scope="module")
def train_run(photo_files, tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    directory, model_path = write_files(photo_files, root / "bins"), root / "model"
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        assert main(["train", str(directory), "--out", str(model_path), "--json"]) == 0
    return SimpleNamespace(model_path=model_path, stdout=stdout.getvalue(), stderr=stderr.getvalue())


@pytest.fixture
def photo_path(tmp_path):
    (path := tmp_path / "new.jpg").write_bytes(encode_image(load_photo("glass", 78)))
    return path


@pytest.fixture
def predict_output(train_run, photo_path, capsys):
    assert main(["predict", str(photo_path), "--model", str(train_run.model_path), "--json"]) == 0
    (output,) = json.loads(capsys.readouterr().out)
    return output


def test_train_reports_skipped_files(train_run):
    assert "Left out: glass/notes.txt is not a photo." in train_run.stderr


def test_checkpoint_contains_no_file_names(train_run):
    assert not any(b".webp" in path.read_bytes() for path in train_run.model_path.iterdir())


def test_evaluate_output_equals_train_output(train_run, capsys):
    assert main(["evaluate", str(train_run.model_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(train_run.stdout)


def test_predict_uses_default_alpha_for_photos(predict_output):
    assert predict_output["alpha"] == 0.05


def test_predict_matches_library(predict_output, photo_files, photo_path):
    expected = train_photos(write_zip(photo_files)).predict([Image.open(photo_path)])
    np.testing.assert_allclose(list(predict_output["probabilities"].values()), expected.probabilities[0], atol=1e-5)
