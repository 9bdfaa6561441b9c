"""Tables are split by what is independent, and their checkpoints list no identifiers."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

from ecpc_core import InputError, answer_rows
from ecpc_core.embeddings.fitting import _compute_held_out_residuals
from ecpc_core.evidential.distance_gate import DistanceGate
from ecpc_core.models.splitting import split_rows
from ecpc_core.tables.dependence.detection import SplitChoice, SplitError, find_dependence, list_split_choices
from ecpc_core.tables.dependence.times import parse_times
from ecpc_core.tables.fitting import Folds
from ecpc_core.tables.training import TrainingPlan, held_out_rows, train_table
from tests.support import dependent_tables as tables
from tests.support.tables import encode_csv, make_predictions


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def build_plan(table, **choice):
    return TrainingPlan.from_source(table, "y", choice=SplitChoice(**choice))


@pytest.mark.parametrize("case", tables.INDEPENDENT_TABLES)
def test_independent_table_keeps_random_split(case, rng):
    table = tables.INDEPENDENT_TABLES[case](rng)
    plan = build_plan(table)
    assert plan.dependence.statement == ""
    assert np.array_equal(plan.split.test, split_rows(len(table), 0).test)


@pytest.mark.parametrize("name", ["patient_id", "Subject", "RecordID", "grp"])
def test_repeated_id_gives_units_and_is_no_feature(name, rng):
    table = tables.shuffle_rows(tables.make_visits(rng), rng).rename(columns={"patient_id": name})
    plan = build_plan(encode_csv(table))
    assert sum(table[name].iloc[part].nunique() for part in plan.split) == 100
    assert name in plan.encoder.excluded_columns


@pytest.mark.parametrize("template", ["P{}_{}", "{}-{}.png", "S{}v{}", "lab/{}/{}", "{}0{}"])
def test_id_prefix_gives_units(template, rng):
    table = tables.make_visits(rng)
    visits = table.groupby("patient_id").cumcount()
    table["sample_id"] = list(map(template.format, table.pop("patient_id"), visits, strict=True))
    assert build_plan(encode_csv(table)).split_manifest["unit_count"] == 100


def test_rows_without_id_are_separate_units(rng):
    table = tables.make_visits(rng).astype({"patient_id": str})
    table.loc[:19, "patient_id"] = "n/a"
    assert len(set(build_plan(table).dependence.units[:20])) == 20


def test_few_subjects_are_asked_about(rng):
    with pytest.raises(SplitError, match="--split-by") as raised:
        build_plan(tables.make_visits(rng, 8, 80))
    assert raised.value.alternatives == [SplitChoice("patient_id"), SplitChoice(random_split=True)]


def test_log_is_tested_on_latest_rows(rng):
    log = tables.make_log(rng)
    plan = build_plan(tables.shuffle_rows(log, rng))
    assert set(plan.test_rows["time"]) == set(log["time"][-100:])
    assert "measured, not guaranteed" in plan.dependence.statement


def test_interleaved_logs_are_split_by_time(rng):
    logs = pd.concat([tables.make_log(rng, 150).assign(probe=name) for name in "abcd"]).sort_values("time")
    assert build_plan(logs).split_manifest["method"] == "time"


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%y", "%b %d, %Y", "%Y%m%d"])
def test_parse_times_orders_dates(date_format):
    cells = pd.DataFrame({"date": pd.date_range("2024-12-01", periods=70).strftime(date_format)})
    assert (np.diff(parse_times(cells, "date")) > 0).all()


def test_time_column_rejects_words(rng):
    with pytest.raises(InputError, match="cannot put the rows in time order"):
        build_plan(tables.make_survey(rng), time_column="q0")


def test_split_choice_rejects_two_options():
    with pytest.raises(InputError, match="only one"):
        SplitChoice("a", random_split=True)


def test_menu_lists_times_and_ids_but_no_measurements(rng):
    choices = list_split_choices(tables.make_log(rng).assign(unit=np.arange(500) % 50).drop(columns="y"))
    assert choices[2:] == [SplitChoice(time_column="time"), SplitChoice("unit")]


def test_random_split_of_clear_units_withdraws_guarantee(rng):
    plan = build_plan(tables.make_visits(rng), random_split=True)
    assert plan.dependence.is_independent
    assert "not guaranteed" in plan.dependence.statement
    assert "patient_id" in plan.encoder.excluded_columns


@pytest.mark.parametrize(
    ("make_table", "reason"),
    [
        (lambda rng: tables.oversample_with_smote(tables.make_independent(rng), rng), "SMOTE"),
        (lambda rng: tables.make_visits(rng).drop(columns="patient_id"), "almost copies"),
        (lambda rng: tables.make_log(rng).drop(columns="time"), "next to each other"),
    ],
)
def test_unexplained_closeness_withdraws_guarantee(make_table, reason, rng):
    assert reason in build_plan(make_table(rng)).dependence.leakage


def test_copied_survey_rows_are_removed(rng):
    assert build_plan(tables.DEPENDENT_TABLES["copied survey"](rng)[0]).duplicate_count >= 900


def test_copied_predictions_are_units():
    table = pd.concat([make_predictions(100)] * 3)
    labels = pd.factorize(table.pop("label"), sort=True)[0]
    assert len(set(find_dependence(table[[]], labels, SplitChoice(), table.to_numpy()).units)) == 100


def test_informative_free_text_is_not_dropped_silently(rng):
    table = tables.make_independent(rng).assign(y=rng.choice(["refund", "parcel"], 400))
    fillers = rng.choice(["please", "help", "today", "again", "my", "the"], (400, 6))
    with pytest.raises(InputError, match='"message", which is free text'):
        build_plan(table.assign(message=[" ".join(words) for words in np.column_stack([fillers, table["y"]])]))


def test_manifest_lists_no_id_or_rare_category(rng):
    table = tables.make_visits(rng)
    largest_patient = table["patient_id"].mode()[0]
    table["condition"] = np.where(table["patient_id"] == largest_patient, "rare disease", "common cold")
    table["patient_id"] = "MRN" + table["patient_id"].astype(str)
    for seed in range(3):
        plan = TrainingPlan.from_source(table, "y", seed)
        manifest = json.dumps([plan.encoder.to_description(), plan.split_manifest])
        assert "MRN" not in manifest
        assert "rare disease" not in manifest


def test_model_measures_new_units_by_unit(brief_training, rng):
    table, new_rows = tables.make_samples(rng), tables.make_samples(rng, 300)
    model = train_table(table, "y", alpha=0.05)
    measurement = answer_rows(model, new_rows).measure(0.05)
    assert len(set(measurement.units)) == 300
    assert measurement.coverage >= measurement.expected_coverage[0]
    assert np.array_equal(model.logits(held_out_rows(table, model)), model.test_set.logits)


def test_early_stopping_folds_leave_whole_units_out(rng):
    units = torch.from_numpy(rng.integers(23, size=200))
    folds = Folds.from_units(units % 2, units, 5, torch.Generator().manual_seed(0))
    for training, validation in zip(folds.training, folds.validation, strict=True):
        assert not torch.isin(units[training], units[validation]).any()
        assert len(torch.cat([training, validation]).unique()) == 200


def test_distance_gate_finds_new_units_typical(rng):
    units = torch.arange(120).repeat_interleave(10)
    points = torch.from_numpy(rng.normal(size=(120, 8))[units] + 0.05 * rng.normal(size=(1200, 8))).float()
    gate = DistanceGate(8)
    gate.fit(points[:600], 0, units[:600])
    assert gate.compute_normalized_distance(points[600:]).median().abs() < 0.3


def test_ridge_residuals_match_refitting_without_the_unit(rng):
    inputs, targets = (torch.from_numpy(rng.normal(size=(20, width))).float() for width in (4, 2))
    units = torch.tensor([0] * 9 + [1, 2, 2] + [3, 4] * 4)

    def fit_ridge(rows):
        return torch.linalg.solve(inputs[rows].T @ inputs[rows] + torch.eye(4), inputs[rows].T @ targets[rows])

    factor = torch.linalg.cholesky(inputs.T @ inputs + torch.eye(4))
    actual = _compute_held_out_residuals(targets - inputs @ fit_ridge(units >= 0), [inputs], factor, units)
    expected = targets - torch.stack([row @ fit_ridge(units != unit) for row, unit in zip(inputs, units, strict=True)])
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_model_of_few_units_without_signal_predicts_class_frequencies(brief_training, rng):
    table = tables.make_visits(rng, 24)
    table = table.assign(**{name: 0.0 for name in table if name.startswith("x")}, noise=rng.normal(size=len(table)))
    model = train_table(table, "y")
    assert model.spec.recipe["constant"]
    assert model.test_prediction.sets(0.1).all()
