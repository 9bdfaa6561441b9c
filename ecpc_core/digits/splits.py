"""Splits of the held-out images into calibration and test sets.

The paper calibrates on part of the official training set and tests on the official test set. Those have different
writers, so they are not exchangeable. The pretrained models split the same 22,000 images at random, so the coverage
guarantee holds for their test set by construction.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ecpc_core.digits import datasets
from ecpc_core.digits.datasets import DATASETS, FASHION, MNIST, TEST_SIZE, Dataset, LabeledImages
from ecpc_core.errors import InputError
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.pretrained import load_pretrained
from ecpc_core.models.spec import HeldOutSet

# Checkpoints store one of these as split["held_out"]. If the key is missing, the split is the paper's.
RANDOM_SPLIT, PAPER_SPLIT, CUSTOM_SPLIT = "random", "paper", "given"


@dataclass(frozen=True)
class SplitImages:
    """The images that correspond to a digit or clothes model's stored logits. They are loaded lazily.

    Attributes:
        dataset: The dataset that the model was trained on.
        calibration_numbers: (12000,) image numbers, one for each row of the model's ``calibration_set``.
        test_numbers: (10000,) image numbers, one for each row of ``test_set`` and ``test_prediction``.
    """

    dataset: Dataset
    calibration_numbers: np.ndarray
    test_numbers: np.ndarray

    @property
    def held_out(self) -> LabeledImages:
        """All 22,000 held-out images, indexed by number."""
        return self.dataset.held_out

    @cached_property
    def calibration(self) -> LabeledImages:
        """The calibration images, in the row order of the model's ``calibration_set``."""
        return self.held_out[self.calibration_numbers]

    @cached_property
    def test(self) -> LabeledImages:
        """The test images, in the row order of the model's ``test_set``."""
        return self.held_out[self.test_numbers]

    @property
    def ood(self) -> LabeledImages:
        """10,000 out-of-distribution images: the other dataset's official test set."""
        return (FASHION if self.dataset is MNIST else MNIST).official_test


def pictures_of(predictor: Predictor) -> SplitImages:
    """Return the calibration, test and out-of-distribution images of a model.

    Args:
        predictor: A digit or clothes model.

    Returns:
        Images whose ``calibration`` and ``test`` are aligned with the model's ``calibration_set`` and ``test_set``.

    Raises:
        InputError: The model was not calibrated on the bundled held-out images.

    >>> from ecpc_core import load_predictor
    >>> model = load_predictor("mnist-logistic")
    >>> bool((pictures_of(model).test.labels == model.test_set.labels).all())
    True
    """
    if (split := get_split_name(predictor)) == CUSTOM_SPLIT:
        raise InputError(f"{predictor.spec.name} was not calibrated on the images that ship with ECPC.")
    return _load_split_images(predictor.spec.type_name, split)


def get_held_out_logits(predictor: Predictor) -> HeldOutSet:
    """Return a model's stored (22000, K) logits and labels, indexed by image number, without a forward pass."""
    images, parts = pictures_of(predictor), (predictor.calibration_set, predictor.test_set)
    rows = np.argsort(np.concatenate([images.calibration_numbers, images.test_numbers]))
    logits, labels = np.concatenate([part.logits for part in parts]), np.concatenate([part.labels for part in parts])
    return HeldOutSet(logits[rows], labels[rows])


def with_papers_split(predictor: Predictor) -> Predictor:
    """Recalibrate a model on the paper's split, using its stored logits.

    Args:
        predictor: A digit or clothes model.

    Returns:
        A copy that is calibrated on 12,000 images of the official training set. Its ``test_set`` is the official test
        set in file order.

    Raises:
        InputError: The model was not calibrated on the bundled held-out images.
    """
    held_out, numbers = get_held_out_logits(predictor), get_split_numbers(PAPER_SPLIT)
    calibration, test = (HeldOutSet(held_out.logits[rows], held_out.labels[rows]) for rows in numbers)
    spec = replace(predictor.spec, split=predictor.spec.split | {"held_out": PAPER_SPLIT})
    return replace(predictor, spec=spec, calibration_set=calibration, test_set=test)


def load_pretrained_on_split(name: str, split: str) -> Predictor:
    """Return the shared pretrained image model ``name``, calibrated on ``RANDOM_SPLIT`` or ``PAPER_SPLIT``."""
    return _load_on_paper_split(name) if split == PAPER_SPLIT else load_pretrained(name)


def get_split_name(predictor: Predictor) -> str:
    """Return ``RANDOM_SPLIT``, ``PAPER_SPLIT``, or ``CUSTOM_SPLIT`` if the held-out images are not the bundled ones."""
    sizes = len(predictor.calibration_set.labels), len(predictor.test_set.labels)
    split = predictor.spec.split_info.held_out or PAPER_SPLIT
    is_standard = predictor.spec.type_name in DATASETS and sizes == (datasets.CALIBRATION_SIZE, TEST_SIZE)
    return split if is_standard and split in (RANDOM_SPLIT, PAPER_SPLIT) else CUSTOM_SPLIT


def get_split_numbers(split: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers of the 12,000 calibration images and of the 10,000 test images."""
    # Stored checkpoints depend on this order. NumPy guarantees a stable RandomState stream.
    shuffled = np.random.RandomState(datasets.SPLIT_SEED).permutation(datasets.HELD_OUT_SIZE)
    numbers = shuffled if split == RANDOM_SPLIT else np.arange(datasets.HELD_OUT_SIZE)
    return numbers[TEST_SIZE:], numbers[:TEST_SIZE]


@cache
def _load_on_paper_split(name: str) -> Predictor:
    return with_papers_split(load_pretrained(name))


@cache
def _load_split_images(model_type: str, split: str) -> SplitImages:
    return SplitImages(DATASETS[model_type], *get_split_numbers(split))
