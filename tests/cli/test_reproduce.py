import io
import json
import shutil
from contextlib import redirect_stderr
from dataclasses import replace

import pytest

from ecpc_cli import main
from ecpc_core.errors import InputError
from ecpc_core.evidential.training import Schedule
from ecpc_core.experiments import results, titanic
from ecpc_core.experiments.pipeline import compute_cross_entropy
from ecpc_core.experiments.registry import EXPERIMENTS, Experiment
from ecpc_core.locations import CHECKPOINTS, RESULTS
from tests.support.forest_fires import FIRES_CSV

DAMAGED_CONTENTS = [b"", b'{"figures": {"te', b"[]", b"\xff\xfe\xfa"]


@pytest.fixture
def directory(tmp_path):
    """A copy of the bundled results, with current fingerprints."""
    (copy := tmp_path / "results").mkdir()
    for name in EXPERIMENTS:
        results.save_result(name, results.load_result(name), results.compute_fingerprint(name), copy)
    return copy


@pytest.fixture
def executed_names(monkeypatch):
    """The names of the experiments run. Each is stubbed, and the fourth call raises KeyboardInterrupt."""
    names = []

    def record_run(experiment, _context):
        names.append(next(name for name, entry in EXPERIMENTS.items() if entry is experiment))
        if len(names) == 4:
            raise KeyboardInterrupt
        return {"fresh": True}

    monkeypatch.setattr(Experiment, "run", record_run)
    return names


def run_reproduce(directory, *arguments):
    return main(["reproduce", "--out", str(directory), *map(str, arguments)])


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_nothing_runs_when_all_is_up_to_date(directory, executed_names, capsys):
    assert run_reproduce(directory) == 0
    assert not executed_names
    assert "--redo" in capsys.readouterr().out


@pytest.mark.parametrize("damage", DAMAGED_CONTENTS)
def test_load_result_rejects_damaged_file(directory, damage):
    (directory / "mnist-dropout.json").write_bytes(damage)
    with pytest.raises(InputError, match="ecpc reproduce mnist-dropout"):
        results.load_result("mnist-dropout", directory)


@pytest.mark.parametrize("damage", DAMAGED_CONTENTS)
def test_only_missing_and_damaged_results_are_rerun(directory, executed_names, damage):
    (directory / "titanic-lenet.json").unlink()
    (directory / "mnist-dropout.json").write_bytes(damage)
    assert run_reproduce(directory) == 0
    assert executed_names == ["titanic-lenet", "mnist-dropout"]


@pytest.fixture
def changed_titanic_checkpoint(directory, tmp_path, monkeypatch):
    changed = shutil.copytree(CHECKPOINTS, tmp_path / "checkpoints", ignore=shutil.ignore_patterns("*.safetensors"))
    manifest = json.loads((changed / "titanic/manifest.json").read_text())
    manifest["sha256"]["weights.safetensors"] = "0" * 64
    (changed / "titanic/manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    monkeypatch.setattr(results, "CHECKPOINTS", changed)


@pytest.mark.usefixtures("changed_titanic_checkpoint")
def test_changed_checkpoint_reruns_its_experiments(directory, executed_names):
    assert run_reproduce(directory) == 0
    assert executed_names == ["titanic-default", "titanic-splits"]


@pytest.mark.usefixtures("changed_titanic_checkpoint", "executed_names")
def test_stale_forest_fires_result_is_skipped_without_its_data(directory, capsys):
    fires = (directory / "forest-fires.json").read_bytes()
    assert run_reproduce(directory) == 0
    assert (directory / "forest-fires.json").read_bytes() == fires
    assert "Skipped forest-fires (stale)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("setting", "value", "stale"),
    [
        ("mnist.EVIDENTIAL_SCHEDULE", Schedule(epochs=1), {"mnist-convnet"}),
        ("mnist.BASELINE_SCHEDULE", Schedule(epochs=1), {"mnist-dropout", "mnist-bayesian"}),
        ("titanic.build_row_lenet", titanic.build_row_convnet, {"titanic-lenet", "forest-fires"}),
        ("titanic.paper_objective", compute_cross_entropy, {"titanic-lenet", "titanic-convnet", "forest-fires"}),
        ("stress.SWEEPS", {}, {name for name in EXPERIMENTS if name.startswith("stress")}),
    ],
)
def test_changed_setting_makes_its_results_stale(directory, monkeypatch, setting, value, stale):
    monkeypatch.setattr(f"ecpc_core.experiments.{setting}", value)
    monkeypatch.setattr(results, "_get_settings", Experiment.get_settings)
    assert {name for name in EXPERIMENTS if results.get_result_state(name, directory) == results.STALE} == stale


@pytest.mark.parametrize("resume_arguments", [[], ["--redo"]])
def test_interrupted_redo_resumes_without_data_loss(directory, executed_names, resume_arguments):
    runnable = [name for name, experiment in EXPERIMENTS.items() if not experiment.needs_fires]
    before = read_files(directory)
    assert run_reproduce(directory, "--redo") == 130
    assert all(read_files(directory)[f"{name}.json"] == before[f"{name}.json"] for name in runnable[3:])
    assert run_reproduce(directory, *resume_arguments) == 0
    assert executed_names == runnable[:4] + runnable[3:]
    assert read_files(directory).keys() == before.keys()
    assert read_files(directory)["forest-fires.json"] == before["forest-fires.json"]


def test_failed_write_preserves_the_previous_result(directory, executed_names, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    before = read_files(directory)
    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        results.save_result("titanic-lenet", {"fresh": True}, "", directory)
    assert read_files(directory) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lenet"], "choose from mnist-lenet"),
        (["--redo", "forest-fires"], "--forest-fires FILE"),
        (["--redo", "--forest-fires", "absent.csv"], "Cannot read absent.csv"),
        (["--out", __file__], "Cannot write"),
    ],
)
def test_invalid_arguments_are_rejected_before_any_run(directory, executed_names, capsys, arguments, message):
    before = read_files(directory)
    assert run_reproduce(directory, *arguments) == 2
    assert message in capsys.readouterr().err
    assert not executed_names
    assert read_files(directory) == before


@pytest.fixture(scope="module")
def titanic_run(tmp_path_factory):
    """Four real experiments with shortened training, written to a directory that does not exist yet."""
    root = tmp_path_factory.mktemp("reproduce")
    (root / "fires.csv").write_text(FIRES_CSV)
    names = ["titanic-lenet", "titanic-convnet", "titanic-splits", "forest-fires"]
    with pytest.MonkeyPatch.context() as monkeypatch, redirect_stderr(io.StringIO()) as stderr:
        monkeypatch.setattr(titanic, "SCHEDULE", replace(titanic.SCHEDULE, epochs=15))
        monkeypatch.setattr(titanic, "SPLIT_COUNT", 1)
        assert run_reproduce(root / "new", *names, "--forest-fires", root / "fires.csv") == 0
    return {"stderr": stderr.getvalue()} | {name: results.load_result(name, root / "new") for name in names}


def test_reproduce_prints_progress(titanic_run):
    assert "[4/4] forest-fires" in titanic_run["stderr"]


def test_titanic_experiment_uses_the_published_split_sizes(titanic_run):
    assert [titanic_run["titanic-lenet"][part]["n"] for part in ("train", "test", "noisy")] == [455, 143, 143]


@pytest.mark.parametrize("name", ["titanic-lenet", "titanic-convnet"])
def test_titanic_network_learns(titanic_run, name):
    assert titanic_run[name]["test"]["accuracy"] > 0.7


def test_first_titanic_split_matches_the_stored_result(titanic_run):
    expected = results.load_result("titanic-splits", RESULTS)["each"]["mean_set_size"][0]
    assert titanic_run["titanic-splits"]["mean"]["mean_set_size"] == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize("name", ["titanic-convnet", "titanic-default"])
def test_forest_fires_experiment_evaluates_every_row(titanic_run, name):
    assert titanic_run["forest-fires"][name]["n"] == 12


def test_listing_names_every_experiment(capsys):
    assert main(["reproduce", "--list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(EXPERIMENTS)
