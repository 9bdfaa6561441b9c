"""Chart components shared by lessons: the map of prediction sets on the three-class plane, and image insets."""

import math

import numpy as np

from ecpc_core.conformal.prediction import format_set
from ecpc_core.demos.spiral import CLASSES, EXTENT, compute_cell_centers
from ecpc_ui.components.blocks import to_data_url
from ecpc_ui.components.charts import AddPoint, Chart, SetSliders, Spec, make_axis, plot_points, plot_regions
from ecpc_ui.components.controls import Condition, Slider
from ecpc_ui.components.palette import EMPTY, MULTIPLE, SERIES, SURFACE, TEXT

CLASS_COLORS = SERIES[:3]
_X_LIMIT, _Y_LIMIT = EXTENT.tolist()
_SYMBOLS = ("circle", "square", "triangle-up")
_OTHER_SETS = {
    "two labels": MULTIPLE.with_opacity(0.38),
    "all three": MULTIPLE.with_opacity(0.7),
    "empty set": EMPTY.with_opacity(0.42),
}


def render_set_map(
    sets: np.ndarray,
    points: np.ndarray,
    labels: np.ndarray,
    star: tuple[float, float],
    *,
    title: str,
    click: AddPoint | SetSliders,
    height: int,
) -> Chart:
    """Plot (cells², 3) ``sets``, one row per cell of the spiral grid, below the training points and the ★ marker."""
    grid_size, sizes = math.isqrt(len(sets)), sets.sum(axis=1)
    categories = np.select([sizes == 1, sizes == 2, sizes == 3], [sets.argmax(axis=1), 3, 4], 5).reshape(
        grid_size, grid_size
    )
    fill_colors = [*(color.with_opacity(0.22) for color in CLASS_COLORS), *_OTHER_SETS.values()]
    size = 5 if len(points) > 100 else 9
    (x, y), (columns, rows) = points.round(2).T, compute_cell_centers(grid_size).round(3)
    point_traces = [
        plot_points(x[labels == index], y[labels == index], color, name, size=size, symbol=symbol, hoverinfo="skip")
        for index, (name, color, symbol) in enumerate(zip(CLASSES, CLASS_COLORS, _SYMBOLS, strict=True))
    ]
    marker = {"color": TEXT, "size": 20, "symbol": "star", "line": {"color": SURFACE, "width": 1.5}}
    return Chart(
        title,
        [
            plot_regions(columns, rows, categories, fill_colors),
            *point_traces,
            plot_points([star[0]], [star[1]], TEXT, marker=marker, hoverinfo="skip"),
        ],
        make_axis(range=(-_X_LIMIT, _X_LIMIT), visible=False, constrain="domain"),
        make_axis(range=(-_Y_LIMIT, _Y_LIMIT), visible=False, constrain="domain", scaleanchor="x"),
        height=height,
        legend=list(_OTHER_SETS.items()),
        click=click,
        layout={"margin": {"l": 0, "r": 0, "t": 4, "b": 0}},
    )


def create_star_sliders(x: float, y: float, when: Condition | None = None) -> tuple[Slider[float], Slider[float]]:
    """Return sliders for the ★ marker's position, as a keyboard alternative to clicking the chart."""
    x_slider = Slider("★ horizontal position", x, -_X_LIMIT, _X_LIMIT, 0.05, when=when)
    return x_slider, Slider("★ vertical position", y, -_Y_LIMIT, _Y_LIMIT, 0.05, when=when)


def format_class_set(set_mask: np.ndarray) -> str:
    """Format one (3,) set mask, for example as {A, B}."""
    return format_set(set_mask, CLASSES.tolist())


def create_inset_layout(image: np.ndarray, left: int = 58, bottom: int = 44) -> Spec:
    """Return a chart ``layout`` that shows a (28, 28) image in the right fifth, so that both are always visible."""
    position = {"x": 1, "y": 1, "xanchor": "right", "yanchor": "top", "sizex": 0.18, "sizey": 0.5}
    margin = {"l": left, "r": 4, "t": 14, "b": bottom}
    return {"images": [position | {"source": to_data_url(image), "xref": "paper", "yref": "paper"}], "margin": margin}


INSET_X_DOMAIN = (0, 0.8)  # x-axis domain of a chart with an inset image
