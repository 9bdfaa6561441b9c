"""Stored results, and their comparison with the paper. Each is a JSON file with a fingerprint of its dependencies."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ecpc_core.errors import CheckpointError, InputError
from ecpc_core.experiments import printed
from ecpc_core.experiments.registry import EXPERIMENTS, Experiment
from ecpc_core.io.atomic import write_atomic
from ecpc_core.locations import CHECKPOINTS, RESULTS

CURRENT, MISSING, DAMAGED, STALE, INTERRUPTED = "up to date", "missing", "damaged", "stale", "interrupted"


def load_result(name: str, directory: Path = RESULTS) -> dict[str, Any]:
    """Load an experiment's stored metrics. Raise ``InputError`` if the file is missing or damaged."""
    try:
        return _read_result(name, directory)["figures"]
    except (OSError, ValueError) as error:
        raise InputError(f"The result of {name} is missing or damaged. Run: ecpc reproduce {name}") from error


def load_metrics(name: str, data: str) -> dict[str, Any]:
    """Load a model's bundled metrics for ``data``: "train", "test", "noisy" or "foreign" (out-of-distribution)."""
    if name.startswith("titanic") and data == "foreign":
        return load_result("forest-fires")[name]
    return load_result(name)[data]


def normalize_histogram(counts: list[int]) -> tuple[list[float], list[float]]:
    """Return the bin centres of a stored histogram over [0, 1], and the fraction of examples in each bin."""
    return [(index + 0.5) / len(counts) for index in range(len(counts))], [count / sum(counts) for count in counts]


def save_result(name: str, metrics: dict[str, Any], digest: str, directory: Path) -> None:
    """Replace a result atomically. ``digest`` is the fingerprint computed before the experiment ran."""
    content = json.dumps({"fingerprint": digest, "figures": metrics}, separators=(",", ":"), allow_nan=False)
    write_atomic(directory / f"{name}.json", f"{content}\n".encode())
    _get_redo_marker(name, directory).unlink(missing_ok=True)


def get_result_state(name: str, directory: Path = RESULTS) -> str:
    """Return ``CURRENT``, or the reason why the experiment must run."""
    try:
        stored = _read_result(name, directory)
    except FileNotFoundError, NotADirectoryError:
        return MISSING
    except ValueError:
        return DAMAGED
    if stored["fingerprint"] != compute_fingerprint(name):
        return STALE
    return INTERRUPTED if _get_redo_marker(name, directory).exists() else CURRENT


def mark_for_redo(names: list[str], directory: Path) -> None:
    """Mark experiments for rerun without deleting their results. Repeating an unfinished request resumes it."""
    request = " ".join(names)
    markers = [_get_redo_marker(name, directory) for name in names]
    if not any(marker.exists() and marker.read_text() == request for marker in markers):
        for marker in markers:
            marker.write_text(request)


def compute_fingerprint(name: str) -> str:
    """Hash an experiment's settings and its checkpoint's manifest, which covers the weights and the score."""
    experiment = EXPERIMENTS[name]
    try:
        # Read as text, so that line endings do not affect the digest.
        manifest = experiment.checkpoint and (CHECKPOINTS / experiment.checkpoint / "manifest.json").read_text("utf-8")
    except (OSError, ValueError) as error:
        raise CheckpointError(f"Checkpoint {experiment.checkpoint}: manifest.json is missing or unreadable.") from error
    return hashlib.sha256(json.dumps([manifest, _get_settings(experiment)], sort_keys=True).encode()).hexdigest()


_get_settings = cache(Experiment.get_settings)


def _read_result(name: str, directory: Path) -> dict[str, Any]:
    return _parse_result((directory / f"{name}.json").read_bytes())


@lru_cache(maxsize=len(EXPERIMENTS))
def _parse_result(content: bytes) -> dict[str, Any]:
    stored = json.loads(content)
    if not isinstance(stored, dict) or stored.keys() != {"fingerprint", "figures"}:
        raise ValueError('content must be a JSON object with exactly the keys "fingerprint" and "figures".')
    return stored


def _get_redo_marker(name: str, directory: Path) -> Path:
    return directory / f".{name}.redo"


ECPC_EXPERIMENT = "mnist-lenet"
# The rows of Table III by which the paper ranks all four methods: 1 if higher is better, −1 if lower is.
METRIC_SIGNS = {
    ("accuracy", "test"): 1,
    ("brier", "test"): -1,
    ("entropy", "test"): -1,
    ("entropy", "noisy"): 1,
    ("entropy", "foreign"): 1,
}


@dataclass(frozen=True)
class Reversal:
    baseline: str
    metric: str
    data: str
    baseline_wins: bool  # in the reproduction; the paper has the opposite order


def find_reversals() -> list[Reversal]:
    """Return the comparisons of ECPC with a baseline in which the reproduction reverses the order of Table III."""
    reversals = []
    for (metric, data), sign in METRIC_SIGNS.items():
        for baseline in printed.TABLE_III_COLUMNS[:-1]:
            models = baseline, ECPC_EXPERIMENT
            printed_baseline, printed_ecpc = (_get_table_iii_value(model, metric, data) for model in models)
            difference = load_metrics(baseline, data)[metric] - load_metrics(ECPC_EXPERIMENT, data)[metric]
            if (printed_baseline - printed_ecpc) * difference < 0:
                reversals.append(Reversal(baseline, metric, data, sign * difference > 0))
    return reversals


def _get_table_iii_value(model: str, metric: str, data: str) -> float:
    """Return a cell of Table III. Conformal methods have no accuracy there, so use coverage, as the paper does."""
    column = printed.TABLE_III_COLUMNS.index(model)
    return float(printed.TABLE_III[metric, data][column] or printed.TABLE_III["coverage", "test"][column] or "nan")
