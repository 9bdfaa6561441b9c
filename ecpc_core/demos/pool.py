"""A pretrained model's scores on its 22,000 held-out images, from which lessons sample random splits."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.scores import hinge
from ecpc_core.digits.datasets import HELD_OUT_SIZE, Dataset
from ecpc_core.digits.splits import get_held_out_logits, pictures_of
from ecpc_core.models.pretrained import load_pretrained

CLOTHES_MODEL = "fashion"


@dataclass(frozen=True)
class Pool:
    """Row N of the (22000, 10) hinge ``scores`` and of ``labels`` belongs to held-out image N of ``data``."""

    data: Dataset
    scores: np.ndarray
    labels: np.ndarray

    @cached_property
    def true_scores(self) -> np.ndarray:
        return select_true_label(self.scores, self.labels)

    @cached_property
    def _uncertainty_order(self) -> np.ndarray:
        return np.argsort(self.scores.min(axis=1), kind="stable")

    def find_row_by_uncertainty(self, quantile: float) -> int:
        """Return the row at this quantile of uncertainty, measured as the minimum hinge score."""
        return int(self._uncertainty_order[round(quantile * (HELD_OUT_SIZE - 1))])

    def load_images(self, rows: np.ndarray | list[int]) -> np.ndarray:
        """Return (n, 28, 28) images."""
        return self.data.held_out[rows].images


@lru_cache(maxsize=4)
def load_pool(model: str) -> Pool:
    predictor = load_pretrained(model)
    held_out = get_held_out_logits(predictor)
    scores = hinge(predictor.from_logits(held_out.logits).probabilities)
    return Pool(pictures_of(predictor).dataset, scores, held_out.labels)


def sample_split(n_calibration: int, n_test: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return calibration rows and test rows. A larger ``n_calibration`` only appends calibration rows."""
    order = np.random.default_rng(seed).permutation(HELD_OUT_SIZE)
    return order[:n_calibration], order[-n_test:]
