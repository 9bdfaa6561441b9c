"""Table training, as run in a job's subprocess."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Any

from ecpc_core.errors import InputError
from ecpc_core.models.checkpoints import save_predictor_zip
from ecpc_core.tables.dependence.detection import SplitChoice, SplitError
from ecpc_core.tables.training import TrainingPlan


@contextmanager
def explain_split_error() -> Generator[None]:
    """Reword a ``SplitError`` for a page that has the menu of splits."""
    try:
        yield
    except SplitError as error:
        raise InputError(f"{error.question} Choose how to split the rows below, and train again.") from None


def run_training(
    content: bytes,
    progress: Callable[..., None],
    target: str,
    seed: int,
    name: str,
    header: bool,
    split: dict[str, Any] | None = None,
    **options: Any,
) -> bytes:
    """Train on a table's bytes, and return the zipped checkpoint."""
    progress("Reading the table")
    with explain_split_error():
        plan = TrainingPlan.from_source(
            content, target, seed, name, header=header, choice=SplitChoice(**split or {}), **options
        )
    progress("Starting")

    return save_predictor_zip(plan.train(lambda _, fraction: progress("Training", fraction)))
