"""The TrashNet example. ``python -m ecpc_core.photos.example`` retrains it and saves the model and its notes."""

from dataclasses import replace

from ecpc_core.io.atomic import write_atomic
from ecpc_core.locations import ASSETS, CHECKPOINTS, DATA
from ecpc_core.models.checkpoints import save_predictor
from ecpc_core.photos.dataset import load_dataset
from ecpc_core.photos.feature_extraction import extract_features
from ecpc_core.photos.training import train_on_features

NAME = "trashnet"
PHOTOS_PATH, NOTES_PATH = DATA / "trashnet.zip", ASSETS / "examples" / "trashnet-notes.json"
CREDIT = "TrashNet, by Gary Thung and Mindy Yang (MIT licence)"


def save_example() -> None:
    training = train_on_features(extract_features(load_dataset(PHOTOS_PATH)), NAME, seed=0)
    spec = replace(training.predictor.spec, recipe={"credit": CREDIT})
    save_predictor(replace(training.predictor, spec=spec), CHECKPOINTS / NAME)
    write_atomic(NOTES_PATH, training.notes.to_json())


if __name__ == "__main__":
    save_example()
