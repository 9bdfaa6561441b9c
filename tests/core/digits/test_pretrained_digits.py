"""Checks of the pretrained digit models against the model card. benchmarks/model_card.py uses larger samples."""

import numpy as np
import pytest
from scipy.stats import kstest

from ecpc_core import Calibration, load_predictor
from ecpc_core.assessment import Assessment
from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.digits.datasets import fashion_test, mnist_test
from ecpc_core.digits.preprocessing.normalization import rasterize_strokes
from ecpc_core.digits.recipes import RECIPES, Recipe
from ecpc_core.digits.shifts import PAPER_NOISE, add_noise, rotated
from ecpc_core.digits.splits import pictures_of
from ecpc_core.metrics import set_metrics
from ecpc_core.models.pretrained import load_pretrained
from tests.support import digit_probes as probes


@pytest.fixture(scope="module")
def default_model():
    return load_predictor("mnist")


def measure_sets(model, images, labels=None):
    """Return the set metrics at α = 0.01."""
    return set_metrics(model.predict(images).sets(0.01), labels, range(10))


@pytest.mark.parametrize("name", RECIPES)
def test_manifest_matches_recipe(name):
    stored = load_pretrained(name).spec.recipe
    settings = {key: value for key, value in stored.items() if key not in ("device", "summary")}
    assert Recipe(summary=RECIPES[name].summary, **settings) == RECIPES[name]


@pytest.mark.parametrize("name", RECIPES)
def test_split_has_standard_sizes(name):
    assert [load_pretrained(name).spec.split[part] for part in ("train", "calibration", "test")] == [
        48_000,
        12_000,
        10_000,
    ]


@pytest.mark.parametrize("name", RECIPES)
def test_coverage_is_in_expected_range(name):
    metrics = Assessment.of_predictor(load_pretrained(name)).measure(0.01)
    assert metrics.expected_coverage[0] <= metrics.coverage <= metrics.expected_coverage[1]


@pytest.mark.parametrize(
    ("name", "accuracy", "brier"),
    [("mnist", 0.995, 0.0077), ("mnist-paper", 0.993, 0.017), ("mnist-softmax", 0.993, 0.01)],
)
def test_metrics_meet_model_card(name, accuracy, brier):
    metrics = Assessment.of_predictor(load_predictor(name)).compute_metrics(0.01)
    assert metrics["accuracy"] >= accuracy
    assert metrics["brier"] <= brier
    assert 0.98 <= metrics["mean_set_size"] <= 1.02


def test_clean_digits_rarely_get_wrong_singleton_or_several_labels(default_model):
    metrics = Assessment.of_predictor(default_model).measure(0.01)
    assert metrics.wrong_singleton_share <= 0.001
    assert 0.015 <= metrics.several_share <= 0.03


@pytest.mark.parametrize(
    ("mean", "std", "min_coverage", "min_multi_label_rate"),
    [(0, 0.5, 0.97, 0.06), (0, 0.9, 0.93, 0.35), (0.45, 0.9, 0.91, 0.35)],
)
def test_noise_enlarges_sets_while_preserving_coverage(default_model, mean, std, min_coverage, min_multi_label_rate):
    digits = pictures_of(default_model).test[:1000]
    metrics = measure_sets(default_model, add_noise(digits.images, mean, std), digits.labels)
    assert metrics.coverage >= min_coverage
    assert metrics.several_share >= min_multi_label_rate


def test_logistic_set_size_increases_as_alpha_decreases():
    model = load_predictor("mnist-logistic")
    small, medium, large = (
        Assessment.of_predictor(model).compute_metrics(alpha)["mean_set_size"] for alpha in (0.1, 0.01, 0.001)
    )
    assert small + 0.5 < medium < large - 1


def test_clothes_are_rejected_at_any_alpha(default_model):
    prediction = default_model.predict(fashion_test()[:3000].images)
    assert set_metrics(prediction.sets(0.01)).empty_share >= 0.99
    for alpha in (0.001, 0.002, 0.003, 0.005, 0.01, 0.05, 0.1):
        assert set_metrics(prediction.sets(alpha)).singleton_share <= 0.005


@pytest.mark.parametrize(
    ("load_images", "min_empty_rate"),
    [
        (lambda: add_noise(mnist_test()[:300].images, *PAPER_NOISE), 0.99),
        (lambda: probes.generate_photo_patches(300), 0.99),
        (lambda: probes.generate_patterns(300), 0.98),
        (lambda: probes.generate_letters(300, prepared=False), 0.99),
        (lambda: probes.generate_letters(300, prepared=True), 0.99),
        (lambda: np.stack([np.zeros((28, 28)), np.ones((28, 28))]), 1),
    ],
    ids=["noise", "photos", "patterns", "raw letters", "prepared letters", "blanks"],
)
def test_ood_input_gets_empty_set(default_model, load_images, min_empty_rate):
    assert measure_sets(default_model, load_images()).empty_share >= min_empty_rate


def test_rotated_digit_rarely_gets_wrong_singleton(default_model):
    digits = mnist_test()[:500]
    assert measure_sets(default_model, rotated(digits.images, 90), digits.labels).wrong_singleton_share <= 0.025


def test_external_scans_are_classified_correctly(default_model):
    metrics = measure_sets(default_model, *probes.load_scanned_digits())
    assert metrics.coverage >= 0.98
    assert metrics.right_singleton_share >= 0.89
    assert metrics.wrong_singleton_share <= 0.006


def test_vertical_stroke_of_any_width_is_classified_as_one(default_model):
    assert measure_sets(default_model, *probes.generate_upright_strokes()).right_singleton_share == 1


def test_mouse_drawings_get_correct_singleton(default_model):
    assert measure_sets(default_model, *probes.generate_mouse_drawings(200)).right_singleton_share >= 0.98


@pytest.mark.parametrize(
    ("digit", "strokes"),
    [
        (1, [[(70, 120), (150, 30), (148, 220)]]),
        (1, [[(60, 200), (145, 30), (160, 220)]]),
        (1, [[(90, 75), (132, 35), (130, 210)], [(80, 212), (185, 208)]]),
        (7, [[(65, 45), (185, 42), (110, 220)], [(95, 135), (190, 130)]]),
        (4, [[(85, 35), (65, 140), (195, 138)], [(160, 60), (155, 225)]]),
        (4, [[(160, 225), (162, 30), (55, 160), (205, 158)]]),
        (9, [[(170, 55), (125, 32), (85, 60), (88, 105), (130, 118), (175, 70), (178, 160), (140, 218), (80, 200)]]),
    ],
)
@pytest.mark.parametrize("pen_width", [1.5, 2.4, 3.4])
def test_common_letterforms_are_classified_correctly(default_model, digit, strokes, pen_width):
    assert np.flatnonzero(default_model.predict(rasterize_strokes(strokes, pen_width)[None]).sets(0.01)).tolist() == [
        digit
    ]


def test_ambiguous_digits_get_several_labels_with_low_uncertainty(default_model):
    prediction = default_model.test_prediction
    sizes = prediction.sets(0.01).sum(axis=1)
    assert (sizes > 1).sum() >= 150
    assert np.median(prediction.uncertainty[sizes > 1]) < 0.01


def test_letters_get_high_uncertainty(default_model):
    assert np.median(default_model.predict(probes.generate_letters(100, prepared=True)).uncertainty) > 0.5


@pytest.fixture(scope="module")
def pooled_scores(default_model):
    test_scores = select_true_label(default_model.test_prediction.scores, default_model.test_set.labels)
    return np.concatenate([default_model.calibration.scores, test_scores])


def test_scores_rarely_tie(pooled_scores):
    assert len(np.unique(pooled_scores)) > 0.999 * len(pooled_scores)


def test_p_values_are_uniform_over_random_splits(pooled_scores):
    rng = np.random.default_rng(0)
    # Take few p-values from each split, so that they are nearly independent.
    splits = (rng.permutation(pooled_scores) for _ in range(200))
    p_values = [
        Calibration(scores[:12_000]).p_values(scores[-10:], smoothed=True, seed=seed)
        for seed, scores in enumerate(splits)
    ]
    assert kstest(np.concatenate(p_values), "uniform").pvalue > 0.001
