"""Detection of duplicated rows, as opposed to independent rows that are equal by chance.

A test row that duplicates a training row inflates the metrics and invalidates the calibration, so duplicates are
removed. Equal rows in a table of a few categories are independent and are kept, to preserve their frequencies.
"""

import numpy as np
import pandas as pd

from ecpc_core.tables.columns import ID_NAME

# Upper bounds on a row's expected number of chance matches.
UNIQUE_THRESHOLD, RARE_THRESHOLD, UNCOMMON_THRESHOLD = 1e-8, 0.01, 1.0
MAX_ISOLATED_DUPLICATE_RATE = 0.1  # if more of the rare rows recur, the whole table was duplicated
MAX_LABEL_CONFLICT_RATE = 0.1  # if more of the recurring rare rows differ in label, they are independent
MAX_MEAN_REPEATS = 50  # above this, the table consists of a few row types and is not deduplicated
MIN_NEIGHBOUR_CONFLICT_RATE = 0.1  # below this, the features determine the label, and equal labels prove nothing
SAMPLE_SIZE, MAX_REFERENCE_ROWS, MAX_COMPARED_COLUMNS, NEIGHBOUR_COUNT = 300, 5000, 64, 10


def find_original_rows(features: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """Return the (n,) mask of rows to keep. A duplicate repeats an earlier row and its label beyond chance.

    >>> rng = np.random.default_rng(0)
    >>> measured, ticked = pd.DataFrame(rng.random((60, 3))), pd.DataFrame(rng.integers(2, size=(60, 3)))
    >>> [int(find_original_rows(pd.concat([table] * 3), np.zeros(180, int)).sum()) for table in (measured, ticked)]
    [60, 180]
    """
    keep_all = np.ones(len(labels), bool)
    row_codes = np.zeros(len(labels), np.intp)
    for _, cells in features.items():
        row_codes = _combine_codes(row_codes, pd.factorize(cells, use_na_sentinel=False)[0])
        if row_codes.max() + 1 == len(labels):
            return keep_all
    _, first_indices, repeats = np.unique(row_codes, return_index=True, return_counts=True)
    if len(labels) > MAX_MEAN_REPEATS * len(first_indices):
        return keep_all

    expected = _estimate_chance_matches(features.iloc[first_indices])
    labelled_codes = _combine_codes(row_codes, labels)
    has_label_conflict = np.bincount(row_codes[np.unique(labelled_codes, return_index=True)[1]]) > 1
    rare = expected < RARE_THRESHOLD
    if _are_uncommon_rows_copied(
        features.iloc[first_indices], labels[first_indices], repeats, expected, has_label_conflict
    ):
        rare = expected < UNCOMMON_THRESHOLD
    recurring = rare & (repeats > 1)
    if not recurring.any() or has_label_conflict[recurring].mean() > MAX_LABEL_CONFLICT_RATE:
        return keep_all

    occurrence = pd.Series(labelled_codes).groupby(labelled_codes).cumcount().to_numpy()
    if recurring.sum() <= MAX_ISOLATED_DUPLICATE_RATE * rare.sum():
        return (occurrence == 0) | (expected >= UNIQUE_THRESHOLD)[row_codes]
    # Common rows were duplicated as often as rare ones, so subsample them by that factor.
    stride = round(repeats[rare].mean())
    return np.where((expected < UNCOMMON_THRESHOLD)[row_codes], occurrence == 0, occurrence % stride == 0)


def _are_uncommon_rows_copied(
    distinct_rows: pd.DataFrame,
    labels: np.ndarray,
    repeats: np.ndarray,
    expected: np.ndarray,
    has_label_conflict: np.ndarray,
) -> bool:
    """Detect copies among rows that can also match by chance, such as the answers to a short survey.

    Correlated columns make rows recur too, but those rows lie in dense regions, and their labels agree no more than
    those of nearly equal rows.
    """
    uncommon = np.flatnonzero(expected < UNCOMMON_THRESHOLD)
    recurring, single = uncommon[repeats[uncommon] > 1], uncommon[repeats[uncommon] == 1]
    if (
        len(recurring)
        < 20 + MAX_ISOLATED_DUPLICATE_RATE * len(uncommon) + 1.5 * (1 - np.exp(-expected[uncommon])).sum()
    ):
        return False
    cells = distinct_rows.iloc[:, :MAX_COMPARED_COLUMNS]
    codes = np.array([pd.factorize(column, use_na_sentinel=False)[0] for _, column in cells.items()])
    rng = np.random.default_rng(0)
    reference = rng.permutation(len(labels))[:MAX_REFERENCE_ROWS]

    def compare_neighbours(rows: np.ndarray) -> tuple[np.ndarray, float]:
        rows = rng.permutation(rows)[:SAMPLE_SIZE]
        distances = np.zeros((len(rows), len(reference)))
        for column in codes:
            distances += column[rows, None] != column[reference]
        distances[rows[:, None] == reference] = np.inf
        conflict_rate = float(np.mean(labels[rows] != labels[reference[distances.argmin(axis=1)]]))
        return np.sort(distances, axis=1)[:, :NEIGHBOUR_COUNT].mean(axis=1), conflict_rate

    if len(single) < 0.1 * len(uncommon) and 3 * np.var(repeats[uncommon]) < np.mean(repeats[uncommon]):
        return True  # independent sampling gives counts whose variance is at least about their mean
    distances, neighbour_conflict_rate = compare_neighbours(recurring)
    if neighbour_conflict_rate < max(MIN_NEIGHBOUR_CONFLICT_RATE, 4 * has_label_conflict[recurring].mean()):
        return False
    if len(single) < 0.1 * len(uncommon):
        return True
    single_distances = compare_neighbours(single)[0]
    return bool(single_distances.mean() - distances.mean() < 0.4 * single_distances.std())


def _combine_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.factorize(first * (second.max() + 1) + second)[0]


def _estimate_chance_matches(distinct_rows: pd.DataFrame) -> np.ndarray:
    """Estimate each distinct row's number of chance matches among as many rows, assuming independent columns."""
    row_count, log_probability = len(distinct_rows), np.zeros(len(distinct_rows))
    for name, cells in distinct_rows.items():
        codes = pd.factorize(cells, use_na_sentinel=False)[0]
        counts = np.bincount(codes)
        # Estimate the probability of a singleton value from the column's rate of exact and near collisions.
        pairs = (counts * (counts - 1)).sum() + 2
        if cells.dtype == float and not ID_NAME.search(str(name)):
            steps = np.diff(np.unique(cells.dropna()))
            pairs += np.count_nonzero(steps < 1.01 * steps.min(initial=np.inf))
        probabilities = np.where(counts > 1, counts / row_count, min(1 / row_count, pairs / row_count**2))
        log_probability += np.log(probabilities)[codes]
    return row_count * np.exp(log_probability)
