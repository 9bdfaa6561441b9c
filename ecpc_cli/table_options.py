"""Command-line options for tables, shared by several commands."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ecpc_cli.outputs import write_output
from ecpc_core.tables.trainer import FILE_OPTIONS

if TYPE_CHECKING:
    from ecpc_core.tables.inference import RowSets

SCALE_OPTIONS = {"fractions": "probabilities from 0 to 1", "percent": "percentages", "logits": "logits"}


def add_file_options(options: argparse._ActionsContainer) -> None:
    for option in FILE_OPTIONS:
        option.add_to(options)


def add_scale_options(options: argparse._ActionsContainer) -> None:
    group = options.add_mutually_exclusive_group()
    for scale, values in SCALE_OPTIONS.items():
        group.add_argument(
            f"--{scale}", action="store_const", const=scale, dest="scale", help=f"the outputs are {values}"
        )


def add_sets_options(options: argparse._ActionsContainer) -> None:
    options.add_argument("--out", type=_parse_sets_path, metavar="FILE", help="write every row's set, as CSV or .xlsx")
    options.add_argument(
        "--only",
        choices=["missed", "several", "empty"],
        help="keep only the rows whose set missed their label, has several labels, or is empty",
    )


def write_sets(predictions: RowSets, alpha: float, arguments: argparse.Namespace) -> None:
    from ecpc_core.tables.formats.xlsx_writing import iter_xlsx_chunks
    from ecpc_core.tables.writing import iter_csv_chunks

    encode_chunks = iter_xlsx_chunks if arguments.out.suffix.lower() == ".xlsx" else iter_csv_chunks
    write_output(arguments.out, encode_chunks(predictions.iter_chunks(alpha, arguments.only)), arguments.force)
    print(f"Wrote {predictions.select_rows(alpha, arguments.only).sum():,} sets to {arguments.out}.", file=sys.stderr)


def _parse_sets_path(text: str) -> Path:
    if (path := Path(text)).suffix.lower() in (".xls", ".xlsm", ".xlsb", ".ods"):
        raise argparse.ArgumentTypeError(f"name the file {path.with_suffix('.xlsx')} or {path.with_suffix('.csv')}")
    return path
