"""``ecpc calibrate``: prediction sets and their coverage, from a file of any model's probabilities."""

import argparse
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ecpc_cli.outputs import check_outputs, save_model
from ecpc_cli.summary import add_summary_options, print_summary, validate_summary_options
from ecpc_cli.table_options import add_file_options, add_scale_options, add_sets_options, write_sets
from ecpc_core.errors import InputError
from ecpc_core.formatting import sanitize_text
from ecpc_core.tables.trainer import GROUP_OPTION, SPLIT_OPTIONS

if TYPE_CHECKING:
    import pandas as pd

    from ecpc_core.predictions.calibration import CalibratedPredictions
    from ecpc_core.predictions.mapping import ColumnMapping

EXAMPLES = """examples:
  ecpc calibrate predictions.csv --label species --alpha 0.1 --out sets.csv
  ecpc calibrate scores.xlsx --label outcome --probability risk=fraud --group site --save my-calibration"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class, parser.epilog = argparse.RawDescriptionHelpFormatter, EXAMPLES
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="a table file of probabilities and true labels, for rows that the model never saw",
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="seed of the split into calibration and test rows (default: 0)"
    )
    parser.add_argument("--save", type=Path, metavar="DIR", help="keep the calibration, for ecpc predict --model DIR")
    add_sets_options(parser)
    GROUP_OPTION.add_to(parser)
    columns = parser.add_argument_group("columns", "Anything that you leave out is inferred, and the summary says how.")
    columns.add_argument("--label", metavar="COLUMN", help="the true labels")
    columns.add_argument(
        "--probability",
        action="append",
        default=[],
        metavar="COLUMN[=CLASS]",
        help="a column of probabilities, and its class; once for each class, or just once for two classes",
    )
    add_scale_options(columns)
    columns.add_argument("--predicted", metavar="COLUMN", help="one --probability is that of this column's label")
    columns.add_argument(
        "--where", action="append", default=[], metavar="COLUMN=VALUE", help="use only these rows, such as one model's"
    )
    add_file_options(columns)
    split = parser.add_argument_group("split", "Rows that share an id or follow a clock are detected by default.")
    for option in SPLIT_OPTIONS:
        option.add_to(split)
    add_summary_options(parser)


def run_command(arguments: argparse.Namespace) -> None:
    validate_summary_options(arguments)
    check_outputs(arguments.force, [arguments.file], sets=arguments.out, report=arguments.report, model=arguments.save)
    if arguments.only and not arguments.out:
        raise InputError("--only chooses the rows to write. Add --out sets.csv.")

    from ecpc_core.tables.groups import Groups

    result = _calibrate_file(arguments).recalibrate(arguments.score, arguments.by_class)
    alpha = arguments.alpha or result.predictor.default_alpha
    # Check the total only: a class with too few rows is reported in the summary, and is not an error.
    if error_message := result.predictor.recalibrate(by_class=False).calibration.format_shortfall(alpha):
        split = result.predictor.spec.split_info
        advice = "Add groups" if split.method == "units" else "Half of the labelled rows calibrate, so add rows"
        raise InputError(f"{split.statement} {error_message} {advice}, or raise α.".lstrip())
    arguments.groups = arguments.group and Groups.from_column(result.test_rows, arguments.group)
    if arguments.out:
        write_sets(result.answers, alpha, arguments)
    if arguments.save:
        save_model(result.predictor, arguments.save)
    extra_metrics = {"n_unlabelled": result.n_unlabelled, "seed": arguments.seed, "read_as": vars(result.mapping)}
    print_summary(result, arguments, **extra_metrics)


def _calibrate_file(arguments: argparse.Namespace) -> CalibratedPredictions:
    from ecpc_core.predictions.calibration import calibrate_cells, read_predictions
    from ecpc_core.predictions.mapping import ColumnMapping, IncompleteOutputsError, MappingError
    from ecpc_core.tables.dependence.detection import SplitChoice
    from ecpc_core.tables.reading import format_sheet_hint

    cells, choice = None, SplitChoice.from_arguments(arguments)
    try:
        cells = read_predictions(
            arguments.file, ColumnMapping(header=not arguments.no_header), arguments.encoding, arguments.sheet
        )
        columns = dict(_parse_column_option(text, list(cells)) for text in arguments.probability)
        where = dict(_parse_column_option(text, list(cells)) for text in arguments.where)
        if None in where.values():
            raise InputError("--where needs a column and a value, as in --where model=forest.")
        mapping = ColumnMapping(
            arguments.label,
            columns,
            header=not arguments.no_header,
            predicted=arguments.predicted,
            where={column: str(value) for column, value in where.items()},
        ).with_scale(arguments.scale)
        return calibrate_cells(
            cells, mapping, choice, seed=arguments.seed, name=str(arguments.file), alpha=arguments.alpha
        )
    except MappingError as error:
        option_lines = [f"  {_format_options(mapping, cells)}" for mapping in error.alternatives]
        heading = "Use these options:" if len(option_lines) == 1 else "Use one of these:"
        hint = "--label COLUMN names the true labels, and --probability COLUMN[=CLASS] a column of probabilities."
        lines = (
            [heading, *option_lines] if option_lines else [] if isinstance(error, IncompleteOutputsError) else [hint]
        )
        sheet_hint = "" if cells is None or error.alternatives else format_sheet_hint(cells)
        raise InputError("\n".join([f"{error}{sheet_hint}", *lines])) from None


def _parse_column_option(text: str, columns: list[str]) -> tuple[str, str | None]:
    """Split COLUMN[=VALUE]. Either part may contain an equals sign, as in "P(y=1)" and "<=50K"."""
    from ecpc_core.formatting import normalize_name

    names = set(map(normalize_name, columns))
    ends = [len(text), *(index for index, character in enumerate(text) if character == "=")]
    end = next((end for end in ends if normalize_name(text[:end]) in names), min(ends))
    return text[:end], text[end + 1 :] or None


def _format_options(mapping: ColumnMapping, cells: pd.DataFrame | None) -> str:
    """Format ``mapping`` as command-line options, omitting the probability columns if they can be inferred."""
    from ecpc_core.predictions.mapping_inference import infer_encoder, prepare_cells
    from ecpc_ui.report.commands import format_command, format_options

    short_mapping = replace(mapping, probabilities={})
    with suppress(InputError):
        if cells is not None and infer_encoder(prepare_cells(cells, mapping), short_mapping).mapping == mapping:
            mapping = short_mapping
    return sanitize_text(format_command(format_options(mapping.to_options())))
