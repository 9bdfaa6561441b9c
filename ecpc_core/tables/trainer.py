"""``ecpc train`` for labelled tables and the Titanic recipe."""

from argparse import BooleanOptionalAction, Namespace
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ecpc_core.errors import AmbiguousLabelsError, InputError, MissingHeaderError
from ecpc_core.formatting import quote_value, quote_values
from ecpc_core.models.registry import Option, Trainer
from ecpc_core.progress import Progress

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Predictor
    from ecpc_core.tables.training import TrainingPlan

TARGET_OPTION = Option("--target", "--label", metavar="COLUMN", help="the column of classes, to be predicted")
GROUP_OPTION = Option("--group", metavar="COLUMN", help="also give the coverage for each value of a column")
HEADER_OPTION = Option("--no-header", action="store_true", help="the columns have no names, and are 1, 2, …")
ENCODING_OPTION = Option("--encoding", metavar="NAME", help="a text file's encoding, such as cp1251 or shift_jis")
SHEET_OPTION = Option("--sheet", metavar="NAME", help="the sheet to read, if a workbook has several")
FILE_OPTIONS = [HEADER_OPTION, ENCODING_OPTION, SHEET_OPTION]
COPIES_OPTION = Option("--keep-copies", action="store_true", help="equal rows are different cases, however unlikely")
LABELS_OPTION = Option(
    "--exact-labels",
    action=BooleanOptionalAction,
    help="whether an ambiguous label, such as null, or Polish beside polish, is a class of its own (default: ask)",
)
SPLIT_OPTIONS = (
    Option(
        "--split-by",
        metavar="COLUMN",
        help="keep rows together that share this column's value or prefix, such as a patient's; for photos, also "
        "source, folder, prefix or frames",
    ),
    Option(
        "--time-column", metavar="COLUMN", help="test on the latest rows by this column; coverage is then only measured"
    ),
    Option("--random-split", action="store_true", help="the rows or photos are independent, so split them at random"),
)


@contextmanager
def explain_options() -> Generator[None]:
    """Reword the errors that a command-line option settles, so that they name the option."""
    try:
        yield
    except AmbiguousLabelsError as error:
        advice = "Add --exact-labels if each spelling is a class of its own, and otherwise --no-exact-labels."
        raise InputError(f"{error.finding} {advice}") from None
    except MissingHeaderError as error:
        raise InputError(f"{error} The option for that is --no-header.") from None


def prepare_training(arguments: Namespace, notify: Callable[[str], None]) -> Callable[[Progress], Predictor]:
    """Validate the table, and set ``arguments.groups`` to the test rows' groups if ``--group`` is given."""
    from ecpc_core.models.splitting import format_row_shortfall
    from ecpc_core.tables.dependence.detection import SplitChoice
    from ecpc_core.tables.groups import Groups
    from ecpc_core.tables.reading import format_sheet_hint, read_cells
    from ecpc_core.tables.titanic import train_titanic
    from ecpc_core.tables.training import TrainingPlan

    source, target, header = arguments.source, arguments.target, not arguments.no_header
    encoding, sheet = arguments.encoding, arguments.sheet
    choice = SplitChoice.from_arguments(arguments)
    if source == "titanic" and target is None:
        if arguments.group or arguments.no_header or arguments.keep_copies:
            raise InputError("--group, --no-header and --keep-copies are for table files, not for the recipe titanic.")
        if choice.to_options():
            raise InputError(f"{choice.format_option()} is for table files, not for the recipe titanic.")
        if encoding or sheet:
            raise InputError("--encoding and --sheet are for table files, not for the recipe titanic.")
        return lambda progress: train_titanic(arguments.seed, progress)
    with explain_options():
        if target is None:
            cells = read_cells(source, header, encoding=encoding, sheet=sheet)
            columns, hint = quote_values(filter(None, cells)), format_sheet_hint(cells)
            raise InputError(f"Name the column to predict with --target. The columns are {columns}.{hint}")
        plan = TrainingPlan.from_source(
            source,
            target,
            arguments.seed,
            header=header,
            keep_copies=arguments.keep_copies,
            exact_labels=arguments.exact_labels,
            choice=choice,
            alpha=arguments.alpha,
            encoding=encoding,
            sheet=sheet,
        )
    if arguments.alpha and (error_message := format_row_shortfall(len(plan.labels), arguments.alpha)):
        raise InputError(f"{error_message} Add rows, or raise α.")
    arguments.groups = arguments.group and Groups.from_column(plan.test_rows, arguments.group)
    for line in _format_plan(plan):
        notify(line)
    return plan.train


def _format_plan(plan: TrainingPlan) -> list[str]:
    """Describe how the table was parsed, so that the user can cancel a wrong training run."""
    from ecpc_core.tables.free_text import list_text_columns

    encoder = plan.encoder
    texts = quote_values(
        list_text_columns(plan.features[[name for name in plan.features if name in encoder.excluded_columns]])
    )
    numbers = quote_values(column.name for column in encoder.number_columns)
    categories = quote_values(column.name for column in encoder.category_columns)
    lines = [
        plan.dependence.statement,
        f"Classes in column {quote_value(plan.target)}: {quote_values(plan.classes)}.",
        numbers and f"Read as numbers: {numbers}.",
        categories and f"Read as categories: {categories}.",
        *(f"Column {quote_value(name)} is not used: it {reason}." for name, reason in encoder.excluded_columns.items()),
        texts and f"To train on the text in {texts} instead, add --text-column.",
        plan.unlabelled_count and f"Rows without a label, which are left out: {plan.unlabelled_count:,}.",
        plan.duplicate_count and f"Copies of other rows, which are left out: {plan.duplicate_count:,}.",
    ]
    return [line for line in lines if line]


TRAINER = Trainer(
    name="tables",
    prepare_training=prepare_training,
    accepts_source=lambda arguments: Path(arguments.source).exists() or arguments.target is not None,
    recipes={"titanic": "the table network on the Titanic"},
    options=[TARGET_OPTION, GROUP_OPTION, *FILE_OPTIONS, COPIES_OPTION, LABELS_OPTION, *SPLIT_OPTIONS],
)
