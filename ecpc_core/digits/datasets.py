"""Loaders for MNIST and Fashion-MNIST.

Each dataset has 70,000 images: 48,000 for training and 22,000 held out. A held-out image is identified by its
*number*, as in the URL parameter ``?digit=N``: 0 to 9,999 are the official test set in file order, and the rest come
from the official training set. Everything is bundled except Fashion-MNIST's training images, which are too large.
"""

import gzip
import sys
import zlib
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ecpc_core.errors import InputError
from ecpc_core.locations import DATA

IMAGE_SIZE = 28
DIGIT_CLASSES = tuple(str(digit) for digit in range(10))
CLOTHING_CLASSES = ("T-shirt", "trousers", "pullover", "dress", "coat",
                    "sandal", "shirt", "sneaker", "bag", "ankle boot")  # fmt: skip
OOD_LABEL = -1  # label of an out-of-distribution training image

SPLIT_SEED = 0
TRAIN_SIZE, VALIDATION_SIZE = 48_000, 6_000
CALIBRATION_SIZE, TEST_SIZE = 12_000, 10_000
HELD_OUT_SIZE = CALIBRATION_SIZE + TEST_SIZE
FASHION_TRAIN_FILES = "train-images-idx3-ubyte and train-labels-idx1-ubyte, with or without .gz"


@dataclass(frozen=True)
class LabeledImages:
    """Labeled images, indexable like an array.

    Attributes:
        pixels: (n, 28, 28) uint8, with foreground 255 on background 0.
        labels: (n,) class indices.
    """

    pixels: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> LabeledImages:
        return LabeledImages(self.pixels[rows], self.labels[rows])

    @property
    def images(self) -> np.ndarray:
        """A new (n, 28, 28) float32 array with foreground 1 on background 0, the input format of the models."""
        return self.pixels.astype(np.float32) / 255

    @staticmethod
    def concatenate(*parts: LabeledImages) -> LabeledImages:
        """Return the images and labels of all ``parts``, in order."""
        pixels, labels = [part.pixels for part in parts], [part.labels for part in parts]
        return LabeledImages(np.concatenate(pixels), np.concatenate(labels))


def read_idx(directory: Path, prefix: str) -> LabeledImages:
    """Read ``PREFIX-images-idx3-ubyte`` and ``PREFIX-labels-idx1-ubyte``, each with or without ``.gz``."""

    def read_payload(name: str, header_size: int) -> np.ndarray:
        gzip_path = directory / f"{name}.gz"
        content = gzip.decompress(gzip_path.read_bytes()) if gzip_path.exists() else (directory / name).read_bytes()
        return np.frombuffer(content, np.uint8, offset=header_size)

    pixels = read_payload(f"{prefix}-images-idx3-ubyte", 16).reshape(-1, IMAGE_SIZE, IMAGE_SIZE)
    return LabeledImages(pixels, read_payload(f"{prefix}-labels-idx1-ubyte", 8).astype(np.int64))


def split_training_file(official_train: LabeledImages) -> tuple[LabeledImages, LabeledImages]:
    """Shuffle an official training set and split it into 48,000 training and 12,000 held-out images."""
    # NumPy guarantees a stable RandomState stream, so the split is the same in every release.
    shuffled = official_train[np.random.RandomState(SPLIT_SEED).permutation(len(official_train))]
    return shuffled[:TRAIN_SIZE], shuffled[TRAIN_SIZE:]


@dataclass(frozen=True)
class Dataset:
    """A bundled dataset. ``directory`` contains the official test set and the 12,000 other held-out images."""

    name: str
    credit: str
    classes: tuple[str, ...]
    directory: Path

    @cached_property
    def official_test(self) -> LabeledImages:
        """Images 0 to 9,999. The file order is not exchangeable: shuffle before streaming."""
        return read_idx(self.directory, "t10k")

    @cached_property
    def held_out(self) -> LabeledImages:
        """All 22,000 held-out images, indexed by number."""
        return LabeledImages.concatenate(self.official_test, read_idx(self.directory, "held-out"))


MNIST = Dataset("MNIST", "MNIST handwritten digits (LeCun, Cortes and Burges)", DIGIT_CLASSES, DATA / "mnist")
FASHION = Dataset(
    "Fashion-MNIST", "Fashion-MNIST images of clothes (Zalando)", CLOTHING_CLASSES, DATA / "fashion-mnist"
)
DATASETS = {"digits": MNIST, "clothes": FASHION}  # by model type


@cache
def load_mnist_train() -> LabeledImages:
    """Return the 48,000 MNIST training images, shuffled."""
    return split_training_file(read_idx(MNIST.directory, "train"))[0]


def load_mnist_development() -> tuple[LabeledImages, LabeledImages]:
    """Split the training images into 42,000 for fitting and 6,000 for validation, for model selection."""
    return load_mnist_train()[:-VALIDATION_SIZE], load_mnist_train()[-VALIDATION_SIZE:]


def load_mnist_calibration() -> LabeledImages:
    """Return the 12,000 held-out images of the official training set, on which the paper calibrates.

    The pretrained models use a different split; see ``splits``.
    """
    return MNIST.held_out[TEST_SIZE:]


def mnist_test() -> LabeledImages:
    """Load the official MNIST test set. For the images of a model's ``test_set``, see ``splits.pictures_of``.

    Returns:
        10,000 images in file order: ``images`` is (10000, 28, 28) float32 in [0, 1], and ``labels`` is (10000,).
    """
    return MNIST.official_test


def fashion_test() -> LabeledImages:
    """Load the official Fashion-MNIST test set.

    Returns:
        10,000 images in file order: ``images`` is (10000, 28, 28) float32 in [0, 1], and ``labels`` is (10000,)
        indices into ``CLOTHING_CLASSES``.
    """
    return FASHION.official_test


def load_fashion_train(directory: Path | None = None) -> LabeledImages:
    """Load the 48,000 Fashion-MNIST training images.

    Args:
        directory: Contains the official files or torchvision's copy. If None, they are downloaded to torch's cache.

    Raises:
        InputError: The files are missing, corrupt or from another dataset, or the download fails.
    """
    directory = directory or _download_fashion()
    candidates = (directory, directory / "raw", directory / "FashionMNIST" / "raw")
    data_directory = next((path for path in candidates if any(path.glob("train-images-idx3-ubyte*"))), directory)
    try:
        train, held_out = split_training_file(read_idx(data_directory, "train"))
    except FileNotFoundError as error:
        raise InputError(f"{directory} does not hold Fashion-MNIST's training files: {FASHION_TRAIN_FILES}.") from error
    except (OSError, EOFError, zlib.error, ValueError, IndexError) as error:
        raise InputError(f"The training files in {data_directory} are damaged or unreadable.") from error
    # MNIST's files have the same names, and a reordered file would leak held-out images into training.
    if not np.array_equal(held_out.pixels, FASHION.held_out[TEST_SIZE:].pixels):
        raise InputError(f"The files in {data_directory} are not Fashion-MNIST's official training set.")
    return train


def _download_fashion() -> Path:
    import torch
    from torchvision.datasets import FashionMNIST

    try:
        with redirect_stdout(sys.stderr):
            return Path(FashionMNIST(Path(torch.hub.get_dir(), "datasets"), download=True).raw_folder)
    except (RuntimeError, OSError) as error:
        raise InputError(
            f"Fashion-MNIST could not be downloaded. Put {FASHION_TRAIN_FILES}, in a folder, and name it with --data."
        ) from error
