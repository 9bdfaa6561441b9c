"""``ecpc train`` and ``ecpc predict`` on tables."""

import html
import json
import re
import shlex

import pytest

from ecpc_cli import main
from ecpc_core import save_predictor
from ecpc_core.tables import fitting
from ecpc_core.tables.reading import read_cells
from tests.support.tables import make_customers, train_customer_model

PREDICT_COMMAND = ["predict", "new.csv", "--model", "model"]


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_customers(120, seed=0).to_csv("old.csv", index=False)
    make_customers(3, seed=1).drop(columns="plan").assign(age=[70, 30, 700], region="south").to_csv(
        "new.csv", index=False
    )
    save_predictor(train_customer_model(), "model")
    return tmp_path


@pytest.fixture
def train_output(directory, capsys, monkeypatch):
    monkeypatch.setattr(fitting, "STEPS", 1)
    assert main(["train", "old.csv", "--label", "Plan", "--seed", "3", "--json", "--report", "report.html"]) == 0
    return capsys.readouterr()


def test_train_names_unused_columns(train_output):
    assert 'Column "name" is not used' in train_output.err


def test_train_and_evaluate_print_equal_metrics(train_output, capsys):
    assert main(["evaluate", "trained/old", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(train_output.out)


def test_report_commands_reproduce_report(directory, train_output):
    report = html.unescape((directory / "report.html").read_text(encoding="utf-8"))
    for command in re.findall(r"ecpc ((?:train|evaluate) [^<\n]*)", report):
        assert main(shlex.split(command)) == 0
    assert html.unescape((directory / "report.html").read_text(encoding="utf-8")) == report


def test_predict_prints_one_line_per_row(directory, capsys):
    assert main(PREDICT_COMMAND) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == ["row 2: {Rentière}", "row 3: {=basic}"]
    assert lines[2].endswith('I don\'t know  (unfamiliar: "age")')


def test_predict_prints_json_when_also_writing_file(directory, capsys):
    assert main([*PREDICT_COMMAND, "--json", "--out", "sets.csv"]) == 0
    assert [record["set"] for record in json.loads(capsys.readouterr().out)] == [["Rentière"], ["=basic"], []]


def test_predict_writes_sets_beside_input_columns(directory):
    assert main([*PREDICT_COMMAND, "--out", "sets.csv"]) == 0
    written = read_cells("sets.csv")
    assert written["prediction set"].tolist() == ["{Rentière}", "{=basic}", "{}"]
    assert written["name"].tolist() == read_cells("new.csv")["name"].tolist()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train old.csv", 'with --target. The columns are "customer_id"'),
        ("train absent.csv --target plan", "Cannot read absent.csv"),
        ("train titanik", "no recipe or file"),
        ("train old.csv --target age", "continuous"),
        ("train old.csv --target plan --alpha 0.01", "614 labelled rows are needed"),
        ("train old.csv --target plan --epochs 3", "for digit recipes"),
        ("train old.csv --target plan --seed -1", "seed"),
        ("train old.csv --target plan --out model", "--force"),
        ("train old.csv --target plan --out m --report m/report.html", "checkpoint alone"),
        ("predict new.csv --model titanic", 'no column "Pclass"'),
        ("predict new.csv", "choose its model with --model"),
        ("predict new.csv old.csv --model model", "one table at a time"),
        ("predict new.csv --model model --out ./new.csv", "different files"),
    ],
)
def test_invalid_arguments_exit_with_message_and_write_nothing(directory, capsys, command, message):
    def read_files():
        return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}

    before = read_files()
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert read_files() == before
