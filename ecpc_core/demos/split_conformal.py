"""Split conformal prediction for one Fashion-MNIST image, with all intermediate values."""

from dataclasses import dataclass

import numpy as np

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.significance import compute_threshold_rank
from ecpc_core.demos.pool import CLOTHES_MODEL, load_pool, sample_split
from ecpc_core.metrics import SetMetrics, set_metrics

N_TEST = 5_000


@dataclass(frozen=True)
class SplitConformalTrace:
    rows: np.ndarray  # the calibration images, in sampling order
    scores: np.ndarray  # of their true labels
    rank: int
    threshold: float
    shortfall: str | None
    row: int  # the test image
    true_label: int
    candidate_scores: np.ndarray  # (10,)
    set_mask: np.ndarray  # (10,)
    test_metrics: SetMetrics  # the same threshold on N_TEST images


def trace_split_conformal(n: int, alpha: float, uncertainty_quantile: float, seed: int) -> SplitConformalTrace:
    """Calibrate on ``n`` images, then predict the image at ``uncertainty_quantile`` of the model's uncertainty."""
    pool = load_pool(CLOTHES_MODEL)
    row = pool.find_row_by_uncertainty(uncertainty_quantile)
    sampled_rows, test = sample_split(n + 1, N_TEST, seed)
    rows = sampled_rows[sampled_rows != row][:n]
    calibration = Calibration(pool.true_scores[rows])
    shortfall = calibration.format_shortfall(alpha)
    threshold = np.inf if shortfall else calibration.threshold(alpha)
    return SplitConformalTrace(
        rows=rows,
        scores=pool.true_scores[rows],
        rank=compute_threshold_rank(n, alpha),
        threshold=threshold,
        shortfall=shortfall,
        row=row,
        true_label=int(pool.labels[row]),
        candidate_scores=pool.scores[row],
        set_mask=pool.scores[row] <= threshold,
        test_metrics=set_metrics(pool.scores[test] <= threshold, pool.labels[test], range(len(pool.data.classes))),
    )
