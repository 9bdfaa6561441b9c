"""Compute the model card's metrics: ``python -m benchmarks.model_card [--pen-strokes CSV] [--scans ZIP]``."""

import argparse
import string

from benchmarks.timing import print_table
from ecpc_core import load_predictor
from ecpc_core.assessment import Assessment
from ecpc_core.digits.recipes import RECIPES
from ecpc_core.digits.shifts import PAPER_NOISE, add_noise, rotated
from ecpc_core.digits.splits import pictures_of
from ecpc_core.metrics import set_metrics
from tests.support import digit_probes as probes

ALPHA = 0.01
ALPHAS = (0.001, 0.002, 0.005, 0.01, 0.05, 0.1)
SHIFTED_IMAGE_COUNT = 2000  # per shift
EMPTY_METRICS, ERROR_METRICS = ("empty_share",), ("wrong_singleton_share",)
RECOGNITION_METRICS, NOISE_METRICS = (
    ("coverage", "right_singleton_share", *ERROR_METRICS),
    ("coverage", "several_share"),
)
CLEAN_ROW_FORMATS = {
    "Accuracy, official test set": "{accuracy:.2%}",
    "Brier score, official test set": "{brier:.4f}",
    "Coverage": "{coverage:.2%}",
    "Mean set size": "{mean_set_size:.3f}",
    "Several labels / empty": "{several_share:.2%} / {empty_share:.2%}",
    "One wrong label": "{wrong_singleton_share:.2%}",
}


def create_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--pen-strokes", metavar="CSV", help="UCI's Pen-Based Digits, which the project may not ship")
    parser.add_argument("--scans", metavar="ZIP", help="pictures of digits, in a folder for each digit")
    return parser


def build_ood_inputs():
    """Return row title -> (images, labels, metric names) for inputs that are out-of-distribution for every model."""
    return {
        "Letters, raw: empty": (probes.generate_letters(1000, prepared=False), None, EMPTY_METRICS),
        "Letters, prepared: empty": (probes.generate_letters(1000, prepared=True), None, EMPTY_METRICS),
        "Punctuation, prepared: empty": (probes.generate_letters(500, True, string.punctuation), None, EMPTY_METRICS),
        "Photo patches: empty": (probes.generate_photo_patches(500), None, EMPTY_METRICS),
        "Stripes and checks: empty": (probes.generate_patterns(500), None, EMPTY_METRICS),
    }


def build_shifted_inputs(dataset, noises):
    """Return row title -> (images, labels, metric names) for ``dataset``, rotated and with each (mean, std) noise."""
    images, labels = dataset[:SHIFTED_IMAGE_COUNT].images, dataset[:SHIFTED_IMAGE_COUNT].labels
    rows = {
        f"Noise {std}, mean {mean}: in the set / several": (add_noise(images, mean, std), labels, NOISE_METRICS)
        for mean, std in noises
    }
    return rows | {
        "Noise 4, mean 2: empty": (add_noise(images, *PAPER_NOISE), None, EMPTY_METRICS),
        "Rotated 90°: one wrong": (rotated(images, 90), labels, ERROR_METRICS),
    }


def build_external_digit_inputs(options):
    """Return row title -> (images, labels, metric names) for digits from sources other than MNIST."""
    datasets = {
        "Upright strokes": probes.generate_upright_strokes(),
        "Mouse drawings": probes.generate_mouse_drawings(500),
        "8x8 scans": probes.load_scanned_digits(),
    }
    if options.pen_strokes:
        datasets["Pen strokes"] = probes.load_pen_digits(options.pen_strokes)
    if options.scans:
        datasets["Ballpoint scans"] = images, labels = probes.load_zipped_scans(options.scans)
        datasets["Their 1s"] = images[labels == 1], labels[labels == 1]
    return {
        f"{title}: in the set / one right / one wrong": (*digits, RECOGNITION_METRICS)
        for title, digits in datasets.items()
    }


def compare_models(models, inputs, clean=CLEAN_ROW_FORMATS):
    """Return table rows with one column per model."""
    model_metrics = [Assessment.of_predictor(model).compute_metrics(ALPHA) for model in models]
    rows = [[title, *(cell.format(**metrics) for metrics in model_metrics)] for title, cell in clean.items()]
    return rows + [[title, *(_format_metrics(model, *row) for model in models)] for title, row in inputs.items()]


def _format_metrics(model, images, labels, metric_names):
    metrics = set_metrics(model.predict(images).sets(ALPHA), labels, range(len(model.classes)))
    return " / ".join(f"{getattr(metrics, name):.1%}" for name in metric_names)


def _print_card(model_type, noises, inputs):
    models = {name: load_predictor(name) for name, recipe in RECIPES.items() if recipe.kind == model_type}
    first = next(iter(models.values()))
    rows = compare_models(models.values(), build_shifted_inputs(pictures_of(first).test, noises) | inputs)
    ood_empty_rates = [set_metrics(model.predict_ood().sets(ALPHA)).empty_share for model in models.values()]
    rows.append(["The other data set: empty", *(f"{rate:.1%}" for rate in ood_empty_rates)])
    print_table([f"α = {ALPHA}", *models], rows)

    in_distribution = [Assessment.of_predictor(first).measure(alpha) for alpha in ALPHAS]
    ood = [set_metrics(first.predict_ood().sets(alpha)) for alpha in ALPHAS]
    print_table(
        ["α", *ALPHAS],
        [
            ["Coverage", *(f"{metrics.coverage:.2%}" for metrics in in_distribution)],
            [
                "Range of 95% of splits",
                *("{:.2%} to {:.2%}".format(*metrics.expected_coverage) for metrics in in_distribution),
            ],
            ["Several labels", *(f"{metrics.several_share:.2%}" for metrics in in_distribution)],
            ["OOD: empty", *(f"{metrics.empty_share:.2%}" for metrics in ood)],
            ["OOD: one label", *(f"{metrics.singleton_share:.2%}" for metrics in ood)],
        ],
    )
    by_class = in_distribution[ALPHAS.index(ALPHA)].by_class
    print_table(["Class", *first.classes], [["Coverage", *(f"{entry.coverage:.1%}" for entry in by_class)]])


def main():
    options, ood_inputs = create_parser(__doc__).parse_args(), build_ood_inputs()
    _print_card(
        "digits", [(0, 0.5), (0.25, 0.5), (0, 0.9), (0.45, 0.9)], build_external_digit_inputs(options) | ood_inputs
    )
    _print_card("clothes", [(0, 0.3), (0, 0.6)], ood_inputs)


if __name__ == "__main__":
    main()
