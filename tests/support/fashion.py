"""Fashion-MNIST test inputs: simulated photographs, and a small substitute for the official training files."""

import gzip
import struct

import numpy as np
from PIL import Image

from ecpc_core.digits import datasets
from ecpc_core.digits.datasets import LabeledImages, fashion_test, split_training_file


def photograph_garment(item, background, color, size=(400, 300)):
    """Render a Fashion-MNIST item in color, enlarged and off-center, with sensor noise."""
    mask = Image.new("L", size)
    mask.paste(Image.fromarray(item).resize((224, 224), Image.Resampling.BICUBIC), (130, 40))
    clean = np.asarray(Image.composite(Image.new("RGB", size, color), Image.new("RGB", size, background), mask))
    return Image.fromarray((clean + np.random.default_rng(0).normal(0, 2, clean.shape)).clip(0, 255).astype(np.uint8))


def write_training_files(directory, monkeypatch):
    """Write 60 images as IDX files that the loader accepts as official, and return the 48 training images."""
    dataset = fashion_test()[:60]
    monkeypatch.setattr(datasets, "TRAIN_SIZE", 48)
    train, held_out = split_training_file(dataset)
    monkeypatch.setitem(vars(datasets.FASHION), "held_out", LabeledImages.concatenate(fashion_test(), held_out))
    directory.mkdir()
    images = struct.pack(">4I", 2051, 60, 28, 28) + dataset.pixels.tobytes()
    labels = struct.pack(">2I", 2049, 60) + dataset.labels.astype(np.uint8).tobytes()
    for prefix in ("train", "t10k"):
        (directory / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (directory / f"{prefix}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    return train


def shade_photo(photo, seed):
    """Light a photo unevenly: by a gradient in any direction, an off-center vignette, both, or a soft shadow."""
    rng = np.random.default_rng(seed)
    y, x = np.meshgrid(np.linspace(-1, 1, photo.height), np.linspace(-1, 1, photo.width), indexing="ij")
    angle, strength, (center_x, center_y) = rng.uniform(0, 2 * np.pi), rng.uniform(0.15, 0.6), rng.uniform(-0.4, 0.4, 2)
    ramp, squared_radius = x * np.cos(angle) + y * np.sin(angle), (x - center_x) ** 2 + (y - center_y) ** 2
    shade = [ramp, squared_radius, ramp - 2 * np.exp(-squared_radius), np.tanh(2 * ramp + center_x)][seed % 4]
    light = 1 - strength * (shade - shade.min()) / np.ptp(shade)
    return Image.fromarray((np.asarray(photo) * light[..., None]).astype(np.uint8))
