"""Lists and mappings of probabilities in one cell."""

import json

import numpy as np
import pytest

from ecpc_core import InputError, answer_rows, calibrate_predictions
from tests.support.tables import encode_csv, make_predictions

CLASSES = ["cat", "dog", "emu"]
CELL_FORMATS = {
    "JSON list": json.dumps,
    "NumPy array": lambda row: str(np.array(row)),
    "NumPy scalars": lambda row: str(list(np.array(row))),
    "tensor": lambda row: f"tensor([{row}], device='cuda:0')",
    "spaces": lambda row: " ".join(map(str, row)),
    "JSON mapping": lambda row: json.dumps(dict(zip(CLASSES, row, strict=True))),
    "Python mapping, ranked": lambda row: str({name: p for p, name in sorted(zip(row, CLASSES, strict=True))}),
    "pipeline records": lambda row: str([{"label": name, "score": p} for name, p in zip(CLASSES, row, strict=True)]),
}


@pytest.fixture(scope="module")
def table():
    return make_predictions(100).round(4)


def nest_outputs(table, format_cell, name="probs"):
    return table[["label"]].assign(**{name: [format_cell(row) for row in table[CLASSES].to_numpy().tolist()]})


@pytest.mark.parametrize("name", CELL_FORMATS)
def test_nested_text_matches_columns(table, name):
    result = calibrate_predictions(encode_csv(nest_outputs(table, CELL_FORMATS[name], "x")))
    assert np.array_equal(result.prediction.p_values, calibrate_predictions(table).prediction.p_values)


@pytest.mark.parametrize("convert", [list, np.array, lambda row: dict(zip(CLASSES, row, strict=True))])
def test_nested_objects_match_columns(table, convert):
    result = calibrate_predictions(nest_outputs(table, convert))
    assert np.array_equal(result.row_probabilities, calibrate_predictions(table).row_probabilities)


def test_calibration_applies_to_nested_batch(table):
    result = calibrate_predictions(content := encode_csv(nest_outputs(table, json.dumps)))
    assert np.array_equal(answer_rows(result.predictor, content).logits, result.row_probabilities)


def test_other_lists_are_carried_along(table):
    assert "box" in calibrate_predictions(table.assign(box=[[3, 4, 5]] * len(table))).other_columns


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        ("JSON list", "[0.5, 0.5]", "is not a list of 3 numbers"),
        ("JSON list", "[0.5, x, 0.5]", "is not a list of numbers"),
        ("JSON list", None, "is not a list of 3 numbers"),
        ("JSON mapping", '{"cat": 0.5', "does not map classes to numbers"),
        ("JSON mapping", '{"cat": 0.6, "dog": 0.3}', "has only some of the 3 classes"),
    ],
)
def test_invalid_cell_is_named(table, name, cell, message):
    nested = nest_outputs(table, CELL_FORMATS[name])
    nested.loc[5, "probs"] = cell
    with pytest.raises(InputError, match=f'Row 7, column "probs": .* {message}'):
        calibrate_predictions(encode_csv(nested))
