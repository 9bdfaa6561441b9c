"""The options and the summary that ``ecpc train``, ``evaluate`` and ``calibrate`` share."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ecpc_cli.outputs import add_force_option, write_output
from ecpc_core.errors import InputError
from ecpc_core.formatting import quote_value, sanitize_text

if TYPE_CHECKING:
    from ecpc_core.assessment import Assessment, GroupCoverage, Measurement

HEADLINE = "{model} at α = {alpha:g}: {n:,} test and {n_calibration:,} calibration examples"
LABEL_WIDTH = 26
MAX_LISTED_CLASSES = 10
# Key in ``Assessment.compute_metrics`` -> label and value format.
MAIN_METRICS = {
    "coverage": ("Coverage", "{:.2%} of sets contain the true label, {verdict}"),
    "expected_coverage": (
        "  expected range",
        "{0[0]:.2%} to {0[1]:.2%}, from sampling error around the {target} target",
    ),
    "mean_set_size": ("Mean set size", "{:.3f}"),
    "singleton_share": ("One label", "{:.2%} of sets"),
    "wrong_singleton_share": ("  one wrong label", "{:.2%} of sets"),
    "several_share": ("Several labels", "{:.2%} of sets"),
    "empty_share": ("Empty set", "{:.2%} of sets"),
    "accuracy": ("Accuracy", "{:.2%}{where}"),
}
VERBOSE_METRICS = {
    "brier": ("Brier score", "{:.4f}{where}"),
    "entropy": ("Entropy", "{:.4f}"),
    "mean_uncertainty": ("Mean uncertainty", "{:.4f}"),
    "mean_true_label_p_value": ("Mean true-label p-value", "{:.3f}"),
    "mean_credibility": ("Mean credibility", "{:.3f}"),
    "mean_confidence": ("Mean confidence", "{:.4f}"),
    "score": ("Nonconformity score", "{}"),
}
PAPER_ABBREVIATIONS = {"coverage": "PSCP", "mean_set_size": "MPSW", "singleton_share": "OneC"}


def add_alpha_option(parser: argparse.ArgumentParser) -> None:
    defaults = "the model's own, otherwise 0.01 for digits and clothes, 0.05 for photos, 0.1 for tables"
    parser.add_argument("--alpha", type=float, metavar="A", help=f"the error rate α (default: {defaults})")


def add_summary_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(groups=None)  # set from --group by the commands that read a table
    add_alpha_option(parser)
    parser.add_argument("--score", help="the nonconformity score, such as hinge, margin, aps, raps or the paper's ecpc")
    parser.add_argument(
        "--by-class",
        action=argparse.BooleanOptionalAction,
        help="per-class calibration, which guarantees coverage for each class (default: the model's setting, or on "
        "for imbalanced classes)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--verbose", action="store_true", help="print every metric, with the paper's abbreviations")
    add_force_option(parser)
    group = parser.add_argument_group("report")
    group.add_argument("--report", type=Path, metavar="FILE.html", help="write a self-contained HTML report")
    group.add_argument(
        "--costs",
        nargs=2,
        metavar=("MISTAKE", "REVIEW"),
        help="the cost of a mistake and of a human review (default: 100 and 5)",
    )
    group.add_argument(
        "--foreign",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="the fraction of out-of-distribution inputs to mix in, such as 0.1",
    )
    group.add_argument(
        "--error-limit",
        type=float,
        metavar="RATE",
        help="the highest acceptable error rate of automatic answers (default: 0.01)",
    )


def validate_alpha_option(arguments: argparse.Namespace) -> None:
    """Validate ``--alpha``, before any model is loaded."""
    from ecpc_core.conformal.significance import validate_alpha

    if arguments.alpha is not None:
        arguments.alpha = validate_alpha(arguments.alpha)


def validate_summary_options(arguments: argparse.Namespace) -> None:
    from ecpc_core.decision import Costs

    validate_alpha_option(arguments)
    if arguments.report is None and (arguments.costs or arguments.foreign or arguments.error_limit is not None):
        raise InputError("--costs, --foreign and --error-limit apply only to the report. Add --report report.html.")
    if arguments.error_limit is not None and not 0 < arguments.error_limit < 1:
        raise InputError(f"--error-limit must be between 0 and 1; got {arguments.error_limit:g}.")
    if not 0 <= arguments.foreign <= 1:
        raise InputError(f"--foreign must be between 0 and 1; got {arguments.foreign:g}.")
    if arguments.costs:
        from ecpc_core.tables.formats.numbers import parse_amount

        arguments.costs = Costs(*map(parse_amount, arguments.costs))


def print_summary(assessment: Assessment, arguments: argparse.Namespace, **extra_metrics: Any) -> None:
    """Print an assessment as text, or as JSON with ``extra_metrics``, and write its report if ``--report`` is set."""
    alpha = arguments.alpha or assessment.predictor.default_alpha
    if arguments.report:
        from ecpc_ui.report import report_html

        report = report_html(
            assessment, alpha, arguments.costs, arguments.foreign, arguments.groups, arguments.error_limit
        )
        write_output(arguments.report, [report.encode(errors="replace")], arguments.force)
    metrics = assessment.compute_metrics(alpha)
    measurement, group_lines = assessment.measure(alpha), []
    if groups := arguments.groups:
        by_group = measurement.compute_group_coverage(groups.names, groups.codes)
        metrics["by_group"] = [asdict(group) for group in by_group]
        group_lines = format_group_coverage(f"Coverage by {quote_value(groups.column)} (not guaranteed)", by_group)
    if arguments.json:
        print(json.dumps(metrics | extra_metrics))
    else:
        print(
            "\n".join(
                sanitize_text(line)
                for line in [*_format_summary(assessment, measurement, metrics, arguments.verbose), *group_lines]
                if line
            )
        )


def format_group_coverage(title: str, groups: list[GroupCoverage]) -> list[str]:
    def format_group(group: GroupCoverage) -> str:
        coverage = "none" if group.coverage is None else f"{group.coverage:.2%}"
        return f"  {coverage:>7} of {group.n:<8,} {quote_value(group.label)}{'  (below target)' * group.falls_short}"

    return [title, *map(format_group, groups)]


def _format_summary(
    assessment: Assessment, measurement: Measurement, metrics: dict[str, Any], verbose: bool
) -> list[str | None]:
    from ecpc_ui.components.markup import format_coverage
    from ecpc_ui.report.messages import format_class_coverage_title, format_undercoverage

    def format_metric(key: str, label: str, template: str) -> str:
        if verbose and key in PAPER_ABBREVIATIONS:
            label += f" ({PAPER_ABBREVIATIONS[key]})"
        source = f", on {metrics['accuracy_measured_on']}" if assessment.official_metrics else ""
        value = template.format(
            metrics[key], verdict=measurement.coverage_summary, target=format_coverage(measurement.alpha), where=source
        )
        return f"{label:<{LABEL_WIDTH}}{value}"

    formats = MAIN_METRICS | VERBOSE_METRICS if verbose else MAIN_METRICS
    hidden = () if measurement.has_valid_range else ("expected_coverage",)
    lines = [
        measurement.split_info.statement,
        format_undercoverage(measurement),
        measurement.notice,
        HEADLINE.format(**metrics),
        *(f"  {name}: {detail}" for name, detail in assessment.description.items() if name != "Score"),
        *(format_metric(key, *formats[key]) for key in formats if metrics[key] is not None and key not in hidden),
    ]
    if verbose or (measurement.calibrated_by_class and len(measurement.by_class) <= MAX_LISTED_CLASSES):
        lines += format_group_coverage(format_class_coverage_title(measurement), measurement.by_class)
    return lines
