"""Exports of other programs either give the clean table's p-values or raise an error with the correct mapping."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ecpc_core import InputError
from ecpc_core.predictions.calibration import calibrate_predictions
from ecpc_core.predictions.mapping import ColumnMapping, MappingError
from tests.support.tables import encode_csv, make_predictions

THREE_CLASSES, TWO_CLASSES = ["cat", "dog", "emu"], ["no", "yes"]


def rename_outputs(table, columns, labels=None, label="label"):
    """Rename the probability columns, the labels and the label column."""
    classes = list(table)[:-1]
    true_labels = table["label"].map(dict(zip(classes, labels or classes, strict=True)))
    return table[classes].set_axis(columns, axis=1).assign(**{label: true_labels})


def keep_one_output(table, column, labels=(0, 1), label="label"):
    return rename_outputs(table, ["gone", column], labels, label).drop(columns="gone")


def predict_labels(table, labels=None):
    return np.take(labels or list(table)[:-1], table.iloc[:, :-1].to_numpy().argmax(axis=1))


def encode_one_hot(table):
    return pd.get_dummies(table["label"], dtype=int)


def convert_to_logits(table):
    return table.assign(**(np.log(table.iloc[:, :-1]) + 3))


UNAMBIGUOUS_EXPORTS = {
    "scikit-learn's columns by position": (
        THREE_CLASSES,
        lambda t: encode_csv(rename_outputs(t, [0, 1, 2]), index=True),
    ),
    "columns by position, labels from 1": (THREE_CLASSES, lambda t: rename_outputs(t, [0, 1, 2], [1, 2, 3])),
    "labels that number the columns": (THREE_CLASSES, lambda t: rename_outputs(t, THREE_CLASSES, [0, 1, 2])),
    "NumPy's savetxt": (
        THREE_CLASSES,
        lambda t: encode_csv(rename_outputs(t, THREE_CLASSES, [0.0, 1.0, 2.0]), float_format="%.18e"),
    ),
    "three decimals on the labels": (
        THREE_CLASSES,
        lambda t: rename_outputs(t, ["p0", "p1", "p2"], ["0.000", "1.000", "2.000"]),
    ),
    "R's names": (
        THREE_CLASSES,
        lambda t: rename_outputs(t, ["X1st", "low.risk", "N.A..yet"], ["1st", "low risk", "N/A, yet"], "obs"),
    ),
    "R's names for signs": (TWO_CLASSES, lambda t: rename_outputs(t, ["X..50K", "X.50K"], ["<=50K", ">50K"])),
    "R's matrix": (THREE_CLASSES, lambda t: rename_outputs(t, ["V1", "V2", "V3"], [0, 1, 2])),
    "caret": (
        TWO_CLASSES,
        lambda t: rename_outputs(t, TWO_CLASSES, label="obs").assign(
            pred=predict_labels(t), rowIndex=t.index, Resample="Fold1"
        ),
    ),
    "tidymodels": (
        THREE_CLASSES,
        lambda t: rename_outputs(t, [f".pred_{c}" for c in THREE_CLASSES], label="species").assign(
            **{".pred_class": predict_labels(t)}
        ),
    ),
    "H2O": (
        TWO_CLASSES,
        lambda t: rename_outputs(t, ["p0", "p1"], [0, 1], "target").assign(predict=(t["yes"] > 0.3) * 1),
    ),
    "SAS": (
        TWO_CLASSES,
        lambda t: rename_outputs(t, ["P_BAD0", "P_BAD1"], [0, 1], "BAD").assign(I_BAD=predict_labels(t, [0, 1])),
    ),
    "spaces, as from write.table": (THREE_CLASSES, lambda t: encode_csv(t, sep=" ", index=True, index_label=False)),
    "spaces, as from savetxt": (
        THREE_CLASSES,
        lambda t: b"# " + encode_csv(rename_outputs(t, THREE_CLASSES, [0, 1, 2]), sep=" "),
    ),
    "true and false": (TWO_CLASSES, lambda t: rename_outputs(t, ["p0", "p1"], [False, True])),
    "words for 0 and 1": (TWO_CLASSES, lambda t: rename_outputs(t, ["prob_neg", "prob_pos"], [0, 1]).iloc[:, ::-1]),
    "one-hot true labels": (
        THREE_CLASSES,
        lambda t: encode_one_hot(t).join(rename_outputs(t, [f"pred_{c}" for c in THREE_CLASSES])),
    ),
    "features named like classes": (
        TWO_CLASSES,
        lambda t: keep_one_output(t, "prob").assign(X0=t.index / 7, X1=t.index % 9 / 2),
    ),
    "one probability": (
        TWO_CLASSES,
        lambda t: keep_one_output(t, "y_prob", label="y_true").assign(id=t.index, y_pred=predict_labels(t, [0, 1])),
    ),
    "one probability among features": (
        TWO_CLASSES,
        lambda t: keep_one_output(t, "score", (-1, 1)).assign(share=t.index / 999),
    ),
    "named after its model": (TWO_CLASSES, lambda t: keep_one_output(t, "xgb", ("ok", "fraud"))),
    "of the first class": (TWO_CLASSES, lambda t: rename_outputs(t, ["P(y=0)", "gone"], [0, 1]).drop(columns="gone")),
    "in percent": (TWO_CLASSES, lambda t: keep_one_output(t.assign(yes=100 * t["yes"]), "probability")),
    "PyCaret": (
        TWO_CLASSES,
        lambda t: t[["label"]].assign(prediction_label=predict_labels(t), prediction_score=t[TWO_CLASSES].max(axis=1)),
    ),
}


AMBIGUOUS_EXPORTS = {
    "logits": (THREE_CLASSES, convert_to_logits),
    "logits by position": (
        THREE_CLASSES,
        lambda t: rename_outputs(convert_to_logits(t), ["logit_0", "logit_1", "logit_2"]),
    ),
    "XGBoost's margin": (TWO_CLASSES, lambda t: t[["label"]].assign(margin=np.log(t["yes"] / t["no"]))),
    "no header": (THREE_CLASSES, lambda t: encode_csv(t, header=False)),
    "no header, labels first": (
        THREE_CLASSES,
        lambda t: encode_csv(rename_outputs(t, THREE_CLASSES, [1, 2, 3]).iloc[:, [3, 0, 1, 2]], header=False),
    ),
    "the label is the prediction": (
        TWO_CLASSES,
        lambda t: rename_outputs(t, TWO_CLASSES, label="groundtruth").assign(label=predict_labels(t)),
    ),
    "unconventional true-label column": (
        THREE_CLASSES,
        lambda t: rename_outputs(t, THREE_CLASSES, label="animal").assign(label=predict_labels(t)),
    ),
    "labels in another order than the columns": (THREE_CLASSES, lambda t: rename_outputs(t, THREE_CLASSES, [2, 0, 1])),
    "the probability of the unusual class": (TWO_CLASSES, lambda t: keep_one_output(t, "probability", (1, 0))),
    "two models": (TWO_CLASSES, lambda t: keep_one_output(t, "prob_forest").assign(prob_tree=t["yes"].round(1))),
    "unrelated names": (TWO_CLASSES, lambda t: rename_outputs(t, ["stays", "leaves"], ["loyal", "gone"])),
    "no usual name": (TWO_CLASSES, lambda t: keep_one_output(t, "prob", label="Survived")),
}


def assert_matches_clean_table(result, table):
    clean = calibrate_predictions(table, by_class=False)
    order = np.argsort(clean.row_probabilities[0])[np.argsort(np.argsort(result.row_probabilities[0]))]
    assert np.array_equal(order[result.row_labels], clean.row_labels)
    assert np.array_equal(result.prediction.p_values, clean.prediction.p_values[:, order])


@pytest.fixture(scope="module", params=UNAMBIGUOUS_EXPORTS)
def unambiguous_export(request):
    classes, export = UNAMBIGUOUS_EXPORTS[request.param]
    source = export(table := make_predictions(200, classes))
    content = source if isinstance(source, bytes) else encode_csv(source)
    return SimpleNamespace(table=table, content=content, result=calibrate_predictions(content))


def test_unambiguous_mapping_is_inferred(unambiguous_export):
    assert_matches_clean_table(unambiguous_export.result, unambiguous_export.table)


def test_inferred_mapping_can_be_passed_back(unambiguous_export):
    inferred = unambiguous_export.result
    explicit = calibrate_predictions(unambiguous_export.content, mapping=inferred.mapping)
    assert explicit.predictor.spec.inputs == inferred.predictor.spec.inputs


@pytest.mark.parametrize("name", AMBIGUOUS_EXPORTS)
def test_ambiguous_export_lists_correct_mapping_first(name):
    classes, export = AMBIGUOUS_EXPORTS[name]
    source = export(table := make_predictions(200, classes))
    with pytest.raises(MappingError) as raised:
        calibrate_predictions(source)
    assert_matches_clean_table(calibrate_predictions(source, mapping=raised.value.alternatives[0]), table)


def test_classes_take_column_names_when_labels_are_codes(table):
    assert calibrate_predictions(rename_outputs(table, THREE_CLASSES, [0, 1, 2])).classes == tuple(THREE_CLASSES)


def test_description_states_mapping(table):
    description = calibrate_predictions(rename_outputs(table, THREE_CLASSES, [0, 1, 2])).description
    assert (
        description["Read as"] == 'True labels in "label"; the probability of "0" in "cat", "1" in "dog", "2" in "emu"'
    )


def test_explicit_label_column_overrides_inference(table):
    result = calibrate_predictions(table.assign(truth=table["label"], label=predict_labels(table)), "label")
    assert result.measure(0.1).accuracy == 1


def test_description_warns_of_perfect_accuracy(table):
    result = calibrate_predictions(table.assign(label=predict_labels(table)), "label")
    assert "top class in every row" in result.description["Check the labels"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"cat": None}, "can only serve two classes"),
        ({"cat": "cat", "dog": "cat", "emu": "emu"}, "cannot stand for one class"),
        ({"cat": "cat", "dog": "dog", "emu": "fox"}, '"emu" has no probability column'),
    ],
)
def test_inconsistent_mapping_is_rejected(table, columns, message):
    with pytest.raises(MappingError, match=message):
        calibrate_predictions(table, mapping=ColumnMapping(probabilities=columns))


NAMES = ["label", "y_true", "a", "b", "p0", "p1", "0", "1", "prob", "pred", "logit_a", "logit_b"]


CELLS = [
    ["a", "b"],
    ["0", "1"],
    ["0.25", "0.75"],
    ["0.5", "1"],
    ["-2.5", "3.5"],
    ["a", "NA", ""],
    ["0.5", "inf", "x", ""],
]


def test_random_table_yields_sets_or_finite_alternatives():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(80):
        names = ["label", *rng.choice(NAMES[1:], rng.integers(1, 5), replace=False)]
        rows = rng.choice([2, 12])
        content = encode_csv(
            pd.DataFrame({name: rng.choice(CELLS[rng.integers(7 if i else 2)], rows) for i, name in enumerate(names)})
        )
        mappings = [ColumnMapping(logits=rng.random() < 0.2)]
        for mapping in mappings:
            try:
                outcomes.add(len(calibrate_predictions(content, mapping=mapping).answers) > 0)
            except InputError as error:
                mappings += getattr(error, "alternatives", [])
                assert len(mappings) < 20
                outcomes.add(False)
    assert outcomes == {True, False}
