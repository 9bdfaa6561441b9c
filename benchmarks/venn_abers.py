"""Time Venn-Abers against venn-abers and online-cp: calibrate on n outputs, predict m, and assert equal results.

online-cp has no split mode and refits per example, so its isotonic routine is timed on a subset and scaled to m.
"""

import numpy as np
import venn_abers
from online_cp.venn import _isotonic_calibrate

from benchmarks.timing import measure_median_seconds, print_table
from ecpc_core.conformal.venn_abers import VennAbers

SIZES = {"lesson": (1_000, 10_000), "ten times": (10_000, 100_000)}
REFIT_COUNT = 5


def run_ecpc(outputs, outcomes, new):
    pair = VennAbers(outputs, outcomes).predict(new)
    return np.column_stack([pair.low, pair.high]), pair.merged()


def run_venn_abers(two_columns, outcomes, new_two_columns):
    calibrator = venn_abers.VennAbers()
    calibrator.fit(two_columns, outcomes)
    return calibrator.predict_proba(new_two_columns)[1]


def run_online_cp(outputs, outcomes, new):
    return [
        [_isotonic_calibrate(np.append(outputs, output), np.append(outcomes, y), len(outputs)) for y in (0, 1)]
        for output in new
    ]


def compare_timings(name, n, m):
    rng = np.random.default_rng(n)
    outputs, new = rng.random(n), rng.random(m)
    outcomes = (rng.random(n) < outputs**2).astype(int)
    data, subset = (outputs, outcomes, new), (outputs, outcomes, new[:REFIT_COUNT])
    as_columns = np.column_stack([1 - outputs, outputs]), outcomes, np.column_stack([1 - new, new])
    np.testing.assert_allclose(run_ecpc(*data)[0], run_venn_abers(*as_columns), atol=1e-12)
    np.testing.assert_allclose(run_ecpc(*subset)[0], run_online_cp(*subset), atol=1e-12)

    ecpc_seconds = measure_median_seconds(lambda: run_ecpc(*data), repeats=15)
    peer_seconds = [
        measure_median_seconds(lambda: run_venn_abers(*as_columns), repeats=15),
        measure_median_seconds(lambda: run_online_cp(*subset), repeats=3) * m / REFIT_COUNT,
    ]
    times = [f"{seconds * 1000:,.1f} ms" for seconds in (ecpc_seconds, *peer_seconds)]
    return [f"{name}: n = {n:,}, m = {m:,}", *times, f"{min(peer_seconds) / ecpc_seconds:.1f}x"]


if __name__ == "__main__":
    print_table(
        ["Venn-Abers", "ECPC", "venn-abers", "online-cp (scaled)", "Against the faster"],
        [compare_timings(name, *size) for name, size in SIZES.items()],
    )
