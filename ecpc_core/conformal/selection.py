"""Model selection by critical ε, and feature selection by strangeness."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.conformal.binary import validate_outcomes
from ecpc_core.conformal.prediction import SetPrediction, ShortfallFormatter
from ecpc_core.conformal.significance import compute_p_value, format_shortfall
from ecpc_core.conformal.validation import align_columns, get_column_names, validate_features, validate_labels
from ecpc_core.errors import InputError


class ModelChoice(SetPrediction):
    """The result of ``choose_models`` for m examples and M models.

    Args:
        p_values: (m, 2) p-values of outcomes 0 and 1. A Bonferroni correction keeps them valid after the selection.
        epsilons: (m, M, 2) fraction of validation margins that are at most the margin of each hypothesis.
        model: (m,) index of the model that rejects an outcome most strongly.
        outcome: (m,) the outcome that is not rejected, 0 or 1.
        format_shortfall: As in ``SetPrediction``.
    """

    def __init__(
        self,
        p_values: np.ndarray,
        epsilons: np.ndarray,
        model: np.ndarray,
        outcome: np.ndarray,
        format_shortfall: ShortfallFormatter,
    ) -> None:
        super().__init__(p_values, format_shortfall=format_shortfall)
        self.epsilons, self.model, self.outcome = epsilons, model, outcome

    @property
    def critical_epsilon(self) -> np.ndarray:
        """(m,) minimum of ``epsilons``. It is not a p-value, because it has no multiple-testing correction."""
        return self.epsilons.min(axis=(1, 2))


def choose_models(validation_outputs: ArrayLike, validation_outcomes: ArrayLike, outputs: ArrayLike) -> ModelChoice:
    """Select, for each test example, the model that is most confident relative to its validation margins.

    Outputs are positive for outcome 1, as in ``decision_function``. A margin is an output signed towards an outcome.
    If the smallest ε is tied, the outcome with the smaller sum of ε over all models is rejected.

    Source: after Hardoon, Hussain and Shawe-Taylor, 2009.

    Args:
        validation_outputs: (n, M) outputs of M models on examples that none was trained on.
        validation_outcomes: (n,) booleans, 0 and 1, or −1 and 1.
        outputs: (m, M) outputs on the test examples. A DataFrame's columns are matched by name.

    Returns:
        The selected model, the outcome and valid p-values for each test example.

    Raises:
        InputError: If the validation set is empty, the shapes do not match, or an outcome is invalid.

    >>> choice = choose_models([[1, 2], [3, -1], [-2, -2]], [1, 0, 0], [[-0.5, 4]])
    >>> choice.model.tolist(), choice.outcome.tolist(), choice.critical_epsilon.tolist()
    ([1], [1], [0.0])
    """
    validation = validate_floats(validation_outputs, "the validation outputs", ndim=2)
    test_outputs = validate_floats(align_columns(outputs, get_column_names(validation_outputs)), "the outputs", ndim=2)
    n, model_count = validation.shape
    if not validation.size or test_outputs.shape[1] != model_count:
        raise InputError(
            f"validation_outputs must be non-empty and have as many columns as outputs; "
            f"got shapes {validation.shape} and {test_outputs.shape}."
        )
    margins = np.sort(np.where(validate_outcomes(validation_outcomes, n), validation.T, -validation.T))
    hypotheses = test_outputs.T[:, :, None] * [-1, 1]
    counts = np.stack([np.searchsorted(*pair, side="right") for pair in zip(margins, hypotheses, strict=True)], axis=1)

    min_counts, total = counts.min(axis=1), counts.sum(axis=1)
    rejected = np.where(min_counts[:, 0] == min_counts[:, 1], total.argmin(axis=1), min_counts.argmin(axis=1))
    return ModelChoice(
        # Bonferroni's correction. Multiplying before dividing keeps a p-value that equals alpha exactly equal.
        p_values=np.minimum(compute_p_value(model_count * (min_counts + 1) - 1, 0, n), 1.0),
        epsilons=counts / n,
        model=counts[np.arange(len(test_outputs)), :, rejected].argmin(axis=1),
        outcome=1 - rejected,
        format_shortfall=partial(format_shortfall, n, test_count=model_count),
    )


def feature_strangeness(X: ArrayLike, y: ArrayLike) -> np.ndarray:
    """Compute each feature's within-class variance divided by its total variance.

    Args:
        X: (n, d) features.
        y: (n,) labels.

    Returns:
        (d,) values from 0, where the class determines the feature, to 1, where the class means are equal.

    Raises:
        InputError: If n is 0, or the features or labels are invalid.

    >>> feature_strangeness([[0, 1], [0, 3], [5, 1], [5, 3]], ["a", "a", "b", "b"]).tolist()
    [0.0, 1.0]
    """
    if not len(values := validate_features(X)):
        raise InputError("X must contain at least one example.")
    classes, class_indices = np.unique(validate_labels(y, values), return_inverse=True)
    members = (values[class_indices == index] for index in range(len(classes)))
    within = sum(len(rows) * rows.var(axis=0) for rows in members) / len(values)
    varies = np.ptp(values, axis=0) > 0
    return np.divide(within, values.var(axis=0), out=np.ones(values.shape[1]), where=varies)


def least_strange_features(X: ArrayLike, y: ArrayLike, count: int) -> np.ndarray:
    """Select the features with the lowest ``feature_strangeness`` (after Bellotti, Luo and Gammerman, 2006).

    Args:
        X: (n, d) features of training examples. Selecting on calibration examples voids the guarantee.
        y: (n,) labels.
        count: Number of features to select.

    Returns:
        (count,) column indices, in ascending order of strangeness.

    Raises:
        InputError: If ``count`` is not from 1 to d, or the features or labels are invalid.
    """
    strangeness = feature_strangeness(X, y)
    if not 1 <= count <= len(strangeness):
        raise InputError(f"count must be between 1 and {len(strangeness):,}; got {count}.")
    return np.argsort(strangeness, kind="stable")[:count]
