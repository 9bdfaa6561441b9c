"""Row groups, such as sites or devices, for measuring coverage per group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.tables.formats.labels import UNLABELLED, factorize_labels
from ecpc_core.tables.reading import find_column, is_index_column

MAX_GROUPS = 100
MISSING_GROUP = "(missing)"


@dataclass(frozen=True, eq=False)
class Groups:
    """The distinct values of one column and each row's (n,) index into them; the input of ``Measurement.by_group``.

    >>> groups = Groups.from_column(pd.DataFrame({"Site": ["Oslo", None, "Bern", "oslo"]}), "site")
    >>> groups.column, groups.names, groups.codes.tolist()
    ('Site', ['Bern', 'Oslo', '(missing)'], [1, 2, 0, 1])
    """

    column: str
    names: list[str]
    codes: np.ndarray

    @classmethod
    def from_column(cls, rows: pd.DataFrame, column: str) -> Groups:
        column = find_column(rows, column)
        if (count := rows[column].nunique()) > MAX_GROUPS:
            raise InputError(
                f"Column {quote_value(column)} has {count:,} different values, and the limit is {MAX_GROUPS} groups. "
                "Choose a column such as the site, or put the values into bands."
            )
        names, codes = factorize_labels(rows[column])
        missing = codes == UNLABELLED
        return cls(column, names + [MISSING_GROUP] * bool(missing.any()), np.where(missing, len(names), codes))


def list_group_columns(rows: pd.DataFrame) -> list[str]:
    """List the columns that partition ``rows`` into groups with a mean size of at least five."""
    max_groups = min(MAX_GROUPS, len(rows) // 5)
    return [name for name, cells in rows.items() if not is_index_column(name) and 1 < cells.nunique() <= max_groups]
