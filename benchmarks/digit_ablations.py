"""Ablate each change to the paper's recipe, on validation data: ``python -m benchmarks.digit_ablations``.

Trains five models for a few epochs. Calibration, test and Fashion-MNIST data are not used.
"""

from dataclasses import replace

from benchmarks.model_card import (
    ALPHA,
    CLEAN_ROW_FORMATS,
    build_external_digit_inputs,
    build_ood_inputs,
    build_shifted_inputs,
    compare_models,
    create_parser,
)
from benchmarks.timing import print_table
from ecpc_core.digits.datasets import load_mnist_development
from ecpc_core.digits.recipes import RECIPES
from ecpc_core.digits.training import train_digit_model

EXTRA_DIGIT_FAMILIES = ("written_digits", "ones", "printed_digits", "scanned_digits")


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--digits", type=int, default=3000, help="how many MNIST digits to train on, up to 42,000")
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    train, validation = load_mnist_development()
    full = replace(RECIPES["mnist"], epochs=options.epochs, score="ecpc")
    noiseless = replace(full, noise=0.0)
    non_digits = {family: fraction for family, fraction in full.extras.items() if family not in EXTRA_DIGIT_FAMILIES}
    recipes = {
        "Paper's recipe": replace(RECIPES["mnist-paper"], epochs=options.epochs),
        "+ network, loss, distortions": replace(noiseless, extras={"noise": 0.0}),
        "+ non-digits": replace(noiseless, extras=non_digits),
        "+ handwriting styles": noiseless,
        "+ noise": full,
    }
    models = {
        name: train_digit_model(name, recipe, train=train[: options.digits], held_out=(validation, validation))
        for name, recipe in recipes.items()
    }
    models["+ score"] = models["+ noise"].recalibrate(RECIPES["mnist"].score)
    inputs = (
        build_shifted_inputs(validation[:1000], [(0, 0.9)]) | build_external_digit_inputs(options) | build_ood_inputs()
    )
    clean = {title.removesuffix(", official test set"): cell for title, cell in CLEAN_ROW_FORMATS.items()}
    print_table([f"α = {ALPHA}", *models], compare_models(models.values(), inputs, clean))


if __name__ == "__main__":
    main()
