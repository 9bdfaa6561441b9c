"""Training configurations for the digit and clothes models. This module must not import torch."""

from dataclasses import dataclass, field
from functools import partial


@dataclass(frozen=True)
class Recipe:
    """A training configuration. The field names are stored in checkpoint manifests.

    Attributes:
        activation: An evidence function, or "softmax" for an ordinary network trained with cross-entropy.
        extras: Synthetic image family -> its size relative to the training set. If non-empty, enables augmentation.
        noise: The maximum standard deviation of the Gaussian noise that augmentation adds to some images.
        kind: The model type, "digits" or "clothes", which selects the dataset.
    """

    summary: str
    network: str
    epochs: int
    batch_size: int = 128
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    one_cycle: bool = False
    activation: str = "softmax"
    clip: float = 10.0
    score: str = "hinge"
    loss: str = "cross-entropy"
    kl_weight: float = 0.0
    kl_epochs: float = 10
    extras: dict[str, float] = field(default_factory=dict)
    noise: float = 0.0
    kind: str = "digits"


_make_belief_recipe = partial(
    Recipe,
    network="digit-net",
    batch_size=256,
    learning_rate=4e-3,
    one_cycle=True,
    activation="exp",
    clip=40,
    score="share",
    loss="belief",
    kl_weight=0.1,  # used only if the loss is overridden
)

RECIPES = {
    "mnist": _make_belief_recipe(
        "the default: handles many handwriting styles, and rejects non-digits",
        epochs=32,
        weight_decay=0.05,
        extras={
            "written_digits": 0.34,
            "ones": 0.08,
            "printed_digits": 0.03,
            "scanned_digits": 0.3,
            "framed_glyphs": 0.12,
            "typeset_glyphs": 0.05,
            "doodles": 0.12,
            "solids": 0.08,
            "textures": 0.04,
            "overlays": 0.02,
            "noise": 0.04,
        },
        noise=1.0,
    ),
    "mnist-paper": Recipe(
        "the paper's evidential LeNet", "lenet", epochs=30, activation="exp", score="ecpc", loss="squared", kl_weight=1
    ),
    "mnist-softmax": Recipe(
        "an ordinary softmax LeNet", "lenet", epochs=10, learning_rate=3e-3, weight_decay=0.05, one_cycle=True
    ),
    "mnist-logistic": Recipe(
        "logistic regression", "logistic", epochs=20, learning_rate=5e-3, weight_decay=0.05, one_cycle=True
    ),
    "fashion": _make_belief_recipe(
        "an evidential model of clothes, on Fashion-MNIST",
        epochs=28,
        weight_decay=0.1,
        extras={"framed_glyphs": 0.04, "typeset_glyphs": 0.05, "doodles": 0.04, "textures": 0.03, "noise": 0.02},
        noise=0.6,
        kind="clothes",
    ),
}
