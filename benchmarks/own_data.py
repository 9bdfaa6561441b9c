"""Benchmark calibration from a predictions file: python -m benchmarks.own_data

Times the library and the command against pandas with MAPIE, then measures a workbook and a million-row CSV file.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import psutil

from benchmarks.bare_script import ALPHA, CLASSES, compute_coverage
from benchmarks.timing import measure_median_seconds, print_table
from ecpc_core.predictions.calibration import calibrate_predictions
from ecpc_core.tables.writing import write_csv

PEER_SCRIPT = "import sys; from benchmarks.bare_script import compute_coverage; print(compute_coverage(sys.argv[1]))"


def generate_predictions(row_count):
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.full(len(CLASSES), 0.3), row_count)
    labels = (probabilities.cumsum(axis=1)[:, :-1] < rng.random((row_count, 1))).sum(axis=1)
    return pd.DataFrame(probabilities, columns=CLASSES).assign(label=pd.Categorical.from_codes(labels, CLASSES))


def benchmark_library(table, path):
    formats = {
        "17 digits": (table, {}),
        "4 decimals": (table.round(4), {}),
        "4 decimals, semicolons and decimal commas": (table.round(4), {"sep": ";", "decimal": ","}),
    }
    for name, (rounded_table, options) in formats.items():
        rounded_table.to_csv(path, index=False, **options)
        peer_seconds = measure_median_seconds(lambda options=options: compute_coverage(path, **options), repeats=9)
        ecpc_seconds = measure_median_seconds(lambda: calibrate_predictions(path, "label").measure(ALPHA), repeats=9)
        yield [
            f"Library, {name}",
            f"{1000 * ecpc_seconds:.0f} ms",
            f"{1000 * peer_seconds:.0f} ms",
            f"{peer_seconds / ecpc_seconds:.1f}x",
        ]


def benchmark_command(table, path):
    table.to_csv(path, index=False)
    peer_seconds = measure_median_seconds(lambda: measure_process("-c", PEER_SCRIPT, path), repeats=3)
    ecpc_seconds = measure_median_seconds(lambda: measure_process("-m", "ecpc_cli", "calibrate", path), repeats=3)
    return [
        "Command against script, start-up included",
        f"{ecpc_seconds:.2f} s",
        f"{peer_seconds:.2f} s",
        f"{peer_seconds / ecpc_seconds:.1f}x",
    ]


def save_workbook(table, path):
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in [list(table), *table.itertuples(index=False)]:
        sheet.append(row)
    workbook.save(path)


def measure_process(*arguments):
    """Run Python with ``arguments``. Return the formatted wall time and peak memory, sampled every 5 ms."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"Python exited with status {process.returncode} for arguments {arguments}.")
    return f"{time.perf_counter() - start:.1f} s", f"{peak / 1e9:.2f} GB"


def main():
    with tempfile.TemporaryDirectory() as directory:
        path, workbook, model_path, sets, report = (
            Path(directory, name) for name in ("p.csv", "p.xlsx", "kept", "s.csv", "r.html")
        )
        table = generate_predictions(100_000)
        header = ["100,000 rows x 10 classes, file to result", "ECPC", "pandas and MAPIE", "Speed-up"]
        print_table(header, [*benchmark_library(table, path), benchmark_command(table, path)])

        save_workbook(table, workbook)
        with path.open("wb") as file:
            write_csv(generate_predictions(1_000_000), file)
        commands = {
            "`ecpc calibrate --save`, .xlsx of 100,000 rows": ["calibrate", workbook, "--save", model_path],
            "with `--out sets.xlsx` instead": ["calibrate", workbook, "--out", sets.with_suffix(".xlsx")],
            "`ecpc calibrate`, 1,000,000 rows": ["calibrate", path],
            "with `--out` and `--report`": ["calibrate", path, "--out", sets, "--report", report, "--costs", 100, 5],
            "`ecpc predict --out`, 1,000,000 labelled rows": ["predict", path, "--model", model_path, "--out", sets],
        }
        rows = ([name, *measure_process("-m", "ecpc_cli", *arguments)] for name, arguments in commands.items())
        print_table(["10 classes, 17 digits", "Time", "Peak memory"], rows)


if __name__ == "__main__":
    main()
