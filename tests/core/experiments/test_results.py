import numpy as np
import pytest

from ecpc_core.assessment import Assessment
from ecpc_core.conformal.coverage import coverage_range
from ecpc_core.conformal.significance import compute_threshold_rank
from ecpc_core.digits.datasets import mnist_test
from ecpc_core.digits.splits import with_papers_split
from ecpc_core.experiments import printed, results
from ecpc_core.experiments.registry import EXPERIMENTS
from ecpc_core.experiments.results import Reversal, find_reversals, load_metrics, load_result
from ecpc_core.models.pretrained import load_pretrained

MODELS = [*printed.TABLE_II, *printed.TABLE_III_COLUMNS[:3], "mnist-default", "titanic-default"]


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_no_result_is_stale(name):
    assert results.get_result_state(name) == results.CURRENT, f"Run: ecpc reproduce {name}"


@pytest.mark.parametrize("name", [name for name in MODELS if EXPERIMENTS[name].checkpoint])
def test_results_agree_with_their_checkpoints(name):
    model = load_pretrained(EXPERIMENTS[name].checkpoint)
    model = with_papers_split(model) if name.startswith("mnist") else model
    expected = Assessment.of_predictor(model).compute_metrics(printed.ALPHAS[name.split("-")[0]])
    for metric in (
        "n",
        "coverage",
        "mean_set_size",
        "empty_share",
        "accuracy",
        "brier",
        "entropy",
        "mean_true_label_p_value",
    ):
        assert load_metrics(name, "test")[metric] == pytest.approx(expected[metric], abs=3e-4)


@pytest.mark.parametrize("name", MODELS)
def test_stored_coverage_is_valid(name):
    dataset, test = name.split("-")[0], load_metrics(name, "test")
    low, high = coverage_range(printed.CALIBRATION_SIZES[dataset], test["n"], printed.ALPHAS[dataset], level=0.999)
    assert low <= test["coverage"] <= high


@pytest.mark.parametrize("name", MODELS)
def test_stored_smoothed_p_values_average_one_half(name):
    dataset, test = name.split("-")[0], load_metrics(name, "test")
    assert test["mean_smoothed_p"] == pytest.approx(0.5, abs=0.03 if dataset == "mnist" else 0.12)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("data", ["test", "noisy", "foreign"])
def test_stored_metrics_are_mutually_consistent(name, data):
    metrics, alpha = load_metrics(name, data), printed.ALPHAS[name.split("-")[0]]
    nonempty_rate = 1 - metrics["empty_share"]
    assert (metrics["coverage"] or 0) <= min(metrics["mean_set_size"], nonempty_rate) + 1e-12
    assert alpha * nonempty_rate <= metrics["mean_credibility"] <= nonempty_rate + alpha * metrics["empty_share"]
    assert sum(metrics["largest_p_histogram"]) == metrics["n"]


def test_every_printed_coverage_above_its_set_size_is_flagged():
    impossible = {
        (name, data, "coverage")
        for name, rows in printed.TABLE_II.items()
        for data, (size, _, _, coverage) in rows.items()
        if coverage and float(coverage) / 100 > float(size)
    }
    assert impossible == set(printed.ERRATA[0].cells)


@pytest.mark.parametrize("name", ["mnist-dropout", "mnist-bayesian"])
def test_stored_baseline_predictions_are_accurate(name):
    result = load_result(name)
    assert np.mean(result["test_answers"] == mnist_test().labels) == result["test"]["accuracy"] > 0.98


@pytest.mark.parametrize("name", ["mnist-dropout", "mnist-bayesian"])
def test_baseline_entropy_is_higher_on_ood_data(name):
    result = load_result(name)
    assert result["test"]["entropy"] < result["foreign"]["entropy"] / 3


def test_titanic_sets_are_small_over_repeated_splits():
    result = load_result("titanic-splits")
    assert np.mean(result["each"]["mean_set_size"]) == pytest.approx(result["mean"]["mean_set_size"])
    assert result["mean"]["mean_set_size"] <= 1.30


def test_titanic_coverage_is_valid_over_repeated_splits():
    coverage = np.array(load_result("titanic-splits")["each"]["coverage"])
    assert len(coverage) == 50
    assert coverage.mean() == pytest.approx(compute_threshold_rank(114, 0.1) / 115, abs=3 * coverage.std() / 50**0.5)


def test_ties_are_exact_in_the_stored_mean_p_value():
    assert load_metrics("mnist-lenet", "test")["mean_true_label_p_value"] == pytest.approx(0.881, abs=0.001)


def test_reversals_include_a_changed_ranking():
    dropout, lenet = (load_metrics(name, "test")["brier"] for name in ("mnist-dropout", "mnist-lenet"))
    assert dropout < lenet
    assert Reversal("mnist-dropout", "brier", "test", baseline_wins=True) in find_reversals()


def test_reversals_exclude_an_unchanged_ranking():
    assert ("mnist-logistic", "brier") not in [(reversal.baseline, reversal.metric) for reversal in find_reversals()]
