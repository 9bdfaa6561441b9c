"""``ecpc evaluate``: measure a checkpoint on the test split that is stored with it."""

import argparse

from ecpc_cli.outputs import check_outputs
from ecpc_cli.summary import add_summary_options, print_summary, validate_summary_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: ecpc evaluate mnist --alpha 0.01"
    parser.add_argument("model", metavar="MODEL", help="a pretrained model such as mnist, or the path of a checkpoint")
    add_summary_options(parser)


def run_command(arguments: argparse.Namespace) -> None:
    validate_summary_options(arguments)
    check_outputs(arguments.force, [arguments.model], report=arguments.report)

    from ecpc_core import Assessment, load_predictor

    predictor = load_predictor(arguments.model, arguments.score, arguments.by_class)
    print_summary(Assessment.of_predictor(predictor, arguments.model), arguments)
