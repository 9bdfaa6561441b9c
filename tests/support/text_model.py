"""A minimal model type, which tells letters from digits in a text file. It is the template for a new type."""

from pathlib import Path

import numpy as np

from ecpc_core.errors import InputError
from ecpc_core.evidential.head import Head
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import FileReader, ModelType, Option, Trainer
from ecpc_core.models.spec import HeldOutSet, ModelSpec

REGISTRY_ENTRY = (f"{__name__}:MODEL_TYPE", f"{__name__}:TRAINER")


def read_text(source):
    try:
        return (source if isinstance(source, bytes) else Path(source).read_bytes()).decode()
    except (OSError, UnicodeError) as error:
        raise InputError(f"The file is not readable text: {error}") from error


def count_characters(texts):
    return np.array([[sum(map(str.isalpha, text)), sum(map(str.isdigit, text))] for text in texts], np.float32)


def prepare_training(arguments, notify):
    texts = read_text(arguments.source).split(arguments.separator)
    notify(f"Read {len(texts)} texts.")

    def train(progress):
        logits, labels = count_characters(texts), np.array([text.isdigit() for text in texts], int)
        progress("Calibrating", 1.0)
        head = Head("softmax", score="hinge")
        spec = ModelSpec("text", ("word", "number"), "none", head, arguments.seed, inputs={"kind": "text"})
        return Predictor(spec, None, HeldOutSet(logits[::2], labels[::2]), HeldOutSet(logits[1::2], labels[1::2]))

    return train


MODEL_TYPE = ModelType(
    input_description="texts",
    default_alpha=0.1,
    reader=FileReader("text", "text/plain", read_text),
    build_encoder=lambda _: count_characters,
    build_network=None,
    describe_model=lambda _: {"Model": "Character counts"},
)
TRAINER = Trainer(
    name="words",
    prepare_training=prepare_training,
    accepts_source=lambda arguments: arguments.source.endswith(".texts"),
    options=[Option("--separator", help="the string between two texts (default: white space)")],
)
