"""``ecpc reproduce``: run the paper's experiments whose stored results are missing or stale."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ecpc_core.errors import InputError
from ecpc_core.experiments import results
from ecpc_core.experiments.registry import EXPERIMENTS, RunContext
from ecpc_core.io.atomic import check_writable
from ecpc_core.locations import RESULTS

if TYPE_CHECKING:
    import pandas as pd

EXAMPLES = """examples:
  ecpc reproduce --list                  list the experiments and their status
  ecpc reproduce                         run what is missing, stale or interrupted
  ecpc reproduce --redo titanic-lenet    run one experiment again
  ecpc reproduce --out mine              run everything, without replacing the bundled results

A result is replaced only when its experiment has finished. After an interruption, repeat the command to resume."""

FOREST_FIRES_HINT = (
    "needs the Forest Fires dataset, which is not bundled: add --forest-fires FILE or --download-forest-fires"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = EXAMPLES, argparse.RawDescriptionHelpFormatter
    parser.add_argument("names", nargs="*", metavar="EXPERIMENT", help="only these experiments (default: all)")
    parser.add_argument("--redo", action="store_true", help="run them even if their results are up to date")
    parser.add_argument(
        "--list", action="store_true", help="list the experiments and their status, without running any"
    )
    parser.add_argument(
        "--out", type=Path, default=RESULTS, metavar="DIR", help="the output directory (default: the app's results)"
    )
    source_group = parser.add_mutually_exclusive_group()
    source_group.add_argument("--forest-fires", type=Path, metavar="FILE", help="the UCI Forest Fires table, as CSV")
    source_group.add_argument("--download-forest-fires", action="store_true", help="fetch that table from UCI")


def run_command(arguments: argparse.Namespace) -> None:
    directory = arguments.out
    if unknown := [name for name in arguments.names if name not in EXPERIMENTS]:
        raise InputError(f"There is no experiment {unknown[0]!r}; choose from {', '.join(EXPERIMENTS)}.")
    names = [name for name in EXPERIMENTS if name in arguments.names or not arguments.names]
    if arguments.list:
        for name in names:
            print(f"{name:<23}{results.get_result_state(name, directory):<13}{EXPERIMENTS[name].summary}")
        return

    def needs_run(name: str) -> bool:
        return arguments.redo or results.get_result_state(name, directory) != results.CURRENT

    forest_fires_table = _load_forest_fires(arguments)
    skipped = [
        name for name in names if EXPERIMENTS[name].needs_fires and forest_fires_table is None and needs_run(name)
    ]
    if skipped and arguments.names:
        raise InputError(f"{skipped[0]} {FOREST_FIRES_HINT}.")
    runnable = [name for name in names if name not in skipped and needs_run(name)]
    if runnable:
        check_writable(directory)
        directory.mkdir(parents=True, exist_ok=True)
    if arguments.redo:
        results.mark_for_redo(runnable, directory)
    pending = [name for name in runnable if results.get_result_state(name, directory) != results.CURRENT]
    for number, name in enumerate(pending, 1):
        _run_experiment(name, f"[{number}/{len(pending)}] {name}", forest_fires_table, directory)

    current_count = sum(results.get_result_state(name, directory) == results.CURRENT for name in names)
    print(f"Ran {len(pending)}. {current_count} of {len(names)} results are up to date in {directory}.")
    for name in skipped:
        print(f"Skipped {name} ({results.get_result_state(name, directory)}). It {FOREST_FIRES_HINT}.")
    if not pending and not skipped:
        print("Add --redo to run them again.")


def _load_forest_fires(arguments: argparse.Namespace) -> pd.DataFrame | None:
    if not (arguments.forest_fires or arguments.download_forest_fires):
        return None
    from ecpc_core.experiments import titanic_data

    return (
        titanic_data.read_forest_fires(arguments.forest_fires)
        if arguments.forest_fires
        else titanic_data.download_forest_fires()
    )


def _run_experiment(name: str, title: str, forest_fires_table: pd.DataFrame | None, directory: Path) -> None:
    from tqdm import tqdm

    experiment, digest = EXPERIMENTS[name], results.compute_fingerprint(name)
    bar_format = "{desc:<31}{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    seconds_between_updates = 0.1 if sys.stderr.isatty() else 10
    with tqdm(total=1000, desc=title, bar_format=bar_format, mininterval=seconds_between_updates) as bar:

        def report_progress(_status: str, fraction: float) -> None:
            bar.update(round(fraction * bar.total) - bar.n)

        results.save_result(
            name,
            experiment.run(RunContext(experiment.checkpoint, report_progress, forest_fires_table)),
            digest,
            directory,
        )
        report_progress("Done", 1)
