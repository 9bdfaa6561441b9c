"""The model type for users' own embeddings, and the parts that it shares with texts."""

from typing import TYPE_CHECKING

import msgspec
import numpy as np
import pandas as pd

from ecpc_core.embeddings.encoding import EmbeddingEncoder
from ecpc_core.embeddings.reading import EmbeddingFile
from ecpc_core.errors import InputError
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import FileSource, ModelType, OodInput, TableReader
from ecpc_core.models.spec import ModelSpec
from ecpc_core.models.splitting import STRATIFIED_ALPHA
from ecpc_core.tables.formats.labels import find_label_columns
from ecpc_core.tables.inference import RowAnswers
from ecpc_core.tables.model_type import build_ood_logits, format_imbalance
from ecpc_core.tables.reading import find_optional_column

if TYPE_CHECKING:
    from torch import nn


def build_head(spec: ModelSpec, width: int) -> nn.Module:
    from ecpc_core.embeddings.head import EmbeddingHead

    return EmbeddingHead([width], len(spec.classes), **spec.network_options)


def get_ood_logits(predictor: Predictor) -> np.ndarray:
    """Return the out-of-distribution outputs that an ``EmbeddingHead`` stores."""
    assert predictor.network
    return predictor.network.get_buffer("foreign_logits").numpy()


def validate_head(predictor: Predictor, width: int) -> None:
    """Raise ``ValueError`` unless the network gives an opinion for a vector of ``width`` numbers."""
    from ecpc_core.evidential.inference import compute_logits

    assert predictor.network
    if predictor.from_logits(compute_logits(predictor.network, np.ones((1, width), np.float32))).opinion is None:
        raise ValueError(f"head.activation must be an evidence function; got {predictor.spec.head.activation!r}.")


def describe_split(predictor: Predictor, noun: str) -> dict[str, str]:
    """Describe the data of a model from ``fit_embeddings``, whose examples are ``noun``, in the plural."""
    spec, split = predictor.spec, predictor.spec.split_info
    excluded = {"copies and near-copies": split.copies, "incomplete rows": split.unlabelled}
    origin = "the earliest" if split.method == "time" else f"drawn at random with seed {spec.seed}"
    return {
        "Data": f"{spec.name}: {split.example_count:,} {noun} in {len(spec.classes)} classes",
        "Credit": spec.provenance.credit,
        "Left out": "; ".join(f"{reason}: {count:,}" for reason, count in excluded.items() if count),
        "Unbalanced classes": format_imbalance(predictor),
        "Training examples": f"{split.train:,}, {origin}",
    }


def predict_embedding_file(
    predictor: Predictor, source: FileSource | pd.DataFrame, _header: bool | None = None, **options: str | None
) -> RowAnswers:
    """Predict each vector of a .npy or .npz file, or each row of a DataFrame. Rows are numbered from 0."""
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"A model of embeddings reads NumPy files, which have no {given[0]}.")
    if isinstance(source, pd.DataFrame):
        return RowAnswers(predictor, source[[]], predictor.logits(source), None, "embeddings")
    file = EmbeddingFile.read(source)
    rows, target = file.columns, predictor.spec.provenance.target
    label = (target and find_optional_column(rows, target)) or next(iter(find_label_columns(rows)), None)
    rows = rows.assign(**{label: file.get_labels(label)}) if label else rows
    return RowAnswers(predictor, rows, predictor.logits(file.vectors), label, file.name)


def _build_encoder(spec: ModelSpec) -> EmbeddingEncoder:
    return msgspec.convert(spec.inputs, EmbeddingEncoder)


def _describe(predictor: Predictor) -> dict[str, str]:
    model = f"An evidential head on embeddings of {_build_encoder(predictor.spec).width:,} numbers"
    return describe_split(predictor, "embeddings") | {"Model": model}


def _validate(predictor: Predictor) -> None:
    encoder = _build_encoder(predictor.spec)
    if len(encoder.scale) != len(encoder.center) or len(encoder.center) not in (0, encoder.width):
        raise ValueError(f"inputs.center and inputs.scale must have 0 or {encoder.width} values each.")
    if not all(scale > 0 for scale in encoder.scale):
        raise ValueError(f"inputs.scale must be positive; got {encoder.scale}.")
    validate_head(predictor, encoder.output_width)


EMBEDDINGS_MODEL_TYPE: ModelType[Predictor] = ModelType(
    input_description="embeddings",
    default_alpha=STRATIFIED_ALPHA,
    reader=TableReader(predict_embedding_file, "EMBEDDINGS.npz"),
    build_encoder=_build_encoder,
    build_network=lambda spec: build_head(spec, _build_encoder(spec).output_width),
    describe_model=_describe,
    ood_input=OodInput("vectors far from the training data", build_ood_logits),
    validate_model=_validate,
)
