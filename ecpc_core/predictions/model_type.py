"""The model type of a calibration of another model's predictions. It has no network."""

import msgspec
import pandas as pd

from ecpc_core.formatting import quote_value, quote_values
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import ModelType, TableReader
from ecpc_core.predictions.calibration import DEFAULT_ALPHA
from ecpc_core.predictions.probabilities import ProbabilityEncoder
from ecpc_core.tables.inference import answer_rows
from ecpc_core.tables.model_type import format_imbalance

LEAKAGE_NOTE = "Column {} is the top class in every row. If it holds the model's predictions, choose another column"
SPLIT_DESCRIPTIONS = {
    "random": "Labelled rows are halved at random, with seed {seed}",
    "units": "Whole groups are assigned to calibration or test at random, with seed {seed}",
    "time": "The earlier rows are used for calibration, and the later ones for testing",
}


def _describe_model(predictor: Predictor) -> dict[str, str]:
    spec, encoder = predictor.spec, ProbabilityEncoder.from_description(predictor.spec.inputs)
    labelled_count, parts = spec.split_info.example_count, (predictor.calibration_set, predictor.test_set)
    row_count = labelled_count + spec.split_info.unlabelled
    is_perfect = all((part.logits.argmax(axis=1) == part.labels).all() for part in parts)
    return {
        "Data": f"{spec.name}: {row_count:,} rows, {labelled_count:,} of them labelled",
        "File": spec.provenance.file_format,
        "Read as": encoder.format_mapping(encoder.mapping.label),
        "Check the reading": str(spec.inputs.get("warning", "")),
        "Check the labels": LEAKAGE_NOTE.format(quote_value(encoder.mapping.label)) * is_perfect,
        "Columns not used": quote_values(spec.provenance.unused_columns),
        "Unbalanced classes": format_imbalance(predictor),
        "Split": SPLIT_DESCRIPTIONS[spec.split_info.method].format(seed=spec.seed),
    }


def _validate_model(predictor: Predictor) -> None:
    encoder, class_count = ProbabilityEncoder.from_description(predictor.spec.inputs), len(predictor.classes)
    msgspec.convert([encoder.mapping.label, *encoder.columns], list[str])
    msgspec.convert(encoder.mapping.where, dict[str, str])
    row = dict.fromkeys(encoder.columns, 1 / len(encoder.columns))
    table = pd.DataFrame([row | {encoder.mapping.predicted: (encoder.predicted_labels or encoder.labels)[0]}])
    probabilities = encoder.with_scale(encoder.mapping.scale)(table)
    encoder.format_mapping(None)
    if not 0 < encoder.fraction_rate <= 1:
        raise ValueError(f"fraction_rate must be in (0, 1]; got {encoder.fraction_rate}.")
    if len(encoder.labels) != class_count or predictor.from_logits(probabilities).p_values.shape[1] != class_count:
        raise ValueError(f"columns {encoder.columns} and labels {encoder.labels} do not fit {class_count} classes.")


PREDICTIONS_MODEL_TYPE: ModelType[Predictor] = ModelType(
    input_description="a table of another model's predictions",
    default_alpha=DEFAULT_ALPHA,
    reader=TableReader(answer_rows),
    build_encoder=lambda spec: ProbabilityEncoder.from_description(spec.inputs),
    build_network=None,
    describe_model=_describe_model,
    validate_model=_validate_model,
)
