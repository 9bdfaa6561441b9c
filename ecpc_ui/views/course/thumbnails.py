"""Thumbnails for the course index: one chart per lesson, stored as a small SVG without axes or text.

Regenerate them with: python -m ecpc_ui.views.course.thumbnails [LESSON_PATH...]
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, cast

import numpy as np

from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.components.charts import Spec
from ecpc_ui.components.palette import Color
from ecpc_ui.components.serialization import BlockPayload, ChartPayload
from ecpc_ui.site import LESSONS, LessonPage
from ecpc_ui.views.course.lesson import load_lesson

WIDTH, HEIGHT = 320, 150
MAX_POINTS, MAX_CELLS = 160, 50

Scale = Callable[[Any], np.ndarray]


def render_thumbnail(page: LessonPage) -> str:
    """Render the first chart targeted by the page's thumbnail step. Colors are CSS variables, to follow the theme."""
    lesson = load_lesson(page)
    panel = lesson.create_panel()
    state, _ = panel.parse_state(panel.format_values(panel.presets[page.thumbnail_step - 1].values))
    blocks = serialize_blocks(panel.render(state))
    while any(block["kind"] == "again" for block in blocks):  # poll until training has finished
        blocks = serialize_blocks(panel.render(state))
    figure = next(_find_figures(blocks, lesson.steps[page.thumbnail_step - 1].target))
    traces, layout = [trace for trace in figure["data"] if trace["type"] in _TRACE_RENDERERS], figure["layout"]
    margin = 0
    if "scaleanchor" in layout["yaxis"]:
        margin = round(WIDTH - HEIGHT * np.ptp(layout["xaxis"]["range"]) / np.ptp(layout["yaxis"]["range"])) // 2
    x_scale = _create_scale(layout["xaxis"], traces, "x", margin, WIDTH - margin)
    y_scale = _create_scale(layout["yaxis"], traces, "y", HEIGHT, 0)
    paths = [path for trace in traces for path in _TRACE_RENDERERS[trace["type"]](trace, x_scale, y_scale)]
    paths += [_render_line(mark, x_scale, y_scale) for mark in layout["shapes"] if mark["type"] == "line"]
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}">\n{"".join(paths)}</svg>\n'


def _find_figures(blocks: Sequence[BlockPayload], name: str | None) -> Iterator[Spec]:
    for block in blocks:
        target_name = None if block.get("name") == name else name
        if block["kind"] == "chart" and target_name is None:
            yield cast(ChartPayload, block)["figure"]
        yield from _find_figures(block.get("children", []), target_name)


def _create_scale(axis: Spec, traces: list[Spec], direction: str, start: int, end: int) -> Scale:
    """Return a function from data values on ``axis`` to pixels between ``start`` and ``end``."""
    all_values = [value for trace in traces for value in trace[direction]]
    names = list(dict.fromkeys(value for value in all_values if isinstance(value, str)))

    def to_linear(values: Any) -> np.ndarray:
        numbers = np.array([names.index(value) if value in names else value for value in values], dtype=float)
        return np.log10(numbers.clip(1e-12)) if axis["type"] == "log" else numbers

    finite = np.ma.masked_invalid(to_linear(all_values))
    low, high = axis.get("range", (-0.5, len(names) - 0.5) if names else (finite.min(), 1.02 * finite.max()))
    return lambda values: (start + (end - start) * (to_linear(values) - low) / (high - low)).clip(-WIDTH, 2 * WIDTH)


def _render_scatter(trace: Spec, x_scale: Scale, y_scale: Scale) -> Iterator[str]:
    x, y = x_scale(trace["x"]), y_scale(trace["y"])
    if "lines" in trace["mode"]:
        stride = 1 + len(x) // MAX_POINTS
        runs = groupby(zip(x, y, strict=True), key=lambda point: np.isfinite(point).all())
        outline = "".join(_format_polyline(list(points), stride) for is_drawn, points in runs if is_drawn)
        if trace.get("fill") == "toself":
            yield _format_path(outline, fill=trace["fillcolor"])
        if trace["line"]["width"]:
            yield _format_path(outline, stroke=trace["line"]["color"], width=min(trace["line"]["width"], 4))
    elif trace["mode"] == "markers":
        size = min(float(np.mean(trace["marker"]["size"])), 10) * 0.8
        markers = [f"M{x_scale:.0f} {y_scale:.0f}h0" for x_scale, y_scale in zip(x, y, strict=True)]
        for color, outline in _group_by_color(trace["marker"]["color"], markers[:MAX_POINTS]).items():
            yield _format_path(outline, stroke=color, width=round(size))


def _render_bars(trace: Spec, x_scale: Scale, y_scale: Scale) -> Iterator[str]:
    base = np.broadcast_to(trace.get("base", 0), len(trace["y"]))
    centers, bottoms, tops = x_scale(trace["x"]), y_scale(base), y_scale(base + trace["y"])
    gaps = np.diff(np.unique(centers.round(6)))
    width = (
        np.ptp(x_scale([trace["x"][0], trace["x"][0] + trace["width"]]))
        if "width" in trace
        else 0.8 * gaps.min(initial=WIDTH / 3)
    )
    boxes = [
        f"M{center - width / 2:.1f} {bottom:.0f}V{top:.0f}h{width:.1f}V{bottom:.0f}"
        for center, bottom, top in zip(centers, bottoms, tops, strict=True)
    ]
    return (
        _format_path(outline, fill=color) for color, outline in _group_by_color(trace["marker"]["color"], boxes).items()
    )


def _render_heatmap(trace: Spec, x_scale: Scale, y_scale: Scale) -> Iterator[str]:
    """Downsample the heatmap, and merge horizontal runs of equal color."""
    z = np.asarray(trace["z"], dtype=float)
    low, high = trace.get("zmin", z.min()), trace.get("zmax", z.max())
    stride = -(-len(z) // MAX_CELLS)
    fractions = ((z - low) / (high - low))[::stride, ::stride].round(1 if len(np.unique(z)) > 10 else 3).clip(0, 1)
    lefts, rights = _compute_cell_edges(x_scale(trace["x"]), stride)
    strips, colors = [], []
    for row, top, bottom in zip(fractions, *_compute_cell_edges(y_scale(trace["y"]), stride), strict=True):
        for fraction, members in groupby(range(len(row)), key=row.__getitem__):
            columns = list(members)
            strips.append(f"M{lefts[columns[0]]} {top}H{rights[columns[-1]]}V{bottom}H{lefts[columns[0]]}")
            colors.append(_interpolate_color(trace["colorscale"], fraction))
    return (_format_path(outline, fill=color) for color, outline in _group_by_color(colors, strips).items())


def _compute_cell_edges(centers: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    width = (centers[-1] - centers[0]) / (len(centers) - 1)
    edges = (centers[0] + width * (np.arange(0, len(centers) + stride, stride) - 0.5)).round().astype(int)
    return edges[:-1], edges[1:]


def _interpolate_color(scale: list[tuple[float, Color]], fraction: float) -> Color:
    """Return the nearest color of ``scale``, with linearly interpolated opacity."""
    stops, colors = zip(*scale, strict=True)
    nearest_color = colors[np.abs(np.array(stops) + 1e-9 * (-1) ** np.arange(len(stops)) - fraction).argmin()]
    return nearest_color.with_opacity(round(float(np.interp(fraction, stops, [color.opacity for color in colors])), 2))


def _render_line(mark: Spec, x_scale: Scale, y_scale: Scale) -> str:
    is_horizontal = mark.get("xref") == "paper"
    outline = (
        f"M0 {y_scale([mark['y0']])[0]:.0f}H{WIDTH}" if is_horizontal else f"M{x_scale([mark['x0']])[0]:.0f} 0V{HEIGHT}"
    )
    return _format_path(outline, stroke=mark["line"]["color"], width=1, dashes="4 4")


def _format_polyline(points: list[tuple[float, float]], stride: int) -> str:
    return "M" + " ".join(f"{x:.0f} {y:.0f}" for x, y in [*points[:-1:stride], points[-1]])


def _group_by_color(colors: Color | list[Color], outlines: list[str]) -> dict[Color, str]:
    joined: dict[Color, str] = {}
    for index, outline in enumerate(outlines):
        color = colors if isinstance(colors, Color) else colors[index]
        joined[color] = joined.get(color, "") + outline
    return joined


def _format_path(
    outline: str, fill: Color | None = None, stroke: Color | None = None, width: float = 0, dashes: str = "none"
) -> str:
    color = fill or stroke
    assert color is not None
    paint = f"fill:var(--{color.name})" if fill else f"fill:none;stroke:var(--{color.name});stroke-width:{width:g}"
    return f'<path style="{paint};stroke-dasharray:{dashes};opacity:{color.opacity:g}" d="{outline}"/>\n'


_TRACE_RENDERERS = {"scatter": _render_scatter, "bar": _render_bars, "heatmap": _render_heatmap}

if __name__ == "__main__":
    for entry in LESSONS:
        if entry.path in sys.argv[1:] or not sys.argv[1:]:
            entry.thumbnail.write_text(render_thumbnail(entry), encoding="utf-8")
