"""Coverage on new units after training on simulated dependent tables, and false alarms on independent tables.

Run with ``python -m benchmarks.dependent_data [--count 50]``. Data set i of every kind has seed i.
"""

import argparse
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from ecpc_core import answer_rows
from ecpc_core.tables.dependence.detection import SplitError
from ecpc_core.tables.training import DEFAULT_ALPHA, TrainingPlan
from tests.support.dependent_tables import DEPENDENT_TABLES, INDEPENDENT_TABLES, make_independent, oversample_with_smote

type TableFactory = Callable[[np.random.Generator], pd.DataFrame]


def measure_new_rows(table: pd.DataFrame, new_rows: pd.DataFrame, seed: int) -> list[float]:
    """Return the reported coverage, and the coverage and mean set size on ``new_rows``."""
    model = TrainingPlan.from_source(table, "y", seed).train()
    measurement = answer_rows(model, new_rows).measure(DEFAULT_ALPHA)
    assert measurement is not None
    return [
        model.test_profile.get_metrics(DEFAULT_ALPHA).coverage or 0,
        measurement.coverage,
        measurement.mean_set_size,
    ]


def classify_split(table: pd.DataFrame) -> str:
    try:
        plan = TrainingPlan.from_source(table, "y")
    except SplitError:
        return "asked"
    if not plan.dependence.is_independent or plan.duplicate_count:
        return "not claimed" if plan.dependence.leakage else "split otherwise"
    return "not claimed" if plan.dependence.leakage else "random"


def count_splits(make_table: TableFactory, count: int) -> Counter[str]:
    return Counter(classify_split(make_table(np.random.default_rng(seed))) for seed in range(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50, help="data sets of each kind")
    count = parser.parse_args().count
    totals: Counter[str] = Counter()
    for name, make_table in INDEPENDENT_TABLES.items():
        totals += (outcomes := count_splits(make_table, count))
        print(f"{name:30}{dict(outcomes)}", flush=True)
    print(f"Independent tables not split at random with a guarantee: {1 - totals['random'] / totals.total():.1%}")
    print(f"{'SMOTE':30}{dict(count_splits(lambda rng: oversample_with_smote(make_independent(rng), rng), count))}")
    print(f"\n{f'α = {DEFAULT_ALPHA}':16}{'reported':>10}{'new rows':>10}{'std. error':>12}{'set size':>10}")
    for name, make_tables in DEPENDENT_TABLES.items():
        results = np.array([measure_new_rows(*make_tables(np.random.default_rng(seed)), seed) for seed in range(count)])
        (reported, coverage, size), error = results.mean(axis=0), results[:, 1].std() / count**0.5
        print(f"{name:16}{reported:10.1%}{coverage:10.1%}{error:12.1%}{size:10.2f}", flush=True)


if __name__ == "__main__":
    main()
