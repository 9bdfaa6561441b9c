"""Ten nonconformity scores on the same data. All are valid, and they differ in efficiency."""

from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.efficiency import efficiency
from ecpc_core.conformal.measures import Measure, ProbabilityMeasure
from ecpc_core.conformal.model_measures import BoostingVotes, ForestProximity, SvmMargin
from ecpc_core.conformal.neighbours import NeighbourRatio
from ecpc_core.conformal.scores import aps, hinge, inverse_probability, margin, output_ratio, raps
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_core.demos.spiral import CLASSES, build_grid, sample_spiral
from ecpc_core.metrics import SetMetrics, set_metrics

SCORES = ("Hinge", "Margin", "APS", "RAPS", "k-NN", "SVM", "Neural", "Logistic", "Boosting", "Forest")
N_TRAINING, N_CALIBRATION, N_TEST = 240, 2000, 2000
GRID_SIZE = 100
COLUMNS = range(len(CLASSES))
NEIGHBOR_COUNT, RAPS_PENALTY = 5, 0.3


@dataclass(frozen=True)
class ScoreMap:
    """One calibrated score: (GRID_SIZE², 3) scores and p-values on the grid, and the test points' p-values."""

    calibration: Calibration
    scores: np.ndarray
    p_values: np.ndarray
    test_p_values: np.ndarray


@cache
def sample_training_points() -> tuple[np.ndarray, np.ndarray]:
    return sample_spiral(N_TRAINING, np.random.default_rng(0))


@cache
def compute_score_map(name: str) -> ScoreMap:
    measure, (points, labels) = _fit_measures()[name], sample_spiral(N_CALIBRATION, np.random.default_rng(1))
    calibration = Calibration(select_true_label(measure.scores(points), labels))
    scores, test_scores = measure.scores(build_grid(GRID_SIZE)), measure.scores(_sample_test_points()[0])
    return ScoreMap(calibration, scores, calibration.p_values(scores), calibration.p_values(test_scores))


def evaluate_score(name: str, alpha: float) -> SetMetrics:
    sets = compute_set_mask(compute_score_map(name).test_p_values, alpha)
    return set_metrics(sets, _sample_test_points()[1], COLUMNS)


@lru_cache(maxsize=64)
def compute_criteria(alpha: float) -> np.ndarray:
    """Return a matrix with one row for each of ``SCORES`` and one column for each of the ten ``CRITERIA``."""
    labels, score_maps = _sample_test_points()[1], map(compute_score_map, SCORES)
    return np.array([list(efficiency(score_map.test_p_values, labels, alpha).values()) for score_map in score_maps])


@cache
def _sample_test_points() -> tuple[np.ndarray, np.ndarray]:
    return sample_spiral(N_TEST, np.random.default_rng(2))


@cache
def _fit_measures() -> dict[str, Measure]:
    # scikit-learn is slow to import.
    from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    training = sample_training_points()
    network = MLPClassifier((12,), "tanh", solver="lbfgs", alpha=1.0, max_iter=2000, tol=1e-3, random_state=0)
    network.fit(*training)
    boosted = AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=30, random_state=0)
    return {
        "Hinge": ProbabilityMeasure(network, hinge),
        "Margin": ProbabilityMeasure(network, margin),
        "APS": ProbabilityMeasure(network, partial(aps, rng=np.random.default_rng(3))),
        "RAPS": ProbabilityMeasure(network, partial(raps, rng=np.random.default_rng(3), penalty=RAPS_PENALTY)),
        "k-NN": NeighbourRatio(NEIGHBOR_COUNT).fit(*training),
        "SVM": SvmMargin(SVC()).fit(*training),
        "Neural": ProbabilityMeasure(network, output_ratio),
        "Logistic": ProbabilityMeasure(LogisticRegression(), inverse_probability).fit(*training),
        "Boosting": BoostingVotes(boosted).fit(*training),
        "Forest": ForestProximity(RandomForestClassifier(30, min_samples_leaf=5, random_state=0)).fit(*training),
    }
