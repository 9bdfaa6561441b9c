"""``ecpc train`` for embeddings and labels in a .npz file."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value, quote_values
from ecpc_core.models.registry import Trainer
from ecpc_core.progress import Progress
from ecpc_core.tables.trainer import COPIES_OPTION, LABELS_OPTION, SPLIT_OPTIONS, TARGET_OPTION, explain_options

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Predictor


def accepts_source(arguments: Namespace) -> bool:
    """Return whether the source is a .npz file with an (n, d) array. One that only has columns is a table."""
    if (path := Path(arguments.source)).suffix.lower() != ".npz" or not path.is_file():
        return False
    from ecpc_core.tables.formats.decoding import read_content
    from ecpc_core.tables.formats.numpy_reading import read_arrays

    return any(array.ndim > 1 for array in read_arrays(read_content(path)).values())


def prepare_training(arguments: Namespace, notify: Callable[[str], None]) -> Callable[[Progress], Predictor]:
    from ecpc_core.embeddings.reading import EmbeddingFile
    from ecpc_core.embeddings.training import train_embeddings
    from ecpc_core.tables.formats.labels import find_label_columns
    from ecpc_core.tables.reading import find_column

    file = EmbeddingFile.read(arguments.source)
    (row_count, width), columns = file.vectors.shape, file.columns
    if columns.columns.empty:
        raise InputError(f'The file needs an array "labels" with one class for each of its {row_count:,} embeddings.')
    candidates = [find_column(columns, arguments.target)] if arguments.target else find_label_columns(columns)
    if len(candidates := candidates or list(columns)) > 1:
        raise InputError(f"Name the array of labels with --target. The arrays are {quote_values(columns)}.")
    target = candidates[0]
    group_name = arguments.split_by or next((name for name in columns if name in ("group", "groups")), None)
    groups = columns[find_column(columns, group_name)] if group_name not in (None, target) else None
    notify(f"Read {row_count:,} embeddings of {width:,} numbers, with the labels in {quote_value(target)}.")

    def train(progress: Progress) -> Predictor:
        with explain_options():
            predictor = train_embeddings(
                file.vectors,
                file.get_labels(target),
                seed=arguments.seed,
                name=Path(arguments.source).name,
                by_class=arguments.by_class,
                groups=None if arguments.random_split else groups,
                keep_copies=arguments.keep_copies,
                exact_labels=arguments.exact_labels,
                alpha=arguments.alpha,
                progress=progress,
            )
        given = {name: value for name in ("split_by", "random_split") if (value := getattr(arguments, name))}
        options = predictor.spec.provenance.options | {"target": target} | given
        return replace(predictor, spec=replace(predictor.spec, recipe={"target": target, "options": options}))

    return train


TRAINER = Trainer(
    name="embeddings",
    prepare_training=prepare_training,
    accepts_source=accepts_source,
    options=[
        TARGET_OPTION,
        COPIES_OPTION,
        LABELS_OPTION,
        *(option for option in SPLIT_OPTIONS if "--time-column" not in option.flags),
    ],
)
