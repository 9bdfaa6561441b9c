"""Per-column encoders: feature extraction, novelty of unseen values, and detection of unusable columns.

Checkpoints store the dataclass fields: add new ones, but never change existing ones.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecpc_core.formatting import normalize_name
from ecpc_core.tables.formats.labels import factorize_texts
from ecpc_core.tables.formats.missing import MISSING_MARKERS, detect_missing

MAX_CATEGORIES = 200
# A checkpoint lists its categories, and a rarer one could identify a person.
MIN_CATEGORY_ROWS, MIN_CATEGORY_UNITS = 5, 3
RARE_VALUES_REASON = "holds only rare values"
END_COLUMN_COUNT = 20
QUANTILE_COUNT = 33
# A number is an outlier if it is about twice as far from the median as the nearest training values.
OUTLIER_DISTANCE = math.log(2)
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|no|nr|number))$|[a-z](Id|ID)$")

_MONTH_PATTERN = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE_PATTERN = (
    r"(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[ -]{_MONTH_PATTERN}[ -]\d\d(\d\d)?|{_MONTH_PATTERN} \d\d?,? \d{{4}})([ t,].*)?"
)
_DATE_WORDS = re.compile(
    r"\b(date|datetime|datum|fecha|day|time|timestamp|when|dob|born|birth(day|date)?|since|start|end|signup|expiry"
    r"|joined|created|updated|opened|closed|hired|registered|admitted|ordered)\b|date$| (at|on|dt)$"
)
_AMOUNT_WORDS = re.compile(r"salary|income|wage|pay|price|cost|amount|value|total|balance|zip|post|mile|km|[$€£¥]")
# From 1927 or 1973 to 2064: spreadsheet day numbers, YYYYMMDD, and Unix seconds and milliseconds.
_DATE_RANGES = ((10_000, 60_000), (19_270_101, 20_641_231), (1e8, 3e9), (1e11, 3e12))
_RECENT_DAYS = (40_179, 49_310)  # 2010 to 2034


def split_words(name: str) -> str:
    """Return a column name as lowercase words.

    >>> split_words("PatientID"), split_words("signup_date")
    ('patient id', 'signup date')
    """
    return re.sub(r"[\s_.-]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def select_candidate_columns(table: pd.DataFrame, is_named: Callable[[str], bool] = lambda _: False) -> list[str]:
    """Return the columns worth searching for identifiers or times: those at either end of a wide table, or named so."""
    ends = {*table.columns[:END_COLUMN_COUNT], *table.columns[-END_COLUMN_COUNT:]}
    return [name for name in table if name in ends or is_named(name)]


def is_numeric_date_column(name: str, values: np.ndarray) -> bool:
    """Return whether a numeric column holds dates. Dates are excluded, since every later row would be out of range.

    Either the name indicates a date and the range matches, or the values are many recent spreadsheet day numbers and
    the name does not indicate an amount.

    >>> days = np.arange(45_000, 45_400, 7)
    >>> [is_numeric_date_column(name, days) for name in ("SignupDate", "x", "salary")]
    [True, True, False]
    >>> is_numeric_date_column("day", days % 7)
    False
    """
    words, low, high = split_words(name), values.min(), values.max()
    if _AMOUNT_WORDS.search(words) and "date" not in words:
        return False
    if _DATE_WORDS.search(words):
        return any(first <= low and high <= last for first, last in _DATE_RANGES)
    are_recent = _RECENT_DAYS[0] <= low and high <= _RECENT_DAYS[1]
    return bool(are_recent and not (values % 1).any() and len(np.unique(values)) >= 20)


@dataclass(frozen=True)
class NumberColumn:
    """Encoder of a numeric column. ``seen`` alternates the lower and upper bounds of the training values' intervals."""

    name: str
    median: float
    spread: float
    mean: float
    deviation: float
    quantiles: list[float]
    ranks: list[float]
    seen: list[float]

    @classmethod
    def fit(cls, name: str, values: np.ndarray) -> NumberColumn:
        observed = np.sort(values[~np.isnan(values)])
        median = float(observed[len(observed) // 2])
        offsets = np.abs(observed - median)
        spread = float(np.median(offsets[offsets > 0])) if offsets.any() else abs(median) or 1.0
        # Clip, so that a single extreme training value does not dominate the mean and standard deviation.
        clipped = np.clip(observed, median - 30 * spread, median + 30 * spread)
        quantiles = np.unique(np.quantile(observed, np.linspace(0, 1, QUANTILE_COUNT), method="nearest"))
        lower, upper = observed.searchsorted(quantiles, "left"), observed.searchsorted(quantiles, "right")
        ranks = (lower + upper) / (2 * len(observed))
        gaps = np.flatnonzero(np.diff(np.arcsinh((observed - median) / spread)) > OUTLIER_DISTANCE)
        seen = np.sort(np.concatenate([observed[[0, -1]], observed[gaps], observed[gaps + 1]]))
        mean, deviation = float(clipped.mean()), float(clipped.std()) or spread
        return cls(name, median, spread, mean, deviation, quantiles.tolist(), ranks.tolist(), seen.tolist())

    def encode(self, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return (n, 3) standardized value, rank in [0, 1] and missing flag, and (n,) novelty (outlier from 1)."""
        values = cells.to_numpy()
        missing = np.isnan(values)
        values = np.where(missing, self.median, values)
        standardized = 3 * np.arcsinh((values - self.mean) / self.deviation / 3)  # linear near 0, logarithmic tails
        features = np.column_stack([standardized, np.interp(values, self.quantiles, self.ranks), missing])

        transformed, endpoints = (np.arcsinh((np.asarray(x) - self.median) / self.spread) for x in (values, self.seen))
        next_endpoint = endpoints.searchsorted(transformed)
        padded = np.concatenate([[-np.inf], endpoints, [np.inf]])
        distance = np.minimum(transformed - padded[next_endpoint], padded[next_endpoint + 1] - transformed)
        return features, np.where(next_endpoint % 2, 0, distance / OUTLIER_DISTANCE)


@dataclass(frozen=True)
class CategoryColumn:
    """Encoder of a categorical column, most frequent category first. If ``open_ended``, unseen ones are not novel."""

    name: str
    categories: list[str]
    open_ended: bool

    @classmethod
    def fit(cls, name: str, counts: pd.Series, is_common: pd.Series) -> CategoryColumn:
        # A rare category is not stored, so it is later indistinguishable from an unseen one.
        open_ended = counts[~is_common].sum() > max(1, counts.sum() / 100) or len(counts) > MAX_CATEGORIES
        return cls(name, counts[is_common].index[:MAX_CATEGORIES].tolist(), bool(open_ended))

    def encode(self, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return (n, categories + 1) one-hot flags, the last for missing, and (n,) novelty (1 if unseen)."""
        codes, spellings = factorize_texts(cells)
        index_by_key = dict.fromkeys(MISSING_MARKERS, len(self.categories))
        index_by_key |= {normalize_category(category): index for index, category in enumerate(self.categories)}
        flags = np.array([index_by_key.get(normalize_category(text), -1) for text in spellings], dtype=int)[codes]
        return flags[:, None] == np.arange(len(self.categories) + 1), (flags < 0) * float(not self.open_ended)


Column = NumberColumn | CategoryColumn


def fit_column(cells: pd.Series, units: np.ndarray | None = None) -> Column | str:
    """Fit an encoder to a float or text column with optional (n,) ``units``, or return why it is unusable."""
    name, observed = str(cells.name), cells.dropna()
    if observed.empty:
        return "is empty"
    if cells.dtype == float:
        if is_numeric_date_column(name, observed.to_numpy()):
            return "holds dates, written as numbers"
        is_unique_integer = len(observed) == len(cells) and observed.is_unique and (observed % 1 == 0).all()
        if is_unique_integer and (ID_NAME.search(name) or observed.max() - observed.min() < 2 * len(observed)):
            return "numbers the rows"
        return NumberColumn.fit(name, cells.to_numpy())

    counts = count_categories(cells)
    if counts[counts.index.str.fullmatch(DATE_PATTERN, case=False)].sum() > 0.9 * counts.sum():
        return "holds dates"
    if (counts == 1).sum() > counts.sum() / 2:
        return "holds names, codes or free text"
    is_common = counts >= MIN_CATEGORY_ROWS
    if units is not None:
        codes, spellings = factorize_texts(cells)
        keys = np.array([normalize_category(spelling) for spelling in spellings])[codes]
        unit_counts = pd.Series(units).groupby(keys).nunique()
        is_common &= unit_counts[counts.index.map(normalize_category)].to_numpy() >= MIN_CATEGORY_UNITS
    return CategoryColumn.fit(name, counts, is_common) if is_common.any() else RARE_VALUES_REASON


def get_missing_mask(cells: pd.Series) -> np.ndarray:
    """Return the (n,) missing-value mask of a float or text column."""
    if cells.dtype == float:
        return np.isnan(cells.to_numpy())
    codes, spellings = factorize_texts(cells)
    return detect_missing(spellings)[codes]


def count_categories(cells: pd.Series) -> pd.Series:
    """Count rows per category, in descending order, indexed by each category's most frequent spelling."""
    codes, spellings = factorize_texts(cells)
    keys = map(normalize_category, spellings)
    counts = pd.DataFrame({"key": keys, "spelling": spellings, "rows": np.bincount(codes)})
    counts = counts[~detect_missing(spellings)].sort_values(["rows", "spelling"], ascending=[False, True])
    merged = counts.groupby("key").agg({"spelling": "first", "rows": "sum"})
    return merged.set_index("spelling")["rows"].sort_values(ascending=False, kind="stable")


def normalize_category(spelling: str) -> str:
    """Return one key for equivalent spellings, such as "Male", "male" and "male.", or "2" and "2.0"."""
    return normalize_name(spelling).removesuffix(".0").removesuffix(".") or spelling
