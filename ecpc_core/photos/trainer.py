"""``ecpc train`` for a directory or zip of photos."""

import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ecpc_core.formatting import quote_value
from ecpc_core.models.registry import Option, Trainer
from ecpc_core.progress import Progress
from ecpc_core.tables.trainer import ENCODING_OPTION, SPLIT_OPTIONS, TARGET_OPTION

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Predictor

ARCHIVE_SUFFIXES = (".zip", ".tm")  # a Teachable Machine project is a zip
MAX_LABEL_WARNINGS = 5
_BACKBONE_HELP = "a folder with the pretrained network's model.safetensors (default: download it once, and keep it)"
BACKBONE_OPTION = Option("--backbone", metavar="FOLDER", help=_BACKBONE_HELP)


def apply_backbone_option(arguments: Namespace) -> None:
    """Make this process load the backbone from ``--backbone``, if it is given."""
    if arguments.backbone:
        from ecpc_core.photos.backbone import DIRECTORY_VARIABLE

        os.environ[DIRECTORY_VARIABLE] = arguments.backbone


def accepts_source(arguments: Namespace) -> bool:
    path = Path(arguments.source)
    return path.is_dir() or (path.suffix.lower() in ARCHIVE_SUFFIXES and path.exists())


def prepare_training(arguments: Namespace, notify: Callable[[str], None]) -> Callable[[Progress], Predictor]:
    from ecpc_core.conformal.validation import validate_seed
    from ecpc_core.models.splitting import STRATIFIED_ALPHA
    from ecpc_core.photos.backbone import fetch_weights
    from ecpc_core.photos.dataset import load_dataset
    from ecpc_core.photos.feature_extraction import extract_features
    from ecpc_core.photos.splitting import validate_split_options
    from ecpc_core.photos.training import format_outliers, get_source_name, train_on_features

    seed, alpha = arguments.seed, arguments.alpha or STRATIFIED_ALPHA
    split_by, random_split = arguments.split_by, arguments.random_split
    validate_seed(seed)
    dataset, name = (
        load_dataset(arguments.source, arguments.target, arguments.encoding),
        get_source_name(arguments.source),
    )
    validate_split_options(split_by, random_split, dataset.annotations)
    for line in dataset.notices:
        notify(line)
    apply_backbone_option(arguments)
    fetch_weights()

    def train(progress: Progress) -> Predictor:
        extracted = extract_features(dataset, progress)
        result = train_on_features(
            extracted, name, seed, progress, alpha=alpha, split_by=split_by, random_split=random_split
        )
        for line in (*result.notes.notices, *result.notes.left_out):
            notify(line)
        for issue in result.notes.doubts[:MAX_LABEL_WARNINGS]:
            notify(f"Check the label: {issue.name} looks more like {quote_value(dataset.classes[issue.rival])}.")
        if outliers := format_outliers(
            result.predictor.recalibrate(arguments.score, arguments.by_class), result.notes, alpha
        ):
            notify(outliers)
        return result.predictor

    return train


TRAINER = Trainer(
    name="photos",
    prepare_training=prepare_training,
    accepts_source=accepts_source,
    options=[
        BACKBONE_OPTION,
        TARGET_OPTION,
        ENCODING_OPTION,
        *(option for option in SPLIT_OPTIONS if "--time-column" not in option.flags),
    ],
)
