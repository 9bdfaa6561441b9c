"""Compare the table model with scikit-learn's classifiers: python -m benchmarks.table_training

All models use the same training, calibration and test rows, and the same split conformal rule.
None of these tables was used to tune the network's hyperparameters.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_blobs, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_table
from ecpc_core import Calibration
from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.scores import hinge
from ecpc_core.metrics import accuracy
from ecpc_core.models.splitting import split_rows
from ecpc_core.tables.training import train_table
from ecpc_ui.server.jobs import Job
from ecpc_ui.views.own_data import training_job

ALPHA = 0.1
PEERS = {
    "Logistic regression": lambda: make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=500)),
    "Boosted trees": lambda: HistGradientBoostingClassifier(early_stopping=True, random_state=0),
    "MLPClassifier": lambda: make_pipeline(
        SimpleImputer(), StandardScaler(), MLPClassifier(early_stopping=True, random_state=0)
    ),
}


def generate_mixed_table(row_count):
    """Return five classes and 20 columns (normal, skewed and categorical), with 3% of the cells missing."""
    points, labels = make_classification(row_count, 20, n_informative=8, n_classes=5, class_sep=1.5, random_state=7)
    table = pd.DataFrame(points).add_prefix("x")
    table.iloc[:, :5] = np.exp(points[:, :5] / 2)
    for name in table.columns[-4:]:
        table[name] = pd.qcut(table[name], 6, labels=list("abcdef")).astype(str)
    return table.mask(np.random.default_rng(7).random(table.shape) < 0.03).assign(label=labels)


def build_tables():
    cancer = load_breast_cancer(as_frame=True)
    points, labels = make_blobs(3200, 12, centers=64, cluster_std=4, random_state=7)
    return {
        "Breast cancer, 569 rows": cancer.data.assign(label=cancer.target),
        "Mixed, 10,000 rows": generate_mixed_table(10_000),
        "64 classes, 3,200 rows": pd.DataFrame(points).add_prefix("x").assign(label=labels),
    }


def time_call(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def compare_models(title, table):
    train, calibration, test = split_rows(len(table), seed=0)
    features, labels = table.drop(columns="label"), table["label"].to_numpy()
    ood_rows = features.iloc[test].assign(**{features.columns[0]: features.iloc[:, 0].max() * 100})
    rows = pd.concat([features, ood_rows], ignore_index=True)
    encoded = pd.get_dummies(rows).to_numpy(float)

    def format_metrics(probabilities, seconds):
        scores = hinge(probabilities)
        sizes = Calibration(select_true_label(scores[calibration], labels[calibration])).sets(scores, ALPHA).sum(axis=1)
        test_accuracy, ood_singleton_rate = (
            accuracy(probabilities[test], labels[test]),
            (sizes[len(table) :] == 1).mean(),
        )
        return f"{test_accuracy:.1%}", f"{sizes[test].mean():.2f}", f"{ood_singleton_rate:.0%}", f"{seconds:.2f} s"

    model, seconds = time_call(lambda: train_table(table, "label"))
    yield title, "ECPC", *format_metrics(model.predict(rows).probabilities, seconds)
    for name, create_peer in PEERS.items():
        peer, seconds = time_call(lambda create_peer=create_peer: create_peer().fit(encoded[train], labels[train]))
        yield "", name, *format_metrics(peer.predict_proba(encoded), seconds)


def benchmark_interfaces():
    def run_ecpc(*arguments):
        subprocess.run([sys.executable, "-m", "ecpc_cli", *map(str, arguments)], check=True, capture_output=True)

    with tempfile.TemporaryDirectory() as directory:
        old, new, model, sets = (Path(directory, name) for name in ("old.csv", "new.csv", "model", "sets.csv"))
        generate_mixed_table(10_000).to_csv(old, index=False, float_format="%.5g")
        pd.concat([pd.read_csv(old)] * 10).to_csv(new, index=False)
        settings = {"target": "label", "seed": 0, "name": "old.csv", "header": True}
        functions = {
            "`ecpc train`, 10,000 rows": lambda: run_ecpc("train", old, "--target", "label", "--out", model),
            "The page's training, 10,000 rows": lambda: Job(
                training_job.run_training, old.read_bytes(), settings
            ).wait(),
            "`ecpc predict --out`, 100,000 rows": lambda: run_ecpc("predict", new, "--model", model, "--out", sets),
        }
        return [(name, f"{time_call(function)[1]:.1f} s") for name, function in functions.items()]


def main():
    train_table(generate_mixed_table(100), "label")  # loads torch
    header = ["Table", "Model", "Accuracy", f"Mean set size, α = {ALPHA}", "One label for a wild row", "Training"]
    with threadpool_limits(1):
        print_table(header, [row for title, table in build_tables().items() for row in compare_models(title, table)])
    print_table(["From file to result, start-up included", "Time"], benchmark_interfaces())


if __name__ == "__main__":
    main()
