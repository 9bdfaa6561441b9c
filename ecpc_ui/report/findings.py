"""Coverage and set sizes at one α, as blocks shared by the pages and the report."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Protocol

import numpy as np

from ecpc_core.assessment import Assessment, GroupCoverage, Measurement
from ecpc_core.conformal.prediction import format_set
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_core.formatting import quote_value
from ecpc_core.models.spec import Split
from ecpc_ui.components.blocks import (
    Blocks,
    Html,
    Row,
    Stat,
    format_tint,
    render_caption,
    render_emphasis,
    render_note,
    render_stats,
    render_table,
)
from ecpc_ui.components.markup import escape_markdown, format_coverage, format_percent
from ecpc_ui.components.palette import COVERED, EMPTY, ERROR, MULTIPLE, TEXT, Color, get_size_color
from ecpc_ui.components.set_summary import get_outcome_color, render_shortfall
from ecpc_ui.report.messages import format_class_coverage_title, format_undercoverage

MAX_CLASSES, MAX_SET_SIZE, EXAMPLE_COUNT = 20, 8, 4


class Grouping(Protocol):
    """A partition of cases, such as a table's ``Groups``. ``codes`` holds each case's index into ``names``."""

    @property
    def column(self) -> str: ...
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def codes(self) -> np.ndarray: ...


def render_findings(
    assessment: Assessment, measurement: Measurement, group: Grouping | None = None, *, warnings: bool = True
) -> Blocks:
    """Render coverage and set sizes, overall, by class and by ``group``. ``warnings`` prepends the warning notes."""
    low, high = measurement.expected_coverage
    is_guaranteed, target = measurement.split_info.is_guaranteed, format_coverage(measurement.alpha)
    expected = Stat("Expected range", f"{format_percent(low)[:-1]}–{format_percent(high)}", "in 95% of random splits")
    unit_count = 0 if measurement.units is None else len(np.unique(measurement.units))
    weighting = f" Each of the {unit_count:,} test groups counts equally in these figures." * (unit_count > 1)
    coverage, accuracy = format_percent(measurement.coverage), format_percent(measurement.accuracy)
    sizes, classes = [_render_set_sizes(measurement)], [render_class_coverage(measurement)]
    if group:
        title = f"Coverage by {quote_value(group.column)} (not guaranteed)"
        groups = measurement.compute_group_coverage(group.names, group.codes)
        classes.append(_render_coverage_bars(title, "Group", groups, measurement.alpha))
    examples, is_compact = _render_examples(assessment, measurement.alpha), len(assessment.classes) < 7 and not group
    return [
        render_undercoverage_note(measurement) if warnings else None,
        render_shortfall(measurement.notice) if warnings else None,
        render_stats(
            Stat(
                "Coverage",
                coverage,
                f"guaranteed on average: {target}" if is_guaranteed else f"target: {target}",
                COVERED,
            ),
            *([expected] if is_guaranteed else []),
            Stat("Mean set size", f"{measurement.mean_set_size:.2f}", "labels; smaller is better"),
            Stat("Empty sets", format_percent(measurement.empty_share), "no label fits at this α", EMPTY),
        ),
        render_caption(
            f"**Coverage** is the fraction of the {measurement.n:,} test cases whose prediction set contains the true "
            f"label. It is {measurement.coverage_summary}. "
            f"The accuracy of the model's top label is {accuracy}.{weighting}"
        ),
        *([Row([sizes, classes]), examples] if is_compact else [Row([[*sizes, examples], classes])]),
    ]


def render_split_statement(split: Split) -> Html | None:
    """Render what the split means for the guarantee, or None for independent examples."""
    if not split.statement:
        return None
    return render_note(escape_markdown(split.statement), TEXT if split.is_guaranteed else MULTIPLE)


def render_undercoverage_note(measurement: Measurement) -> Html | None:
    return render_note(escape_markdown(message), ERROR) if (message := format_undercoverage(measurement)) else None


def render_class_coverage(measurement: Measurement) -> Html:
    title = format_class_coverage_title(measurement)
    return _render_coverage_bars(title, "True label", measurement.by_class, measurement.alpha)


def render_data_description(assessment: Assessment) -> Html:
    description = assessment.description | {
        "Classes": _format_names(assessment.classes, MAX_CLASSES),
        "Calibration examples": f"{assessment.n_calibration:,}, used to set the threshold",
        "Test cases": f"{len(assessment.labels):,}, used for all measurements",
    }
    return Html(f'<div class="facts">{render_table([], description.items()).html}</div>')


def _render_examples(assessment: Assessment, alpha: float) -> Html:
    classes, rows = assessment.classes, []
    p_values = assessment.predictor.calibration.p_values(assessment.prediction.scores[:EXAMPLE_COUNT])
    for label, set_mask in zip(assessment.labels, compute_set_mask(p_values, alpha), strict=False):
        set_text = render_emphasis(format_set(set_mask, classes, MAX_SET_SIZE), get_outcome_color(set_mask, label))
        rows.append((classes[label], set_text, "yes" if set_mask[label] else render_emphasis("no", ERROR)))
    table_block = render_table(["True label", "Prediction set", "Covered"], rows, "The first test cases")
    return Html(f'<div class="examples">{table_block.html}</div>')


def _format_names(names: Sequence[str], max_count: int) -> str:
    return ", ".join(names[:max_count]) + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")


def _render_set_sizes(measurement: Measurement) -> Html:
    counts = measurement.set_sizes
    names = ["empty", "1 label", *(f"{size} labels" for size in range(2, len(counts)))]
    if len(counts) > MAX_SET_SIZE + 1:
        counts = [*counts[:MAX_SET_SIZE], sum(counts[MAX_SET_SIZE:])]
        names[MAX_SET_SIZE] = f"{MAX_SET_SIZE} or more"
    title = "Set sizes" if measurement.units is None else "Set sizes, counting each case equally"
    bars = [(names[size], count, count / measurement.n, get_size_color(size)) for size, count in enumerate(counts)]
    return _render_bar_table(title, ["Set", "Cases", "Fraction"], bars)


def _render_coverage_bars(title: str, column: str, groups: list[GroupCoverage], alpha: float) -> Html:
    if len(groups) > MAX_CLASSES:
        ranked = sorted(groups, key=lambda entry: (not entry.falls_short, not entry.n, entry.coverage))
        groups, title = ranked[:MAX_CLASSES], f"{title}: the {MAX_CLASSES} lowest"
    bars = [(entry.label, entry.n, entry.coverage, ERROR if entry.falls_short else COVERED) for entry in groups]
    legend = f"The dashed line marks {format_coverage(alpha)}."
    if any(entry.falls_short for entry in groups):
        legend += " ▼ means below it by more than sampling error."
    return _render_bar_table(title, [column, "Cases", "Covered"], bars, 1 - alpha, legend)


def _render_bar_table(
    title: str,
    header: list[str],
    bars: Iterable[tuple[str, int, float | None, Color]],
    target: float | None = None,
    legend: str = "",
) -> Html:
    """Render bars as an HTML table, so that long names wrap and printing and screen readers need no script."""
    line = "" if target is None else f'<u style="left:{target:.2%}"></u>'

    def render_bar(fraction: float | None, color: Color) -> Html:
        value = "none" if fraction is None else "▼ " * (color is ERROR) + format_percent(fraction)
        fill = f'<i style="width:{fraction or 0:.2%}"></i>'
        return Html(f'<div class="bar"{format_tint(color)}><span>{fill}{line}</span><b>{value}</b></div>')

    rows = [(name, f"{n:,}", render_bar(fraction, color)) for name, n, fraction, color in bars]
    table = render_table(header, rows, title)
    return Html(f'<div class="card bars">{table.html}<p class="caption">{escape(legend)}</p></div>')
