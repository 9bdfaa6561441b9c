"""Training and calibration of digit and clothes models from a recipe."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

import torch

from ecpc_core.conformal.validation import validate_seed
from ecpc_core.digits.datasets import DATASETS, SPLIT_SEED, LabeledImages, load_fashion_train, load_mnist_train
from ecpc_core.digits.losses import compute_recipe_losses
from ecpc_core.digits.networks import NETWORKS
from ecpc_core.digits.preprocessing.normalization import encode_images
from ecpc_core.digits.recipes import RECIPES, Recipe
from ecpc_core.digits.splits import CUSTOM_SPLIT, RANDOM_SPLIT, get_split_numbers
from ecpc_core.digits.synthetic.sampler import EpochSampler
from ecpc_core.errors import InputError
from ecpc_core.evidential.head import Head
from ecpc_core.evidential.inference import ACTIVATIONS, compute_logits
from ecpc_core.evidential.losses import LOSSES
from ecpc_core.evidential.training import Schedule, fit_classifier, select_device, use_seed
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import HeldOutSet, ModelSpec
from ecpc_core.progress import Progress, ignore_progress


def get_recipe(name: str, epochs: int | None = None, loss: str | None = None, activation: str | None = None) -> Recipe:
    """Return ``RECIPES[name]`` with the given overrides.

    Raises:
        InputError: ``name``, ``loss`` or ``activation`` is unknown, or the combination is invalid.
    """
    if name not in RECIPES:
        raise InputError(f"There is no recipe {name!r}; choose from {', '.join(RECIPES)}.")
    for option, choice, choices in (("loss", loss, LOSSES), ("activation", activation, ACTIVATIONS)):
        if choice is not None and RECIPES[name].activation == "softmax":
            raise InputError(f"{name} is not an evidential model, so its {option} cannot be changed.")
        if choice is not None and choice not in choices:
            raise InputError(f"Unknown {option} {choice!r}; choose from {', '.join(choices)}.")
    if RECIPES[name].loss == "belief" and loss is None and activation not in (None, "exp"):
        raise InputError(f"{name}'s own loss needs the activation exp. Choose a loss too: {', '.join(LOSSES)}.")
    changes: dict = {"epochs": epochs, "loss": loss, "activation": activation}
    return replace(RECIPES[name], **{key: value for key, value in changes.items() if value is not None})


def train_digit_model(
    name: str,
    recipe: Recipe,
    seed: int = 0,
    progress: Progress = ignore_progress,
    train: LabeledImages | None = None,
    held_out: tuple[LabeledImages, LabeledImages] | None = None,
) -> Predictor:
    """Train and calibrate a digit or clothes model, on a GPU if one is available.

    Args:
        name: The model's name.
        recipe: One of ``RECIPES``, or a modified copy.
        seed: Seeds the initial weights, the synthetic images and the batch order, but not the split.
        progress: Called with a status text and the completed fraction, in [0, 1].
        train: Training images. Defaults to the dataset's 48,000; Fashion-MNIST's are then downloaded.
        held_out: (calibration, test) images. Defaults to the random split of the 22,000 held-out images.
    """
    validate_seed(seed)
    dataset = DATASETS[recipe.kind]
    if train is None:
        train = load_fashion_train() if recipe.kind == "clothes" else load_mnist_train()
    calibration, test = held_out or (dataset.held_out[numbers] for numbers in get_split_numbers(RANDOM_SPLIT))
    head = Head(recipe.activation, recipe.clip, recipe.score)
    schedule = Schedule(recipe.epochs, recipe.batch_size, recipe.learning_rate, recipe.weight_decay, recipe.one_cycle)
    device = select_device()
    with use_seed(seed):
        network = NETWORKS[recipe.network](len(dataset.classes))
        examples = EpochSampler(train, recipe, device).sample_epoch if recipe.extras else _make_static_sampler(train)
        objective = partial(compute_recipe_losses, recipe)
        fit_classifier(network, objective, examples, schedule, seed, progress, mixed_precision=bool(recipe.extras))
    sizes = {"train": len(train), "calibration": len(calibration), "test": len(test)}
    split_name = CUSTOM_SPLIT if held_out else RANDOM_SPLIT
    spec = ModelSpec(
        name,
        dataset.classes,
        recipe.network,
        head,
        seed,
        inputs={"kind": recipe.kind},
        recipe=asdict(recipe) | {"device": device.type},
        split={"data": dataset.name, "seed": SPLIT_SEED, **sizes, "held_out": split_name},
    )
    logits = [compute_logits(network, encode_images(part.images)) for part in (calibration, test)]
    return Predictor(spec, network, HeldOutSet(logits[0], calibration.labels), HeldOutSet(logits[1], test.labels))


def _make_static_sampler(train: LabeledImages) -> Callable[[], tuple[torch.Tensor, torch.Tensor]]:
    examples = torch.from_numpy(encode_images(train.images)), torch.from_numpy(train.labels)
    return lambda: examples
