"""The values published in the paper, including its errors. None of them was measured by this project."""

from dataclasses import dataclass

TABLE_I = {
    "Examples": ("70,000", "712"),
    "Training": ("48,000", "455"),
    "Calibration": ("12,000", "114"),
    "Test": ("10,000", "143"),
    "Out-of-distribution data": ("Fashion-MNIST", "Forest Fires"),
    "Epochs": ("100", "400"),
    "α": ("0.01", "0.1"),
    "Gaussian noise": ("mean 2, sd 4", "on 3 of 7 features"),
}
ALPHAS = {"mnist": 0.01, "titanic": 0.1}
CALIBRATION_SIZES = {"mnist": 12_000, "titanic": 114}

# The paper's MPSW, OneC (%), mean p-value and PSCP (%).
TABLE_II_COLUMNS = ("mean_set_size", "singleton_share", "mean_p", "coverage")

# experiment -> data -> the four columns, as text so that the paper's rounding is kept
TABLE_II = {
    "mnist-lenet": {
        "train": ("0.998", "99.82", "0.81", "99.78"),
        "test": ("0.999", "99.57", "0.82", "99.29"),
        "noisy": ("0.73", "71.64", "0.0069", "10.48"),
        "foreign": ("0.83", "69.39", "0.0063", None),
    },
    "mnist-convnet": {
        "train": ("0.79", "78.93", "0.53", "88.73"),
        "test": ("0.79", "78.95", "0.53", "88.58"),
        "noisy": ("0", "0", "0.22", "10.53"),
        "foreign": ("0.31", "25.16", "0.17", None),
    },
    "titanic-lenet": {
        "train": ("1.43", "56.92", "0.53", "95.82"),
        "test": ("1.5", "49.65", "0.5", "94.4"),
        "noisy": ("1.48", "52.45", "0.5", "93.71"),
        "foreign": ("1.73", "26.69", "0.33", None),
    },
    "titanic-convnet": {
        "train": ("1.6", "39.34", "0.55", "98.46"),
        "test": ("1.65", "34.96", "0.48", "93.71"),
        "noisy": ("1.66", "33.57", "0.46", "91.6"),
        "foreign": ("2", "0", "0.25", None),
    },
}

# The percentage of empty sets, which the paper gives for one network only.
EMPTY_PERCENT = {"mnist-lenet": {"train": "0.17", "test": "0.23", "noisy": "27.83", "foreign": "23.76"}}

TABLE_III_COLUMNS = ("mnist-dropout", "mnist-bayesian", "mnist-logistic", "mnist-lenet")

# (metric, data) -> the four columns. The paper has accuracy and coverage in one row; here they are apart.
TABLE_III = {
    ("accuracy", "test"): ("86.4", "95.9", None, None),
    ("coverage", "test"): (None, None, "99.1", "99.24"),
    ("brier", "test"): ("0.72", "0.07", "0.12", "0.0154"),
    ("brier", "noisy"): ("0.9", "0.09", "1.54", "0.9"),
    ("entropy", "test"): ("2.25", "0.11", "0.28", "0.067"),
    ("entropy", "noisy"): ("2.29", "0.232", "0.58", "2.26"),
    ("entropy", "foreign"): ("2.27", "0.73", "1.33", "2.24"),
    ("mean_set_size", "test"): (None, None, "2.5", "1"),
    ("mean_set_size", "noisy"): (None, None, "4.12", "0.73"),
    ("singleton_share", "foreign"): (None, None, None, "69.39"),  # from Table II
}


def get_printed_value(experiment: str, data: str, metric: str) -> str | None:
    """Return a cell of Table II, with rates in percent; None if the paper has no such cell.

    >>> get_printed_value("mnist-lenet", "foreign", "singleton_share")
    '69.39'
    """
    if metric == "empty_share":
        return EMPTY_PERCENT.get(experiment, {}).get(data)
    return dict(zip(TABLE_II_COLUMNS, TABLE_II[experiment][data], strict=True)).get(metric)


@dataclass(frozen=True)
class Erratum:
    """An inconsistency in the published values. Each cell is (experiment, data, metric)."""

    claim: str
    reason: str
    cells: tuple[tuple[str, str, str], ...] = ()


ERRATA = (
    Erratum(
        "The ConvNet's coverage on MNIST is impossible.",
        "A set that contains the true label has at least one label, so coverage cannot exceed the mean set size. Yet "
        "it is 88.58% at size 0.79, and 10.53% when every set is empty. These may be accuracies.",
        tuple(("mnist-convnet", data, "coverage") for data in ("train", "test", "noisy")),
    ),
    Erratum(
        "A mean p-value of 0.22 with every set empty is impossible.",
        "A set is empty only when all its p-values are at most α = 0.01.",
        (("mnist-convnet", "noisy", "mean_p"),),
    ),
    Erratum(
        "The mean p-value on Fashion-MNIST is too small.",
        "Clothes have no true digit label, so this must be the largest p-value. That exceeds 0.01 in the 76.24% of "
        "sets that are not empty, so its mean exceeds 0.0076. The paper does not say which p-value it averages.",
        (("mnist-lenet", "foreign", "mean_p"),),
    ),
    Erratum(
        "The Brier scores do not follow the paper's formula.",
        "The formula divides by the 10 classes, which caps the score at 0.2, yet the table reaches 1.54. We use the "
        "plain sum, as the table evidently does.",
        (("mnist-logistic", "noisy", "brier"),),
    ),
    Erratum(
        "The same coverage is printed as 99.29% and as 99.24%.",
        "Table III also compares it with the accuracy of two baselines, which is a different quantity. We report both.",
        (("mnist-lenet", "test", "coverage"),),
    ),
    Erratum(
        "The dropout baseline appears not to have worked.",
        "Its entropy on clean digits is 2.25, and uniform guessing has 2.30.",
        (("mnist-dropout", "test", "entropy"),),
    ),
    Erratum(
        "The text contradicts the Titanic rows.",
        "It says that the p-values of noisy and out-of-distribution rows stay under 0.05, but in the table they "
        "average 0.25 to 0.5.",
        tuple(
            (experiment, data, "mean_p")
            for experiment in ("titanic-lenet", "titanic-convnet")
            for data in ("noisy", "foreign")
        ),
    ),
)
