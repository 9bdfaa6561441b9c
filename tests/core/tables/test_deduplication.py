"""Duplicated rows must not cross the split, and rows that are equal by chance must be kept."""

import numpy as np
import pandas as pd
import pytest

from ecpc_core import InputError
from ecpc_core.conformal.coverage import coverage_range
from ecpc_core.tables.titanic import TITANIC_FILE, titanic_table
from ecpc_core.tables.training import TrainingPlan, train_table


def make_continuous_table(row_count, columns=8, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, columns)).round(3)).add_prefix("x")
    return table.assign(y=table["x0"] + 2 * rng.normal(size=row_count) > 0)


def make_categorical_table(row_count, levels=3, columns=2):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(levels, size=(row_count, columns))).add_prefix("x")
    return ("level " + table.astype(str)).assign(y=table["x0"] + 2 * rng.normal(size=row_count) > 1)


def repeat_rows(table, repeat_count):
    return pd.concat([table] * repeat_count).sample(frac=1, random_state=0).reset_index(drop=True)


DUPLICATED_TABLES = {
    "each row ten times": (repeat_rows(make_continuous_table(200), 10), 200),
    "each row ten times with new ids": (repeat_rows(make_continuous_table(200), 10).assign(id=range(2000)), 200),
    "one row twice": (make_continuous_table(200).iloc[[*range(200), 7]], 200),
    "oversampled rare class": (make_continuous_table(200).iloc[[*range(200), *np.arange(150) % 9]], 200),
    "many binary columns": (repeat_rows(make_categorical_table(200, 2, 24), 5), 200),
    "few categories with a customer id": (
        repeat_rows(make_categorical_table(200).assign(customer_id=range(200)), 5),
        200,
    ),
}


INDEPENDENT_TABLES = {
    "two categories": make_categorical_table(3000),
    "categories that determine the label": make_categorical_table(300).assign(
        y=lambda table: table["x0"] == table["x1"]
    ),
    "a sparse grid": make_categorical_table(1000, 4, 6),
    "as columns of 0 and 1": pd.get_dummies(make_categorical_table(2000, 6, 3), dtype=int),
    "one rounded number": make_continuous_table(2000, 1),
    "many rows of zeros": make_continuous_table(600).pipe(
        lambda table: table.mask((table.index % 3 == 0)[:, None] & (table.columns != "y"), 0)
    ),
    "forty products": repeat_rows(make_continuous_table(40), 30).assign(y=np.random.default_rng(0).random(1200) < 0.5),
    "the Titanic": titanic_table().rename(columns={"Survived": "y"}),
    "the Titanic with missing values": pd.read_csv(TITANIC_FILE).rename(columns={"Survived": "y"}),
}


@pytest.mark.parametrize("case", DUPLICATED_TABLES)
def test_plan_keeps_one_of_each_duplicated_row(case):
    table, distinct_count = DUPLICATED_TABLES[case]
    plan = TrainingPlan.from_source(table, "y")
    assert (len(plan.labels), plan.duplicate_count) == (distinct_count, len(table) - distinct_count)


@pytest.mark.parametrize("case", DUPLICATED_TABLES)
def test_keep_copies_disables_deduplication(case):
    assert TrainingPlan.from_source(DUPLICATED_TABLES[case][0], "y", keep_copies=True).duplicate_count == 0


@pytest.mark.parametrize("case", INDEPENDENT_TABLES)
def test_plan_keeps_rows_that_are_equal_by_chance(case):
    assert TrainingPlan.from_source(INDEPENDENT_TABLES[case], "y").duplicate_count == 0


def test_plan_rejects_too_few_distinct_rows():
    with pytest.raises(InputError, match="270 rows are copies"):
        TrainingPlan.from_source(repeat_rows(make_continuous_table(30), 10), "y")


def test_model_trained_on_duplicates_covers_new_rows(brief_training):
    model, new_rows = train_table(repeat_rows(make_continuous_table(200), 10), "y"), make_continuous_table(3000, seed=1)
    covered = model.predict(new_rows).sets(0.1)[np.arange(3000), new_rows["y"].astype(int)]
    assert covered.mean() >= coverage_range(len(model.calibration), 3000, 0.1, level=0.99)[0]
