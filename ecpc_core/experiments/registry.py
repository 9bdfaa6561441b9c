"""The experiment registry. It holds plain values only, so that ``ecpc reproduce --help`` does not import torch."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from ecpc_core.digits.recipes import RECIPES
from ecpc_core.progress import Progress, ignore_progress

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RunContext:
    """The inputs of one experiment run."""

    checkpoint: str = ""
    progress: Progress = ignore_progress
    fires: pd.DataFrame | None = None


@dataclass(frozen=True)
class Experiment:
    """``function`` is a "module:name" reference, within this package, to a function that takes a ``RunContext``.

    The result becomes stale when ``checkpoint`` changes, or the value of that module's ``get_settings(name)``.
    """

    summary: str
    function: str
    checkpoint: str = ""
    needs_fires: bool = False

    def run(self, context: RunContext) -> dict[str, Any]:
        return resolve_name(f"ecpc_core.experiments.{self.function}")(context)

    def get_settings(self) -> dict[str, Any]:
        module, function = self.function.split(":")
        return resolve_name(f"ecpc_core.experiments.{module}:get_settings")(function)


# Fast experiments come first, so that an interrupted run completes as many as possible.
EXPERIMENTS = {
    "mnist-lenet": Experiment("measure the paper's evidential LeNet", "mnist:evaluate_pretrained", "mnist-paper"),
    "mnist-logistic": Experiment(
        "measure conformal logistic regression", "mnist:evaluate_pretrained", "mnist-logistic"
    ),
    "mnist-default": Experiment("measure our default digit model", "mnist:evaluate_pretrained", "mnist"),
    "titanic-lenet": Experiment("train the evidential LeNet on passengers", "titanic:run_lenet"),
    "titanic-convnet": Experiment("train the evidential ConvNet on passengers", "titanic:run_convnet"),
    "titanic-default": Experiment("measure our default Titanic model", "titanic:evaluate_pretrained", "titanic"),
    "titanic-splits": Experiment(
        "retrain our default Titanic model on 50 splits", "titanic:run_repeated_splits", "titanic"
    ),
    "forest-fires": Experiment(
        "test the three Titanic models on Forest Fires", "titanic:evaluate_forest_fires", "titanic", needs_fires=True
    ),
    **{
        f"stress-{model}": Experiment(f"test {model} on rotated and noisy images", "stress:run_sweeps", model)
        for model in RECIPES
    },
    "mnist-dropout": Experiment("train the Monte Carlo dropout network (slow)", "mnist:run_monte_carlo_dropout"),
    "mnist-bayesian": Experiment("train the variational Bayesian network (slow)", "mnist:run_bayesian_network"),
    "mnist-convnet": Experiment("train the evidential ConvNet on digits (slow)", "mnist:run_evidential_convnet"),
}
