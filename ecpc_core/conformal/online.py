"""Online conformal prediction: each example joins the calibration set when its label arrives."""

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import select_true_label, validate_floats
from ecpc_core.conformal.significance import Seed, compute_p_value, draw_tie_breakers
from ecpc_core.conformal.validation import validate_count
from ecpc_core.errors import InputError


def teacher(length: int, *, delay: int = 0, every: int = 1) -> np.ndarray:
    """Build the label schedule of a slow or lazy teacher (Balasubramanian, 2015), to pass as ``known_from``.

    Args:
        length: Number of steps, T.
        delay: Number of steps by which each label is late.
        every: Interval between labelled examples.

    Returns:
        (T,) first step at which each label is known, or ∞ if it never is.

    Raises:
        InputError: If an argument is not an integer, ``length`` or ``delay`` is negative, or ``every`` is below 1.

    >>> teacher(4, delay=2, every=2).tolist()
    [3.0, inf, 5.0, inf]
    """
    steps = np.arange(validate_count(length, "length", minimum=0))
    is_labelled = steps % validate_count(every, "every") == 0
    return np.where(is_labelled, steps + 1 + validate_count(delay, "delay", minimum=0), np.inf)


def order_label_arrivals(known_from: ArrayLike | None, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the example indices in order of label arrival, and the number of labels known at each step."""
    steps = np.arange(length)
    schedule = teacher(length) if known_from is None else validate_floats(known_from, "the schedule", ndim=1)
    if schedule.shape != steps.shape or (schedule <= steps).any():
        raise InputError("known_from must give each example a step after its own, or ∞ if its label never arrives.")
    order = np.argsort(schedule, kind="stable")[: (schedule < length).sum()]
    return order, np.searchsorted(schedule[order], steps, side="right")


def online_p_values(
    scores: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    known_from: ArrayLike | None = None,
    initial: ArrayLike = (),
    smoothed: bool = True,
    seed: Seed = None,
) -> np.ndarray:
    """Compute p-values along a stream, in O(T log T) per column.

    With the default schedule and an exchangeable stream, the smoothed true-label p-values are independent and uniform,
    as the martingales require.

    Source: Shafer and Vovk, 2008.

    Args:
        scores: (T,) true-label scores, or (T, K) scores of every label, from a model not trained on the stream.
        labels: (T,) column index of each true label. Required if, and only if, ``scores`` is (T, K).
        known_from: (T,) first step at which each label is known, as from ``teacher``. It must not depend on the data.
            By default, each label arrives before the next step.
        initial: (n,) calibration scores that are known from the start.
        smoothed: Whether to break ties at random, with one uniform draw per step.
        seed: Seed or generator of those draws.

    Returns:
        p-values in the shape of ``scores``.

    Raises:
        InputError: If a score is NaN, a shape is wrong, or a label would be known at or before its own step.

    >>> online_p_values([0.3, 0.1, 0.2, 0.9], smoothed=False).round(2).tolist()
    [1.0, 1.0, 0.67, 0.25]
    """
    candidates = validate_floats(scores, "the scores", ndim=1 if labels is None else 2)
    true_scores = candidates if labels is None else select_true_label(candidates, labels)
    initial_scores = validate_floats(initial, "the initial scores", ndim=1)
    order, known_counts = order_label_arrivals(known_from, len(true_scores))
    known_counts = len(initial_scores) + (known_counts if labels is None else known_counts[:, None])
    levels, history = np.unique(np.concatenate([initial_scores, true_scores[order]]), return_inverse=True)
    limits = np.stack([np.searchsorted(levels, candidates, side=side) for side in ("left", "right")])
    below, at_most = _count_below(history, known_counts, limits)
    tau = draw_tie_breakers(candidates.shape, seed) if smoothed else 1.0
    return compute_p_value(known_counts - at_most, at_most - below, known_counts, tau)


def _count_below(values: np.ndarray, lengths: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Count the entries of ``values[:length]`` below each limit. All values are non-negative integers.

    This is a wavelet matrix: partition the values by each bit, most significant first, and track each query's range.
    Where the limit's bit is 1, the values in the range whose bit is 0 are below it.
    """
    first, last = np.zeros_like(limits), np.broadcast_to(lengths, limits.shape)
    count, positions = np.zeros_like(limits), np.arange(len(values) + 1)
    for bit in reversed(range(int(values.max(initial=0) + 1).bit_length())):
        low = (values >> bit) & 1 == 0
        zeros_before = np.concatenate([[0], np.cumsum(low)])
        moves = np.concatenate([zeros_before, zeros_before[-1] + positions - zeros_before])
        high = (limits >> bit) & 1
        size = last - first
        first, last = moves[first + high * len(positions)], moves[last + high * len(positions)]
        count += high * (size - (last - first))
        values = np.concatenate([values[low], values[~low]])
    return count
