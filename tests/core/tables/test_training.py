"""Validation of training tables, and the accuracy, coverage and determinism of the trained models."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ecpc_core import InputError
from ecpc_core.assessment import Assessment
from ecpc_core.conformal.coverage import coverage_range
from ecpc_core.metrics import accuracy, set_metrics
from ecpc_core.models.checkpoints import save_predictor_zip
from ecpc_core.models.splitting import split_rows
from ecpc_core.tables import fitting, training
from ecpc_core.tables.inference import answer_rows
from ecpc_core.tables.training import TrainingPlan, held_out_rows, train_table
from tests.support.tables import make_customers


@pytest.mark.parametrize(
    ("transform", "target", "message"),
    [
        (lambda table: table, "age", "looks continuous"),
        (lambda table: table, "income", "looks continuous"),
        (lambda table: table, "name", "as names have"),
        (lambda table: table, "plans", 'no column "plans"'),
        (lambda table: table.assign(plan="gold"), "plan", 'single class, "gold"'),
        (lambda table: table.assign(plan=None), "plan", "is empty"),
        (lambda table: table[:0], "plan", "is empty"),
        (lambda table: table[:30], "plan", "52 labelled rows are needed"),
        (lambda _: b"x;plan\n" + b"1.234;a\n2.500;b\n" * 40, "plan", "decimals or thousands"),
        (lambda table: table[["plan"]], "plan", "no column besides"),
        (lambda table: table[["name", "plan"]], "plan", '"name" holds names'),
    ],
)
def test_plan_rejects_unusable_table(transform, target, message):
    with pytest.raises(InputError, match=message):
        TrainingPlan.from_source(transform(make_customers(200, 0)), target)


@pytest.mark.parametrize(("limit", "size"), [("MAX_ROWS", 199), ("MAX_INPUTS", 5), ("MAX_VALUES", 1000)])
def test_plan_enforces_size_limits(monkeypatch, limit, size):
    monkeypatch.setattr(training, limit, size)
    with pytest.raises(InputError, match="the limit is"):
        TrainingPlan.from_source(make_customers(200, 0), "plan")


@pytest.mark.parametrize(
    "csv_options",
    [
        {"sep": ";", "decimal": ",", "index": False},
        {"sep": "\t", "lineterminator": "\r\n", "index": False},
        {"index": True},
    ],
)
def test_plan_is_independent_of_csv_dialect(csv_options):
    table = make_customers(200, 0)
    clean, from_file = (
        TrainingPlan.from_source(table, "plan"),
        TrainingPlan.from_source(table.to_csv(**csv_options).encode("utf-8-sig"), "PLAN"),
    )
    assert from_file.classes == clean.classes == ("=basic", "none", "Rentière")
    assert from_file.encoder == clean.encoder
    assert np.array_equal(from_file.labels, clean.labels)


@pytest.mark.parametrize("numbers", [np.arange(200) * 1.5, np.arange(200) % 5])
def test_plan_rejects_stray_words_in_numeric_column(numbers):
    table = make_customers(200, 0).assign(age=numbers.astype(object))
    table.loc[[5, 50, 150], "age"] = ["ask", "tbd", "see note"]
    with pytest.raises(InputError, match='Row 7, column "age": "ask" is not a number'):
        TrainingPlan.from_source(table.to_csv(index=False).encode(), "plan")


@pytest.fixture(scope="module")
def new_customers(customer_model):
    rows = make_customers(5000, seed=1)
    labels = [customer_model.classes.index(plan) for plan in rows["plan"]]
    return SimpleNamespace(rows=rows, labels=labels, prediction=customer_model.predict(rows))


def test_model_is_accurate_on_new_rows(new_customers):
    assert accuracy(new_customers.prediction.probabilities, new_customers.labels) > 0.97


def test_model_covers_new_rows(customer_model, new_customers):
    low, high = coverage_range(len(customer_model.calibration), len(new_customers.rows), 0.1, level=0.999)
    assert low <= set_metrics(new_customers.prediction.sets(0.1), new_customers.labels).coverage <= high


def test_in_distribution_rows_are_rarely_unfamiliar(customer_model, new_customers):
    assert (answer_rows(customer_model, new_customers.rows).causes != "").mean() < 0.01


def test_model_is_independent_of_column_order(brief_training):
    table = make_customers(100, seed=0).assign(size=lambda table: np.where(table.index % 3, "big", "small"))
    one, other = (train_table(variant, "plan") for variant in (table, table.iloc[:, ::-1]))
    assert np.array_equal(one.logits(table), other.logits(table))


def test_held_out_rows_reproduce_test_set(customer_model):
    answers = answer_rows(customer_model, held_out_rows(make_customers(600, seed=0), customer_model))
    assert np.array_equal(answers.logits, customer_model.test_set.logits)
    assert answers.measure(0.1) == Assessment.of_predictor(customer_model).measure(0.1)


@pytest.mark.parametrize("columns", [["region"], ["age"]])
def test_minimum_size_table_trains(brief_training, columns):
    table = make_customers(52, seed=0)[[*columns, "plan"]]
    table.loc[split_rows(52, 0)[2][0], "plan"] = "only tested"
    model = train_table(table, "plan")
    assert len(model.calibration) == 9
    assert model.predict(table).p_values.shape == (52, 4)


@pytest.fixture(scope="module")
def seeded_run():
    table, rng_state, fractions = make_customers(100, seed=0), torch.get_rng_state(), []
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(fitting, "STEPS", 1)
        model = train_table(table, "plan", progress=lambda _, fraction: fractions.append(fraction))
    rng_states = rng_state, torch.get_rng_state()
    return SimpleNamespace(
        table=table, checkpoint=save_predictor_zip(model), fractions=fractions, rng_states=rng_states
    )


def test_same_seed_gives_identical_checkpoint(seeded_run, brief_training):
    assert save_predictor_zip(train_table(seeded_run.table, "plan")) == seeded_run.checkpoint


def test_different_seed_gives_different_checkpoint(seeded_run, brief_training):
    assert save_predictor_zip(train_table(seeded_run.table, "plan", seed=1)) != seeded_run.checkpoint


def test_progress_increases_to_one(seeded_run):
    assert seeded_run.fractions == sorted(seeded_run.fractions)
    assert seeded_run.fractions[-1] == 1


def test_training_preserves_global_torch_rng(seeded_run):
    assert torch.equal(*seeded_run.rng_states)
