"""Calibration of predictions whose rows share a patient or follow a clock."""

import numpy as np
import pandas as pd
import pytest

from ecpc_core import calibrate_predictions
from ecpc_core.models.splitting import split_in_half


def sample_visits(rng, patient_count):
    """Build a model's predictions for patients with equal visits. Patients who are easy to classify visit more."""
    risk = rng.beta(0.7, 0.7, patient_count)
    is_ill = rng.random(patient_count) < risk
    patients = np.arange(patient_count).repeat(np.where(np.abs(risk - is_ill) < 0.3, 10, 2))
    noisy_risk = (risk[patients] + 0.01 * rng.normal(size=len(patients))).clip(0, 1)
    return pd.DataFrame({"patient_id": patients, "risk": noisy_risk, "label": is_ill[patients].astype(int)})


def test_new_patients_are_covered():
    rng, coverages = np.random.default_rng(0), []
    new_rows = sample_visits(rng, 4000).drop_duplicates("patient_id")
    for _ in range(25):
        sets = calibrate_predictions(sample_visits(rng, 120)).predictor.predict(new_rows).sets(0.1)
        coverages.append(sets[np.arange(len(sets)), new_rows["label"]].mean())
    assert np.mean(coverages) == pytest.approx(0.905, abs=0.025)


def test_patients_stay_together_beside_unlabelled_rows():
    table = sample_visits(np.random.default_rng(0), 60).rename(columns={"patient_id": "x"})
    rows = calibrate_predictions(
        table.assign(label=table["label"].mask(table.index % 7 == 0)), split_by="x"
    ).sets_table(0.1)
    assert rows.query("part != 'unlabelled'").groupby("x")["part"].nunique().max() == 1


def test_latest_rows_are_test_rows(table):
    result = calibrate_predictions(table.assign(day=table.index[::-1]), time_column="day")
    assert result.test_rows["day"].min() == 200
    assert not result.predictor.spec.split_info.is_guaranteed


def test_independent_rows_keep_split_of_seed(table):
    table.loc[::9, "label"] = None
    result = calibrate_predictions(table.assign(id=table.index, site=table.index % 3), seed=3)
    expected = split_in_half(np.flatnonzero(table["label"].notna()), 3).test
    assert result.test_rows["id"].tolist() == expected.tolist()
