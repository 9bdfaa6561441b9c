"""Saved calibrations applied to new model outputs."""

import numpy as np
import pandas as pd
import pytest

from ecpc_core import InputError, load_predictor, save_predictor
from ecpc_core.predictions.calibration import calibrate_predictions
from ecpc_core.predictions.mapping import ColumnMapping
from ecpc_core.tables.inference import answer_rows
from tests.support.tables import make_predictions


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_p_values_are_identical_for_every_input_form(dtype):
    names = list("abcdefghij")
    table = make_predictions(300, names).round(2).astype(dict.fromkeys(names, dtype))
    result = calibrate_predictions(table)
    save_predictor(result.predictor, "calibration")
    model, rows = load_predictor("calibration"), table.loc[result.test_rows.index - 2]
    for p_values in (
        model.predict(rows.iloc[:, ::-1]).p_values,
        model.predict(rows[names].to_numpy()).p_values,
        np.concatenate([model.predict([row]).p_values for row in rows[names].to_numpy()]),
        answer_rows(model, rows.to_csv(sep=";", decimal=",").encode()).p_values,
    ):
        assert np.array_equal(p_values, result.prediction.p_values)


def test_saved_calibration_applies_sigmoid_to_single_logit():
    table = make_predictions(200, ["no", "yes"])
    table = table[["label"]].assign(z=np.log(table["yes"] / table["no"]))
    save_predictor(calibrate_predictions(table, mapping=ColumnMapping(logits=True)).predictor, "calibration")
    model = load_predictor("calibration")
    assert model.predict([0.0, np.log(3)]).probabilities == pytest.approx(np.array([[0.5, 0.5], [0.25, 0.75]]))
    assert model.predict(pd.DataFrame({"Z": [9.0]})).labels(0.1) == [["yes"]]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (np.full((2, 4), 0.25), "3 columns"),
        ("text", "3 columns"),
        ([[2.0, -1.0, 0.0]], "not a probability"),
        ([[0.5, np.inf, 0.0]], "not a probability"),
        ([[0.5, 0.5, 0.5]], r"add up to 1\.5"),
        (pd.DataFrame({"cat": [0.5], "dog": [0.5]}), 'no column "emu"'),
    ],
)
def test_predict_rejects_invalid_outputs(table, outputs, message):
    with pytest.raises(InputError, match=message):
        calibrate_predictions(table).predictor.predict(outputs)
