"""Conformal calibration of an external model from a table of its probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ecpc_core.assessment import Assessment
from ecpc_core.conformal.calibration import compute_leave_one_out_p_values
from ecpc_core.conformal.significance import validate_alpha
from ecpc_core.errors import InputError, MissingHeaderError
from ecpc_core.evidential.head import PROBABILITY_OUTPUT, Head
from ecpc_core.formatting import quote_value
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import HeldOutSet, ModelSpec, is_imbalanced
from ecpc_core.models.splitting import HALF_FRACTIONS, split_in_half
from ecpc_core.predictions.candidate_columns import strip_common_affixes
from ecpc_core.predictions.mapping import ColumnMapping, MappingError
from ecpc_core.predictions.mapping_inference import build_unknown_label_error, infer_encoder, prepare_cells
from ecpc_core.predictions.probabilities import ProbabilityEncoder
from ecpc_core.predictions.reading_check import check_reading, encode_outputs, reject_stacked_rows
from ecpc_core.tables.dependence.detection import SplitChoice, find_dependence
from ecpc_core.tables.formats.decoding import Source
from ecpc_core.tables.formats.labels import UNKNOWN, UNLABELLED, encode_labels
from ecpc_core.tables.inference import RowAnswers, RowFilter
from ecpc_core.tables.reading import load_table

DEFAULT_ALPHA = 0.1
PART_NAMES = ("calibration", "test", "unlabelled")
CALIBRATION_PART, TEST_PART, UNLABELLED_PART = range(3)


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedPredictions(Assessment):
    """An assessment that also holds every row of its table. Its ``predictor`` is the calibration, to save or apply.

    Attributes:
        mapping: The complete column mapping.
        row_probabilities: (n, K) probabilities of all rows.
        row_labels: (n,) indices into ``classes``, or ``UNLABELLED``.
        parts: (n,) indices into ``PART_NAMES``.
        other_columns: All columns except the probabilities, unparsed.
    """

    mapping: ColumnMapping
    row_probabilities: np.ndarray
    row_labels: np.ndarray
    parts: np.ndarray
    other_columns: pd.DataFrame

    @property
    def n_unlabelled(self) -> int:
        return int((self.parts == UNLABELLED_PART).sum())

    @property
    def test_rows(self) -> pd.DataFrame:
        """``other_columns`` of the rows that ``measure`` evaluates, in the same order."""
        return self.other_columns[self.parts == TEST_PART]

    @cached_property
    def answers(self) -> RowAnswers:
        """P-values of all rows. Calibration rows get leave-one-out p-values, so the guarantee also holds for them."""
        answers = RowAnswers(self.predictor, self.other_columns, self.row_probabilities, self.mapping.label)
        held_out = self.predictor.calibration_set
        scores = self.predictor.from_logits(held_out.logits).scores
        p_values = compute_leave_one_out_p_values(self.predictor.calibration, scores, held_out.labels)
        answers.p_values[self.parts == CALIBRATION_PART] = p_values
        answers.extra_columns["part"] = pd.Categorical.from_codes(self.parts, PART_NAMES)
        return answers

    def sets_table(self, alpha: float, first: int | None = None, only: RowFilter | None = None) -> pd.DataFrame:
        """Build a DataFrame of row number, other columns, set, set size, p-values and part, in file order.

        Args:
            alpha: Error rate, in (0, 1).
            first: Maximum number of rows, applied after ``only``.
            only: "missed" (the set lacks the true label), "several" (size above 1), "empty", or None for all rows.

        Raises:
            InputError: ``alpha`` or ``only`` is invalid.
        """
        return self.answers.table(alpha, first, only)


def calibrate_predictions(
    source: Source | pd.DataFrame,
    label: str | None = None,
    *,
    mapping: ColumnMapping | None = None,
    score: str | None = None,
    by_class: bool | None = None,
    seed: int = 0,
    name: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    split_by: str | None = None,
    time_column: str | None = None,
    random_split: bool = False,
    alpha: float | None = None,
) -> CalibratedPredictions:
    r"""Calibrate on half of the labelled rows, and test on the other half.

    For new rows that are exchangeable with these, a set contains the true label with probability at least 1 − α.
    Rows that share an identifier or follow a clock are detected and split accordingly, and the result's
    ``predictor.spec.split_info.statement`` then says what is guaranteed. Other rows are split at random.

    Args:
        source: A DataFrame, or a table file's path or bytes, with a model's probabilities and the true labels.
            It must not contain rows that the model was trained or tuned on.
        label: Name of the true-label column; shorthand for ``mapping=ColumnMapping(label)``.
        mapping: Column mapping. Unspecified fields are inferred; the result's ``mapping`` is complete.
        score: "hinge" (1 − probability, the default), "margin", "aps" or "raps".
        by_class: Calibrate each class separately, so that the guarantee holds per class. Defaults to True if the most
            frequent label has over three times the rows of the rarest.
        seed: Non-negative seed of the calibration/test split.
        name: Name of the table in reports.
        encoding: A text file's encoding, such as "cp1251". Unicode and Western European text need none.
        sheet: The name of a workbook's sheet. Defaults to the first that holds a table.
        split_by: Keep rows together that have the same value, or else the same prefix, in this column.
        time_column: Calibrate on the earliest rows by this column, and test on the latest.
        random_split: Split rows at random, even if they seem to depend on each other.
        alpha: The calibration's ``default_alpha``, for which a split by unit sizes its parts. Defaults to 0.1.

    Returns:
        The assessment on the test half, with the calibration as its ``predictor``.

    Raises:
        MappingError: The mapping is ambiguous or inconsistent; ``alternatives`` lists the candidates.
        SplitError: It is unclear whether the rows are independent; ``alternatives`` lists the ways to split them.
        InputError: The file is unreadable, a cell is not a valid probability, or ``score`` or ``seed`` is invalid.

    >>> result = calibrate_predictions(b"cat,dog,label\n" + b"0.9,0.1,cat\n0.3,0.7,dog\n" * 20 + b"0.5,0.5,\n")
    >>> result.measure(alpha=0.1).coverage, result.sets_table(alpha=0.1)["prediction set"].tolist()[-2:]
    (1.0, ['{dog}', '{}'])
    """
    mapping = mapping or ColumnMapping()
    mapping = replace(mapping, label=mapping.label if label is None else str(label))
    cells = read_predictions(source, mapping, encoding, sheet)
    if isinstance(source, pd.DataFrame):
        cells = cells.set_axis(pd.RangeIndex(2, len(cells) + 2))  # row numbers of the equivalent CSV file
    name = name or ("predictions.csv" if isinstance(source, bytes | pd.DataFrame) else str(source))
    choice = SplitChoice(split_by, time_column, random_split)
    return calibrate_cells(cells, mapping, choice, seed=seed, name=name, alpha=alpha).recalibrate(score, by_class)


def read_predictions(
    source: Source | pd.DataFrame, mapping: ColumnMapping, encoding: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Load a predictions table. A missing header raises ``MappingError`` with the headerless mapping."""
    try:
        return load_table(source, mapping.header, probabilities=True, encoding=encoding, sheet=sheet)
    except MissingHeaderError as error:
        raise MappingError(str(error), [replace(mapping, header=False)]) from None


def calibrate_cells(
    cells: pd.DataFrame,
    requested: ColumnMapping,
    choice: SplitChoice,
    *,
    seed: int,
    name: str,
    alpha: float | None = None,
) -> CalibratedPredictions:
    """Run ``calibrate_predictions`` on a table from ``read_cells``, with the default score."""
    if seed < 0:
        raise InputError(f"The seed must be 0 or more; got {seed}.")
    cells, alpha = prepare_cells(cells, requested), None if alpha is None else validate_alpha(alpha)
    encoder = infer_encoder(cells, requested)
    mapping, classes = encoder.mapping, _choose_class_names(encoder)
    labels = _encode_labels(cells[mapping.label], encoder.labels)
    probabilities = encode_outputs(cells, encoder)
    other_columns = cells.drop(columns=encoder.columns)
    extra_columns = other_columns.drop(columns=[name for name in (mapping.label, mapping.predicted) if name])
    if not choice.to_options():
        reject_stacked_rows(extra_columns, requested, labels)
    warning = check_reading(cells, encoder, requested, probabilities, labels)

    labelled = np.flatnonzero(labels != UNLABELLED)
    subset = labelled if len(labelled) < len(labels) else slice(None)  # a slice avoids copies of large tables
    dependence = find_dependence(extra_columns.iloc[subset], labels[subset], choice, probabilities[subset])
    if dependence.is_independent:
        split = split_in_half(np.arange(len(labelled)), seed)
    else:
        split = dependence.split_examples(seed, alpha or DEFAULT_ALPHA, HALF_FRACTIONS)
    calibration, test = labelled[split.calibration], labelled[split.test]
    parts = np.full(len(cells), UNLABELLED_PART, np.int8)
    parts[calibration], parts[test] = CALIBRATION_PART, TEST_PART

    unused = [
        column or "index" for column in extra_columns if column not in (*mapping.where, dependence.column or None)
    ]
    options = (mapping if requested.probabilities else replace(requested, label=mapping.label)).to_options()
    options |= choice.to_options() | cells.attrs.get("options", {})
    spec = ModelSpec(
        Path(name).name,
        classes,
        "none",
        Head(PROBABILITY_OUTPUT, score="hinge"),
        seed,
        inputs=encoder.fit_scale_check(cells).to_description() | {"warning": warning},
        recipe={"source": Path(name).name, "form": cells.attrs.get("form", ""), "unused": unused, "options": options},
        split={"calibration": len(calibration), "test": len(test), "unlabelled": len(cells) - len(labelled)}
        | dependence.to_manifest(),
        by_class=is_imbalanced(np.bincount(labels[labelled])),
        alpha=alpha,
    )
    held_out = (
        HeldOutSet(probabilities.take(rows, axis=0), labels[rows], dependence.select_units(indices))
        for rows, indices in ((calibration, split.calibration), (test, split.test))
    )
    return CalibratedPredictions(
        Predictor(spec, None, *held_out),
        mapping=mapping,
        row_probabilities=probabilities,
        row_labels=labels,
        parts=parts,
        other_columns=other_columns,
    )


def _encode_labels(column: pd.Series, names: list[str]) -> np.ndarray:
    labels = encode_labels(column, names)
    if labels.min() == UNKNOWN:
        raise build_unknown_label_error(column, labels, names)
    if np.count_nonzero(np.bincount(labels + 1)[1:]) < 2:
        raise MappingError(f"Column {quote_value(column.name)} holds a single class. At least two are needed.")
    return labels


def _choose_class_names(encoder: ProbabilityEncoder) -> tuple[str, ...]:
    """Return the labels, or the column names if the labels are integer codes and the names are words."""
    names = strip_common_affixes(encoder.columns)
    are_codes = all(label.lstrip("-").isdigit() for label in encoder.labels)
    are_words = len(names) > 1 and not any(character.isdigit() for name in names for character in name)
    return tuple(names if are_codes and are_words else encoder.labels)
