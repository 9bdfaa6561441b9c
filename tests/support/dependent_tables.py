"""Simulated tables whose target is "y": with dependent rows, and with independent rows that resemble them.

A dependent generator returns a table and new rows of the same process, from new units or a later period.
"""

import numpy as np
import pandas as pd

FEATURE_COUNT = 6


def build_table(values, labels):
    return pd.DataFrame(values.round(3)).add_prefix("x").assign(y=np.where(labels, "ill", "well"))


def draw_labels(values, rng):
    return values[:, 0] + values[:, 1] + 0.5 * rng.normal(size=len(values)) > 0


def make_independent(rng, row_count=400):
    values = rng.normal(size=(row_count, FEATURE_COUNT))
    return build_table(values, draw_labels(values, rng))


def make_visits(rng, patient_count=100, max_visits=8):
    """Build 1 to ``max_visits`` similar rows for each patient, with one diagnosis."""
    patients = np.arange(patient_count).repeat(rng.integers(1, max_visits + 1, patient_count))
    centers = rng.normal(size=(patient_count, FEATURE_COUNT))
    values = centers[patients] + 0.2 * rng.normal(size=(len(patients), FEATURE_COUNT))
    identifiers = 100_000 + rng.choice(900_000, patient_count, replace=False)
    return build_table(values, draw_labels(centers, rng)[patients]).assign(patient_id=identifiers[patients])


def make_samples(rng, patient_count=100):
    """Build ``make_visits`` with a unique "sample" such as P123456_2 in place of the patient's identifier."""
    table = make_visits(rng, patient_count)
    visits = table.groupby("patient_id").cumcount().astype(str)
    return table.assign(sample="P" + table.pop("patient_id").astype(str) + "_" + visits)


def make_log(rng, row_count=500):
    """Build an hourly log whose features and label noise are stationary autoregressive processes."""
    values = rng.normal(size=(row_count, FEATURE_COUNT + 1))
    for row in range(1, row_count):
        values[row] = 0.9 * values[row - 1] + 0.19**0.5 * values[row]
    table = build_table(values[:, :-1], values[:, 0] + values[:, 1] + 0.5 * values[:, -1] > 0)
    return table.assign(time=pd.date_range("2025-01-01", periods=row_count, freq="h").astype(str))


def make_survey(rng, row_count=300, question_count=12):
    answers = rng.integers(2, size=(row_count, question_count))
    labels = answers[:, :3].sum(axis=1) + 0.7 * rng.normal(size=row_count) > 1.5
    return pd.DataFrame(np.where(answers, "yes", "no")).add_prefix("q").assign(y=np.where(labels, "a", "b"))


def oversample_with_smote(table, rng, factor=3):
    """Append ``factor`` rows per "ill" row, each between such a row and one of its five nearest neighbours."""
    values = table[table["y"] == "ill"].drop(columns="y").to_numpy()
    neighbours = np.linalg.norm(values[:, None] - values, axis=2).argsort(axis=1)[:, 1:6]
    first = rng.integers(len(values), size=factor * len(values))
    second = neighbours[first, rng.integers(5, size=len(first))]
    blends = values[first] + rng.random((len(first), 1)) * (values[second] - values[first])
    return pd.concat([table, build_table(blends, np.ones(len(first), bool))], ignore_index=True)


def shuffle_rows(table, rng):
    return table.iloc[rng.permutation(len(table))].reset_index(drop=True)


def _split_log(rng):
    log = make_log(rng, 1500)
    return log[:500], log[500:]


def _sort_by_class_and_size(rng):
    size = rng.normal(size=400)
    values = size[:, None] + 0.3 * rng.normal(size=(400, FEATURE_COUNT))
    table = build_table(values, draw_labels(values, rng)).sort_values(["y", "x0"])
    return table.assign(id=[f"S-{row:04}" for row in range(400)])


def _add_date(rng, name, feature):
    """Add a date that determines one feature, which in turn predicts the label."""
    table = make_independent(rng).rename(columns={"x0": feature})
    dates = pd.Timestamp("2000-01-01") - pd.to_timedelta((table[feature] * 1500).round(), "D")
    return table.assign(**{name: dates.astype(str)}).sort_values(name)


def _add_categories(rng):
    table = make_independent(rng)
    cities, stores = rng.integers(25, size=len(table)), rng.integers(40, size=len(table))
    table["x2"] += rng.normal(size=25)[cities].round(3)
    return table.assign(city=[f"city {city}" for city in cities], region_id=cities % 5, store_id=stores)


def _sort_by_site(rng):
    sites, values = np.arange(400) // 50, rng.normal(size=(400, FEATURE_COUNT))
    table = build_table(values + 2 * rng.normal(size=(8, FEATURE_COUNT))[sites], draw_labels(values, rng))
    return table.assign(site=np.array(list("ABCDEFGH"))[sites])


def _round_correlated_features(rng):
    values = rng.normal(size=(600, 1)) + 0.4 * rng.normal(size=(600, FEATURE_COUNT))
    return build_table((8 * values).round(), draw_labels(values, rng))


def _make_correlated_survey(rng):
    answers = rng.normal(size=(600, 1)) + rng.normal(size=(600, 12)) > 0
    return pd.DataFrame(np.where(answers, "yes", "no")).add_prefix("q").assign(y=answers[:, :7].sum(axis=1) > 3)


DEPENDENT_TABLES = {
    "repeated id": lambda rng: (shuffle_rows(make_visits(rng), rng), make_visits(rng, 300)),
    "id prefix": lambda rng: (make_samples(rng), make_samples(rng, 300)),
    "copied survey": lambda rng: (shuffle_rows(pd.concat([make_survey(rng)] * 4), rng), make_survey(rng, 1000)),
    "sensor log": _split_log,
}
INDEPENDENT_TABLES = {
    "plain": make_independent,
    "sorted by class and size": _sort_by_class_and_size,
    "sorted by category": _sort_by_site,
    "birth date": lambda rng: _add_date(rng, "date_of_birth", "x0"),
    "signup date": lambda rng: _add_date(rng, "signup", "loyalty"),
    "timestamps": lambda rng: make_independent(rng).assign(time=make_log(rng, 400)["time"]),
    "sorted by class, then dated": lambda rng: (
        make_independent(rng).sort_values("y").assign(date=make_log(rng, 400)["time"].to_numpy())
    ),
    "categories": _add_categories,
    "random ids": lambda rng: make_independent(rng).assign(customer_id=rng.integers(10_000, 99_999, 400)),
    "coded ids": lambda rng: make_independent(rng).assign(code=[f"B{row // 10}-{row % 10}" for row in range(400)]),
    "correlated integers": _round_correlated_features,
    "survey": lambda rng: make_survey(rng, 1200),
    "correlated survey": _make_correlated_survey,
}
