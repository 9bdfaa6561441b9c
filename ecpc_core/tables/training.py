"""The training pipeline for tables: validate, split, encode, fit and calibrate."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ecpc_core.conformal.significance import validate_alpha
from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import is_imbalanced
from ecpc_core.models.splitting import ROW_FRACTIONS, Split, compute_min_rows, format_row_shortfall, split_rows
from ecpc_core.progress import Progress, ignore_progress
from ecpc_core.tables.columns import RARE_VALUES_REASON, fit_column
from ecpc_core.tables.deduplication import find_original_rows
from ecpc_core.tables.dependence.detection import SplitChoice, TableDependence, find_dependence
from ecpc_core.tables.dependence.units import is_identifier
from ecpc_core.tables.encoding import TableEncoder, coerce_columns, encode_target
from ecpc_core.tables.formats.decoding import Source
from ecpc_core.tables.formats.labels import UNLABELLED
from ecpc_core.tables.free_text import reject_informative_text
from ecpc_core.tables.reading import find_column, is_index_column, load_table

MAX_ROWS = 1_000_000
MAX_INPUTS = 4_000  # two per numeric column, and one per category
MAX_VALUES = 100_000_000  # training rows * (inputs + classes); bounds memory use
DEFAULT_ALPHA = 0.1
MEMBER_COUNT, HIDDEN_WIDTH, PROTOTYPE_COUNT = 5, 96, 256
MAX_BINS, MAX_RAMPS = 12, 480


def train_table(
    source: Source | pd.DataFrame,
    target: str,
    *,
    seed: int = 0,
    name: str | None = None,
    by_class: bool | None = None,
    header: bool = True,
    encoding: str | None = None,
    sheet: str | None = None,
    keep_copies: bool = False,
    exact_labels: bool | None = None,
    split_by: str | None = None,
    time_column: str | None = None,
    random_split: bool = False,
    alpha: float | None = None,
    progress: Progress = ignore_progress,
) -> Predictor:
    """Train the evidential network to predict one column from the others, and calibrate it.

    For new rows that are exchangeable with the table's, a set contains the true label with probability at least 1 − α.
    Rows that share an identifier or follow a clock are detected and split accordingly, and the model's
    ``spec.split_info.statement`` then says what is guaranteed.

    Args:
        source: A DataFrame, or a table file's path or bytes. Columns may hold numbers, categories and missing
            values, in any order.
        target: Name of the class column. Unlabelled rows are excluded.
        seed: Seed of the split and the training. The same rows and seed give the same model.
        name: Name of the table in reports.
        by_class: Calibrate each class separately, so that the guarantee holds per class. Defaults to True if the most
            frequent label has over three times the rows of the rarest.
        header: Whether the file's first row is a header. If not, the columns are "column 1", "column 2" and so on.
        encoding: A text file's encoding, such as "cp1251". Unicode and Western European text need none.
        sheet: The name of a workbook's sheet. Defaults to the first that holds a table.
        keep_copies: Treat equal rows as independent examples, which disables deduplication.
        exact_labels: Whether a doubtful spelling is a class of its own: a frequent "NA" or "null", or "Polish" beside
            "polish". If False it is a missing label, or the same class. If None, such a spelling is an error.
        split_by: Keep rows together that have the same value, or else the same prefix, in this column.
        time_column: Train on the earliest rows by this column, calibrate on the next and test on the latest.
        random_split: Split rows at random, even if they seem to depend on each other.
        alpha: The model's ``default_alpha``, for which a split by unit sizes its calibration part. Defaults to 0.1.
        progress: Called with a status text and the completed fraction, in [0, 1].

    Returns:
        The calibrated model. Its ``predict`` takes a DataFrame with the feature columns.

    Raises:
        AmbiguousLabelsError: ``exact_labels`` is None, and a label has a doubtful spelling.
        SplitError: It is unclear whether the rows are independent; ``alternatives`` lists the ways to split them.
        InputError: The file is unreadable, ``target`` is missing or not categorical, no feature column is usable,
            there are fewer than 52 labelled rows, a size limit is exceeded, or ``seed`` is invalid.
    """
    choice = SplitChoice(split_by, time_column, random_split)
    plan = TrainingPlan.from_source(
        source,
        target,
        seed,
        name,
        by_class,
        header,
        keep_copies,
        encoding,
        sheet,
        choice=choice,
        alpha=alpha,
        exact_labels=exact_labels,
    )
    return plan.train(progress)


def held_out_rows(source: Source | pd.DataFrame, predictor: Predictor) -> pd.DataFrame:
    """Return the rows of a table model's test part.

    Args:
        source: The table that ``predictor`` was trained on, as a DataFrame, path or bytes.
        predictor: A model from ``train_table``.

    Returns:
        The test rows with all their columns, in the order of ``predictor.test_set``.

    Raises:
        InputError: ``source`` is not a valid training table.
    """
    spec, split, options = predictor.spec, predictor.spec.split_info, predictor.spec.provenance.options
    header, keep_copies = not options.get("no_header"), options.get("keep_copies", False)
    plan = TrainingPlan.from_source(
        source,
        spec.provenance.target,
        spec.seed,
        header=header,
        keep_copies=keep_copies,
        encoding=options.get("encoding"),
        sheet=options.get("sheet"),
        choice=SplitChoice(random_split=True) if split.method == "random" else SplitChoice.from_options(options),
        alpha=split.alpha,
        exact_labels=bool(options.get("exact_labels")),
    )
    return plan.test_rows


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingPlan:
    """A validated training table. Construction is fast and does not import torch, so invalid input fails early.

    ``features`` and ``labels`` hold the rows in use; ``unlabelled_count`` and ``duplicate_count`` count the rest.
    """

    name: str
    target: str
    seed: int
    alpha: float | None
    by_class: bool
    options: dict[str, str | bool]  # the ``ecpc train`` options that reproduce this plan
    features: pd.DataFrame
    classes: tuple[str, ...]
    labels: np.ndarray
    dependence: TableDependence
    split: Split
    unlabelled_count: int
    duplicate_count: int
    encoder: TableEncoder
    test_rows: pd.DataFrame

    @classmethod
    def from_source(
        cls,
        source: Source | pd.DataFrame,
        target: str,
        seed: int = 0,
        name: str | None = None,
        by_class: bool | None = None,
        header: bool = True,
        keep_copies: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
        *,
        choice: SplitChoice | None = None,
        alpha: float | None = None,
        exact_labels: bool | None = None,
    ) -> TrainingPlan:
        """Read and validate a table. The arguments and errors are those of ``train_table``."""
        choice, alpha = choice or SplitChoice(), None if alpha is None else validate_alpha(alpha)
        table = load_table(source, header, encoding=encoding, sheet=sheet)
        if len(table) > MAX_ROWS:
            raise InputError(f"The table has {len(table):,} rows, and the limit is {MAX_ROWS:,}. Use a sample.")
        target = find_column(table, str(target))
        if target in choice.to_options().values():
            raise InputError(f"Column {quote_value(target)} is the target, so it cannot also determine the split.")
        classes, labels = encode_target(table[target], exact_labels)
        labelled = np.flatnonzero(labels != UNLABELLED)
        if len(labelled) < compute_min_rows(DEFAULT_ALPHA):
            raise InputError(f"Too few rows to train on. {format_row_shortfall(len(labelled), DEFAULT_ALPHA)}")
        feature_names = [column for column in table if column != target and not is_index_column(column)]
        if not feature_names:
            raise InputError(f"The table has no column besides {quote_value(target)} to predict it from.")

        features, labels = coerce_columns(table[feature_names].iloc[labelled]), labels[labelled]
        # Rows are compared without their row numbers, names and dates.
        compared = [column for column, cells in features.items() if _is_comparable(cells)]
        keep_mask = np.ones(len(labels), bool) if keep_copies else _deduplicate_rows(features[compared], labels)
        features, labels = features[keep_mask], labels[keep_mask]
        used_rows = table.iloc[labelled[keep_mask]]
        dependence = find_dependence(used_rows.drop(columns=target), labels, choice, features=features[compared])
        by_class = is_imbalanced(np.bincount(labels)) if by_class is None else by_class
        if dependence.is_independent:
            split = split_rows(len(labels), seed)
        else:
            split = dependence.split_examples(
                seed, alpha or DEFAULT_ALPHA, ROW_FRACTIONS, labels=labels, by_class=by_class
            )
        exclusions = _list_exclusions(used_rows[list(features)], dependence)
        plan = cls(
            name=name or (Path(source).name if isinstance(source, str | os.PathLike) else "table"),
            target=target,
            seed=seed,
            alpha=alpha,
            by_class=by_class,
            options={"target": target, "no_header": not header, "keep_copies": keep_copies}
            | ({} if exact_labels is None else {"exact_labels" if exact_labels else "no_exact_labels": True})
            | choice.to_options()
            | table.attrs.get("options", {}),
            features=features,
            classes=classes,
            labels=labels,
            dependence=dependence,
            split=split,
            unlabelled_count=len(table) - len(labelled),
            duplicate_count=len(labelled) - len(labels),
            encoder=TableEncoder.fit(features.iloc[split.train], exclusions, dependence.select_units(split.train)),
            test_rows=used_rows.iloc[split.test],
        )
        reject_informative_text(features.iloc[split.train], labels[split.train], plan.encoder.excluded_columns)
        plan._validate_size()
        return plan

    @property
    def network_options(self) -> dict[str, int]:
        number_count = len(self.encoder.number_columns)
        bins = min(MAX_BINS, MAX_RAMPS // max(number_count, 1))
        sizes = {"numbers": number_count, "flags": self.encoder.flag_count, "bins": bins}
        prototypes = PROTOTYPE_COUNT if number_count else 0
        return sizes | {"members": MEMBER_COUNT, "width": HIDDEN_WIDTH, "prototypes": prototypes}

    @property
    def split_manifest(self) -> dict[str, Any]:
        """The ``split`` section of the model's manifest."""
        counts = self.split.sizes | {"unlabelled": self.unlabelled_count, "copies": self.duplicate_count}
        manifest = {"seed": self.seed, **counts, "by_label": np.bincount(self.labels).tolist()}
        return manifest | self.dependence.to_manifest() | ({} if self.alpha is None else {"alpha": self.alpha})

    def train(self, progress: Progress = ignore_progress) -> Predictor:
        """Train and calibrate."""
        import torch

        from ecpc_core.evidential.inference import compute_logits
        from ecpc_core.models.predictor import Predictor
        from ecpc_core.models.spec import HeldOutSet, ModelSpec
        from ecpc_core.tables.fitting import HEAD, fit_network
        from ecpc_core.tables.network import build_table_net

        train, calibration, test = self.split
        network = build_table_net(len(self.classes), **self.network_options)
        with _use_single_thread():
            encoded, labels = map(torch.from_numpy, (self.encoder(self.features.iloc[train]), self.labels[train]))
            units = self.dependence.select_validation_units(train)
            generalizes = fit_network(
                network, encoded, labels, self.seed, progress, None if units is None else torch.from_numpy(units)
            )
            held_out = [
                HeldOutSet(
                    compute_logits(network, self.encoder(self.features.iloc[rows])),
                    self.labels[rows],
                    self.dependence.select_units(rows),
                )
                for rows in (calibration, test)
            ]
        spec = ModelSpec(
            self.name,
            self.classes,
            "table-net",
            HEAD,
            self.seed,
            self.network_options,
            inputs=self.encoder.to_description(),
            recipe={"target": self.target, "form": self.test_rows.attrs.get("form", ""), "options": self.options}
            | ({} if generalizes else {"constant": True}),
            split=self.split_manifest,
            by_class=self.by_class,
            alpha=self.alpha,
        )
        return Predictor(spec, network, *held_out)

    def _validate_size(self) -> None:
        if not self.encoder.columns:
            excluded = list(self.encoder.excluded_columns.items())[:5]
            reasons = "; ".join(f"{quote_value(name)} {reason}" for name, reason in excluded)
            raise InputError(f"No column can be used to predict {quote_value(self.target)}: {reasons}.")
        options = self.network_options
        input_count = options["numbers"] + options["flags"]
        if input_count > MAX_INPUTS:
            raise InputError(
                f"The columns make {input_count:,} inputs (two for a number, one for each category), and the limit is "
                f"{MAX_INPUTS:,}. Leave some columns out."
            )
        # The training part is 16/25 of the rows.
        max_rows = MAX_VALUES // (input_count + options["numbers"] * options["bins"] + len(self.classes)) * 25 // 16
        if len(self.labels) > max_rows:
            raise InputError(
                f"The table has {len(self.labels):,} rows, and with these columns the limit is {max_rows:,}. "
                "Use a sample, or leave some columns out."
            )


def _list_exclusions(cells: pd.DataFrame, dependence: TableDependence) -> dict[str, str]:
    """Map each column that identifies rows or determines the split to the reason why it is no feature."""
    identifiers = [*dependence.identifiers, *(name for name in cells if is_identifier(cells[name]))]
    exclusions = dict.fromkeys(identifiers, "holds identifiers")
    if dependence.column:
        exclusions[dependence.column] = (
            "holds the times of the split" if dependence.units is None else "holds the groups of the split"
        )
    return exclusions


def _is_comparable(cells: pd.Series) -> bool:
    return not isinstance(fitted := fit_column(cells), str) or fitted == RARE_VALUES_REASON


def _deduplicate_rows(features: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """Return the (n,) mask of rows to keep."""
    keep_mask = find_original_rows(features, labels)
    if not keep_mask.all() and (shortfall := format_row_shortfall(int(keep_mask.sum()), DEFAULT_ALPHA)):
        raise InputError(
            f"{(~keep_mask).sum():,} rows are copies of others, and without them too few are left to train on. "
            f"{shortfall} If equal rows are different cases, add --keep-copies."
        )
    return keep_mask


@contextmanager
def _use_single_thread() -> Iterator[None]:
    """Restrict torch to one thread: the steps are too small to parallelize, and thread count affects rounding."""
    import torch

    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
