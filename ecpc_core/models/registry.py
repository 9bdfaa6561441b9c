"""The interfaces that a model type implements, and the registry of types.

A new type is a package with a ``ModelType`` and, if it can be trained, a ``Trainer``, and one line in ``MODEL_TYPES``.
"""

import argparse
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Concatenate

from ecpc_core.progress import Progress

if TYPE_CHECKING:
    import numpy as np
    from torch import nn

    from ecpc_core.models.spec import HeldOutSet, ModelSpec

type FileSource = bytes | str | os.PathLike[str]

# Name, as manifests store it -> (ModelType, Trainer). Both are imported on demand, so that using one type loads no
# other's dependencies. If several trainers accept a source, the last one is used.
MODEL_TYPES: dict[str, tuple[str, str | None]] = {
    "digits": ("ecpc_core.digits.model_type:DIGITS_MODEL_TYPE", "ecpc_core.digits.trainer:TRAINER"),
    "clothes": ("ecpc_core.digits.model_type:CLOTHES_MODEL_TYPE", "ecpc_core.digits.trainer:TRAINER"),
    "table": ("ecpc_core.tables.model_type:TABLE_MODEL_TYPE", "ecpc_core.tables.trainer:TRAINER"),
    "predictions": ("ecpc_core.predictions.model_type:PREDICTIONS_MODEL_TYPE", None),
    "photos": ("ecpc_core.photos.model_type:PHOTOS_MODEL_TYPE", "ecpc_core.photos.trainer:TRAINER"),
    "texts": ("ecpc_core.texts.model_type:TEXTS_MODEL_TYPE", "ecpc_core.texts.trainer:TRAINER"),
    "embeddings": ("ecpc_core.embeddings.model_type:EMBEDDINGS_MODEL_TYPE", "ecpc_core.embeddings.trainer:TRAINER"),
}


@dataclass(frozen=True)
class FileReader:
    """Reads one input from each file.

    Attributes:
        noun: Singular name of an input in messages, and its key in ``ecpc predict --json``.
        media_types: The ``accept`` attribute of an upload field.
        decode: Parses a file's path or bytes, and raises ``InputError`` if it is invalid.
        prepare: Converts the decoded file to one element of the batch that ``Predictor.predict`` takes.
    """

    noun: str
    media_types: str
    decode: Callable[[FileSource], Any]
    prepare: Callable[[Any], Any] = lambda decoded: decoded

    @classmethod
    def for_images(cls, prepare: Callable[[Any], Any]) -> FileReader:
        """Return a reader that passes Pillow images to ``prepare``."""
        return cls("picture", "image/*", lambda source: resolve_name("ecpc_core.io.images:load_image")(source), prepare)

    def read_input(self, source: FileSource) -> Any:
        return self.prepare(self.decode(source))


@dataclass(frozen=True)
class TableReader[Model]:
    """Reads one input from each row of a table. ``predict_table`` has the signature of ``answer_rows``."""

    predict_table: Callable[Concatenate[Model, ...], Any]
    placeholder: str = "ROWS.csv"  # stands for the file in a suggested command


@dataclass(frozen=True)
class OodInput[Model]:
    """Named out-of-distribution input. ``compute_logits`` returns a model's (n, K) outputs for it."""

    name: str
    compute_logits: Callable[[Model], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class ModelType[Model]:
    """Everything that differs between types of trained model. ``Model`` is ``Predictor``, which imports this module.

    Attributes:
        input_description: Completes the sentence "This model reads ...".
        default_alpha: The error rate to use when none is given.
        reader: How the commands and pages read input files.
        build_encoder: Returns the function from a batch of inputs to the network's input array.
        build_network: Returns an untrained network for a checkpoint's weights. If None, the encoder returns the logits.
        describe_model: Returns details of the data and the model by heading. Empty values are not shown.
        ood_input: The out-of-distribution input that cost analysis mixes in.
        load_official_test: Returns the outputs on the dataset's official test set, on which accuracy is reported.
        validate_model: Raises ``ValueError`` if the parts of a loaded model are inconsistent.
        get_logit_noise: Returns a bound on the rounding difference between stored and recomputed logits.
    """

    input_description: str
    default_alpha: float
    reader: FileReader | TableReader[Model]
    build_encoder: Callable[[ModelSpec], Callable[[Any], np.ndarray]]
    build_network: Callable[[ModelSpec], nn.Module] | None
    describe_model: Callable[[Model], dict[str, str]]
    ood_input: OodInput[Model] | None = None
    load_official_test: Callable[[Model], HeldOutSet | None] = lambda _: None
    validate_model: Callable[[Model], None] = lambda _: None
    get_logit_noise: Callable[[ModelSpec], float] = lambda _: 0.0


class Option:
    """A command-line option, with the arguments of ``ArgumentParser.add_argument``. Trainers may share one."""

    def __init__(self, *flags: str, **settings: Any) -> None:
        self.flags, self.settings = flags, settings

    def add_to(self, parser: argparse._ActionsContainer) -> argparse.Action:
        return parser.add_argument(*self.flags, **self.settings)


@dataclass(frozen=True, kw_only=True)
class Trainer[Model]:
    """How ``ecpc train`` trains a model type. ``--help`` imports its module, which must defer heavy imports.

    Attributes:
        name: Plural name of what it trains on, in error messages.
        prepare_training: Takes the parsed arguments (``source``, ``seed``, ``alpha`` and ``options``) and a function
            that shows a message. It runs the fast validation, and returns the slow training as a function.
        accepts_source: Returns whether the arguments name a file or directory for this trainer.
        recipes: Summaries of the built-in datasets that ``source`` can name instead.
        options: Its command-line options, which are rejected with any other trainer.
        options_heading: The heading of ``options`` in ``--help``. Defaults to ``name``.
    """

    name: str
    prepare_training: Callable[[argparse.Namespace, Callable[[str], None]], Callable[[Progress], Model]]
    accepts_source: Callable[[argparse.Namespace], bool] = lambda _: False
    recipes: Mapping[str, str] = field(default_factory=dict)
    options: Sequence[Option] = ()
    options_heading: str | None = None


def get_model_type(name: str) -> ModelType[Any]:
    return resolve_name(MODEL_TYPES[name][0])


def list_trainers() -> list[Trainer[Any]]:
    """Return the distinct trainers, in registry order."""
    return [resolve_name(path) for path in dict.fromkeys(path for _, path in MODEL_TYPES.values()) if path]
