"""Time split conformal prediction against crepes and MAPIE: python -m benchmarks.calibration"""

import numpy as np
from crepes import ConformalClassifier
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.timing import measure_median_seconds, print_table
from ecpc_core import Calibration
from ecpc_core.conformal.arrays import select_true_label

ALPHA, CLASS_COUNT = 0.01, 10


class IdentityClassifier(ClassifierMixin, BaseEstimator):
    """Return the input as probabilities, so that MAPIE's time excludes model inference."""

    def fit(self, probabilities, _labels=None):
        self.classes_, self.n_features_in_ = np.arange(probabilities.shape[1]), probabilities.shape[1]
        return self

    def predict_proba(self, probabilities):
        return probabilities

    def predict(self, probabilities):
        return probabilities.argmax(axis=1)


def compare_timings(n_calibration, n_test):
    rng = np.random.default_rng(0)
    held_out, test = (rng.dirichlet(np.full(CLASS_COUNT, 0.1), n) for n in (n_calibration, n_test))
    labels = (held_out.cumsum(axis=1) < rng.random((n_calibration, 1))).sum(axis=1)
    scores, candidates = select_true_label(1 - held_out, labels), 1 - test
    calibration, crepes = Calibration(scores), ConformalClassifier().fit(scores)
    mapie = SplitConformalClassifier(IdentityClassifier().fit(held_out), 1 - ALPHA, "lac").conformalize(
        held_out, labels
    )
    cases = {
        "p-values, against crepes": (
            lambda: calibration.p_values(candidates),
            lambda: crepes.predict_p(candidates, smoothing=False),
        ),
        "Sets, against MAPIE": (lambda: calibration.sets(1 - test, ALPHA), lambda: mapie.predict_set(test)),
    }
    for name, functions in cases.items():
        ecpc_ms, peer_ms = (1000 * measure_median_seconds(function) for function in functions)
        yield [
            name,
            f"{n_test:,} x {CLASS_COUNT} against {n_calibration:,}",
            f"{ecpc_ms:.2f} ms",
            f"{peer_ms:.2f} ms",
            f"{peer_ms / ecpc_ms:.0f}x",
        ]


if __name__ == "__main__":
    print_table(
        ["Job", "Size", "ECPC", "Peer", "Faster by"], [*compare_timings(12_000, 10_000), *compare_timings(500, 100)]
    )
