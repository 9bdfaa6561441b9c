"""Training of an evidential network on three classes in two dimensions, with calibration after every epoch."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.scores import aps, hinge
from ecpc_core.demos.small_network import IncrementalTrainer, LossConfig
from ecpc_core.demos.spiral import EXTENT, build_grid, sample_spiral
from ecpc_core.evidential.opinion import Opinion

EPOCHS = 150
EPOCHS_PER_FRAME = 12  # bounds the latency of a request; longer training spans several frames
GRID_SIZE = 48
N_TRAIN, N_OUTLIERS, N_CALIBRATION, N_TEST = 120, 150, 499, 1_000
CLUSTER_CENTERS, CLUSTER_STD = np.array([[-1.1, 1.0], [-0.1, 1.3], [0.9, -1.3]]), 0.6  # A and B overlap
USER_POINT_STD = 0.4  # of new examples around a user-defined point
MIN_OUTLIER_DISTANCE, FAR_DISTANCE = 1.2, 2.5  # to the nearest training point
MAX_CONFIDENT_UNCERTAINTY = 0.1  # exclusive bound


@dataclass(frozen=True)
class TrainingConfig:
    """``preset`` is "clouds", "spiral" or "none", and ``outliers`` is "none", "left" or "around".

    ``user_points`` holds additional training points as (x, y, label).
    """

    preset: str
    user_points: tuple[tuple[float, float, float], ...]
    outliers: str
    loss_config: LossConfig
    seed: int


@dataclass(frozen=True)
class TrainingRun:
    points: np.ndarray
    labels: np.ndarray
    outliers: np.ndarray
    far_mask: np.ndarray  # (GRID_SIZE²,) whether each grid cell is far from every training point
    query_points: np.ndarray  # the grid cells, then the calibration points, then the test points
    new_labels: np.ndarray  # of the calibration and test points
    trainer: IncrementalTrainer


@dataclass(frozen=True)
class Frame:
    """The network after ``epoch`` epochs. Predictions have one row per grid cell, then one for the query point."""

    run: TrainingRun
    epoch: int
    opinion: Opinion
    sets: np.ndarray
    coverage: float  # of the test points
    mean_set_size: float
    shortfall: str | None

    @property
    def losses(self) -> list[float]:
        return self.run.trainer.losses[: self.epoch + 1]

    @property
    def far_confidence_rate(self) -> float | None:
        """The fraction of far cells at which the network is confident; None if no cell is far."""
        far_uncertainty = self.opinion.uncertainty[:-1][self.run.far_mask]
        return float(np.mean(far_uncertainty < MAX_CONFIDENT_UNCERTAINTY)) if len(far_uncertainty) else None


def compute_frame(
    config: TrainingConfig,
    epoch: int,
    query_point: tuple[float, float],
    alpha: float,
    calibrated: bool,
    max_epochs: int = EPOCHS_PER_FRAME,
) -> Frame:
    """Evaluate the network at ``epoch``, or at the nearest epoch reachable by training ``max_epochs`` more.

    Requires a training point. Uncalibrated sets take the most probable labels until their probabilities sum to 1 − α.
    """
    run = _create_run(config)
    reached = run.trainer.train_until(epoch, max_epochs)
    opinion = run.trainer.predict_opinion(np.vstack([run.query_points, query_point]), reached)
    display_rows, held_out, test = np.r_[: GRID_SIZE**2, -1], slice(GRID_SIZE**2, -N_TEST - 1), slice(-N_TEST - 1, -1)
    if calibrated:
        scores = hinge(opinion.probabilities)
        calibration = Calibration(select_true_label(scores[held_out], run.new_labels[:N_CALIBRATION]))
        sets, shortfall = calibration.sets(scores, alpha), calibration.format_shortfall(alpha)
    else:
        sets, shortfall = aps(opinion.probabilities) < 1 - alpha, None
    coverage, size = select_true_label(sets[test], run.new_labels[N_CALIBRATION:]).mean(), sets[test].sum() / N_TEST
    displayed = Opinion(opinion.evidence[display_rows])
    return Frame(run, reached, displayed, sets[display_rows], float(coverage), float(size), shortfall)


@lru_cache(maxsize=96)  # half a megabyte each, once trained
def _create_run(config: TrainingConfig) -> TrainingRun:
    training_rng, new_rng, outlier_rng = np.random.default_rng(config.seed).spawn(3)
    user_points = np.array(config.user_points).reshape(-1, 3)
    user_points[:, :2] = user_points[:, :2].clip(-EXTENT, EXTENT)
    n_preset = 0 if config.preset == "none" else N_TRAIN
    training_rows = np.vstack([_sample_preset(config.preset, n_preset, training_rng), user_points])
    points, labels = training_rows[:, :2], training_rows[:, 2].astype(np.intp)

    # A new example comes from the preset or from around a placed point, in the training points' proportions.
    new = _sample_preset(config.preset, N_CALIBRATION + N_TEST, new_rng)
    origins = new_rng.integers(len(training_rows), size=len(new))
    from_user_point = origins >= n_preset
    jitter = new_rng.normal(0, (USER_POINT_STD, USER_POINT_STD, 0), (from_user_point.sum(), 3))
    new[from_user_point] = training_rows[origins[from_user_point]] + jitter

    outliers = outlier_rng.uniform(-EXTENT, EXTENT, (N_OUTLIERS, 2))
    region_mask = {"none": False, "left": outliers[:, 0] < -EXTENT[0] / 3, "around": True}[config.outliers]
    outliers = outliers[region_mask & (cdist(outliers, points).min(axis=1) > MIN_OUTLIER_DISTANCE)]
    cells = build_grid(GRID_SIZE)
    return TrainingRun(
        points=points,
        labels=labels,
        outliers=outliers,
        far_mask=cdist(cells, points).min(axis=1) > FAR_DISTANCE,
        query_points=np.vstack([cells, new[:, :2]]),
        new_labels=new[:, 2].astype(np.intp),
        trainer=IncrementalTrainer(points, labels, outliers, config.loss_config, config.seed),
    )


def _sample_preset(preset: str, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return ``n`` independent (x, y, label) rows."""
    if preset == "spiral":
        points, labels = sample_spiral(n, rng)
        return np.column_stack([0.7 * points, labels])
    labels = rng.integers(len(CLUSTER_CENTERS), size=n)
    return np.column_stack([rng.normal(CLUSTER_CENTERS[labels], CLUSTER_STD), labels])
