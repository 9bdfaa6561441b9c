import html
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from ecpc_cli import main
from ecpc_core.decision import Costs
from ecpc_core.locations import ASSETS
from ecpc_core.predictions.calibration import calibrate_predictions
from ecpc_ui.report import report_html
from ecpc_ui.report.outcomes import load_pretrained_assessment
from tests.support.tables import make_predictions

SPECIAL_NAMES = ["<script>alert(1)</script>", "**bold**", "x_{1} & y", "-my; <i>.csv"]


@pytest.fixture
def table():
    return make_predictions()


@pytest.fixture(autouse=True)
def working_directory(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("p.csv", index=False)


def rerun_report_command(report):
    command = html.unescape(re.search(r'data-testid="command">(.*?)</pre>', report)[1])
    assert main(shlex.split(command)[1:]) == 0
    return Path("report.html").read_text(encoding="utf-8")


def test_json_matches_library(capsys):
    assert main(shlex.split("calibrate p.csv --label Label --alpha 0.2 --seed 4 --json")) == 0
    metrics, result = json.loads(capsys.readouterr().out), calibrate_predictions("p.csv", seed=4)
    expected = result.measure(0.2)
    assert (metrics["n"], metrics["coverage"], metrics["mean_set_size"]) == (
        200,
        expected.coverage,
        expected.mean_set_size,
    )


def test_sets_file_matches_library():
    assert main(shlex.split("calibrate p.csv --label Label --alpha 0.2 --seed 4 --out sets.csv")) == 0
    result = calibrate_predictions("p.csv", seed=4)
    assert pd.read_csv("sets.csv")["prediction set"].tolist() == result.sets_table(0.2)["prediction set"].tolist()


@pytest.mark.parametrize("name", ["clothing-predictions.csv", "predictions-template.csv"])
def test_bundled_file_calibrates_without_options(name, capsys):
    assert main(["calibrate", str(ASSETS / "examples" / name)]) == 0
    assert "within the expected range" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("p.csv --alpha 1.5", "between 0 and 1"),
        ("p.csv --alpha 0.001", "999 calibration examples"),
        ("p.csv --seed -1", "seed"),
        ("absent.csv", "Cannot read absent.csv"),
        ("p.csv --out ./p.csv", "different files"),
        ("absent.csv --report p.csv", "ECPC did not write it"),
        ("p.csv --costs 5 1", "Add --report"),
        ("p.csv --report r.html --foreign 5", "between 0 and 1"),
    ],
)
def test_invalid_arguments_exit_with_message_and_write_nothing(options, message, capsys):
    before = Path("p.csv").read_bytes()
    assert main(["calibrate", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"p.csv": before}


@pytest.fixture
def suggested_options(capsys):
    table = make_predictions(300, ["<=50K", ">50K"])
    table[["label"]].assign(**{"P(y=1)": table[">50K"], "score": table["<=50K"] ** 2}).to_csv("two.csv", index=False)
    assert main(["calibrate", "two.csv"]) == 2
    return shlex.split(next(line for line in capsys.readouterr().err.splitlines() if "--probability=P" in line))


def test_suggested_options_resolve_ambiguous_mapping(suggested_options, capsys):
    assert main(["calibrate", "two.csv", *suggested_options]) == 0
    assert 'the probability of ">50K" in "P(y=1)"' in capsys.readouterr().out


def test_report_command_includes_mapping_options(suggested_options):
    assert main(["calibrate", "two.csv", *suggested_options, "--report", "report.html"]) == 0
    report = Path("report.html").read_text(encoding="utf-8")
    assert rerun_report_command(report) == report


def test_headerless_file_suggests_no_header_option(table, capsys):
    table.to_csv("bare.csv", index=False, header=False)
    assert main(["calibrate", "bare.csv"]) == 2
    assert "--no-header" in capsys.readouterr().err


def test_no_header_option_reads_headerless_file(table, capsys):
    table.to_csv("bare.csv", index=False, header=False)
    assert main(shlex.split("calibrate bare.csv --no-header --label 4 --json")) == 0
    assert json.loads(capsys.readouterr().out)["coverage"] == calibrate_predictions(table).measure(0.1).coverage


@pytest.fixture
def rare_class_metrics(table, capsys):
    table = table[(table["label"] != "emu") | (table.index < 20)].assign(site=lambda rows: rows.index % 2)
    table.to_csv("rare.csv", index=False)
    assert main(shlex.split("calibrate rare.csv --group Site --json --out sets.csv")) == 0
    return json.loads(capsys.readouterr().out)


def test_group_coverage_matches_sets_file(rare_class_metrics):
    metrics, rows = rare_class_metrics, pd.read_csv("sets.csv").query("part == 'test'")
    covered = rows.apply(lambda row: row["label"] in row["prediction set"], axis=1)
    assert [group["coverage"] for group in metrics["by_group"]] == covered.groupby(rows["site"]).mean().tolist()


def test_notice_names_class_with_too_few_rows(rare_class_metrics):
    assert '"emu" has' in rare_class_metrics["notice"]


def test_calibrate_imports_neither_torch_nor_streamlit():
    script = "import sys; from ecpc_cli import main; main(sys.argv[1:]); print({'torch', 'streamlit'} & {*sys.modules})"
    process = subprocess.run(
        [sys.executable, "-c", script, "calibrate", "p.csv", "--report", "r.html"], capture_output=True
    )
    assert process.stdout.split()[-1] == b"set()"
    assert Path("r.html").exists()


@pytest.fixture
def special_character_report():
    *classes, file = SPECIAL_NAMES
    label = "-it's $(true)"
    make_predictions(classes=classes).rename(columns={"label": label}).to_csv(file)
    return report_html(
        calibrate_predictions(Path(file).read_bytes(), label, seed=7, name=file), 0.15, Costs(40, 1.5), 0.07
    )


def test_report_escapes_names(special_character_report):
    assert all(html.escape(name) in special_character_report for name in SPECIAL_NAMES)


def test_report_has_no_scripts_or_external_resources(special_character_report):
    assert not re.search(r"<script|<link|<img|https?:|url\(|@import", special_character_report)


def test_report_command_quotes_shell_metacharacters(special_character_report):
    assert rerun_report_command(special_character_report) == special_character_report


@pytest.mark.parametrize("model", ["mnist-logistic", "titanic"])
def test_pretrained_model_report_matches_page_report(model):
    report = report_html(load_pretrained_assessment(model), 0.05, Costs(100, 5), 0.1)
    assert rerun_report_command(report) == report


@pytest.mark.parametrize("costs", [Costs(0, 0), Costs(1e12, 1e-9), Costs(1e-9, 1e12)])
def test_report_is_finite_for_extreme_costs_and_few_rows(costs, table):
    report = report_html(calibrate_predictions(table.head(8)), 0.0001, costs)
    assert "9,999 calibration examples" in report
    assert not re.search(r"\b(nan|inf)\b", report)
