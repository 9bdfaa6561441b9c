"""Plain-text findings, shared by the commands, the pages and the report."""

import math

from ecpc_core.assessment import Measurement
from ecpc_core.formatting import quote_value
from ecpc_core.models.drift import Drift
from ecpc_ui.components.markup import format_coverage, format_percent

MAX_NAMED_CLASSES = 3
# Below the first size the drift test has no useful power. Below the second it detects only large changes.
MIN_DRIFT_BATCH_SIZE, SENSITIVE_DRIFT_BATCH_SIZE = 20, 200


def format_confidence(value: float) -> str:
    """Format a percentage with three significant digits of ``1 - value``, as thresholds cluster near 100%."""
    decimals = math.ceil(-math.log10(1 - value)) if value < 1 else 0
    return f"{100 * value:.{decimals}f}%"


def format_class_coverage_title(measurement: Measurement) -> str:
    return f"Coverage by class ({'per-class calibration' if measurement.calibrated_by_class else 'not guaranteed'})"


def format_undercoverage(measurement: Measurement) -> str | None:
    """Name the classes whose coverage is significantly below the target, or return None."""
    if not (undercovered := measurement.short_classes):
        return None
    details = "; ".join(
        f"{quote_value(entry.label)} has {format_percent(entry.coverage or 0)} coverage on {entry.n:,} cases"
        for entry in undercovered[:MAX_NAMED_CLASSES]
    )
    rest = f"; and {len(undercovered) - MAX_NAMED_CLASSES:,} more" if len(undercovered) > MAX_NAMED_CLASSES else ""
    subject = "A class falls" if len(undercovered) == 1 else f"{len(undercovered):,} classes fall"
    effect = "guarantee coverage" if measurement.split_info.is_guaranteed else "set a threshold"
    advice = "" if measurement.calibrated_by_class else f" Per-class calibration would {effect} for every class."
    return f"{subject} short of {format_coverage(measurement.alpha)}: {details}{rest}.{advice}"


def format_drift(drift: Drift) -> str:
    rate = (
        f"This check raises a false alarm on at most {format_percent(drift.false_alarm_rate, 0)} of unchanged batches."
    )
    if not drift.is_exact:
        rate = "This check assumes independent cases, so related ones can raise a false alarm."
    cases = "1 case" if drift.n == 1 else f"{drift.n:,} cases"
    if drift.detected:
        *others, last = drift.changes
        changes = f"{', '.join(others)} and {last} differ" if others else f"{last} differs"
        risk = "The guarantee may not hold" if drift.is_exact else "Coverage may be lower"
        return (
            f"Drift detected: in this batch of {cases}, {changes} from the calibration data. {risk}, "
            f"so recalibrate on recent labelled data. {rate}"
        )
    if drift.n < MIN_DRIFT_BATCH_SIZE:
        return f"A batch of {cases} is too small to test for drift."
    caveat = " In a batch this small, only a large change can be detected." * (drift.n < SENSITIVE_DRIFT_BATCH_SIZE)
    return (
        f"No drift found: the model's outputs for these {cases} are consistent with the calibration data.{caveat} "
        f"{rate}"
    )
