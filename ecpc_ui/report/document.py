"""The report: the pages' blocks in one self-contained HTML file without scripts. It does not import Streamlit."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from ecpc_core.assessment import Assessment, Measurement
from ecpc_core.decision import DEFAULT_COSTS, DEFAULT_ERROR_LIMIT, Costs
from ecpc_core.tables.formats.numbers import format_amount
from ecpc_ui.components.blocks import Block, Blocks, Html, Row, render_caption, render_heading, render_text
from ecpc_ui.components.charts import Chart
from ecpc_ui.components.markup import escape_markdown, format_coverage, format_percent
from ecpc_ui.report.commands import format_reproduce_command
from ecpc_ui.report.decisions import render_decisions
from ecpc_ui.report.findings import Grouping, render_data_description, render_findings
from ecpc_ui.report.svg import render_line_chart
from ecpc_ui.report.thresholds import ERROR_LIMIT_HEADING, THRESHOLD_HEADING
from ecpc_ui.server.stylesheet import build_stylesheet, flatten_css

REPORT_FILENAME = "report.html"
POLICY_NOTE = (
    "A set with one label is acted on automatically. Any other case goes to a reviewer, who is assumed to be correct."
)


def report_html(
    assessment: Assessment,
    alpha: float,
    costs: Costs | None = None,
    foreign_share: float = 0.0,
    group: Grouping | None = None,
    error_limit: float | None = None,
) -> str:
    """Render the report for a calibrated model.

    Args:
        assessment: The model and its n test cases.
        alpha: The error rate of the sets.
        costs: The costs of a mistake and a review. If None, the report assumes 100 and 5, and says so.
        foreign_share: The fraction of out-of-distribution input to mix in.
        group: The groups for coverage by group, with (n,) ``codes``.
        error_limit: The error rate of automatic answers to guarantee; 0.01 if None.

    Returns:
        A self-contained HTML document.

    Raises:
        InputError: If ``alpha``, ``foreign_share`` or ``error_limit`` is out of range.
    """
    measurement = assessment.measure(alpha)
    alpha = measurement.alpha
    error_limit = DEFAULT_ERROR_LIMIT if error_limit is None else error_limit
    decisions = render_decisions(assessment, alpha, costs or DEFAULT_COSTS, foreign_share, error_limit)
    costs_note = render_caption(
        "These costs are only an example. Enter your own on the Choose α page, or with `--costs`."
    )
    summary = _render_html([decisions.undercoverage_note, *decisions.summary, None if costs else costs_note])

    options = ["--alpha", f"{alpha}"]
    options += ["--costs", format_amount(costs.mistake), format_amount(costs.review)] if costs else []
    options += ["--foreign", f"{foreign_share}"] if foreign_share else []
    options += [f"--group={group.column}"] if group else []
    options += ["--error-limit", f"{error_limit}"] if error_limit != DEFAULT_ERROR_LIMIT else []
    command_html = escape(format_reproduce_command(assessment, *options, "--report", REPORT_FILENAME))
    sections: dict[str, Blocks] = {
        "What each policy costs": [render_caption(POLICY_NOTE), *decisions.policies],
        "How the cases are handled": decisions.cases,
        "Coverage and set sizes": render_findings(assessment, measurement, group, warnings=False),
        THRESHOLD_HEADING: decisions.threshold,
        ERROR_LIMIT_HEADING: decisions.guarantee,
        "What sets do and do not guarantee": _render_guarantee_terms(measurement),
        "The data": [render_data_description(assessment)],
        "To reproduce this report": [Html(f'<pre class="card" data-testid="command">{command_html}</pre>')],
    }
    title = escape(f"Prediction sets for {assessment.name}")
    body = "".join(
        f"<section>{_render_html([render_heading(name), *blocks])}</section>" for name, blocks in sections.items()
    )
    target, coverage = format_coverage(alpha), format_percent(measurement.coverage)
    paper_css = (Path(__file__).parent / "paper.css").read_text(encoding="utf-8")
    style = build_stylesheet(excluded_name="sharing.css") + flatten_css(paper_css)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head>
<body><main class="ecpc report"><header><p class="eyebrow">ECPC report</p><h1>{title}</h1>{summary}
<p class="intro">For each case the model returns a <strong>prediction set</strong>: the labels that it cannot rule out.
At an error rate of <strong>α = {alpha:g}</strong>, the set should contain the true label in at least {target} of
cases on average. It did in <strong>{coverage}</strong> of {measurement.n:,} test cases.</p></header>
{body}</main></body></html>
"""


def _render_guarantee_terms(measurement: Measurement) -> Blocks:
    target = format_coverage(measurement.alpha)
    scope, subgroup = (" within each class", "group") if measurement.calibrated_by_class else ("", "class or group")
    guaranteed = f"""**Guaranteed**

On average over calibration examples and new cases, at least {target} of sets contain the true label{scope},
however good or bad the model is, provided that:

- new cases come from the same distribution as the calibration examples;
- the model was neither trained nor tuned on the calibration examples;
- α was fixed in advance. If you chose it from these results, confirm it on new data.
"""
    if not measurement.split_info.is_guaranteed:
        guaranteed = f"**Nothing is guaranteed for this model**\n\n{escape_markdown(measurement.split_info.statement)}"
    not_guaranteed = f"""**Not guaranteed**

- That any particular answer is correct with probability {target}.
- Coverage of {target} for each {subgroup}, or in every batch of cases.
- The error rate among single-label sets, the set sizes or the costs: these are only measured.
- Anything about out-of-distribution input (input unlike the calibration data), or after the data has drifted.
"""
    return [Row([Html(f'<div class="card">{render_text(text).html}</div>') for text in (guaranteed, not_guaranteed)])]


def _render_html(content: Block | Blocks | None) -> str:
    """Render blocks to the HTML that the browser's scripts would build from them."""
    match content:
        case None:
            return ""
        case Html():
            return f"<div>{content.html}</div>"
        case Chart():
            title = f"<figcaption>{content.format_caption()}</figcaption>"
            return f'<figure class="card">{title}{render_line_chart(content)}</figure>'
        case Row():
            columns = " ".join(f"minmax(0, {width}fr)" for width in content.widths or [1] * len(content.blocks))
            cells = (cell if isinstance(cell, Sequence) else [cell] for cell in content.blocks)
            return f'<div class="row" style="--columns:{columns}">{"".join(map(_render_html, cells))}</div>'
        case Sequence():
            return f'<div class="stack">{"".join(map(_render_html, content))}</div>'
    raise TypeError(f"content must be Html, Chart, Row or a sequence of them; got {type(content).__name__}.")
