"""Time the post-2019 methods against MAPIE, at lesson size and ten times that. Both use the same models.

--torchcp compares with TorchCP instead, and requires `pip install --no-deps torchcp==1.2.1`.
"""

import argparse
import sys
import warnings
from functools import partial
from timeit import timeit
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
from mapie.classification import SplitConformalClassifier
from mapie.conformity_scores import ResidualNormalisedScore
from mapie.metrics.classification import classification_ssc
from mapie.regression import (
    ConformalizedQuantileRegressor,
    CrossConformalRegressor,
    SplitConformalRegressor,
    TimeSeriesRegressor,
)
from mapie.risk_control import MultiLabelClassificationController
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression, QuantileRegressor, Ridge
from sklearn.model_selection import LeaveOneOut

from benchmarks.timing import measure_median_seconds, print_table
from ecpc_core import conformal
from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.metrics import coverage_by_size

ALPHA, CLASS_COUNT, SIZES = 0.1, 10, (500, 5000)


class IdentityClassifier(ClassifierMixin, BaseEstimator):
    """Return the input as probabilities, so that only the conformal computation is timed."""

    classes_ = np.arange(CLASS_COUNT)

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


def sample_probabilities(n, seed):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.full(CLASS_COUNT, 0.3), n)
    return probabilities, rng.multinomial(1, probabilities).argmax(axis=1)


def sample_heteroscedastic_data(n, seed):
    rng = np.random.default_rng(seed)
    rows = rng.uniform(0.5, 3, (n, 1))
    return rows, rows[:, 0] * (2 + rng.normal(size=n))


def build_adaptive_sets_case(name, n):
    known, new, model = sample_probabilities(n, 0), sample_probabilities(n, 1)[0], IdentityClassifier().fit(None, None)
    score = partial(getattr(conformal, name), rng=np.random.default_rng(0))
    peer = partial(SplitConformalClassifier, model, 1 - ALPHA, name, random_state=0)
    return (
        lambda: conformal.SplitClassifier(model, score).calibrate(*known).predict_set(new, ALPHA),
        lambda: peer().conformalize(*known).predict_set(new),
    )


def build_size_stratified_case(n):
    probabilities, labels = sample_probabilities(n, 0)
    sets = probabilities > 0.05
    return lambda: coverage_by_size(sets, labels, range(CLASS_COUNT)), lambda: classification_ssc(labels, sets)


def build_normalized_case(n):
    (rows, targets), known, new = (
        sample_heteroscedastic_data(300, 0),
        sample_heteroscedastic_data(n, 1),
        sample_heteroscedastic_data(n, 2)[0],
    )
    model = LinearRegression().fit(rows, targets)
    scale = LinearRegression().fit(rows, np.abs(targets - model.predict(rows)))
    peer = partial(SplitConformalRegressor, model, 1 - ALPHA, ResidualNormalisedScore(scale, prefit=True))
    return (
        lambda: conformal.NormalisedRegressor(model, scale).calibrate(*known).intervals(new, ALPHA),
        lambda: peer().conformalize(*known).predict_interval(new),
    )


def build_cqr_case(n):
    models = [
        QuantileRegressor(quantile=level, alpha=0).fit(*sample_heteroscedastic_data(300, 0))
        for level in (0.05, 0.95, 0.5)
    ]
    known, new, peer = (
        sample_heteroscedastic_data(n, 1),
        sample_heteroscedastic_data(n, 2)[0],
        partial(ConformalizedQuantileRegressor, models, 1 - ALPHA, prefit=True),
    )
    return (
        lambda: conformal.ConformalQuantileRegressor(*models[:2]).calibrate(*known).intervals(new, ALPHA),
        lambda: peer().conformalize(*known).predict_interval(new, symmetric_correction=True),
    )


def build_cross_conformal_case(regressor, folds, n):
    known, new = sample_heteroscedastic_data(n, 0), sample_heteroscedastic_data(500, 1)[0]
    peer = partial(CrossConformalRegressor, Ridge(), 1 - ALPHA, cv=folds)
    return lambda: regressor.fit(*known).intervals(
        new, ALPHA
    ), lambda: peer().fit_conformalize(*known).predict_interval(new)


def build_adaptive_inference_case(n):
    model, known, stream = (
        LinearRegression().fit(*sample_heteroscedastic_data(300, 0)),
        sample_heteroscedastic_data(n, 1),
        sample_heteroscedastic_data(n, 2),
    )

    def run_ecpc():
        scores = (np.abs(targets - model.predict(rows)) for rows, targets in (stream, known))
        return conformal.adaptive_conformal(*scores, ALPHA, gamma=0.01)

    peer = partial(TimeSeriesRegressor, model, method="aci", cv="prefit")
    return run_ecpc, lambda: peer().fit(*known).adapt_conformal_inference(*stream, 0.01, 1 - ALPHA)


def build_risk_control_case(n):
    (probabilities, labels), new, grid = (
        sample_probabilities(n, 0),
        sample_probabilities(n, 1)[0],
        np.arange(1, 101) / 100,
    )
    present = np.eye(CLASS_COUNT, dtype=int)[labels] | (
        np.random.default_rng(2).random((n, CLASS_COUNT)) < probabilities
    )
    peer = partial(MultiLabelClassificationController, lambda rows: rows, method="crc", target_level=1 - ALPHA)

    def run_ecpc():
        control = conformal.RiskControl(conformal.false_negative_rates(1 - probabilities, present, grid), grid)
        return control.sets(1 - new, ALPHA)

    return run_ecpc, lambda: peer().calibrate(probabilities, present).predict(new)


def build_torchcp_cases():
    """Build the TorchCP cases. Both libraries receive arrays of probabilities, as TorchCP requires."""
    # Mock TorchCP's imports for graphs, language models and training, none of which is timed.
    for unused in (
        "torchsort",
        "transformers",
        "torch_geometric",
        "torch_geometric.nn",
        "torch_geometric.utils",
        "torchcp.graph",
        "torchcp.llm",
    ):
        sys.modules[unused] = MagicMock()
    import torch
    from torchcp.classification import predictor, score

    def build_case(name, weighted, n):
        (known, labels), new, weights = (
            sample_probabilities(n, 0),
            sample_probabilities(n, 1)[0],
            np.random.default_rng(2).lognormal(size=(2, n)),
        )
        ecpc_score = (
            conformal.hinge if weighted else partial(getattr(conformal, name.lower()), rng=np.random.default_rng(0))
        )
        peer_score = getattr(score, name)("identity", **({"penalty": 0.1, "kreg": 1} if name == "RAPS" else {}))
        tensors = SimpleNamespace(
            known=torch.tensor(known).float(),
            labels=torch.tensor(labels),
            new=torch.tensor(new).float(),
            weights=torch.tensor(weights).float(),
        )

        def run_ecpc():
            scores = select_true_label(ecpc_score(known), labels)
            if weighted:
                return conformal.WeightedCalibration(scores, weights[0]).sets(ecpc_score(new), weights[1], ALPHA)
            return conformal.Calibration(scores).sets(ecpc_score(new), ALPHA)

        def run_peer():
            model = torch.nn.Identity()
            if weighted:
                peer = predictor.WeightedPredictor(peer_score, model, image_encoder=model, device="cpu")
                peer.IW, peer.w_sorted = lambda _: tensors.weights[1], tensors.weights[0].sort()[0]
            else:
                peer = predictor.SplitPredictor(peer_score, model, device="cpu")
            peer.calculate_threshold(tensors.known, tensors.labels, ALPHA)
            return peer.predict(tensors.new)

        return run_ecpc, run_peer

    return {
        "APS": partial(build_case, "APS", False),
        "RAPS": partial(build_case, "RAPS", False),
        "Weighted": partial(build_case, "LAC", True),
    }


MAPIE_CASES = {
    "APS": partial(build_adaptive_sets_case, "aps"),
    "RAPS": partial(build_adaptive_sets_case, "raps"),
    "Size-stratified coverage": build_size_stratified_case,
    "Normalised intervals": build_normalized_case,
    "CQR": build_cqr_case,
    "CV+, 5 folds, with fitting": partial(build_cross_conformal_case, conformal.CrossRegressor(Ridge()), 5),
    "Jackknife+, ridge in closed form": partial(build_cross_conformal_case, conformal.JackknifeRidge(), LeaveOneOut()),
    "Jackknife+, refitting any model": partial(
        build_cross_conformal_case, conformal.CrossRegressor(Ridge(), folds=None), LeaveOneOut()
    ),
    "Adaptive conformal inference": build_adaptive_inference_case,
    "Conformal risk control": build_risk_control_case,
}


def time_function(function):
    """Return the seconds of a single call if it exceeds 0.5 s, and otherwise the median of several calls."""
    first_run_seconds = timeit(function, number=1)
    return (
        first_run_seconds
        if first_run_seconds > 0.5
        else measure_median_seconds(function, repeats=5 if first_run_seconds > 0.02 else 31)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torchcp", action="store_true")
    peer_name, cases = ("TorchCP", build_torchcp_cases()) if parser.parse_args().torchcp else ("MAPIE", MAPIE_CASES)
    warnings.simplefilter("ignore")
    rows = []
    for name, build_case in cases.items():
        for n in SIZES:
            ecpc_seconds, peer_seconds = map(time_function, build_case(n))
            rows.append(
                [
                    name,
                    f"{n:,}",
                    f"{ecpc_seconds * 1e3:,.2f}",
                    f"{peer_seconds * 1e3:,.2f}",
                    f"{peer_seconds / ecpc_seconds:,.1f}x",
                ]
            )
    print_table(["Method", "n", "ECPC, ms", f"{peer_name}, ms", "Speed-up"], rows)


if __name__ == "__main__":
    main()
