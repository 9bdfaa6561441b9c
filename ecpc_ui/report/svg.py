"""The cost chart as static SVG. Plotly would add megabytes of script, which mail previews do not run."""

import math
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from ecpc_ui.components.charts import Chart

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 460, 240, 66, 14, 22, 38


def render_line_chart(chart: Chart) -> str:
    """Render the lines, dots and vertical marks of a chart with a logarithmic x axis and a y axis from 0."""
    (low, high), y_max = chart.x["range"], chart.y["range"][1]
    bottom, right = HEIGHT - BOTTOM, WIDTH - RIGHT

    def scale_x(x: ArrayLike) -> np.ndarray:
        return np.interp(np.log10(np.asarray(x, float)), [low, high], [LEFT, right]).round(1)

    def scale_y(y: ArrayLike) -> np.ndarray:
        return (bottom - np.asarray(y) / y_max * (bottom - TOP)).round(1)

    def render_label(x: object, y: object, text: str, anchor: str = "middle") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'

    axes = [render_label((LEFT + right) / 2, HEIGHT - 4, chart.x["title"]["text"])]
    for x in 10.0 ** np.arange(math.ceil(low), math.floor(high) + 1):
        axes += [
            f'<path class="rule" d="M{scale_x(x)} {TOP}V{bottom}"/>',
            render_label(scale_x(x), bottom + 16, f"{x:g}"),
        ]
    for y in np.arange(0, y_max, _choose_tick_step(y_max)):
        axes += [
            f'<path class="rule" d="M{LEFT} {scale_y(y)}H{right}"/>',
            render_label(LEFT - 6, scale_y(y) + 4, f"{y:,.8g}", "end"),
        ]
    for mark in filter(None, chart.marks):
        position = scale_x(mark["x0"])
        axes.append(f'<path class="mark" d="M{position} {TOP}V{bottom}"/>')
        axes.append(render_label(min(float(position), right - 16), TOP - 7, mark["label"]["text"]))

    shapes = []
    for trace in filter(None, chart.traces):
        points = list(zip(scale_x(trace["x"]), scale_y(trace["y"]), strict=True))
        if stroke := trace.get("line"):
            path = " ".join(f"{x},{y}" for x, y in points)
            shapes.append(f'<polyline class="{stroke["dash"]}" style="stroke:{stroke["color"].css}" points="{path}"/>')
        else:
            shapes += [
                f'<circle cx="{x}" cy="{y}" r="5" style="fill:{trace["marker"]["color"].css}"/>' for x, y in points
            ]
    return (
        f'<svg class="chart" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{escape(chart.title)}">'
        f"{''.join(axes)}"
        # The nested <svg> clips traces that exceed the y range.
        f'<svg y="{TOP}" height="{HEIGHT - TOP}" viewBox="0 {TOP} {WIDTH} {HEIGHT - TOP}">{"".join(shapes)}</svg></svg>'
    )


def _choose_tick_step(y_max: float) -> float:
    power = 10.0 ** math.floor(math.log10(y_max / 5))
    return next(step * power for step in (1, 2, 5, 10) if y_max / (step * power) <= 6)
