"""The ten efficiency criteria of set predictors. Smaller is better for each."""

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.conformal.evaluation import resolve_label_columns
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_core.errors import InputError

CRITERIA = {
    "S": "sum of the p-values",
    "U": "second-largest p-value",
    "F": "sum of the p-values except the largest",
    "OU": "largest p-value of a false label",
    "OF": "sum of the false labels' p-values",
    "N": "set size",
    "M": "fraction of sets with several labels",
    "E": "labels beyond the first",
    "OM": "fraction of sets with a false label",
    "OE": "false labels in the set",
}


def efficiency(
    p_values: ArrayLike, labels: ArrayLike, alpha: float, classes: ArrayLike | None = None
) -> dict[str, float]:
    """Average each of ``CRITERIA`` over the examples.

    The first five criteria do not depend on ``alpha``. Those that start with O, for "observed", use the true labels.

    Source: Vovk, Nouretdinov, Fedorova, Petej and Gammerman, 2017.

    Args:
        p_values: (n, K) p-values.
        labels: (n,) true labels.
        alpha: Error rate.
        classes: (K,) label of each column, as in ``set_metrics``.

    Returns:
        The mean of each criterion, keyed as ``CRITERIA`` is.

    Raises:
        InputError: If ``p_values`` is empty or not finite, a label has no column, or ``alpha`` is outside (0, 1).

    >>> measured = efficiency([[0.5, 0.25, 0.125]], ["dog"], alpha=0.2, classes=["cat", "dog", "emu"])
    >>> measured["U"], measured["OF"], measured["N"]
    (0.25, 0.625, 2.0)
    """
    p = validate_floats(p_values, "the p-values", ndim=2, finite=True)
    if not p.size:
        raise InputError("There are no examples to measure.")
    false_p_values = np.where(np.arange(p.shape[1]) == resolve_label_columns(labels, classes, p.shape)[:, None], 0.0, p)
    non_maximal = np.sort(p, axis=1)[:, :-1]
    sizes = compute_set_mask(p, alpha).sum(axis=1)
    false_label_counts = compute_set_mask(false_p_values, alpha).sum(axis=1)
    per_example = {
        "S": p.sum(axis=1),
        "U": non_maximal.max(axis=1, initial=0),
        "F": non_maximal.sum(axis=1),
        "OU": false_p_values.max(axis=1),
        "OF": false_p_values.sum(axis=1),
        "N": sizes,
        "M": sizes > 1,
        "E": np.maximum(sizes - 1, 0),
        "OM": false_label_counts > 0,
        "OE": false_label_counts,
    }
    return {name: float(values.mean()) for name, values in per_example.items()}
