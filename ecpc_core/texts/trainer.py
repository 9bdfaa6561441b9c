"""``ecpc train`` for a table of texts and labels."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value, quote_values
from ecpc_core.models.registry import Option, Trainer
from ecpc_core.progress import Progress
from ecpc_core.tables import trainer as table_trainer

if TYPE_CHECKING:
    import pandas as pd

    from ecpc_core.models.predictor import Predictor

MAX_LABEL_WARNINGS = 5
TEXT_OPTIONS = [
    Option(
        "--text-column",
        action="append",
        metavar="COLUMN",
        help="the column of texts; repeat it to join several (default: free text that predicts the class)",
    ),
    Option(
        "--encoder", choices=["english", "multilingual"], help="the sentence encoder (default: by the texts' language)"
    ),
]


def accepts_source(arguments: Namespace) -> bool:
    """Return whether an option asks for a text model, or the table's information is in a column of free text."""
    path = Path(arguments.source)
    if arguments.text_column or arguments.encoder:
        return not path.is_dir()
    if arguments.target is None or not path.is_file() or path.suffix.lower() in (".zip", ".npz", ".npy"):
        return False
    from ecpc_core.tables.formats.labels import factorize_labels
    from ecpc_core.tables.free_text import find_informative_text
    from ecpc_core.tables.reading import find_column

    try:
        table = _read_table(arguments)
        target = find_column(table, arguments.target)
    except InputError:  # the trainer for tables reports it
        return False
    return bool(find_informative_text(table.drop(columns=target), factorize_labels(table[target])[1]))


def prepare_training(arguments: Namespace, notify: Callable[[str], None]) -> Callable[[Progress], Predictor]:
    """Validate the table. Training sets ``arguments.groups`` to the test rows' groups if ``--group`` is given."""
    from ecpc_core.conformal.validation import validate_seed
    from ecpc_core.tables.dependence.detection import SplitChoice
    from ecpc_core.tables.groups import Groups
    from ecpc_core.texts.dataset import TextDataset
    from ecpc_core.texts.training import select_encoder, train_on_dataset

    validate_seed(arguments.seed)
    with table_trainer.explain_options():
        table = _read_table(arguments)
        if arguments.target is None:
            raise InputError(f"Name the column of labels with --target. The columns are {quote_values(table)}.")
        dataset = TextDataset.from_table(
            table,
            arguments.target,
            arguments.text_column or (),
            choice=SplitChoice.from_arguments(arguments),
            keep_copies=arguments.keep_copies,
            exact_labels=arguments.exact_labels,
        )
    dataset.options["no_header"] = arguments.no_header
    if arguments.group:
        Groups.from_column(dataset.rows, arguments.group)  # validate before training
    encoder = select_encoder(dataset, arguments.encoder)
    notify(f"Reading the texts in {quote_values(dataset.text_columns)} with the {encoder.name} encoder.")
    if unused := [name for name in table if name and name not in (dataset.target, *dataset.text_columns)]:
        notify(f"The model does not use {quote_values(unused)}.")
    encoder.fetch_files()

    def train(progress: Progress) -> Predictor:
        name, alpha, by_class = Path(arguments.source).name, arguments.alpha, arguments.by_class
        result = train_on_dataset(dataset, encoder, name, arguments.seed, progress, alpha=alpha, by_class=by_class)
        for issue in result.label_issues[:MAX_LABEL_WARNINGS]:
            label, predicted = (quote_value(dataset.classes[index]) for index in (issue.label, issue.predicted))
            notify(f"Check the label: row {dataset.rows.index[issue.row]} is {label}, but reads like {predicted}.")
        arguments.groups = arguments.group and Groups.from_column(dataset.rows.iloc[result.split.test], arguments.group)
        return result.predictor

    return train


def _read_table(arguments: Namespace) -> pd.DataFrame:
    from ecpc_core.tables.reading import read_cells

    return read_cells(arguments.source, not arguments.no_header, encoding=arguments.encoding, sheet=arguments.sheet)


TRAINER = Trainer(
    name="texts",
    prepare_training=prepare_training,
    accepts_source=accepts_source,
    options=[*TEXT_OPTIONS, *table_trainer.TRAINER.options],
    options_heading="texts (which also take the options for tables)",
)
