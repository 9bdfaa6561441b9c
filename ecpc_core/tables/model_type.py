"""The model type of the evidential network for tables."""

from typing import TYPE_CHECKING

import numpy as np

from ecpc_core.formatting import MAX_LISTED_VALUES, quote_value, quote_values
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import ModelType, OodInput, TableReader
from ecpc_core.models.spec import ModelSpec, is_imbalanced
from ecpc_core.tables.encoding import TableEncoder
from ecpc_core.tables.inference import answer_rows, build_typical_row, get_table_encoder

if TYPE_CHECKING:
    from torch import nn

# Checkpoints without the "prototypes" option hold float32 logits, which differ by up to this much for equal rows.
FLOAT32_NOISE = 1e-4
CONSTANT_MODEL_NOTE = "Nothing it learned carried over to new groups or periods, so every row gets the same answer"


def _build_network(spec: ModelSpec) -> nn.Module:
    from ecpc_core.tables.network import build_table_net  # imports torch

    return build_table_net(len(spec.classes), **spec.network_options)


def _describe_table(predictor: Predictor) -> dict[str, str]:
    spec, split, encoder = predictor.spec, predictor.spec.split_info, get_table_encoder(predictor)
    exclusions = [f"{quote_value(name)} {reason}" for name, reason in encoder.excluded_columns.items()]
    duplicates = f"{split.copies:,}, left out, so that no row is both learned and tested"
    selection = {"random": "drawn at random", "units": "in whole groups drawn at random", "time": "the earliest"}[
        split.method
    ]
    selection += f" with seed {spec.seed}" * (split.method != "time")
    return {
        "Data": f"{spec.name}: {split.example_count:,} rows labelled in column {quote_value(spec.provenance.target)}",
        "File": spec.provenance.file_format,
        "Rows without a label": f"{split.unlabelled:,}, left out" if split.unlabelled else "",
        "Copies of other rows": duplicates if split.copies else "",
        "Classes": quote_values(predictor.classes),
        "Read as numbers": quote_values(column.name for column in encoder.number_columns),
        "Read as categories": quote_values(column.name for column in encoder.category_columns),
        "Columns not used": "; ".join(exclusions[:MAX_LISTED_VALUES]) + "; …" * (len(exclusions) > MAX_LISTED_VALUES),
        "Unbalanced classes": format_imbalance(predictor),
        "Training examples": f"{split.train:,}, {selection}",
        "Model": CONSTANT_MODEL_NOTE
        if spec.recipe.get("constant")
        else f"An evidential network, trained with seed {spec.seed}",
    }


def _validate_table_model(predictor: Predictor) -> None:
    for column in get_table_encoder(predictor).number_columns:
        if not column.spread > 0:
            raise ValueError(f"columns[{column.name!r}].spread must be positive; got {column.spread}.")
    if predictor.predict(build_typical_row(predictor)).opinion is None:
        raise ValueError(f"head.activation must be an evidence function; got {predictor.spec.head.activation!r}.")


def build_ood_logits(predictor: Predictor) -> np.ndarray:
    """Return the outputs of a distance gate for inputs far from its training data."""
    from ecpc_core.evidential.distance_gate import NO_EVIDENCE

    return np.full_like(predictor.test_set.logits, NO_EVIDENCE)


def format_imbalance(predictor: Predictor) -> str:
    """Describe the class imbalance that determined the default of ``by_class``; "" if the classes are balanced."""
    held_out = np.concatenate([predictor.calibration_set.labels, predictor.test_set.labels])
    counts = np.array(predictor.spec.split_info.by_label or np.bincount(held_out))
    if not is_imbalanced(counts):
        return ""
    rarest, most_frequent = np.where(counts, counts, counts.max()).argmin(), counts.argmax()
    first, second = (quote_value(predictor.classes[index]) for index in (rarest, most_frequent))
    advice = "so per-class calibration is used" if predictor.spec.by_class else "so a rare class may not be covered"
    return f"{first} has {counts[rarest]:,} of the rows and {second} {counts[most_frequent]:,}, {advice}"


TABLE_MODEL_TYPE: ModelType[Predictor] = ModelType(
    input_description="rows of a table",
    default_alpha=0.1,
    reader=TableReader(answer_rows),
    build_encoder=lambda spec: TableEncoder.from_description(spec.inputs),
    build_network=_build_network,
    describe_model=_describe_table,
    ood_input=OodInput("rows far outside the training data", build_ood_logits),
    validate_model=_validate_table_model,
    get_logit_noise=lambda spec: FLOAT32_NOISE * ("prototypes" not in spec.network_options),
)
