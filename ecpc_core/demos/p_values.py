"""One image's ten p-values, and the distribution of true-label p-values, with and without ties."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.conformal.significance import compute_p_value, compute_set_mask
from ecpc_core.demos.pool import CLOTHES_MODEL, load_pool, sample_split

N_CALIBRATION, N_TEST = 9_999, 10_000
BIN_EDGES = np.arange(21) / 20


@dataclass(frozen=True)
class LabelRanking:
    """The rank of each candidate label of one image among the calibration scores."""

    row: int
    true_label: int
    best_label: int  # the label with the lowest score
    greater_counts: np.ndarray  # (10,) calibration scores above each label's score
    tie_counts: np.ndarray  # (10,) calibration scores equal to each label's score
    tau: float  # the weight of ties; 1 without smoothing
    prediction: SetPrediction


def rank_labels(uncertainty_quantile: float, decimals: int | None, smoothed: bool) -> LabelRanking:
    """Rank one image's labels. Rounding scores to ``decimals`` creates ties, like a coarse or saturated model."""
    pool = load_pool(CLOTHES_MODEL)
    row = pool.find_row_by_uncertainty(uncertainty_quantile)
    sampled_rows, _ = sample_split(N_CALIBRATION + 1, N_TEST, seed=0)
    calibration_scores = _round_scores(pool.true_scores[sampled_rows[sampled_rows != row][:N_CALIBRATION]], decimals)
    candidates = _round_scores(pool.scores[row], decimals)[:, None]
    greater_counts = (calibration_scores > candidates).sum(axis=1)
    tie_counts = (calibration_scores == candidates).sum(axis=1)
    # Use a multiple of 0.01, so that the displayed τ is exact.
    tau = int(np.random.default_rng(row).integers(1, 101)) / 100 if smoothed else 1.0
    prediction = SetPrediction(compute_p_value(greater_counts, tie_counts, N_CALIBRATION, tau)[None], pool.data.classes)
    best_label = int(pool.scores[row].argmin())
    return LabelRanking(row, int(pool.labels[row]), best_label, greater_counts, tie_counts, tau, prediction)


def compute_histogram(alpha: float, decimals: int | None, smoothed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the counts of true-label p-values per bin of ``BIN_EDGES``, for missed and for covered test images."""
    p_values = _compute_true_p_values(decimals, smoothed)
    # Bins are right-closed, because a p-value equal to α is a miss.
    bins, covered = np.searchsorted(BIN_EDGES[1:], p_values), compute_set_mask(p_values, alpha)
    missed_counts, covered_counts = (np.bincount(bins[part], minlength=20) for part in (~covered, covered))
    return missed_counts, covered_counts


@cache
def _compute_true_p_values(decimals: int | None, smoothed: bool) -> np.ndarray:
    scores = _round_scores(load_pool(CLOTHES_MODEL).true_scores, decimals)
    held_out, test = sample_split(N_CALIBRATION, N_TEST, seed=0)
    return Calibration(scores[held_out]).p_values(scores[test], smoothed=smoothed, seed=0)


def _round_scores(scores: np.ndarray, decimals: int | None) -> np.ndarray:
    return scores if decimals is None else scores.round(decimals)
