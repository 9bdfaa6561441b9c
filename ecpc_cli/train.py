"""``ecpc train``: train a model with one of the registered trainers, calibrate it and save its checkpoint."""

import argparse
import sys
from pathlib import Path

from tqdm import tqdm

from ecpc_cli.outputs import check_outputs, save_model
from ecpc_cli.summary import add_summary_options, print_summary, validate_summary_options
from ecpc_core.errors import InputError
from ecpc_core.formatting import sanitize_text
from ecpc_core.models.registry import Option, Trainer, list_trainers

BAR_FORMAT = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
EXAMPLES = """examples:
  ecpc train mnist-paper --epochs 5 --out my-model
  ecpc train customers.csv --target churned --out my-model --report report.html
  ecpc train photos-in-a-folder-per-class --out my-model
  ecpc train tickets.csv --target topic --text-column message --out my-model
  ecpc train embeddings-and-labels.npz --out my-model"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    recipes = [recipe for trainer in list_trainers() for recipe in trainer.recipes.items()]
    recipe_lines = "\n".join(f"  {name:16}{summary}" for name, summary in recipes)
    parser.epilog = f"recipes:\n{recipe_lines}\n\n{EXAMPLES}"
    parser.add_argument(
        "source",
        metavar="RECIPE|FILE.csv|FOLDER|FILE.zip",
        help="one of the recipes below, a labelled table of values or texts, a folder or zip of photos, or a .npz file",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="the checkpoint's folder (default: trained/NAME)")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same model (default: 0)")
    add_summary_options(parser)
    actions: dict[Option, argparse.Action] = {}
    for trainer in list_trainers():
        group = parser.add_argument_group(trainer.options_heading or trainer.name)
        actions |= {option: option.add_to(group) for option in trainer.options if option not in actions}
    parser.set_defaults(trainer_actions=actions)


def run_command(arguments: argparse.Namespace) -> None:
    validate_summary_options(arguments)
    trainer, source = _select_trainer(arguments), Path(arguments.source)
    _reject_other_options(trainer, arguments)
    directory = arguments.out or Path("trained", source.resolve().stem)
    inputs = [] if _is_recipe(trainer, arguments) else [source]
    check_outputs(arguments.force, inputs, report=arguments.report, model=directory)
    train = trainer.prepare_training(arguments, lambda message: tqdm.write(sanitize_text(message), file=sys.stderr))

    from ecpc_core.assessment import Assessment
    from ecpc_core.evidential.head import Head

    if arguments.score:
        Head(score=arguments.score)  # validate --score before training
    with tqdm(total=1.0, desc=source.name, bar_format=BAR_FORMAT, mininterval=1) as bar:

        def report_progress(status: str, fraction: float) -> None:
            bar.set_postfix_str(status.lower(), refresh=False)
            bar.update(fraction - bar.n)

        predictor = train(report_progress).with_alpha(arguments.alpha)
    try:
        predictor = predictor.recalibrate(arguments.score, arguments.by_class)
    finally:
        path = save_model(predictor, directory)
    print_summary(Assessment.of_predictor(predictor, path), arguments)


def _is_recipe(trainer: Trainer, arguments: argparse.Namespace) -> bool:
    return arguments.source in trainer.recipes and arguments.target is None


def _select_trainer(arguments: argparse.Namespace) -> Trainer:
    """Return the trainer that has the named recipe, or else the last one that accepts the path."""
    trainers = list_trainers()
    candidates = [trainer for trainer in trainers if _is_recipe(trainer, arguments)]
    if candidates := candidates or [trainer for trainer in trainers if trainer.accepts_source(arguments)]:
        return candidates[-1]
    recipes = ", ".join(name for trainer in trainers for name in trainer.recipes)
    raise InputError(f"There is no recipe or file {arguments.source!r}. The recipes are {recipes}.")


def _reject_other_options(trainer: Trainer, arguments: argparse.Namespace) -> None:
    for option, action in arguments.trainer_actions.items():
        if option not in trainer.options and getattr(arguments, action.dest) != action.default:
            owner = next(other for other in list_trainers() if option in other.options)
            raise InputError(f"{option.flags[0]} is for {owner.name}, not for {trainer.name}.")
