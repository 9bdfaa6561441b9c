"""``ecpc train`` for the digit and clothes recipes."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ecpc_core.digits.recipes import RECIPES
from ecpc_core.errors import InputError
from ecpc_core.models.registry import Option, Trainer
from ecpc_core.progress import Progress

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Predictor


def prepare_training(arguments: Namespace, _notify: Callable[[str], None]) -> Callable[[Progress], Predictor]:
    is_clothes_recipe = RECIPES[arguments.source].kind == "clothes"
    if arguments.data and not is_clothes_recipe:
        raise InputError(f"--data applies only to the fashion recipe. The data for {arguments.source} is included.")

    from ecpc_core.digits.datasets import load_fashion_train
    from ecpc_core.digits.training import get_recipe, train_digit_model

    recipe = get_recipe(arguments.source, arguments.epochs, arguments.loss, arguments.activation)
    images = load_fashion_train(arguments.data) if is_clothes_recipe else None
    return lambda progress: train_digit_model(arguments.source, recipe, arguments.seed, progress, images)


_DATA_HELP = "for fashion: the folder with Fashion-MNIST's training files (default: download them, 31 MB)"
TRAINER = Trainer(
    name="digit recipes",
    prepare_training=prepare_training,
    recipes={name: recipe.summary for name, recipe in RECIPES.items()},
    options_heading="recipes for digits and clothes",
    options=[
        Option("--epochs", type=int, help="passes over the training data (default: the recipe's)"),
        Option("--loss", help="squared, digamma or log (default: the recipe's)"),
        Option("--activation", help="the evidence function: exp, relu or softplus (default: the recipe's)"),
        Option("--data", type=Path, metavar="DIR", help=_DATA_HELP),
    ],
)
