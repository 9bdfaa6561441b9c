"""MNIST experiments. Each returns metrics for clean, noisy and out-of-distribution (Fashion-MNIST) images."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from torch import nn

from ecpc_core.digits.datasets import DIGIT_CLASSES, fashion_test, load_mnist_calibration, load_mnist_train, mnist_test
from ecpc_core.digits.preprocessing.normalization import encode_images
from ecpc_core.digits.shifts import PAPER_NOISE, add_noise
from ecpc_core.digits.splits import with_papers_split
from ecpc_core.evidential.head import SOFTMAX, Head
from ecpc_core.evidential.inference import compute_logits
from ecpc_core.evidential.training import Objective, Schedule, use_seed
from ecpc_core.experiments import networks, pipeline
from ecpc_core.experiments.pipeline import PAPER_HEAD, SEED, compute_paper_metrics, paper_objective
from ecpc_core.experiments.printed import ALPHAS
from ecpc_core.experiments.registry import RunContext
from ecpc_core.models.checkpoints import load_predictor
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import HeldOutSet

ALPHA = ALPHAS["mnist"]
EVIDENTIAL_SCHEDULE = Schedule(epochs=20)
BASELINE_SCHEDULE = Schedule(epochs=12, learning_rate=3e-3, one_cycle=True)


def get_settings(function: str) -> dict[str, Any]:
    """Return the settings that the result of the experiment ``function`` depends on."""
    trained: dict[str, tuple[Callable[[int], nn.Module], Objective, Schedule]] = {
        "run_evidential_convnet": (networks.build_convnet, paper_objective, EVIDENTIAL_SCHEDULE),
        "run_monte_carlo_dropout": (networks.build_dropout_lenet, pipeline.compute_cross_entropy, BASELINE_SCHEDULE),
        "run_bayesian_network": (networks.build_bayesian_lenet, pipeline.compute_cross_entropy, BASELINE_SCHEDULE),
    }
    scoring = [pipeline.compute_scoring_settings(head, ALPHA) for head in (PAPER_HEAD, SOFTMAX)]
    shared = {"scoring": scoring, "noise": PAPER_NOISE}
    if function not in trained:
        return shared
    build, objective, schedule = trained[function]
    training = pipeline.compute_training_settings(lambda: build(len(DIGIT_CLASSES)), objective, schedule)
    return shared | training | {"sampling": [networks.MC_SAMPLE_COUNT, networks.PRIOR_STD]}


def evaluate_pretrained(context: RunContext) -> dict[str, Any]:
    """Evaluate the experiment's checkpoint with the paper's calibration and test split."""
    predictor = with_papers_split(load_predictor(context.checkpoint))
    return {"recipe": predictor.spec.recipe, **_evaluate_all_sets(predictor)}


def run_evidential_convnet(context: RunContext) -> dict[str, Any]:
    with use_seed(SEED):
        network = networks.build_convnet(len(DIGIT_CLASSES))
        _train_on_mnist(network, paper_objective, EVIDENTIAL_SCHEDULE, context)
    return {"recipe": asdict(EVIDENTIAL_SCHEDULE), **_evaluate_all_sets(_calibrate_network(network, PAPER_HEAD))}


def run_monte_carlo_dropout(context: RunContext) -> dict[str, Any]:
    with use_seed(SEED):
        return _run_baseline(networks.build_dropout_lenet(len(DIGIT_CLASSES)), pipeline.compute_cross_entropy, context)


def run_bayesian_network(context: RunContext) -> dict[str, Any]:
    with use_seed(SEED):
        network = networks.build_bayesian_lenet(len(DIGIT_CLASSES))
        return _run_baseline(network, pipeline.create_elbo_objective(network, len(load_mnist_train())), context)


def _run_baseline(network: nn.Module, objective: Objective, context: RunContext) -> dict[str, Any]:
    """Train and evaluate a baseline. The weights are discarded, so store every test prediction for the gallery."""
    _train_on_mnist(network, objective, BASELINE_SCHEDULE, context)
    predictor = _calibrate_network(networks.MonteCarlo(network), SOFTMAX)
    probabilities = predictor.test_prediction.probabilities
    return {
        "recipe": asdict(BASELINE_SCHEDULE),
        **_evaluate_test_sets(predictor),
        "test_answers": probabilities.argmax(axis=1).tolist(),
        "test_percent": (100 * probabilities.max(axis=1)).astype(int).tolist(),
    }


def _train_on_mnist(network: nn.Module, objective: Objective, schedule: Schedule, context: RunContext) -> None:
    digits = load_mnist_train()
    pipeline.train_network(network, objective, encode_images(digits.images), digits.labels, schedule, context.progress)


def _calibrate_network(network: nn.Module, head: Head) -> Predictor:
    parts = (load_mnist_calibration(), mnist_test())
    held_out = (HeldOutSet(compute_logits(network, encode_images(part.images)), part.labels) for part in parts)
    return pipeline.build_predictor(network, head, DIGIT_CLASSES, *held_out)


def _evaluate_all_sets(predictor: Predictor) -> dict[str, Any]:
    train = load_mnist_train()
    metrics = compute_paper_metrics(predictor, predictor.logits(train.images), train.labels, ALPHA)
    return {"train": metrics, **_evaluate_test_sets(predictor)}


def _evaluate_test_sets(predictor: Predictor) -> dict[str, Any]:
    test = mnist_test()
    noisy_images = add_noise(test.images, *PAPER_NOISE)
    return {
        "test": compute_paper_metrics(predictor, predictor.test_set.logits, test.labels, ALPHA),
        "noisy": compute_paper_metrics(predictor, predictor.logits(noisy_images), test.labels, ALPHA),
        "foreign": compute_paper_metrics(predictor, predictor.logits(fashion_test().images), None, ALPHA),
    }
