"""Blocks on confidence thresholds: the comparison with prediction sets, and the bound on automatic errors."""

import math

from ecpc_core.conformal.units import count_units
from ecpc_core.decision import REFERENCE_COUNT, Caseload, ErrorLimit, Policy
from ecpc_ui.components.blocks import (
    Blocks,
    Html,
    Row,
    Stat,
    render_caption,
    render_note,
    render_stats,
    render_table,
    render_text,
)
from ecpc_ui.components.markup import format_coverage, format_percent
from ecpc_ui.components.palette import COVERED, MULTIPLE
from ecpc_ui.report.messages import format_confidence
from ecpc_ui.report.recommendation import SETS_COLOR, THRESHOLD_COLOR

THRESHOLD_HEADING = "Why not just a confidence threshold?"
ERROR_LIMIT_HEADING = "A guarantee on automatic answers"
STANDARD_LIMITS = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


def render_threshold_comparison(
    caseload: Caseload, sets: Policy, threshold: Policy, by_class: bool, is_guaranteed: bool = True
) -> Blocks:
    """Compare the mistakes of both policies at equal review counts, and state what sets add."""
    rule = f"review if confidence ≤ {format_confidence(threshold.confidence or 0)}"
    has_rule = 0 < sets.reviews < REFERENCE_COUNT
    texts = (
        _format_comparison(sets, threshold),
        _format_set_benefits(caseload, sets.alpha or 0, by_class, is_guaranteed),
    )
    stats = render_stats(
        Stat("Reviews with either policy", f"{sets.reviews:,}", f"of {REFERENCE_COUNT:,} cases"),
        Stat("Mistakes with sets", f"{sets.mistakes:,}", f"at α = {sets.alpha:g}", SETS_COLOR),
        Stat("Mistakes with a threshold", f"{threshold.mistakes:,}", rule if has_rule else "", THRESHOLD_COLOR),
    )
    return [stats, Row([render_text(text) for text in texts])]


def render_error_limit(caseload: Caseload, limit: float, is_guaranteed: bool = True) -> Blocks:
    """Render the guarantee at ``limit``, beside the automation rates at other limits."""
    if not is_guaranteed:
        note = "**No bound can be given.** It needs independent calibration examples, and this model's are not."
        return [Html(f'<div data-testid="error-limit">{render_note(note, MULTIPLE).html}</div>')]
    error_limit, calibration = caseload.limit_errors(limit), caseload.calibration
    examples = f"{count_units(calibration.units, len(calibration)):,} calibration examples"
    examples += "" if calibration.units is None else " (one from each group)"
    method = (
        f"The threshold is chosen on the {examples} with the Learn then Test procedure, and the rates "
        f"are measured on the {len(caseload.test):,} test cases. This guarantee does not depend on α. It holds for "
        "data from the same distribution, and not for each class separately."
    )
    if error_limit.threshold is None:
        answer = render_note(_format_no_threshold(error_limit, examples), MULTIPLE)
    elif caseload.ood_fraction:
        lead = "**There is no guarantee with out-of-distribution cases.**"
        answer = render_note(f"{lead} Without them: {_format_guarantee(error_limit)}", MULTIPLE)
    else:
        answer = render_note(_format_guarantee(error_limit, markup="**"), COVERED)
    statement = [Html(f'<div data-testid="error-limit">{answer.html}</div>'), render_caption(method)]
    return [Row([statement, limit_table])] if (limit_table := _render_limit_table(caseload)) else statement


def _format_comparison(sets: Policy, threshold: Policy) -> str:
    description = "The threshold sends the same number of cases to review, starting with the least confident."
    if sets.is_equivalent_to(threshold):
        return f"**Here they are the same policy.** {description} These are exactly the cases that the sets send."
    if sets.mistakes == threshold.mistakes:
        return f"**Here they tie.** {description} It makes the same number of mistakes."
    better, worse = sorted((sets, threshold), key=lambda policy: policy.mistakes)
    winner, amount = ("sets win", "more") if better is sets else ("the threshold wins", "fewer")
    caveat = "" if better.is_significantly_cheaper(worse) else ", but only within sampling error"
    return f"**Here {winner}{caveat}.** {description} It makes {amount} mistakes."


def _format_set_benefits(caseload: Caseload, alpha: float, by_class: bool, is_guaranteed: bool) -> str:
    metrics, class_count = caseload.test.profile.get_metrics(alpha), caseload.test.p_values.shape[1]
    text = f"**What sets add** is a {'guarantee' if is_guaranteed else 'target'} over all cases, reviewed or not: "
    text += f"{format_coverage(alpha)} coverage on average" + ", within each class" * by_class
    several_rate = metrics.several_share
    size = (metrics.mean_set_size - metrics.singleton_share) / several_rate if several_rate else class_count
    if round(size, 1) >= class_count:
        return f"{text}."
    coverage = min(((metrics.coverage or 0) - (metrics.right_singleton_share or 0)) / several_rate, 1)
    case = "ambiguous in-distribution case" if caseload.ood_fraction else "ambiguous case"
    return (
        f"{text}. The reviewer also gets a shortlist: an {case} has {size:.1f} of the {class_count:,} labels on "
        f"average, and the true label is among them {format_percent(round(coverage, 9), 0)} of the time."
    )


def _format_guarantee(error_limit: ErrorLimit, markup: str = "") -> str:
    rule = "Act on every answer"
    if error_limit.threshold is not None and error_limit.threshold > 0:
        rule = f"Act when the top probability exceeds {format_confidence(error_limit.threshold)}, and review the rest"
    rate = error_limit.automated_error_rate
    measured = "" if rate is None else f" On the test cases, {format_percent(rate, 2)} of those answers were wrong."
    return (
        f"{markup}With 95% confidence, at most {_format_limit(error_limit.limit)} of automatic answers are wrong, and "
        f"{format_percent(error_limit.automated)} of cases are automated.{markup} {rule}.{measured}"
    )


def _format_no_threshold(error_limit: ErrorLimit, examples: str) -> str:
    min_limit = math.ceil(error_limit.min_limit * 1000) / 1000
    hint = f" The lowest limit they support is {_format_limit(min_limit)}." if min_limit < 1 else ""
    return (
        f"**No threshold qualifies.** The {examples} cannot show with 95% confidence that at most "
        f"{_format_limit(error_limit.limit)} of automatic answers are wrong.{hint}"
    )


def _render_limit_table(caseload: Caseload) -> Html | None:
    """Tabulate the ``STANDARD_LIMITS`` that qualify, up to the first that needs no threshold."""
    rows = []
    for error_limit in map(caseload.limit_errors, STANDARD_LIMITS):
        if error_limit.threshold is None or error_limit.automated_error_rate is None:
            continue
        threshold_text = format_confidence(error_limit.threshold) if error_limit.threshold > 0 else "not needed"
        rates = format_percent(error_limit.automated), format_percent(error_limit.automated_error_rate, 2)
        rows.append((_format_limit(error_limit.limit), threshold_text, *rates))
        if error_limit.threshold <= 0:
            break
    title = "Without the out-of-distribution cases" if caseload.ood_fraction else ""
    return render_table(["Limit", "Threshold", "Automated", "Error rate"], rows, title) if rows else None


def _format_limit(fraction: float) -> str:
    return f"{100 * fraction:.10g}%"
