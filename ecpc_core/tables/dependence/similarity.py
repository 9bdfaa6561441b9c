"""How much more alike the rows of chosen pairs are than random rows of the same classes."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

MAX_COLUMNS, MAX_PAIRS, SAMPLE_SIZE = 24, 3000, 2000
MIN_VARYING_COUNT = 10  # values that differ from the mode; with fewer, one coincidence looks significant
MIN_Z_SCORE = 5.0  # high, because every column is tested against every candidate


@dataclass(frozen=True)
class PairCorrelation:
    """Correlations within pairs of rows: 0 for unrelated rows, and 1 for equal ones.

    Attributes:
        features: Correlation by column name, given the classes, so that a table sorted by class scores 0.
        label: Cohen's kappa of the labels.
        noise: The largest correlation that chance explains at this number of pairs.
    """

    features: pd.Series
    label: float
    noise: float

    @property
    def typical(self) -> float:
        """The lower median of ``features``, so that one related column does not count."""
        return float(self.features.quantile(0.5, interpolation="lower")) if len(self.features) else 0.0

    def reaches(self, correlation: float, minimum: float) -> bool:
        """Return whether ``correlation`` is significant and at least ``minimum``."""
        return correlation >= max(minimum, self.noise)


class RowSimilarity:
    """Compares rows by the ranks of float columns and the equality of other columns. Results are deterministic.

    Args:
        features: (n, d) float and text columns. At most ``MAX_COLUMNS`` of them are compared.
        labels: (n,) class indices.
    """

    def __init__(self, features: pd.DataFrame, labels: np.ndarray) -> None:
        self.labels = labels
        self._sample = np.random.default_rng(0).choice(len(labels), min(len(labels), SAMPLE_SIZE), replace=False)
        self._values: dict[str, np.ndarray] = {}
        self._quantiles: dict[str, np.ndarray] = {}
        for name in sorted(features)[:: math.ceil(features.shape[1] / MAX_COLUMNS) or 1]:
            cells = features[name]
            counts = cells.iloc[self._sample].value_counts(dropna=False)
            if counts.iloc[1:].sum() < MIN_VARYING_COUNT:
                continue
            if cells.dtype == float:
                self._values[name] = cells.to_numpy()
                self._quantiles[name] = np.sort(self._values[name][self._sample])
            elif len(counts) <= len(self._sample) / 2:
                self._values[name] = pd.factorize(cells)[0]
        self._class_counts, self._rows_by_class = np.bincount(labels), labels.argsort(kind="stable")

    def correlate_pairs(self, first: np.ndarray, second: np.ndarray, ignored: tuple[str, ...] = ()) -> PairCorrelation:
        """Correlate the rows at the (m,) indices ``first`` and ``second``, without the ``ignored`` columns."""
        if not len(first):
            return PairCorrelation(pd.Series(dtype=float), 0.0, math.inf)
        rng = np.random.default_rng(0)
        chosen = rng.choice(len(first), min(len(first), MAX_PAIRS), replace=False)
        first, second = first[chosen], second[chosen]
        starts, counts = (self._class_counts.cumsum() - self._class_counts), self._class_counts[self.labels[second]]
        unrelated = self._rows_by_class[starts[self.labels[second]] + rng.integers(counts, size=(3, len(second)))]
        features = {
            name: 1 - self._compute_distance(name, first, second) / baseline
            for name in self._values
            if name not in ignored and (baseline := self._compute_distance(name, first, unrelated)) > 0
        }
        mismatch_rate = float(np.mean(1 - self._class_counts[self.labels[first]] / len(self.labels)))
        label = 0.0
        if mismatch_rate * len(first) >= MIN_VARYING_COUNT:
            label = 1 - float(np.mean(self.labels[first] != self.labels[second])) / mismatch_rate
        return PairCorrelation(pd.Series(features, dtype=float), label, MIN_Z_SCORE / math.sqrt(len(first)))

    def find_monotone_columns(self, key: np.ndarray) -> tuple[str, ...]:
        """Return the numeric columns that nearly determine the order of the (n,) ``key``, as an age does a date's."""
        columns = pd.DataFrame({name: self._values[name][self._sample] for name in self._quantiles}).rank()
        correlations = columns.loc[:, columns.nunique() > 1].corrwith(pd.Series(key[self._sample]).rank())
        return tuple(correlations.index[correlations.abs() > 0.97])

    def is_sorted_by_column(self) -> bool:
        """Return whether the rows are grouped by a category, or sorted by a number overall or within long runs."""
        categories = (codes for name, codes in self._values.items() if name not in self._quantiles)
        if any(np.count_nonzero(np.diff(codes)) < np.ptp(codes) + len(self._class_counts) for codes in categories):
            return True
        steps = (np.diff(self._values[name][:SAMPLE_SIZE]) for name in self._quantiles)
        counts = (sorted([(step > 0).sum(), (step < 0).sum()]) for step in steps)
        return any(more >= MIN_VARYING_COUNT and more > 4 * fewer for fewer, more in counts)

    def _compute_distance(self, name: str, first: np.ndarray, second: np.ndarray) -> float:
        values = self._values[name]
        if (quantiles := self._quantiles.get(name)) is None:
            return float(np.mean(values[first] != values[second]))
        return float(np.mean((quantiles.searchsorted(values[first]) - quantiles.searchsorted(values[second])) ** 2))
