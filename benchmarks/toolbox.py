"""Time full k-NN, full ridge, online p-values and martingales against the fastest peer, at 1x and 10x lesson size."""

import numpy as np
from crepes import ConformalClassifier
from crepes.martingales import semi_online_p_values
from online_cp import (
    ConformalNearestNeighboursClassifier,
    ConformalRidgeRegressor,
    FixedStrategy,
    GaussianKDE,
    PluginMartingale,
    SimpleMixtureMartingale,
)

from benchmarks.timing import measure_median_seconds, print_table
from ecpc_core.conformal.full import FullNeighbours
from ecpc_core.conformal.martingales import mixture_martingale, plug_in_martingale, power_martingale
from ecpc_core.conformal.online import online_p_values
from ecpc_core.conformal.online_neighbours import online_neighbours
from ecpc_core.conformal.ridge import FullRidge

QUERY_COUNT = 100


def sample_blobs(n):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=n)
    return rng.normal(size=(n, 2)) + 2 * np.eye(3, 2)[labels], labels


def build_full_knn_case(n):
    points, labels = sample_blobs(n + QUERY_COUNT)

    def run_peer():
        model = ConformalNearestNeighboursClassifier(k=3, label_space=np.arange(3))
        model.learn_initial_training_set(points[:n], labels[:n])
        return [model.predict(point, return_p_values=True) for point in points[n:]]

    return lambda: FullNeighbours(3).fit(points[:n], labels[:n]).predict(points[n:], smoothed=True), run_peer


def build_full_ridge_case(n):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n + QUERY_COUNT, 4))
    targets = rows.sum(axis=1) + rng.normal(size=len(rows))

    def run_peer():
        model = ConformalRidgeRegressor(a=1)
        model.learn_initial_training_set(rows[:n], targets[:n])
        return [model.predict(row, epsilon=0.1) for row in rows[n:]]

    return lambda: FullRidge(1, intercept=False).fit(rows[:n], targets[:n]).intervals(rows[n:], 0.1), run_peer


def build_online_true_label_case(n):
    scores = np.random.default_rng(0).random(n)
    return lambda: online_p_values(scores), lambda: semi_online_p_values(scores, optimized=True)


def build_online_all_labels_case(n):
    rng = np.random.default_rng(0)
    scores, labels = rng.random((n, 10)), rng.integers(10, size=n)
    peer = ConformalClassifier().fit(scores[:1, 0])
    return (
        lambda: online_p_values(scores, labels, initial=scores[:1, 0]),
        lambda: peer.predict_p_online(scores, np.arange(10), labels),
    )


def build_online_knn_case(n):
    points, labels = sample_blobs(n)

    def run_peer():
        model = ConformalNearestNeighboursClassifier(k=1, label_space=np.arange(3))
        for point, label in zip(points, labels, strict=True):
            _, distances = model.predict(point, return_update=True)
            model.learn_one(point, label, distances)

    return lambda: online_neighbours(points, labels), run_peer


def create_martingale_case_builder(run_ecpc, make_peer):
    def build_case(n):
        p_values = 1 - np.random.default_rng(0).random(n)

        def run_peer():
            peer = make_peer()
            for p in p_values:
                peer.update(p)

        return lambda: run_ecpc(p_values), run_peer

    return build_case


def create_power_peer():
    return PluginMartingale(FixedStrategy(pdf=lambda p: 0.9 * p**-0.1, check_integration=False))


CASES = [
    (f"Full 3-NN, {QUERY_COUNT} new points", "online-cp", build_full_knn_case, (30, 300)),
    (f"Full ridge, {QUERY_COUNT} new points", "online-cp", build_full_ridge_case, (40, 400)),
    ("Online p-values, true label", "crepes", build_online_true_label_case, (1000, 10_000)),
    ("Online p-values, 10 labels", "crepes", build_online_all_labels_case, (1000, 10_000)),
    # The peer's time grows as n³, so ten times the lesson size would take many minutes.
    ("Online full 1-NN", "online-cp", build_online_knn_case, (60, 600)),
    (
        "Power martingale",
        "online-cp",
        create_martingale_case_builder(power_martingale, create_power_peer),
        (1000, 10_000),
    ),
    (
        "Mixture martingale",
        "online-cp",
        create_martingale_case_builder(mixture_martingale, SimpleMixtureMartingale),
        (1000, 10_000),
    ),
    (
        "Plug-in martingale",
        "online-cp",
        create_martingale_case_builder(plug_in_martingale, lambda: PluginMartingale(GaussianKDE(bandwidth=0.05))),
        (1000, 10_000),
    ),
]


def main():
    rows = []
    for name, peer_name, build_case, sizes in CASES:
        for n in sizes:
            run_ecpc, run_peer = build_case(n)
            ecpc_seconds, peer_seconds = (
                measure_median_seconds(run_ecpc),
                measure_median_seconds(run_peer, repeats=3 if n == sizes[0] else 1),
            )
            rows.append(
                [
                    name,
                    f"{n:,}",
                    f"{ecpc_seconds * 1e3:.2f}",
                    f"{peer_seconds * 1e3:,.1f} ({peer_name})",
                    f"{peer_seconds / ecpc_seconds:,.1f}x",
                ]
            )
    print_table(["Method", "n", "ECPC, ms", "Peer, ms", "Speed-up"], rows)


if __name__ == "__main__":
    main()
