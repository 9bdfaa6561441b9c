"""The blocks that present a ``Recommendation``: headline, policy table and cost chart."""

import math
from collections.abc import Sequence
from html import escape

import numpy as np

from ecpc_core.conformal.units import count_units
from ecpc_core.decision import ALPHAS, REFERENCE_COUNT, Caseload, Policy, Recommendation, format_cost
from ecpc_core.formatting import quote_value
from ecpc_ui.components import charts
from ecpc_ui.components.blocks import Blocks, Html, render_caption, render_emphasis, render_note, render_table
from ecpc_ui.components.markup import escape_markdown, format_percent
from ecpc_ui.components.palette import MULTIPLE, MUTED, SERIES, TEXT, Color
from ecpc_ui.report.messages import format_confidence

SETS_COLOR, THRESHOLD_COLOR, TRUST_COLOR = SERIES[0], SERIES[1], SERIES[4]
HIGH_ALPHA = 0.2
WARNING_ERROR_RATE, WARNING_ERROR_COUNT = 0.3, 3  # a class that reaches both triggers a warning
UNIT_SUFFIXES = {0: "", 6: ", in millions", 9: ", in billions", 12: ", in trillions"}


def render_headline(recommendation: Recommendation) -> Html:
    """Render the verdict that opens the page and the report."""
    # Readers act on the bold text, so emphasize the safe choice when the verdict names one.
    safe_policy = recommendation.review_all
    choice = escape((safe_policy if safe_policy in recommendation.indistinguishable else recommendation.winner).name)
    before, _, after = escape(recommendation.verdict).rpartition(choice)
    sentence = f"{before}<strong>{choice}</strong>{after}"
    return Html(f'<p class="headline" data-testid="recommendation" data-announce>{sentence}</p>')


def render_class_error_warning(classes: Sequence[str], caseload: Caseload, winner: Policy) -> Html | None:
    """Warn when the cheapest policy has a high error rate in one class, as is typical for a rare class."""
    cases, mistakes = caseload.count_mistakes_by_class(winner)
    error_rates = (mistakes >= WARNING_ERROR_COUNT) * mistakes / np.maximum(cases, 1)
    if error_rates[worst := int(error_rates.argmax())] < WARNING_ERROR_RATE:
        return None
    rate, name = format_percent(error_rates[worst], 0), escape_markdown(quote_value(classes[worst]))
    return render_note(
        f"**This policy gives a wrong automatic answer for {rate} of the {cases[worst]:,} cases of {name}.** All "
        "mistakes have the same cost here. If these are more expensive, enter their cost instead.",
        MULTIPLE,
    )


def render_policy_table(caseload: Caseload, recommendation: Recommendation, is_guaranteed: bool = True) -> Blocks:
    """Render the table of policies, and a caption that explains the margins and the choice of α."""
    policies = {
        f"Sets, α = {recommendation.alpha or 0:g}": recommendation.sets,
        "Confidence threshold": recommendation.threshold,
        "Trust the model": recommendation.trust,
        "Review everything": recommendation.review_all,
    }
    rows = [
        (
            name,
            f"{policy.mistakes:,}",
            f"{policy.reviews:,}",
            (render_emphasis if policy is recommendation.winner else str)(format_cost(policy.cost)),
            f"±\xa0{format_cost(policy.margin, digits=2)}",
        )
        for name, policy in policies.items()
        if policy
    ]
    table_block = render_table([f"Per {REFERENCE_COUNT:,}", "Mistakes", "Reviews", "Cost", "Margin"], rows)
    case_count = recommendation.case_count
    caption = f"Counts are scaled from {case_count:,} cases. " if case_count != REFERENCE_COUNT else ""
    caption += "The margin is the sampling error of the cost (two standard errors). "
    caption += "" if is_guaranteed else "It assumes independent cases, so here it is too small. "
    caption += _format_alpha_origin(caseload, recommendation.alpha) + _format_threshold_rule(recommendation.threshold)
    return [Html(f'<div class="policies">{table_block.html}</div>'), render_caption(caption)]


def render_cost_equation(sets: Policy, recommendation: Recommendation, link: str = "") -> Html:
    """Render the cost of the cases in ``render_outcome_grid``, with ``link`` if the recommended α is cheaper."""
    costs = recommendation.costs
    text = (
        f"**At α = {sets.alpha:g}**, {_format_count(sets.mistakes, 'mistake')} × {format_cost(costs.mistake)} + "
        f"{_format_count(sets.reviews, 'review')} × {format_cost(costs.review)} = **{format_cost(sets.cost)}**."
    )
    best, baseline = recommendation.sets, recommendation.baseline
    if best and link and best.cost < min(sets.cost, baseline.cost) and best.is_significantly_cheaper(sets):
        text += f" [Set α to {recommendation.alpha:g}]({link})"
    elif sets.cost < recommendation.winner.cost:
        text += " This is lower than in the table, but that may be sampling error. Confirm it on new data."
    return Html(f'<div class="sum" data-testid="cost">{render_caption(text).html}</div>')


def render_cost_chart(
    caseload: Caseload, recommendation: Recommendation, alpha: float, click: charts.SetSliders | None = None
) -> charts.Chart:
    """Plot the cost at every α that the calibration supports, on the same cases as the policy table."""
    set_costs, threshold_costs = caseload.compute_cost_curves(recommendation.costs)
    trust_cost, review_cost = recommendation.trust.cost, recommendation.review_all.cost
    # Scale the axis to the cheaper baseline, and clip the other if necessary. For a model without errors that baseline
    # costs 0, so 5% of the cost of reviewing everything is the minimum scale.
    sets, baseline = recommendation.sets, recommendation.baseline
    max_cost = max(5 * baseline.cost, review_cost / 20, 1.5 * (sets or baseline).cost)
    levels = [cost for cost in (trust_cost, review_cost) if cost <= max_cost]
    y_max = 1.15 * min(max(set_costs.max(initial=0), *levels, review_cost / 20), max_cost) or 1
    power = max(power for power in UNIT_SUFFIXES if power <= max(math.log10(y_max), 0))
    unit = 10.0**power

    # Where the calibration supports no α there is no curve, so the axis starts at the power of ten below.
    x_min = 10 ** math.floor(math.log10(min(*caseload.alphas[:1], alpha, 0.01)))
    x_range = np.array([max(x_min, ALPHAS[0]), ALPHAS[-1]])

    def render_baseline(cost: float, name: str, color: Color) -> charts.Spec:
        return charts.plot_line(x_range, [cost / unit] * 2, color, f"{name} ↑" if cost > y_max else name, dash="dot")

    return charts.Chart(
        f"Cost of {REFERENCE_COUNT:,} cases{UNIT_SUFFIXES[power]}",
        [
            charts.plot_line(caseload.alphas, threshold_costs / unit, THRESHOLD_COLOR, "threshold"),
            charts.plot_line(caseload.alphas, set_costs / unit, SETS_COLOR, "sets"),
            render_baseline(trust_cost, "trust", TRUST_COLOR),
            render_baseline(review_cost, "review all", MUTED),
            charts.plot_points([sets.alpha or 0], [sets.cost / unit], SETS_COLOR, size=11) if sets else None,
        ],
        charts.make_axis("α", x_range.tolist(), log=True),
        charts.make_axis("", [0, y_max / unit], tickformat=",~r"),
        marks=[charts.plot_vline(alpha, f"α = {alpha:g}", TEXT)],
        height=190,
        click=click,
    )


def _format_alpha_origin(caseload: Caseload, alpha: float | None) -> str:
    n = count_units(caseload.calibration.units, len(caseload.calibration))
    noun = "examples" if caseload.calibration.units is None else "groups"
    if alpha is None:
        return f"There are too few calibration {noun} ({n:,}), overall or in one class, to choose an α."
    text = f"α was chosen on the {n:,} calibration {noun}"
    calibration_size, min_alpha = round(1 / (caseload.calibration.min_alpha or 1 / n)), caseload.alphas[0]
    limit_clause = f". The rarest class has {calibration_size:,}, which" if calibration_size < n else ", which"
    text += f"{limit_clause} cannot support an α below {min_alpha:g}." if min_alpha > ALPHAS[0] else "."
    outcomes = caseload.outcomes(alpha)
    if alpha > HIGH_ALPHA and outcomes.empty > outcomes.several:
        text += f" An α as high as {alpha:g} guarantees little: it works by giving uncertain cases an empty set."
    return text


def _format_threshold_rule(threshold: Policy | None) -> str:
    if not (threshold and threshold.confidence and 0 < threshold.reviews < REFERENCE_COUNT):
        return ""
    return (
        " The threshold sends a case to review if its top probability is at most "
        f"{format_confidence(threshold.confidence)}."
    )


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
