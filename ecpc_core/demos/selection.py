"""Conformal feature selection and model selection for a pair of digit classes."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ecpc_core.conformal.selection import ModelChoice, choose_models, feature_strangeness, least_strange_features
from ecpc_core.digits.datasets import IMAGE_SIZE, mnist_test

PIXEL_COUNTS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
N_TRAINING, MAX_VALIDATION = 300, 600
TRAINING, VALIDATION = slice(N_TRAINING), slice(N_TRAINING, N_TRAINING + MAX_VALIDATION)
TEST = slice(VALIDATION.stop, None)
RANDOM_SUBSET_COUNT = 8
RIDGE_PENALTY = 1.0


@dataclass(frozen=True)
class Candidates:
    """One ridge classifier for each of PIXEL_COUNTS, on that many of the least strange pixels."""

    strangeness: np.ndarray  # (28, 28)
    validation_outputs: np.ndarray
    validation_outcomes: np.ndarray
    outputs: np.ndarray  # (m, models) on the test digits, in order of increasing uncertainty
    outcomes: np.ndarray
    images: np.ndarray
    errors: np.ndarray  # each model's, on the test digits
    random_errors: np.ndarray  # test errors with randomly selected nonzero pixels


@dataclass(frozen=True)
class Selection:
    candidates: Candidates
    choice: ModelChoice
    error: float  # test error of selection by critical ε
    row: int  # the displayed test digit


@dataclass(frozen=True)
class PixelSelection:
    """The least strange pixels, best first, and the test error of a ridge classifier on them."""

    rows: np.ndarray
    columns: np.ndarray
    strangeness: np.ndarray
    error: float
    random_error: float  # mean test error with the same number of random nonzero pixels


@dataclass(frozen=True)
class _Task:
    pixels: np.ndarray  # (n, 784), shuffled
    outcomes: np.ndarray
    strangeness: np.ndarray
    ranking: np.ndarray
    random_orders: list[np.ndarray]

    def compute_outputs(self, columns: np.ndarray) -> np.ndarray:
        """Fit a ridge classifier on these pixel ``columns`` of the training set; return its output for all digits."""
        features, signs = self.pixels[:, columns], np.where(self.outcomes[TRAINING], 1.0, -1.0)
        features -= features[TRAINING].mean(axis=0)
        train = features[TRAINING]
        weights = np.linalg.solve(train.T @ train + RIDGE_PENALTY * np.eye(len(columns)), signs @ train)
        return features @ weights.astype(np.float32) + signs.mean()

    def compute_error(self, outputs: np.ndarray) -> float:
        return float(np.mean((outputs[TEST] > 0) != self.outcomes[TEST]))


def select_model(pair: tuple[int, int], n_validation: int, uncertainty_quantile: float) -> Selection:
    """Select a model per test digit. Outcome 1 is ``pair[1]``; ``uncertainty_quantile`` picks the displayed digit."""
    models = fit_candidates(pair)
    outputs, outcomes = models.validation_outputs[:n_validation], models.validation_outcomes[:n_validation]
    choice = choose_models(outputs, outcomes, models.outputs)
    error = float(np.mean(choice.outcome != models.outcomes))
    return Selection(models, choice, error, row=round(uncertainty_quantile * (len(models.outcomes) - 1)))


@lru_cache(maxsize=512)
def select_pixels(pair: tuple[int, int], count: int) -> PixelSelection:
    task = _build_task(pair)
    selected = task.ranking[:count]
    rows, columns = np.divmod(selected, IMAGE_SIZE)
    orders = [selected, *task.random_orders]
    error, *random_errors = (task.compute_error(task.compute_outputs(order[:count])) for order in orders)
    return PixelSelection(rows, columns, task.strangeness[selected], error, float(np.mean(random_errors)))


@cache
def fit_candidates(pair: tuple[int, int]) -> Candidates:
    task, selected = _build_task(pair), [select_pixels(pair, count) for count in PIXEL_COUNTS]
    outputs = np.column_stack([task.compute_outputs(task.ranking[:count]) for count in PIXEL_COUNTS])
    uncertainty_order = TEST.start + np.argsort(-np.abs(outputs[TEST].mean(axis=1)))
    return Candidates(
        strangeness=task.strangeness.reshape(IMAGE_SIZE, IMAGE_SIZE),
        validation_outputs=outputs[VALIDATION],
        validation_outcomes=task.outcomes[VALIDATION],
        outputs=outputs[uncertainty_order],
        outcomes=task.outcomes[uncertainty_order],
        images=task.pixels[uncertainty_order].reshape(-1, IMAGE_SIZE, IMAGE_SIZE),
        errors=np.array([pixels.error for pixels in selected]),
        random_errors=np.array([pixels.random_error for pixels in selected]),
    )


@cache
def _build_task(pair: tuple[int, int]) -> _Task:
    rng = np.random.default_rng(0)
    digits = mnist_test()[rng.permutation(np.flatnonzero(np.isin(mnist_test().labels, pair)))]
    pixels, outcomes = np.asfortranarray(digits.images.reshape(len(digits), -1)), digits.labels == pair[1]
    nonzero_pixels = np.flatnonzero(pixels[TRAINING].any(axis=0))
    return _Task(
        pixels,
        outcomes,
        strangeness=feature_strangeness(pixels[TRAINING], outcomes[TRAINING]),
        ranking=least_strange_features(pixels[TRAINING], outcomes[TRAINING], PIXEL_COUNTS[-1]),
        random_orders=[rng.permutation(nonzero_pixels) for _ in range(RANDOM_SUBSET_COUNT)],
    )
