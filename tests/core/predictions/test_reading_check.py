"""Readings that the rows refute are neither used nor offered."""

import numpy as np
import pandas as pd
import pytest

from ecpc_core import ColumnMapping, MappingError, calibrate_predictions
from ecpc_core.predictions.class_order import find_better_order
from tests.support.tables import make_predictions


def get_mapping_error(table, **options):
    with pytest.raises(MappingError) as raised:
        calibrate_predictions(table, **options)
    return raised.value


def get_true_label_probabilities(result):
    return result.row_probabilities[np.arange(len(result.row_labels)), result.row_labels]


@pytest.fixture(scope="module")
def binary():
    table = make_predictions(300, ["bad", "good"])
    probabilities = table[["bad", "good"]]
    return table.assign(top=probabilities.idxmax(axis=1), confidence=probabilities.max(axis=1))


def assert_reads_binary(result, binary):
    expected = np.where(binary["label"] == "good", binary["good"], binary["bad"])
    assert get_true_label_probabilities(result) == pytest.approx(expected)


def export_confidence(binary, truth, predicted, confidence, spell=str, scale=1):
    columns = {truth: binary["label"], predicted: binary["top"].map(spell), confidence: scale * binary["confidence"]}
    return pd.DataFrame(columns)


class TestConfidence:
    @pytest.mark.parametrize(
        "names", [("label", "bert", "bert_conf"), ("y_true", "answer", "score"), ("truth", "label_pred", "p")]
    )
    def test_confidence_is_paired_with_predicted_labels(self, binary, names):
        assert_reads_binary(calibrate_predictions(export_confidence(binary, *names)), binary)

    @pytest.mark.parametrize(
        "arguments",
        [
            ("sentiment", "label", "score", str.upper),
            ("sentiment", "label", "score", {"bad": "LABEL_1", "good": "LABEL_0"}.get),
            ("y_true", "label", "score"),
            ("mood", "guess", "conf"),
            ("label", "pred", "confidence", str, 100),
        ],
    )
    def test_ambiguous_confidence_lists_correct_mapping_first(self, binary, arguments):
        table = export_confidence(binary, *arguments)
        alternatives = get_mapping_error(table).alternatives
        assert all(mapping.predicted for mapping in alternatives)
        result = calibrate_predictions(table, mapping=alternatives[0])
        assert result.mapping.label == arguments[0]
        assert_reads_binary(result, binary)

    def test_confidence_without_predicted_labels_offers_no_pairing(self, binary):
        error = get_mapping_error(binary[["label", "confidence"]])
        assert "Add the predicted labels" in str(error)
        assert error.alternatives == []

    def test_probability_of_dominant_class_is_not_taken_for_confidence(self):
        rng = np.random.default_rng(0)
        probability = rng.uniform(0.6, 1, 500)
        table = pd.DataFrame(
            {"prob": probability, "label": rng.random(500) < probability, "sex": rng.integers(2, size=500)}
        )
        assert calibrate_predictions(table).mapping == ColumnMapping("label", {"prob": "True"})

    def test_stated_reading_is_used_with_warning(self, binary):
        table = export_confidence(binary, "label", "bert", "conf")
        result = calibrate_predictions(table, mapping=ColumnMapping(probabilities={"conf": "good"}))
        assert 'predicted labels in "bert"' in result.description["Check the reading"]

    @pytest.mark.parametrize("names", [("true_label", "predicted_label", "confidence"), ("tree", "answer", "score")])
    def test_top_probability_of_many_classes_says_what_to_export(self, table, names):
        outputs = table.drop(columns="label")
        export = pd.concat([table["label"], outputs.idxmax(axis=1), outputs.max(axis=1)], axis=1, keys=names)
        assert "Only the top probability was saved" in str(get_mapping_error(export))

    def test_ranked_probabilities_are_rejected(self, table):
        outputs = table.drop(columns="label")
        ranked = pd.DataFrame(-np.sort(-outputs.to_numpy())).add_prefix("prob_")
        names = pd.DataFrame(np.take(list(outputs), np.argsort(-outputs.to_numpy()))).add_prefix("guess_")
        assert "ranked" in str(get_mapping_error(ranked.join(names).join(table["label"])))


class TestColumnOrder:
    @pytest.mark.parametrize(
        ("classes", "header"),
        [
            (sorted(map(str, range(12))), list(map(str, range(12)))),
            (sorted(map(str, range(30))), [f"prob_{index}" for index in range(30)]),
            (list(map(str, range(12))), sorted(map(str, range(12)))),
            (["dog", "cat"], ["cat", "dog"]),
            (["dog", "emu", "cat"], ["p0", "p1", "p2"]),
            (["cat", "dog", "fox", "emu"], ["cat", "dog", "emu", "fox"]),
        ],
    )
    def test_only_supported_order_is_offered(self, classes, header):
        table = make_predictions(1500, classes).set_axis([*header, "label"], axis=1)
        (mapping,) = get_mapping_error(table).alternatives
        assert mapping.probabilities == dict(zip(header, classes, strict=True))

    def test_swapped_columns_are_detected_for_rare_class(self):
        rng = np.random.default_rng(0)
        is_fraud = rng.random(30_000) < 0.001
        risk = 1 / (1 + np.exp(6 - 3 * is_fraud - rng.normal(size=30_000)))
        table = pd.DataFrame({"ok": risk, "fraud": 1 - risk, "label": np.where(is_fraud, "fraud", "ok")})
        assert get_mapping_error(table).alternatives[0].probabilities == {"ok": "fraud", "fraud": "ok"}

    @pytest.mark.parametrize("class_count", [2, 3, 12])
    def test_uninformative_model_is_rarely_reordered(self, class_count):
        rng, classes = np.random.default_rng(0), list(map(str, range(class_count)))
        samples = ((rng.dirichlet(np.ones(class_count), 120), rng.integers(class_count, size=120)) for _ in range(100))
        assert sum(find_better_order(*sample, classes) is not None for sample in samples) <= 1

    def test_unrelated_label_column_yields_to_predicted_one(self, binary):
        table = binary[["good", "label"]].set_axis(["prob", "survived"], axis=1)
        table["class"] = np.random.default_rng(0).integers(2, size=len(table))
        assert get_mapping_error(table).alternatives[0].label == "survived"


class TestStackedRows:
    @pytest.fixture
    def stacked(self, binary):
        forest = pd.DataFrame({"case": binary.index, "model": "forest", "label": binary["label"], "p": binary["good"]})
        return pd.concat([forest, forest.assign(model="stump", p=0.25 + forest["p"] / 2)], ignore_index=True)

    @pytest.mark.parametrize(
        "transform",
        [
            lambda table: table,
            lambda table: table.drop(columns="case").rename(columns={"model": "source"}),
            lambda table: table.sample(frac=1, random_state=0).rename(columns={"model": "who"}),
            lambda table: table[:-7],
        ],
        ids=["blocks", "no id", "shuffled", "incomplete"],
    )
    def test_each_model_is_offered(self, stacked, transform):
        alternatives = get_mapping_error(transform(stacked)).alternatives
        assert [list(mapping.where.values()) for mapping in alternatives] == [["forest"], ["stump"]]

    def test_selected_model_matches_its_own_table(self, stacked, binary):
        assert_reads_binary(calibrate_predictions(stacked, mapping=ColumnMapping(where={"model": "forest"})), binary)

    def test_models_with_different_cases_are_calibrated_together(self, table):
        assert calibrate_predictions(table.assign(model=np.repeat(["a", "b"], 200))).n_calibration == 200

    def test_training_rows_are_not_offered(self, table):
        (mapping,) = get_mapping_error(table.assign(split=np.repeat(["train", "test"], 200))).alternatives
        assert mapping.where == {"split": "test"}
