"""The model types for digits and clothes. Each uses the other's test set as out-of-distribution input."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ecpc_core.digits.datasets import DATASETS, fashion_test, mnist_test
from ecpc_core.digits.networks import NETWORKS
from ecpc_core.digits.preprocessing.normalization import encode_images
from ecpc_core.digits.splits import CUSTOM_SPLIT, PAPER_SPLIT, RANDOM_SPLIT, get_split_name, with_papers_split
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import FileReader, ModelType, OodInput
from ecpc_core.models.spec import HeldOutSet

if TYPE_CHECKING:
    from PIL.Image import Image

SPLIT_DESCRIPTIONS = {
    RANDOM_SPLIT: "Calibration and test are one random split of the 22,000 images held out from training",
    PAPER_SPLIT: "Calibrated on part of the official training set, and tested on the official test set. "
    "This split is not random, so the guarantee may not hold for these test images",
    CUSTOM_SPLIT: "Calibration and test images were chosen by whoever trained the model",
}


def _describe(predictor: Predictor) -> dict[str, str]:
    model = "An evidential network" if predictor.spec.head.is_evidential else "A model with a softmax output"
    return {
        "Data": DATASETS[predictor.spec.type_name].credit,
        "Model": f"{model}, trained with seed {predictor.spec.seed}",
        "Split": SPLIT_DESCRIPTIONS[get_split_name(predictor)],
    }


def _get_official_test(predictor: Predictor) -> HeldOutSet | None:
    return None if get_split_name(predictor) == CUSTOM_SPLIT else with_papers_split(predictor).test_set


def _prepare_digit(image: Image) -> np.ndarray:
    from ecpc_core.digits.preprocessing.digit import prepare_digit  # deferred: its dependencies are slow to import

    return prepare_digit(image)


def _prepare_garment(image: Image) -> np.ndarray:
    from ecpc_core.digits.preprocessing.garment import prepare_garment

    return prepare_garment(image)


DIGITS_MODEL_TYPE: ModelType[Predictor] = ModelType(
    input_description="images of digits",
    default_alpha=0.01,
    build_encoder=lambda _: encode_images,
    build_network=lambda spec: NETWORKS[spec.network](len(spec.classes), **spec.network_options),
    describe_model=_describe,
    ood_input=OodInput("clothes from Fashion-MNIST", lambda model: model.logits(fashion_test().images)),
    reader=FileReader.for_images(_prepare_digit),
    load_official_test=_get_official_test,
)
CLOTHES_MODEL_TYPE = replace(
    DIGITS_MODEL_TYPE,
    input_description="images of clothes",
    ood_input=OodInput("handwritten digits from MNIST", lambda model: model.logits(mnist_test().images)),
    reader=FileReader.for_images(_prepare_garment),
)
