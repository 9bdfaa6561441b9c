"""Per-epoch sampling and augmentation of real and synthetic training images."""

import torch
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms

from ecpc_core.digits.datasets import OOD_LABEL, LabeledImages
from ecpc_core.digits.recipes import Recipe
from ecpc_core.digits.synthetic import augmentation
from ecpc_core.digits.synthetic.families import FamilyGenerator, generate_families

POOL_EPOCHS = 3  # each family's pool is generated once, with this many epochs of images, and augmented every epoch
CHUNK_SIZE = 4096
REAL = "real"
UNDISTORTED_RATES = {REAL: 0.1, "typeset_glyphs": 0.6, "solids": 0.7, "textures": 0.8}
GLYPH_FAMILIES = ("framed_glyphs", "typeset_glyphs", "doodles")
MAX_SIMILARITY = 0.94  # cosine similarity of blurred images


class EpochSampler:
    """Samples epochs from the training images and a recipe's ``extras``, using torch's global random state."""

    def __init__(self, train: LabeledImages, recipe: Recipe, device: torch.device) -> None:
        self.recipe = recipe
        self.counts = {name: round(ratio * len(train)) for name, ratio in ({REAL: 1} | recipe.extras).items()}
        epochs = min(recipe.epochs, POOL_EPOCHS)
        pool_sizes = {name: count * epochs for name, count in self.counts.items() if hasattr(FamilyGenerator, name)}
        pools = {REAL: train} | generate_families(pool_sizes, train, torch.initial_seed())
        if "ones" in pools:
            digits = LabeledImages.concatenate(train, pools["ones"])
            pools |= {name: drop_digit_like(pools[name], digits) for name in GLYPH_FAMILIES if name in pools}
        self.pools = {
            name: (torch.tensor(pool.pixels, device=device)[:, None], torch.tensor(pool.labels, device=device))
            for name, pool in pools.items()
        }
        self.counts |= {name: min(self.counts[name], len(pool)) for name, pool in pools.items()}

    def sample_epoch(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Return newly augmented (n, 1, 28, 28) images and their (n,) labels, grouped by family."""
        parts = []
        for family, count in self.counts.items():
            pixels, labels = self.pools.get(family, self.pools[REAL])
            for rows in torch.randperm(len(labels), device=labels.device)[:count].split(CHUNK_SIZE):
                if len(rows):
                    parts.append(self._augment(family, pixels[rows] / 255, labels[rows]))
        return torch.cat([images for images, _ in parts]), torch.cat([labels for _, labels in parts])

    def _augment(self, family: str, images: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if family == "noise":
            return augmentation.add_ood_noise(images, self.recipe.noise), torch.full_like(labels, OOD_LABEL)
        if family == "overlays":
            images, labels = augmentation.overlay_images(images, images.roll(1, 0)), torch.full_like(labels, OOD_LABEL)
        elif family == REAL and self.recipe.kind == "clothes":
            images = augmentation.distort_garments(images)
        else:
            # Leave some images undistorted, so that the network cannot use resampling blur as a feature.
            is_undistorted = torch.rand_like(images[:, :, :1, :1]) < UNDISTORTED_RATES.get(family, 0.25)
            images = torch.where(is_undistorted, images, augmentation.distort_handwriting(images))
        return augmentation.add_random_noise(images, self.recipe.noise), labels


def drop_digit_like(pool: LabeledImages, digits: LabeledImages) -> LabeledImages:
    """Drop the out-of-distribution images that resemble one of ``digits``, as | and Λ resemble a 1."""
    digit_vectors = _to_blurred_vectors(digits).T
    similarity = torch.cat([(rows @ digit_vectors).amax(dim=1) for rows in _to_blurred_vectors(pool).split(256)])
    return pool[similarity.numpy() <= MAX_SIMILARITY]


def _to_blurred_vectors(images: LabeledImages) -> torch.Tensor:
    """Return the downsampled and blurred images as (n, 196) unit vectors."""
    downsampled = functional.avg_pool2d(torch.from_numpy(images.images)[:, None], 2)
    return functional.normalize(transforms.gaussian_blur(downsampled, [3, 3], [0.4, 0.4]).flatten(1))
