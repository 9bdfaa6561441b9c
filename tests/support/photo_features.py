"""Simulated photo datasets: file names and backbone features, with no images."""

from dataclasses import dataclass

import numpy as np

from ecpc_core.photos.backbone import FEATURE_WIDTHS
from ecpc_core.photos.dataset import build_dataset
from ecpc_core.photos.feature_extraction import PhotoFeatures
from ecpc_core.photos.listing import Entry

CLASS_COUNT, LATENT_WIDTH, CLASS_DISTANCE = 3, 32, 2.6


@dataclass(frozen=True)
class PhotoSimulation:
    """Each class has ``unit_count`` scenes of ``unit_size`` photos.

    ``correlation`` is the fraction of the variance that the scene explains, and ``drift`` is the correlation between
    consecutive scenes.
    """

    template: str
    unit_count: int
    unit_size: int
    correlation: float = 0.75
    drift: float = 0.0

    def generate_dataset(self, seed, get_directory=lambda unit, view: ""):
        """Return a dataset, and the features and labels of one photo from each of 200 new scenes per class."""
        rng = np.random.default_rng(seed)
        projection = rng.standard_normal((LATENT_WIDTH, sum(FEATURE_WIDTHS)))
        means = CLASS_DISTANCE * np.eye(CLASS_COUNT, LATENT_WIDTH)
        latents = {}
        for label, mean in enumerate(means):
            scene = rng.standard_normal(LATENT_WIDTH)
            for unit in range(self.unit_count):
                scene = self.drift * scene + np.sqrt(1 - self.drift**2) * rng.standard_normal(LATENT_WIDTH)
                for view in range(self.unit_size):
                    fields = {"unit": unit, "view": view, "index": unit * self.unit_size + view}
                    name = self.template.format(**fields, hash=rng.bytes(8).hex())
                    noise = np.sqrt(1 - self.correlation) * rng.standard_normal(LATENT_WIDTH)
                    path = f"{get_directory(unit, view)}{'abc'[label]}/{name}"
                    latents[path] = mean + np.sqrt(self.correlation) * scene + noise
        dataset = build_dataset([Entry(tuple(path.split("/")), content=bytes) for path in latents])
        new_labels = np.arange(CLASS_COUNT).repeat(200)
        new_latents = means[new_labels] + rng.standard_normal((len(new_labels), LATENT_WIDTH))
        features, new_features = (
            (values @ projection + 5).astype(np.float32)
            for values in (np.array([latents[photo.name] for photo in dataset.photos]), new_latents)
        )
        extracted = PhotoFeatures(
            dataset.classes, dataset.photos, dataset.labels, dataset.annotations, features, "", [], []
        )
        return extracted, new_features, new_labels


SIMULATIONS = {
    "Independent photos": PhotoSimulation("IMG_{index:04}.jpg", 80, 1),
    "Roboflow copies": PhotoSimulation("shot{unit}_jpg.rf.{hash}.jpg", 30, 4),
    "Augmentation suffixes": PhotoSimulation("{unit}_aug{view}.jpg", 30, 4),
    "A subfolder per object": PhotoSimulation("object{unit}/{view}.jpg", 20, 6),
    "A name prefix per object": PhotoSimulation("object{unit}_{view}.jpg", 20, 6),
    "Separate bursts": PhotoSimulation("{index}.jpg", 20, 6),
    "One recording per class": PhotoSimulation("{index}.jpg", 120, 1, correlation=0.9, drift=0.85),
}
