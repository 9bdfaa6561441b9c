"""Plotly figures as plain dictionaries, which take microseconds to build (``plotly.graph_objects``: milliseconds).

Extra keyword arguments are passed to Plotly, and a ``Color`` is accepted wherever Plotly takes a color.
A trace with a ``name`` appears in the legend. Names, titles and categories are escaped.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecpc_ui.components.blocks import format_tint
from ecpc_ui.components.palette import GRID, MUTED, SURFACE, TEXT, Color
from ecpc_ui.components.serialization import ChartPayload

Spec = dict[str, Any]
Colors = Color | Sequence[Color]


def escape_text(value: object) -> str:
    """Escape ``value`` for a Plotly property that interprets tags and ``%{...}`` templates, such as hover text."""
    return escape(str(value), quote=False).replace("%{", "%\u2060{")


def plot_line(
    x: ArrayLike,
    y: ArrayLike,
    color: Color,
    name: str = "",
    *,
    dash: str = "solid",
    width: float = 2.5,
    shape: str = "linear",
    **plotly: Any,
) -> Spec:
    """Return a line trace. ``shape="hv"`` gives a step plot, and NaN leaves a gap."""
    stroke = {"color": color, "dash": dash, "width": width, "shape": shape}
    return _make_trace("scatter", x, y, name) | {"mode": "lines", "line": stroke} | plotly


def plot_points(
    x: ArrayLike,
    y: ArrayLike,
    color: Colors,
    name: str = "",
    *,
    size: Any = 8,
    symbol: Any = "circle",
    **plotly: Any,
) -> Spec:
    marker = {"color": color, "size": size, "symbol": symbol, "opacity": 1}
    return _make_trace("scatter", x, y, name) | {"mode": "markers", "marker": marker} | plotly


def plot_bars(x: ArrayLike, y: ArrayLike, color: Colors, name: str = "", **plotly: Any) -> Spec:
    """Return a bar trace. To stack bars, pass ``layout={"barmode": "stack"}`` to the chart."""
    return _make_trace("bar", x, y, name) | {"marker": {"color": color, "line": {"width": 0}}} | plotly


def plot_area(x: ArrayLike, y: ArrayLike, color: Color, name: str = "", **plotly: Any) -> Spec:
    """Return one layer of a stacked area chart."""
    return plot_line(x, y, color, name, width=0) | {"stackgroup": "stack", "fillcolor": color} | plotly


def plot_band(x: ArrayLike, low: ArrayLike, high: ArrayLike, color: Color, name: str = "", **plotly: Any) -> Spec:
    """Return a translucent band between the curves ``low`` and ``high``."""
    xs = np.asarray(x)
    lower, upper = np.broadcast_to(low, xs.shape), np.broadcast_to(high, xs.shape)
    outline = plot_line(np.concatenate([xs, xs[::-1]]), np.concatenate([lower, upper[::-1]]), color, name, width=0)
    return outline | {"fill": "toself", "fillcolor": color.with_opacity(0.2), "hoverinfo": "skip"} | plotly


def plot_regions(x: ArrayLike, y: ArrayLike, index: ArrayLike, colors: Sequence[Color], **plotly: Any) -> Spec:
    """Return a categorical heatmap. The cell at (x[column], y[row]) has ``colors[index[row, column]]``."""
    scale = [[(step + edge) / len(colors), color] for step, color in enumerate(colors) for edge in (0, 1)]
    shading = {"z": np.asarray(index), "zmin": -0.5, "zmax": len(colors) - 0.5, "colorscale": scale}
    return _make_trace("heatmap", x, y, "") | shading | {"showscale": False, "hoverinfo": "skip"} | plotly


def add_links(trace: Spec, links: Sequence[str]) -> Spec:
    """Return ``trace`` with one URL per point, which opens on click."""
    return trace | {"customdata": list(links), "meta": "links"}


def make_axis(title: str = "", range: Sequence[float] | None = None, *, log: bool = False, **plotly: Any) -> Spec:
    """Return an axis. ``range`` is in data units, also when ``log`` is set. ``tickformat=".0%"`` gives percentages."""
    spec: Spec = {"title": {"text": escape_text(title), "standoff": 6}}
    if log:
        spec |= {"type": "log", "dtick": 1, "exponentformat": "none"}
    if range is not None:
        spec["range"] = np.log10(range) if log else list(range)
    return spec | plotly


def plot_hline(y: float, label: str = "", color: Color = TEXT, dash: str = "dash") -> Spec:
    """Return a horizontal reference line, such as α or the target coverage."""
    return _make_rule({"xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y}, label, color, dash, "right")


def plot_vline(x: float, label: str = "", color: Color = TEXT, dash: str = "dash") -> Spec:
    return _make_rule({"yref": "paper", "y0": 0, "y1": 1, "x0": x, "x1": x}, label, color, dash, "center")


def plot_vspan(low: float, high: float, color: Color) -> Spec:
    """Return a translucent rectangle over the x interval [low, high]."""
    geometry = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "x0": low, "x1": high, "layer": "below"}
    return geometry | {"fillcolor": color.with_opacity(0.15), "line": {"width": 0}}


@dataclass(frozen=True)
class AddPoint:
    """On click, append a row to the ``Points`` control ``points``, with the class index in control ``label``."""

    points: str
    label: str | None = None


@dataclass(frozen=True)
class SetSliders:
    """On click or mouse drag, set the sliders ``x`` and ``y`` to the pointer's coordinates."""

    x: str | None = None
    y: str | None = None


@dataclass(frozen=True)
class Chart:
    """A chart block. ``title`` is also its accessible name, and ``legend`` adds (name, color) entries.

    Margins are fixed because automatic margins make Plotly render twice. ``layout`` overrides any default.
    """

    title: str
    traces: Sequence[Spec | None]
    x: Spec = field(default_factory=make_axis)
    y: Spec = field(default_factory=make_axis)
    _: KW_ONLY
    marks: Sequence[Spec | None] = ()
    height: int = 300
    legend: Sequence[tuple[str, Color]] = ()
    click: AddPoint | SetSliders | None = None
    layout: Spec = field(default_factory=dict)

    def to_figure(self) -> Spec:
        """Return Plotly's ``data`` and ``layout``, to be encoded with ``serialization.to_json``."""
        traces = [trace for trace in self.traces if trace]
        layout = {
            "height": self.height,
            "margin": {"l": 58, "r": 12, "t": 20, "b": 44},
            "font": {"family": "Source Sans, system-ui, sans-serif", "size": 12.5, "color": MUTED},
            "paper_bgcolor": SURFACE.with_opacity(0),
            "plot_bgcolor": SURFACE.with_opacity(0),
            "hoverlabel": {"bgcolor": SURFACE, "bordercolor": GRID, "font": {"color": TEXT}},
            "showlegend": False,
            "dragmode": False,
            "xaxis": _get_axis_defaults(traces, "x") | _add_hover_format(self.x),
            "yaxis": _get_axis_defaults(traces, "y") | _add_hover_format(self.y),
            "shapes": [mark for mark in self.marks if mark],
        }
        return {"data": traces, "layout": layout | self.layout}

    def format_caption(self) -> str:
        """Return the title and legend as HTML, which wraps on narrow screens, unlike Plotly's own."""
        keys = [_format_legend_key(trace) for trace in self.traces if trace and trace.get("name")]
        keys += [f'<span class="key"{format_tint(color)}>{escape(name)}</span>' for name, color in self.legend]
        return f'<span>{escape(self.title)}</span><span class="legend">{"".join(keys)}</span>'

    def serialize(self) -> ChartPayload:
        caption, click = self.format_caption(), vars(self.click) if self.click else None
        return {"kind": "chart", "title": self.title, "caption": caption, "figure": self.to_figure(), "click": click}


def _make_trace(trace_type: str, x: ArrayLike, y: ArrayLike, name: str) -> Spec:
    def to_values(source: ArrayLike) -> Any:
        array = np.asarray(source)
        return [escape_text(item) for item in array] if array.dtype.kind in "UO" else array

    return {
        "type": trace_type,
        "x": to_values(x),
        "y": to_values(y),
        "name": escape_text(name),
        "hoverinfo": "x+y+name" if name else "x+y",
    }


def _make_rule(geometry: Spec, label: str, color: Color, dash: str, xanchor: str) -> Spec:
    text = {"text": escape_text(label), "textposition": "end", "textangle": 0, "xanchor": xanchor, "yanchor": "bottom"}
    stroke = {"color": color, "dash": dash, "width": 1.5}
    return geometry | {"type": "line", "line": stroke, "label": text | {"font": {"color": TEXT}, "padding": 2}}


def _get_axis_defaults(traces: Sequence[Spec], direction: str) -> Spec:
    # Plotly's type inference would parse the class names "1" and "2024-01" as a number and a date.
    is_categorical = any(
        isinstance(values := trace.get(direction), list) and values[:1] and isinstance(values[0], str)
        for trace in traces
    )
    scale = {"type": "category", "showgrid": False} if is_categorical else {"type": "linear"}
    return {"gridcolor": GRID, "zeroline": False, "fixedrange": True} | scale


def _add_hover_format(source: Spec) -> Spec:
    """Set a precise hover format. Plotly defaults to the tick format, which would display 99.9% as "100%"."""
    ticks = source.get("tickformat", "")
    return {"hoverformat": ".3~%" if ticks.endswith("%") else ",.7~r"} | source if ticks else source


def _format_legend_key(trace: Spec) -> str:
    is_line = "lines" in trace.get("mode", "") and "fillcolor" not in trace
    color = trace.get("fillcolor") or trace.get("line" if is_line else "marker", {}).get("color")
    css_class = "box" if not is_line else "line" if trace["line"].get("dash", "solid") == "solid" else "line dashed"
    tint = format_tint(color if isinstance(color, Color) else MUTED)
    return f'<span class="key {css_class}"{tint}>{trace["name"]}</span>'
