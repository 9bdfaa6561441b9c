"""The sections of the Choose α page, which the report shares."""

from collections.abc import Callable
from dataclasses import dataclass

from ecpc_core.assessment import Assessment
from ecpc_core.decision import Costs
from ecpc_ui.components.blocks import Blocks, Html, Row
from ecpc_ui.components.charts import SetSliders
from ecpc_ui.components.set_summary import render_shortfall
from ecpc_ui.report.findings import render_split_statement, render_undercoverage_note
from ecpc_ui.report.outcomes import render_coverage_and_errors, render_ood_note, render_outcome_grid
from ecpc_ui.report.recommendation import (
    render_class_error_warning,
    render_cost_chart,
    render_cost_equation,
    render_headline,
    render_policy_table,
)
from ecpc_ui.report.thresholds import render_error_limit, render_threshold_comparison


@dataclass(frozen=True)
class DecisionBlocks:
    undercoverage_note: Html | None
    summary: Blocks
    policies: Blocks
    cases: Blocks
    threshold: Blocks
    guarantee: Blocks


def render_decisions(
    assessment: Assessment,
    alpha: float,
    costs: Costs,
    ood_fraction: float,
    error_limit: float,
    build_link: Callable[[float], str] | None = None,
) -> DecisionBlocks:
    """Render every section. ``build_link`` returns the page's URL at another α; without it the blocks are static."""
    caseload, measurement = assessment.caseload(ood_fraction), assessment.measure(alpha)
    recommendation, outcomes = caseload.choose(costs), caseload.outcomes(alpha)
    split = measurement.split_info
    sets, threshold = caseload.compare(alpha, costs)
    table_block, explanation = render_policy_table(caseload, recommendation, measurement.split_info.is_guaranteed)
    chart = render_cost_chart(caseload, recommendation, alpha, SetSliders(x="alpha") if build_link else None)
    class_warning = render_class_error_warning(assessment.classes, caseload, recommendation.winner)
    link = build_link(recommendation.alpha) if build_link and recommendation.alpha else ""
    return DecisionBlocks(
        undercoverage_note=render_undercoverage_note(measurement),
        summary=[render_split_statement(split), render_headline(recommendation), class_warning],
        policies=[Row([[table_block, explanation], chart])],
        cases=[
            render_cost_equation(sets, recommendation, link),
            render_outcome_grid(outcomes),
            render_shortfall(measurement.notice) or render_coverage_and_errors(measurement, outcomes, ood_fraction),
            render_ood_note(assessment, ood_fraction),
        ],
        threshold=render_threshold_comparison(
            caseload, sets, threshold, measurement.calibrated_by_class, split.is_guaranteed
        ),
        guarantee=render_error_limit(caseload, error_limit, split.is_guaranteed),
    )
