"""The mapping from a predictions table's columns to true labels and class probabilities."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ecpc_core.errors import InputError, Scale
from ecpc_core.formatting import MAX_LISTED_VALUES, quote_value, quote_values

OUTPUT_NAME = re.compile(r"prob|score|pred|conf|risk|logit|odds|margin|decision|hat$|^p(\W|_|\d|$)", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnMapping:
    """The columns of a table that hold a model's outputs and the true labels. Unspecified fields are inferred.

    Attributes:
        label: Name of the true-label column.
        probabilities: Maps each probability column to its class label, or to None to infer the class. A binary model
            may have a single column. A column "p" of lists or mappings has the entries "p_0" or "p_cat", and so on.
        logits: Whether those columns hold logits. A softmax is then applied, or a sigmoid for a single column.
        header: Whether the first row is a header. If not, the columns are named "column 1", "column 2" and so on.
        predicted: If a single column holds the probability of the predicted label, the column with that label.
        percent: Whether a single column holds percentages, or None to infer it. Several columns show it by their sums.
        where: Maps columns to values. Only the rows with those values are used, such as those of one model.

    >>> print(ColumnMapping("truth", {"p": "spam"}))
    True labels in "truth"; the probability of "spam" in "p"
    """

    label: str | None = None
    probabilities: dict[str, str | None] = field(default_factory=dict)
    logits: bool = False
    header: bool = True
    predicted: str | None = None
    percent: bool | None = None
    where: dict[str, str] = field(default_factory=dict)

    @property
    def is_explicit(self) -> bool:
        """Whether every probability column has its class."""
        return bool(self.probabilities) and None not in self.probabilities.values()

    @property
    def scale(self) -> Scale:
        """The scale of the values: "fractions", "percent" or "logits"."""
        return "logits" if self.logits else "percent" if self.percent else "fractions"

    def with_scale(self, scale: Scale | None) -> ColumnMapping:
        """Return the mapping with another scale.

        Args:
            scale: "fractions", "percent" or "logits". None keeps the mapping unchanged.
        """
        if scale is None:
            return self
        return replace(self, logits=scale == "logits", percent=None if scale == "logits" else scale == "percent")

    def __str__(self) -> str:
        parts = [
            "" if self.header else "no header row",
            *(f"the rows whose {quote_value(name)} is {quote_value(value)}" for name, value in self.where.items()),
            f"true labels in {quote_value(self.label)}" if self.label else "",
            self._format_outputs() + ", in percent" * bool(self.percent and self.probabilities),
        ]
        text = "; ".join(filter(None, parts)) or "everything is guessed"
        return text[0].upper() + text[1:]

    def to_options(self) -> dict[str, str | bool | list[str]]:
        """Return the equivalent ``ecpc calibrate`` options, keyed by argument name."""
        pairs = [column if name is None else f"{column}={name}" for column, name in self.probabilities.items()]
        options: dict[str, str | bool | list[str] | None] = {
            "no_header": not self.header,
            "label": self.label,
            "probability": pairs,
            "logits": self.logits,
            "percent": bool(self.percent),
            "fractions": self.percent is False,
            "predicted": self.predicted,
            "where": [f"{column}={value}" for column, value in self.where.items()],
        }
        return {name: value for name, value in options.items() if value}

    def _format_outputs(self) -> str:
        singular, plural = ("logit", "logits") if self.logits else ("probability", "probabilities")
        columns = self.probabilities
        if not columns:
            return plural if self.logits else ""
        if self.predicted:
            return f"predicted labels in {quote_value(self.predicted)}, and their {singular} in {quote_values(columns)}"
        if all(name is None for name in columns.values()):
            return f"{plural} in {quote_values(columns)}"
        if all(column == name for column, name in columns.items()):
            return f"{plural} in the columns named after the classes, {quote_values(columns)}"
        pairs = [f"{quote_value(name or '?')} in {quote_value(column)}" for column, name in columns.items()]
        rest = f" and {len(pairs) - MAX_LISTED_VALUES:,} more" if len(pairs) > MAX_LISTED_VALUES else ""
        return f"the {singular} of {', '.join(pairs[:MAX_LISTED_VALUES])}{rest}"


class MappingError(InputError):
    """The column mapping is ambiguous or inconsistent with the table.

    Args:
        message: Description of the problem, for the user.
        alternatives: Candidate mappings.

    Attributes:
        alternatives: Candidate mappings, most likely first; may be empty. Pass one as ``mapping`` to retry.
    """

    def __init__(self, message: str, alternatives: Iterable[ColumnMapping] = ()) -> None:
        super().__init__(message)
        self.alternatives = list(alternatives)


class IncompleteOutputsError(MappingError):
    """The table lacks some of the model's outputs, so no other choice of columns can help."""
