"""The decision on how a table's rows are split, shared by training and by the calibration of predictions."""

from argparse import Namespace
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.models.spec import ModelSpec
from ecpc_core.models.splitting import Dependence
from ecpc_core.tables.dependence.leakage import find_leakage
from ecpc_core.tables.dependence.similarity import RowSimilarity
from ecpc_core.tables.dependence.times import (
    TimeCandidate,
    are_adjacent_rows_related,
    find_time_candidates,
    list_time_columns,
    parse_times,
)
from ecpc_core.tables.dependence.units import (
    MIN_UNIT_COUNT,
    PREFIX_PATTERNS,
    UnitCandidate,
    UnitColumn,
    find_unit_candidates,
    list_unit_columns,
    select_code_columns,
)
from ecpc_core.tables.reading import find_column

MIN_ROWS = 20  # below this, nothing is detected
MENU_ROW_COUNT = 5000
MAX_PROBABILITY_COLUMNS = 8


@dataclass(frozen=True)
class SplitChoice:
    """The user's instruction on how to split rows. With no field set, the table decides.

    Attributes:
        split_by: A column whose equal values stay together. If all its values differ, their prefix is used.
        time_column: A column of dates or numbers; the latest rows are the test rows.
        random_split: Split rows at random.

    Raises:
        InputError: More than one field is set.
    """

    split_by: str | None = None
    time_column: str | None = None
    random_split: bool = False

    def __post_init__(self) -> None:
        if len(self.to_options()) > 1:
            raise InputError("Choose only one of --split-by, --time-column and --random-split.")

    @classmethod
    def from_arguments(cls, arguments: Namespace) -> SplitChoice:
        return cls.from_options(vars(arguments))

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> SplitChoice:
        return cls(options.get("split_by"), options.get("time_column"), bool(options.get("random_split")))

    def to_options(self) -> dict[str, Any]:
        """Return the fields that are set, as a manifest's ``options`` and as keyword arguments."""
        return {name: value for name, value in asdict(self).items() if value is not None and value is not False}

    def describe(self) -> str:
        """Return the text of a menu entry."""
        if self.split_by is not None:
            return f"Keep rows with the same {quote_value(self.split_by)} together"
        if self.time_column is not None:
            return f"Test on the latest rows by {quote_value(self.time_column)}"
        return "At random: the rows are independent" if self.random_split else "Decide from the data"

    def format_option(self) -> str:
        """Return the command-line option."""
        if self.split_by is not None:
            return f"--split-by {quote_value(self.split_by)}"
        return "--random-split" if self.time_column is None else f"--time-column {quote_value(self.time_column)}"


class SplitError(InputError):
    """The table does not show clearly how to split it.

    Args:
        question: The finding, without command-line options. It is also an attribute.
        alternatives: The choices that settle it, whose ``to_options()`` are keyword arguments. It is also an attribute.
    """

    def __init__(self, question: str, alternatives: list[SplitChoice]) -> None:
        self.question, self.alternatives = question, alternatives
        options = "; ".join(
            f"{choice.format_option()} ({choice.describe()[0].lower()}{choice.describe()[1:]})"
            for choice in alternatives
        )
        super().__init__(f"{question} Say how to split the rows: {options}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.question, self.alternatives)


@dataclass(frozen=True, eq=False)
class TableDependence(Dependence):
    """A ``Dependence`` with the ``column`` and ``prefix`` that give it, and the columns found to be ``identifiers``."""

    column: str = ""
    prefix: str = ""
    identifiers: tuple[str, ...] = ()

    def to_manifest(self) -> dict[str, Any]:
        source = {"column": self.column, "prefix": self.prefix} if self.column else {}
        return super().to_manifest() | source


def find_dependence(
    cells: pd.DataFrame,
    labels: np.ndarray,
    choice: SplitChoice,
    probabilities: np.ndarray | None = None,
    *,
    features: pd.DataFrame | None = None,
) -> TableDependence:
    """Decide whether a table's rows are independent, come in units or follow time.

    Args:
        cells: The n labelled rows, unparsed, without the label and probability columns.
        labels: (n,) class indices.
        choice: The user's instruction. A random split of clearly dependent rows withdraws the guarantee.
        probabilities: (n, K) outputs of an external model, by which rows are compared.
        features: The float and text columns by which rows are compared, if a model is to be trained on them.

    Raises:
        SplitError: ``choice`` is empty, and the rows may or may not be dependent.
        InputError: ``choice`` names a missing or unsuitable column.
    """
    if choice.time_column is not None:
        return _use_time_column(cells, find_column(cells, str(choice.time_column)))
    if features is None:
        assert probabilities is not None
        features = _summarize_probabilities(probabilities, labels)
    similarity = RowSimilarity(features, labels)
    if choice.split_by is not None:
        source = _choose_unit_column(cells, find_column(cells, str(choice.split_by)), similarity)
        if source is not None:
            return _from_unit_column(source)
    if len(labels) < MIN_ROWS:
        return TableDependence()

    time_columns = list_time_columns(cells)
    units = find_unit_candidates(cells.drop(columns=time_columns), similarity)
    times = find_time_candidates(cells, time_columns, similarity)
    identifiers = tuple(candidate.source.column for candidate in units if candidate.is_clear or candidate.is_subject)
    found = _choose_clear_dependence(units, times)
    if found and not choice.to_options():
        return replace(found, identifiers=identifiers)
    if found:
        relation = "share" if found.times is None else "are close in"
        leakage = f"the rows were split at random, although rows that {relation} {found.basis} are related"
        return TableDependence(leakage=leakage, identifiers=identifiers)
    if (units or times) and not choice.to_options():
        raise _build_question(units, times)

    if probabilities is None:
        leakage = find_leakage(features, labels)
    elif not choice.to_options() and (copies := _find_copied_predictions(probabilities, labels)) is not None:
        return TableDependence("equal rows", copies)
    else:
        leakage = ""
    if not (leakage or choice.to_options()) and are_adjacent_rows_related(similarity):
        leakage = (
            "rows next to each other in the file are very alike, as in a recording, and no column says which belong "
            "together; split by a column of times or identifiers"
        )
    return TableDependence(leakage=leakage, identifiers=identifiers)


def list_split_choices(cells: pd.DataFrame) -> list[SplitChoice]:
    """Return the choices for a menu: automatic, each column that could give units or times, and random."""
    head = cells.iloc[:MENU_ROW_COUNT]
    time_columns = list_time_columns(head)
    unit_columns = [
        name
        for name in select_code_columns(head)
        if name and name not in time_columns and next(list_unit_columns(head[name]), None)
    ]
    by_unit, by_time = [SplitChoice(name) for name in unit_columns], [SplitChoice(None, name) for name in time_columns]
    return [SplitChoice(), SplitChoice(random_split=True), *by_time, *by_unit]


def find_batch_units(rows: pd.DataFrame, spec: ModelSpec) -> np.ndarray | None:
    """Return the (n,) units of new ``rows``, if the model was split by a column that they have."""
    split = spec.split_info
    if split.method != "units" or not split.column or not len(rows) or split.prefix not in ("", *PREFIX_PATTERNS):
        return None
    try:
        return UnitColumn.from_cells(rows[find_column(rows, split.column)], split.prefix).units
    except InputError:
        return None


def _from_unit_column(source: UnitColumn) -> TableDependence:
    return TableDependence(source.basis, source.units, column=source.column, prefix=source.prefix)


def _use_time_column(cells: pd.DataFrame, column: str) -> TableDependence:
    if (times := parse_times(cells, column)) is None:
        raise InputError(
            f"Column {quote_value(column)} cannot put the rows in time order. At least 90% of its cells must be "
            "numbers, or dates in one format, such as 2025-01-31 14:30."
        )
    return TableDependence(f"column {quote_value(column)}", times=times, column=column)


def _choose_unit_column(cells: pd.DataFrame, column: str, similarity: RowSimilarity) -> UnitColumn | None:
    """Return the column if its values repeat, or else its best-supported prefix. None means that nothing repeats."""
    if (whole := UnitColumn.from_cells(cells[column])).repeated_fraction >= 0.02:
        return whole
    supported = [candidate.source for candidate in find_unit_candidates(cells[[column]], similarity)]
    return next(iter(supported or list_unit_columns(cells[column])), None)


def _choose_clear_dependence(units: list[UnitCandidate], times: list[TimeCandidate]) -> TableDependence | None:
    clear = [candidate for candidate in units if candidate.is_clear]
    sources = [candidate.source for candidate in clear if candidate.is_subject] or [
        candidate.source for candidate in clear
    ]
    if sources:
        return _from_unit_column(sources[0]) if all(map(sources[0].contains, sources[1:])) else None
    if times and times[0].is_clear and not any(candidate.is_subject for candidate in units):
        return TableDependence(times[0].basis, times=times[0].times, column=times[0].column)
    return None


def _build_question(units: list[UnitCandidate], times: list[TimeCandidate]) -> SplitError:
    sources = list({candidate.source.column: candidate.source for candidate in reversed(units)}.values())[:3]
    findings = [f"rows that share {source.basis} ({source.unit_count:,} groups) may be related" for source in sources]
    findings += [f"the rows change along {candidate.basis}" for candidate in times[:2]]
    finding = ", and ".join(findings)
    question = (
        f"{finding[0].upper()}{finding[1:]}. If new rows will come from new groups or from a later period, a random "
        "split overstates their coverage."
    )
    if any(source.unit_count < MIN_UNIT_COUNT for source in sources):
        question += f" With fewer than {MIN_UNIT_COUNT} groups, a split by group needs a large α to rule out any label."
    alternatives = [SplitChoice(source.column) for source in sources]
    alternatives += [SplitChoice(time_column=candidate.column) for candidate in times[:2]]
    return SplitError(question, [*alternatives, SplitChoice(random_split=True)])


def _summarize_probabilities(probabilities: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    columns = {
        f"\0{index}": probabilities[:, index]
        for index in range(1, min(probabilities.shape[1], MAX_PROBABILITY_COLUMNS))
    }
    # The NUL prefix keeps these names distinct from the table's.
    return pd.DataFrame(columns | {"\0true": probabilities[np.arange(len(labels)), labels]}, dtype=float)


def _find_copied_predictions(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """Return (n,) units of equal rows if nearly all rows recur with their label, including the model's errors.

    Equal outputs of a coarse model, such as a tree, do not qualify: where it errs, their labels differ.
    """
    keys = pd.Series(np.einsum("ij,j->i", probabilities, np.random.default_rng(0).random(probabilities.shape[1])))
    sample = keys.iloc[:: len(keys) // 200 + 1].unique()
    if keys.isin(sample).sum() < 1.5 * len(sample):  # much faster than factorizing distinct rows
        return None
    units = pd.factorize(keys)[0]
    sizes = np.bincount(units)
    if np.mean(sizes > 1) < 0.8:
        return None
    wrong_units = np.unique(units[probabilities.argmax(axis=1) != labels])
    mixed_count = len(pd.unique(units * probabilities.shape[1] + labels)) - len(sizes)
    return units if (sizes[wrong_units] > 1).sum() >= 5 + 5 * mixed_count else None
