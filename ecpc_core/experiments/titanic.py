"""Titanic experiments, on the pretrained model's split."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from ecpc_core.assessment import Assessment
from ecpc_core.evidential.inference import compute_logits
from ecpc_core.evidential.training import Schedule, use_seed
from ecpc_core.experiments import pipeline, titanic_data
from ecpc_core.experiments.networks import build_row_convnet, build_row_lenet
from ecpc_core.experiments.pipeline import PAPER_HEAD, SEED, compute_paper_metrics, paper_objective
from ecpc_core.experiments.printed import ALPHAS
from ecpc_core.experiments.registry import RunContext
from ecpc_core.experiments.titanic_data import FEATURES, NOISY_FEATURES, TABLE_NOISE, standardize_features
from ecpc_core.models.checkpoints import load_predictor
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import HeldOutSet
from ecpc_core.progress import Progress
from ecpc_core.tables.titanic import CLASSES, TARGET, split_titanic, train_titanic

ALPHA = ALPHAS["titanic"]
SCHEDULE = Schedule(epochs=400)
SPLIT_COUNT = 50

# A calibrated model, and the function from passengers to its logits.
Model = tuple[Predictor, Callable[[pd.DataFrame], np.ndarray]]


def get_settings(function: str) -> dict[str, Any]:
    """Return the settings that the result of the experiment ``function`` depends on."""
    builds = {
        "run_lenet": [build_row_lenet],
        "run_convnet": [build_row_convnet],
        "evaluate_forest_fires": [build_row_lenet, build_row_convnet],
    }
    networks = [partial(build, len(CLASSES), len(FEATURES)) for build in builds.get(function, [])]
    return {
        "scoring": pipeline.compute_scoring_settings(PAPER_HEAD, ALPHA),
        "training": [pipeline.compute_training_settings(network, paper_objective, SCHEDULE) for network in networks],
        "passengers": [part.index.tolist() for part in split_titanic(SEED)],
        "noise": [TABLE_NOISE, NOISY_FEATURES],
        "splits": SPLIT_COUNT,
    }


def run_lenet(context: RunContext) -> dict[str, Any]:
    return {"recipe": asdict(SCHEDULE), **_evaluate_model(_train_model(build_row_lenet, context.progress))}


def run_convnet(context: RunContext) -> dict[str, Any]:
    return {"recipe": asdict(SCHEDULE), **_evaluate_model(_train_model(build_row_convnet, context.progress))}


def evaluate_pretrained(context: RunContext) -> dict[str, Any]:
    return _evaluate_model(_load_model(context.checkpoint))


def run_repeated_splits(context: RunContext) -> dict[str, Any]:
    """Retrain and evaluate the default model on many splits, because one split of 712 rows has high variance."""
    runs = []
    for seed in range(SPLIT_COUNT):
        predictor = train_titanic(seed)
        runs.append(Assessment.of_predictor(predictor).compute_metrics(ALPHA))
        context.progress(f"Split {seed}", (seed + 1) / SPLIT_COUNT)
    table = pd.DataFrame(runs)[["coverage", "mean_set_size", "empty_share"]]
    return {"mean": table.mean().to_dict(), "each": table.to_dict("list")}


def evaluate_forest_fires(context: RunContext) -> dict[str, Any]:
    """Retrain both small networks and evaluate on Forest Fires, so that no other experiment needs that file."""
    fires = titanic_data.convert_to_passengers(context.fires)
    models = {
        "titanic-lenet": _train_model(build_row_lenet, lambda status, fraction: context.progress(status, fraction / 2)),
        "titanic-convnet": _train_model(
            build_row_convnet, lambda status, fraction: context.progress(status, (1 + fraction) / 2)
        ),
        "titanic-default": _load_model(context.checkpoint),
    }
    return {name: compute_paper_metrics(model, infer(fires), None, ALPHA) for name, (model, infer) in models.items()}


def _load_model(checkpoint: str) -> Model:
    predictor = load_predictor(checkpoint)
    return predictor, predictor.logits


def _train_model(build: Callable[[int, int], nn.Module], progress: Progress) -> Model:
    training, *held_out = split_titanic(SEED)
    with use_seed(SEED):
        network = build(len(CLASSES), len(FEATURES))
        inputs = standardize_features(training, training)
        pipeline.train_network(network, paper_objective, inputs, _get_labels(training), SCHEDULE, progress)

    def predict_logits(passengers: pd.DataFrame) -> np.ndarray:
        return compute_logits(network, standardize_features(passengers, training))

    held_out_sets = (HeldOutSet(predict_logits(part), _get_labels(part)) for part in held_out)
    return pipeline.build_predictor(network, PAPER_HEAD, CLASSES, *held_out_sets), predict_logits


def _evaluate_model(model: Model) -> dict[str, Any]:
    predictor, predict_logits = model
    training, _, test = split_titanic(SEED)
    parts = {"train": training, "test": test, "noisy": titanic_data.add_feature_noise(test, training, TABLE_NOISE)}
    return {
        name: compute_paper_metrics(predictor, predict_logits(part), _get_labels(part), ALPHA)
        for name, part in parts.items()
    }


def _get_labels(passengers: pd.DataFrame) -> np.ndarray:
    return passengers[TARGET].to_numpy(np.int64)
