"""``ecpc calibrate`` output files, and ``ecpc predict`` with a saved calibration."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest

from ecpc_cli import main
from ecpc_core import load_predictor, save_predictor
from ecpc_core.predictions.calibration import calibrate_predictions
from ecpc_core.tables.reading import read_cells
from tests.support.tables import make_predictions


def run_cli(arguments):
    return main(shlex.split(arguments))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    return make_predictions()


@pytest.fixture
def batch(table):
    """Save a calibration, a labelled batch, and a drifted subset of it without labels."""
    save_predictor(calibrate_predictions(table).predictor, "calibration")
    rows = make_predictions(500, seed=1).assign(site=["Oslo", "Bern"] * 250)
    rows.to_csv("batch.csv", index=False)
    rows[rows["cat"] > 0.5].drop(columns="label").to_csv("cats.csv", index=False)
    label_sets = load_predictor("calibration").predict(rows).labels(0.1)
    covered = pd.Series([label in labels for label, labels in zip(rows["label"], label_sets, strict=True)])
    return SimpleNamespace(rows=rows, label_sets=label_sets, covered=covered)


@pytest.mark.parametrize("options", ["", "--by-class --score aps"])
def test_predict_reproduces_sets_of_calibrate(table, options):
    table.assign(id=table.index, label=table["label"].mask(table.index % 5 == 0)).round(2).to_csv("p.csv", index=False)
    assert run_cli(f"calibrate p.csv --save calibration --out first.csv {options}") == 0
    assert run_cli("predict p.csv --model calibration --out later.csv") == 0
    first, later = pd.read_csv("first.csv"), pd.read_csv("later.csv")
    assert set(first["part"]) == {"calibration", "test", "unlabelled"}
    is_held_out = first.pop("part") != "calibration"
    pd.testing.assert_frame_equal(first[is_held_out], later[is_held_out], check_exact=True)


def test_printed_command_uses_alpha_of_calibration(table, capsys):
    table.to_csv("p.csv", index=False)
    assert run_cli("calibrate p.csv --alpha 0.01 --save calibration") == 0
    command = capsys.readouterr().err.partition("ecpc ")[2].splitlines()[0]
    assert run_cli(f"{command.replace('ROWS.csv', 'p.csv')} --json") == 0
    assert {record["alpha"] for record in json.loads(capsys.readouterr().out)} == {0.01}


def test_predict_reports_no_drift_for_exchangeable_batch(batch, capsys):
    assert run_cli("predict batch.csv --model calibration --out sets.csv") == 0
    assert "No drift found" in capsys.readouterr().out


def test_predict_reports_coverage_overall_and_by_group(batch, capsys):
    assert run_cli("predict batch.csv --model calibration --group site --only missed --out misses.csv") == 0
    output = capsys.readouterr().out
    assert f"500 labelled rows: {batch.covered.mean():.2%}" in output
    assert f'{batch.covered[::2].mean():.2%} of 250      "Oslo"' in output


def test_predict_only_missed_writes_uncovered_rows(batch):
    assert run_cli("predict batch.csv --model calibration --only missed --out misses.csv") == 0
    assert pd.read_csv("misses.csv")["row"].tolist() == (batch.covered.index[~batch.covered] + 2).tolist()


def test_predict_json_reports_drift_on_stderr(batch, capsys):
    assert run_cli("predict cats.csv --model calibration --json") == 0
    assert "Drift detected: " in capsys.readouterr().err


def test_predict_json_matches_library_sets(batch, capsys):
    assert run_cli("predict cats.csv --model calibration --json") == 0
    expected = [batch.label_sets[row] for row in batch.rows.index[batch.rows["cat"] > 0.5]]
    assert [record["set"] for record in json.loads(capsys.readouterr().out)] == expected


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ","), (";", ".")])
def test_calibrate_output_keeps_input_dialect(table, sep, decimal):
    table.to_csv("p.csv", index=False, sep=sep, decimal=decimal)
    assert run_cli("calibrate p.csv --out sets.csv") == 0
    written = pd.read_csv("sets.csv", sep=sep, decimal=decimal)
    assert written["p-value cat"].tolist() == pytest.approx(calibrate_predictions(table).answers.p_values[:, 0])
    assert read_cells("sets.csv").attrs["separator"] == sep


def test_predict_with_calibration_does_not_import_torch(table):
    table.to_csv("p.csv", index=False)
    save_predictor(calibrate_predictions(table).predictor, "calibration")
    script = "import sys; from ecpc_cli import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    arguments = ["predict", "p.csv", "--model", "calibration", "--out", "sets.csv"]
    assert (
        subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True).stdout.split()[-1] == b"False"
    )
    assert Path("sets.csv").exists()


def test_calibrate_workbook_matches_csv(table):
    table.to_csv("p.csv", index=False)
    for name in ("sets.csv", "sets.xlsx"):
        assert run_cli(f"calibrate p.csv --out {name}") == 0
    pd.testing.assert_frame_equal(pd.read_excel("sets.xlsx", engine="openpyxl"), pd.read_csv("sets.csv"))


def test_calibrate_overwrites_its_own_workbook(table):
    table.to_csv("p.csv", index=False)
    assert [run_cli("calibrate p.csv --out sets.xlsx") for _ in range(2)] == [0, 0]


def test_calibrate_does_not_overwrite_edited_workbook(table, capsys):
    table.to_csv("p.csv", index=False)
    assert run_cli("calibrate p.csv --out sets.xlsx") == 0
    openpyxl.load_workbook("sets.xlsx").save("edited.xlsx")
    edited = Path("edited.xlsx").read_bytes()
    assert run_cli("calibrate p.csv --out edited.xlsx") != 0
    assert "--force" in capsys.readouterr().err
    assert Path("edited.xlsx").read_bytes() == edited
