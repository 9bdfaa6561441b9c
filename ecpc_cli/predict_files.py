"""``ecpc predict`` for the model types that read one input from each file."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ecpc_core.conformal.prediction import format_set
from ecpc_core.errors import InputError
from ecpc_core.formatting import sanitize_text
from ecpc_core.models.drift import check_drift
from ecpc_core.models.predictor import Prediction, Predictor
from ecpc_core.models.registry import FileReader
from ecpc_ui.components.set_summary import ABSTENTION, PredictionExplainer
from ecpc_ui.report.messages import format_drift

CAVEAT = "Coverage is guaranteed on average, and only for inputs that are like the model's calibration data."
MIN_DRIFT_BATCH = 10


def predict_files(predictor: Predictor, reader: FileReader, arguments: argparse.Namespace) -> None:
    """Print the set of each readable file, then raise one ``InputError`` that lists the others."""
    if arguments.out or Path(arguments.files[0]).suffix.lower() in (".csv", ".tsv", ".xlsx"):
        description = predictor.model_type.input_description
        raise InputError(
            f"The model {arguments.model} takes {description}. To predict on a table, choose its model with --model."
        )
    records, logits = [], []
    for path in arguments.files:
        try:
            prepared = reader.read_input(path)
        except InputError as error:
            records.append({reader.noun: path, "error": str(error) if path in str(error) else f"{path}: {error}"})
            continue
        logits.append(predictor.logits([prepared]))
        prediction = predictor.from_logits(logits[-1])
        records.append({reader.noun: path} | _serialize_prediction(prediction, arguments.alpha))
        if not arguments.json:
            print(sanitize_text(f"{path}: {_format_prediction(prediction, arguments.alpha, arguments.verbose)}"))
    if arguments.json:
        print(json.dumps(records))
    elif logits and predictor.spec.split_info.is_guaranteed:
        print(CAVEAT, file=sys.stderr)
    if len(logits) >= MIN_DRIFT_BATCH:
        print(format_drift(check_drift(predictor, np.concatenate(logits))), file=sys.stderr)
    if errors := [record["error"] for record in records if "error" in record]:
        raise InputError("\n".join(errors))


def _serialize_prediction(prediction: Prediction, alpha: float) -> dict[str, Any]:
    classes = prediction.classes.tolist()
    return {
        "alpha": alpha,
        "set": prediction.labels(alpha)[0],
        "p_values": dict(zip(classes, prediction.p_values[0].tolist(), strict=True)),
        "probabilities": dict(zip(classes, prediction.probabilities[0].tolist(), strict=True)),
        "credibility": float(prediction.credibility[0]),
        "confidence": float(prediction.confidence[0]),
        "uncertainty": None if prediction.uncertainty is None else float(prediction.uncertainty[0]),
        "unfamiliar": bool(prediction.unfamiliar[0]),
    }


def _format_prediction(prediction: Prediction, alpha: float, verbose: bool) -> str:
    set_mask, classes = prediction.sets(alpha)[0], prediction.classes.tolist()
    summary = PredictionExplainer(prediction).explain(alpha)
    unknown = f" {ABSTENTION}" if summary.sentence == ABSTENTION else ""
    warning = f"  {summary.reason}" if summary.has_warning else ""
    metrics = f"  (credibility {prediction.credibility[0]:.3g}, confidence {prediction.confidence[0]:.4g})"
    return f"{format_set(set_mask, classes)}{unknown}{metrics if verbose else ''}{warning}"
