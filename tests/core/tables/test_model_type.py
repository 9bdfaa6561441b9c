"""Checkpoints of table models."""

import io
import json
import zipfile

import numpy as np
import pytest

from ecpc_core import CheckpointError
from ecpc_core.assessment import Assessment
from ecpc_core.models.checkpoints import load_predictor_zip, save_predictor_zip
from tests.support.tables import make_customers


def test_checkpoint_round_trip_preserves_results(customer_model):
    restored, rows = load_predictor_zip(save_predictor_zip(customer_model), "model.zip"), make_customers(200, seed=4)
    assert np.array_equal(restored.logits(rows), customer_model.logits(rows))
    assert Assessment.of_predictor(restored, "m").measure(0.1) == Assessment.of_predictor(customer_model, "m").measure(
        0.1
    )


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda manifest: manifest["network_options"].update(bins=10**12),
        lambda manifest: manifest["inputs"]["columns"].pop(),
        lambda manifest: manifest["inputs"]["columns"][0]["fitted"].update(median="high"),
        lambda manifest: manifest["inputs"]["columns"][0]["fitted"].update(spread=0),
        lambda manifest: manifest["inputs"]["columns"][2]["fitted"].update(categories=[1, 2, 3]),
        lambda manifest: manifest.update(classes=[1, 2, 3]),
        lambda manifest: manifest.update(split={}),
        lambda manifest: manifest.update(head={"activation": "softmax", "score": "hinge"}),
        lambda manifest: manifest.update(inputs={"kind": "digits"}),
    ],
)
def test_corrupt_manifest_is_rejected(customer_model, corrupt):
    original, edited = zipfile.ZipFile(io.BytesIO(save_predictor_zip(customer_model))), io.BytesIO()
    manifest = json.loads(original.read("manifest.json"))
    corrupt(manifest)
    with zipfile.ZipFile(edited, "w") as archive:
        for name in original.namelist():
            archive.writestr(name, json.dumps(manifest) if name == "manifest.json" else original.read(name))
    with pytest.raises(CheckpointError, match=r"theirs\.zip"):
        load_predictor_zip(edited.getvalue(), "theirs.zip")
