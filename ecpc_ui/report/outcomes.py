"""The outcomes of the sets at one α, as blocks shared by Choose α, the tour and the report."""

from functools import lru_cache

from ecpc_core.assessment import Assessment, Measurement
from ecpc_core.decision import REFERENCE_COUNT, Outcomes
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.blocks import Html, Row, Stat, render_caption, render_note, render_stats
from ecpc_ui.components.markup import escape_markdown, format_coverage, format_percent
from ecpc_ui.components.palette import COVERED, EMPTY, ERROR, MULTIPLE, SINGLE, TEXT

GRID_ROWS = 40
GRID_COLUMNS = REFERENCE_COUNT // GRID_ROWS
OUTCOMES = {
    "right": ("Automatic and correct", "only the true label", SINGLE.with_opacity(0.45)),
    "wrong": ("Automatic and wrong", "one wrong label", ERROR),
    "several": ("Review: ambiguous", "the set has several labels", MULTIPLE),
    "empty": ("Review: no answer", "the set is empty", EMPTY),
}


@lru_cache(maxsize=8)
def load_pretrained_assessment(model: str) -> Assessment:
    """Assess a pretrained model on its test split. All sessions share the cached result."""
    return Assessment.of_predictor(load_pretrained(model), model)


def render_outcome_grid(outcomes: Outcomes) -> Html:
    """Render the four outcome counts above a grid with one tile for each of 10,000 cases."""
    counts = outcomes.counts()
    stats_block = render_stats(
        *(Stat(name, f"{counts[key]:,}", description, color) for key, (name, description, color) in OUTCOMES.items())
    )
    layers, start = [], 0
    for key, (_, _, color) in OUTCOMES.items():
        layers.append(f'<path style="fill:{color.css}" d="{_build_outline(start, start + counts[key])}"/>')
        start += counts[key]
    grid = "".join(f"M{x} 0V{GRID_ROWS}" for x in range(GRID_COLUMNS + 1))
    grid += "".join(f"M0 {y}H{GRID_COLUMNS}" for y in range(GRID_ROWS + 1))
    return Html(
        f'<div class="outcomes">{stats_block.html}<figure class="card">'
        f"<figcaption>Of {REFERENCE_COUNT:,} cases, one tile each</figcaption>"
        f'<svg viewBox="0 0 {GRID_COLUMNS} {GRID_ROWS}" preserveAspectRatio="none" aria-hidden="true">'
        f'{"".join(layers)}<path class="grid" d="{grid}"/></svg></figure></div>'
    )


def render_coverage_and_errors(measurement: Measurement, outcomes: Outcomes, ood_fraction: float = 0) -> Row:
    """Contrast the guaranteed coverage with the measured error rate of automatic answers, which is not bounded."""
    alpha, n, (low, high) = measurement.alpha, measurement.n, measurement.expected_coverage
    errors = "no case is handled automatically at this α."
    if (error_rate := outcomes.automated_error_rate) is not None:
        errors = f"**{format_percent(error_rate, 2)}** of the automatic answers are wrong. This can exceed α."
    sets = "sets for in-distribution cases" if ood_fraction else "sets"
    coverage = (
        f"**Guaranteed**, on average: at least **{format_coverage(alpha)}** of {sets} contain the true label. "
        f"This **coverage** is {format_percent(outcomes.coverage, 2)} on {n:,} test cases "
        f"(expected range {format_percent(low, 2)[:-1]}–{format_percent(high, 2)})."
    )
    color = COVERED
    if not measurement.split_info.is_guaranteed:
        color = TEXT
        coverage = (
            f"**Measured**, not guaranteed: **{format_percent(outcomes.coverage, 2)}** of {sets} contain the true "
            f"label on {n:,} test cases. The target for this **coverage** is {format_coverage(alpha)}."
        )
    return Row([render_note(coverage, color), render_note(f"**Measured**, not guaranteed: {errors}")], [3, 2])


def render_ood_note(assessment: Assessment, ood_fraction: float) -> Html | None:
    if not ood_fraction:
        return None
    source = "We have no such examples for this model, so we assume that it fails to detect them and answers as usual."
    if ood_input := assessment.predictor.model_type.ood_input:
        source = f"Here they are {escape_markdown(ood_input.name)}."
    lead = f"**{100 * ood_fraction:.10g}% of the cases are out-of-distribution**"
    return render_caption(f"{lead}: they belong to no known class, so nothing is guaranteed. {source}")


def _build_outline(start: int, end: int) -> str:
    """Return an SVG path around the tiles from ``start`` up to ``end``, in column-major order."""
    (left, top), (right, bottom) = divmod(start, GRID_ROWS), divmod(end, GRID_ROWS)
    if left == right:
        return f"M{left} {top}h1V{bottom}h-1z"
    return f"M{left} {top}h1V0H{right + 1}V{bottom}h-1V{GRID_ROWS}H{left}z"
