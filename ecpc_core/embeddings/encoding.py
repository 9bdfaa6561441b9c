"""Validation of users' embeddings, and their conversion to the head's input. Stored checkpoints depend on it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ecpc_core.errors import InputError

MAX_WIDTH, MAX_VALUE = 8192, 1e15  # larger values overflow a float32 norm
MAX_PROJECTED_WIDTH = 16
PROJECTION_RADIUS = 2.0  # in root-mean-square distances from the center


def validate_embeddings(embeddings: Any) -> np.ndarray:
    """Return finite (n, d) float32 vectors. Axes of length one, as pooling layers leave them, are dropped."""
    if hasattr(embeddings, "detach"):  # a torch tensor, on any device
        embeddings = embeddings.detach().cpu().float()
    try:
        values = np.asarray(embeddings)
        if values.dtype.kind not in "biufO":
            raise TypeError(values.dtype)
        with np.errstate(over="ignore"):
            vectors = np.asarray(values, np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError("embeddings must be an (n, d) array of numbers, with rows of equal length.") from error
    if vectors.ndim > 2 and max(vectors.shape[1:]) == np.prod(vectors.shape[1:]):
        vectors = vectors.reshape(len(vectors), max(vectors.shape[1:]))
    if vectors.ndim != 2 or not 1 <= vectors.shape[1] <= MAX_WIDTH:
        raise InputError(f"embeddings must have the shape (n, d), with d up to {MAX_WIDTH:,}; got {vectors.shape}.")
    if not (is_valid := (np.abs(vectors) < MAX_VALUE).all(axis=1)).all():
        raise InputError(
            f"embeddings[{is_valid.argmin()}] has a value that is missing, infinite or over {MAX_VALUE:g}."
        )
    return vectors


@dataclass(frozen=True)
class EmbeddingEncoder:
    """Converts (n, ``width``) embeddings to the head's input. The field names are keys of a manifest's ``inputs``.

    The head compares directions, which suits a network's wide layers. In a few dimensions the length matters too, so
    such vectors are projected stereographically onto a sphere, about their ``center`` and in units of ``scale``.
    """

    width: int
    center: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, embeddings: np.ndarray) -> EmbeddingEncoder:
        if (width := embeddings.shape[1]) > MAX_PROJECTED_WIDTH:
            return cls(width)
        deviations = embeddings.std(axis=0, dtype=float)
        scale = PROJECTION_RADIUS * width**0.5 * np.where(deviations > 0, deviations, 1)
        return cls(width, embeddings.mean(axis=0, dtype=float).tolist(), scale.tolist())

    @property
    def output_width(self) -> int:
        return self.width + bool(self.center)

    def to_manifest(self) -> dict[str, Any]:
        return {"center": self.center, "scale": self.scale} if self.center else {}

    def __call__(self, embeddings: Any) -> np.ndarray:
        vectors = validate_embeddings(embeddings)
        if vectors.shape[1] != self.width:
            raise InputError(f"This model reads embeddings of {self.width:,} numbers; got {vectors.shape[1]:,}.")
        if not self.center:
            return vectors
        points = (vectors - np.array(self.center)) / np.array(self.scale)
        squared_norms = np.square(points).sum(axis=1, keepdims=True)
        return (np.hstack([2 * points, squared_norms - 1]) / (squared_norms + 1)).astype(np.float32)
