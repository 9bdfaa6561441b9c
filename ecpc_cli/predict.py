"""``ecpc predict``: prediction sets for input files."""

import argparse
import sys

from ecpc_cli import predict_rows
from ecpc_cli.outputs import add_force_option, check_outputs
from ecpc_cli.summary import add_alpha_option, validate_alpha_option
from ecpc_core.formatting import sanitize_text
from ecpc_core.models.registry import FileReader
from ecpc_core.photos.trainer import BACKBONE_OPTION, apply_backbone_option

EXAMPLES = """examples:
  ecpc predict seven.png photo.jpg --alpha 0.01
  ecpc predict new-customers.csv --model my-model --out sets.csv"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = EXAMPLES
    parser.add_argument("files", nargs="+", metavar="IMAGE|ROWS.csv", help="images, or one table")
    parser.add_argument(
        "--model", default="mnist", help="a pretrained model, or the path of a checkpoint (default: mnist)"
    )
    add_alpha_option(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON list with one object for each image or row")
    parser.add_argument("--verbose", action="store_true", help="also print each image's credibility and confidence")
    add_force_option(parser)
    predict_rows.add_arguments(parser)
    BACKBONE_OPTION.add_to(parser.add_argument_group("photos"))


def run_command(arguments: argparse.Namespace) -> None:
    validate_alpha_option(arguments)
    apply_backbone_option(arguments)
    check_outputs(arguments.force, [*arguments.files, arguments.model], sets=arguments.out)

    from ecpc_core.models.checkpoints import load_predictor

    predictor = load_predictor(arguments.model)
    arguments.alpha = arguments.alpha or predictor.default_alpha
    if statement := predictor.spec.split_info.statement:
        print(sanitize_text(statement), file=sys.stderr)
    if shortfall := predictor.calibration.format_shortfall(arguments.alpha):
        print(shortfall, file=sys.stderr)
    if isinstance(reader := predictor.model_type.reader, FileReader):
        from ecpc_cli.predict_files import predict_files

        predict_files(predictor, reader, arguments)
    else:
        predict_rows.predict_rows(predictor, reader, arguments)
