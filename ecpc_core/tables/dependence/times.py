"""Detection of a time column along which neighbouring rows depend on each other."""

import itertools
import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecpc_core.formatting import quote_value
from ecpc_core.tables.columns import DATE_PATTERN, is_numeric_date_column, select_candidate_columns, split_words
from ecpc_core.tables.dependence.similarity import PairCorrelation, RowSimilarity
from ecpc_core.tables.formats.numbers import is_numeric, parse_numbers

MIN_TIME_COUNT = 8
MIN_PARSED_FRACTION = 0.9
SAMPLE_SIZE = 200
DISTANT_LAG_FRACTION = 0.05  # of the rows; a smooth trend changes little over it
MAX_DISTANCE_RATIO = 0.75  # squared distance between adjacent rows over that between distant rows

_TIME_NAME = re.compile(
    r"\b(time|timestamp|datetime|date|ts|epoch|step|timestep|tick|frame|cycle|seconds?|minutes?|hours?|day|week|month"
    r"|year|period|elapsed|zeit|datum|fecha)\b|^t$"
)
_EVENT_NAME = re.compile(r"(date|time|datetime|timestamp|date time|time stamp|ts|day|datum|fecha|zeit)( utc)?")
_BIRTH_NAME = re.compile(r"birth|\bdob\b|\bborn\b|geburt|naissance|nacimiento")
_CALENDAR_NAME = re.compile(r"\b(year|quarter|season|month|week|weekday|weekend|day|dow|hour|holiday|age|tenure)s?\b")
_CLOCK_PATTERN = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_DATE_FORMATS = (
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    "%d %m %y",
    "%m %d %y",
    "%d %b %Y",
    "%d %b %y",
    "%b %d %Y",
    "%d %B %Y",
    "%B %d %Y",
)
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %H %M %S", " %I:%M %p", " %I:%M:%S %p")


@dataclass(frozen=True, eq=False)
class TimeCandidate:
    """A ``column`` of (n,) ``times`` along which rows are related. If ``is_clear``, it needs no confirmation."""

    column: str
    times: np.ndarray
    is_clear: bool

    @property
    def basis(self) -> str:
        return f"column {quote_value(self.column)}"


def list_time_columns(cells: pd.DataFrame) -> list[str]:
    """Return the columns that hold dates or clock times, or numbers under the name of a time."""
    return [
        name
        for name in select_candidate_columns(cells, lambda name: bool(_TIME_NAME.search(split_words(name))))
        if _holds_dates(cells[name])
        or _holds_clock_times(cells[name])
        or (_TIME_NAME.search(split_words(name)) and _holds_numbers(cells[name]))
    ]


def parse_times(cells: pd.DataFrame, column: str) -> np.ndarray | None:
    """Return (n,) numbers that increase with time, or None if ``column`` holds neither dates nor numbers.

    A separate column of clock times is added to dates. A missing time is −∞, so that its row is never a test row.
    """
    values = cells[column]
    if _holds_numbers(values):
        numbers = values if values.dtype.kind in "iuf" else parse_numbers(values.astype("str").to_frame())[0][column]
        times = numbers.to_numpy(float, na_value=np.nan)
    elif _holds_clock_times(values):
        times = _parse_clock_times(values)
    else:
        times = _parse_dates(values)
        clocks = [name for name in cells if _holds_clock_times(cells[name])]
        if len(clocks) == 1 and not (times % 86_400 > 0).any():
            times = times + np.nan_to_num(_parse_clock_times(cells[clocks[0]]))
    return np.where(np.isnan(times), -np.inf, times) if np.isfinite(times).mean() >= MIN_PARSED_FRACTION else None


def find_time_candidates(cells: pd.DataFrame, columns: list[str], similarity: RowSimilarity) -> list[TimeCandidate]:
    """Return those of the time ``columns`` along which rows are related: the clear ones first, and dates first."""
    candidates = []
    for column in sorted(columns, key=lambda name: not _holds_dates(cells[name])):
        if _BIRTH_NAME.search(words := split_words(column)) or (times := parse_times(cells, column)) is None:
            continue
        if len(np.unique(times)) < MIN_TIME_COUNT:
            continue
        steps = np.diff(times[np.isfinite(times)])
        is_sorted = min((steps < 0).sum(), (steps > 0).sum()) <= 0.1 * np.count_nonzero(steps)
        is_date = _holds_dates(cells[column])
        if not (is_date or is_sorted or _EVENT_NAME.fullmatch(words)):
            continue  # a duration or a calendar feature
        monotone = [name for name in similarity.find_monotone_columns(times) if name not in columns]
        ignored = (
            *columns,
            *monotone,
            *(name for name in cells if _CALENDAR_NAME.search(split_words(name))),
        )
        # A date that determines a feature, such as a customer's tenure, is an attribute of the row.
        is_log = is_date and bool((is_sorted and not monotone) or _EVENT_NAME.fullmatch(words))
        verdicts = [_assess_order(order, similarity, ignored, is_log) for order in _list_orders(cells, times)]
        if any(verdict is not None for verdict in verdicts):
            candidates.append(TimeCandidate(column, times, any(verdicts)))
    return sorted(candidates, key=lambda candidate: not candidate.is_clear)


def are_adjacent_rows_related(similarity: RowSimilarity) -> bool:
    """Return whether most features vary smoothly down the file, although it is sorted by none of them."""
    order = np.arange(len(similarity.labels))
    adjacent, distant = _correlate_lags(order, min(25, math.ceil(DISTANT_LAG_FRACTION * len(order))), similarity, ())
    is_local = _is_local(adjacent.features, distant.features, max(adjacent.noise, 1.0))
    return bool(len(is_local) >= 3 and is_local.mean() > 0.5) and not similarity.is_sorted_by_column()


def _assess_order(order: np.ndarray, similarity: RowSimilarity, ignored: tuple[str, ...], is_log: bool) -> bool | None:
    """Return True if rows clearly depend on their neighbours in ``order``, False if they may, and None otherwise."""
    adjacent, distant = _correlate_lags(order, math.ceil(DISTANT_LAG_FRACTION * len(order)), similarity, ignored)
    labels = similarity.labels[order]
    is_sorted_by_class = np.count_nonzero(np.diff(labels)) < len(np.unique(labels))
    is_label_related = not is_sorted_by_class and adjacent.reaches(adjacent.label, 0.2)
    is_related = adjacent.features >= max(0.2, adjacent.noise)
    is_local = is_related & _is_local(adjacent.features, distant.features, adjacent.noise)
    is_label_local = (
        is_label_related and _is_local(pd.Series([adjacent.label]), pd.Series([distant.label]), adjacent.noise).all()
    )
    if is_label_local or 3 * is_local.sum() >= max(len(is_local), 1):
        return True
    # A trend without local dependence may be drift, or a date that is an attribute of independent rows.
    return (
        False
        if is_log and (is_label_related or is_local.any() or 2 * is_related.sum() >= max(len(is_related), 1))
        else None
    )


def _correlate_lags(
    order: np.ndarray, lag: int, similarity: RowSimilarity, ignored: tuple[str, ...]
) -> tuple[PairCorrelation, PairCorrelation]:
    adjacent, distant = (similarity.correlate_pairs(order[:-step], order[step:], ignored) for step in (1, lag))
    return adjacent, distant


def _is_local(adjacent: pd.Series, distant: pd.Series, noise: float) -> pd.Series:
    """Return, by column, whether adjacent rows are significantly closer than distant ones."""
    return 1 - adjacent < min(MAX_DISTANCE_RATIO, math.exp(-noise)) * (1 - distant.reindex(adjacent.index))


def _list_orders(cells: pd.DataFrame, times: np.ndarray) -> list[np.ndarray]:
    """Return the time order with ties shuffled, and the order within each series if several are interleaved."""
    order = np.random.default_rng(0).permutation(len(times))
    order = order[times[order].argsort(kind="stable")]
    time_codes, distinct_times = pd.factorize(times)
    if len(distinct_times) > len(times) / 1.5:
        return [order]
    series = (pd.factorize(cells[name], use_na_sentinel=False)[0] for name in cells.columns[:8])
    keys = (codes for codes in series if codes.max() < 2 * len(times) / len(distinct_times))
    return [order] + [
        order[codes[order].argsort(kind="stable")]
        for codes in keys
        if len(pd.unique(codes * len(distinct_times) + time_codes)) > 0.95 * len(times)
    ]


def _sample_cells(cells: pd.Series) -> pd.Series:
    return cells.iloc[:: len(cells) // SAMPLE_SIZE + 1].dropna()


def _matches_pattern(cells: pd.Series, pattern: str) -> bool:
    if cells.dtype.kind in "iufb" or (sample := _sample_cells(cells)).empty:
        return False
    return bool(sample.astype("str").str.fullmatch(pattern, case=False).mean() >= MIN_PARSED_FRACTION)


def _holds_clock_times(cells: pd.Series) -> bool:
    return _matches_pattern(cells, _CLOCK_PATTERN)


def _holds_numbers(cells: pd.Series) -> bool:
    if cells.dtype.kind in "iuf":
        return True
    return not _matches_pattern(cells, DATE_PATTERN) and is_numeric(_sample_cells(cells).astype("str"))


def _holds_dates(cells: pd.Series) -> bool:
    if cells.dtype.kind == "M" or _matches_pattern(cells, rf"{DATE_PATTERN}|(19|20)\d\d-[01]\d"):
        return True
    numbers = pd.to_numeric(_sample_cells(cells), errors="coerce").to_numpy(float, na_value=np.nan)
    return bool(len(numbers) and np.isfinite(numbers).all() and is_numeric_date_column(str(cells.name), numbers))


def _parse_clock_times(cells: pd.Series) -> np.ndarray:
    texts = cells.astype("str").str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
    return pd.to_timedelta(texts, errors="coerce").dt.total_seconds().to_numpy()


def _parse_dates(cells: pd.Series) -> np.ndarray:
    """Return (n,) Unix times, or NaN. Of day-first and month-first, the reading with the smaller steps wins."""

    def parse_texts(texts: pd.Series, date_format: str) -> np.ndarray:
        if date_format != "ISO8601":
            texts = texts.str.replace(r"[-./, ]+", " ", regex=True)
        dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
        return (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy()

    def rank_format(date_format: str) -> tuple[int, float]:
        times = parse_texts(sample, date_format)
        return int(np.isnan(times).sum()), float(np.nansum(np.abs(np.diff(times))))

    texts = cells.astype("str")
    sample = _sample_cells(texts)
    if not rank_format("ISO8601")[0]:
        return parse_texts(texts, "ISO8601")
    formats = ["ISO8601", *map("".join, itertools.product(_DATE_FORMATS, _CLOCK_FORMATS))]
    return parse_texts(texts, min(formats, key=rank_format))
