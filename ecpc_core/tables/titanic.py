"""The paper's Titanic dataset: the 712 complete rows of Kaggle's training file, and the model trained on them."""

from functools import cache
from typing import TYPE_CHECKING

import pandas as pd

from ecpc_core.locations import DATA
from ecpc_core.models.splitting import split_rows
from ecpc_core.progress import Progress, ignore_progress
from ecpc_core.tables.training import train_table

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Predictor

TITANIC_FILE = DATA / "titanic.csv"
TARGET = "Survived"
CLASSES = ("died", "survived")


def titanic_table() -> pd.DataFrame:
    """Load the complete rows of the Titanic dataset.

    Returns:
        A (712, 8) table of seven features and ``Survived``, which is 0 or 1 and indexes ``CLASSES``.
    """
    return pd.read_csv(TITANIC_FILE).dropna().reset_index(drop=True)


def split_titanic(seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the 455 training, 114 calibration and 143 test rows of ``train_titanic(seed)``, in the same order."""
    table = titanic_table()
    train, calibration, test = (table.iloc[rows] for rows in split_rows(len(table), seed))
    return train, calibration, test


def train_titanic(seed: int = 0, progress: Progress = ignore_progress) -> Predictor:
    """Train and calibrate the model for one split. Seed 0 reproduces the pretrained ``titanic`` checkpoint."""
    return train_table(_apply_class_names(titanic_table()), TARGET, seed=seed, name="titanic", progress=progress)


@cache
def build_passengers_csv(include_incomplete: bool = True) -> bytes:
    """Return all 891 passengers as CSV, or only the 712 complete rows that the pretrained model uses."""
    table = pd.read_csv(TITANIC_FILE) if include_incomplete else titanic_table()
    return _apply_class_names(table).to_csv(index=False, float_format="%g").encode()


def _apply_class_names(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{TARGET: [CLASSES[survived] for survived in table[TARGET]]})
