"""Charts of a network during training on the three-class plane: uncertainty, prediction sets and loss."""

from dataclasses import replace

import numpy as np

from ecpc_core.demos.spiral import CLASSES, compute_cell_centers
from ecpc_core.demos.train_evidential import EPOCHS, GRID_SIZE, Frame
from ecpc_core.evidential.decomposition import entropy_parts
from ecpc_core.evidential.opinion import Opinion
from ecpc_ui.components.charts import AddPoint, Chart, SetSliders, Spec, make_axis, plot_line, plot_points, plot_regions
from ecpc_ui.components.palette import EMPTY, MULTIPLE, MUTED, SURFACE, TEXT, Color
from ecpc_ui.views.course.plots import CLASS_COLORS, render_set_map

HEIGHT = 220
MAX_EPISTEMIC = float(entropy_parts(Opinion(np.zeros(3))).epistemic)
# View -> (title, color, value at the top of the color scale).
_VIEWS = {
    "u": ("Uncertainty u", EMPTY, 1.0),
    "aleatoric": ("Aleatoric part", MULTIPLE, float(np.log(3))),
    "epistemic": ("Epistemic part", EMPTY, MAX_EPISTEMIC),
}
# Outlines of radius about 1, as complex numbers: a disc, a square and a triangle, then a cross and a star.
_FULL_ANGLE = 2j * np.pi
_SYMBOLS = [
    np.exp(_FULL_ANGLE * (np.arange(n) / n + tilt)) * size
    for n, tilt, size in ((8, 0, 1), (4, 1 / 8, 1.25), (3, 1 / 4, 1.4))
]
_CROSS = np.array([0, 1 + 1j, -1 - 1j, 0, 1 - 1j, -1 + 1j])
_STAR = np.exp(_FULL_ANGLE * (np.arange(10) / 10 + 1 / 4)) * np.tile([1, 0.42], 5)


def render_maps(
    frame: Frame, view: str, star: tuple[float, float], sets_title: str, click: AddPoint | SetSliders
) -> tuple[Chart, Chart]:
    """Return the uncertainty map for ``view`` and the map of prediction sets. The first has the legend for both."""
    run, (title, color, max_value) = frame.run, _VIEWS[view]
    radius = 0.11 if len(run.points) > 100 else 0.18
    points = [
        _create_marker_path(run.points[run.labels == label], radius * symbol, class_color)
        for label, (symbol, class_color) in enumerate(zip(_SYMBOLS, CLASS_COLORS, strict=True))
    ]
    points.append(_create_marker_path(np.array([star]), 0.55 * _STAR, TEXT, edge=SURFACE))
    sets = render_set_map(frame.sets[:-1], run.points, run.labels, star, title=sets_title, click=click, height=HEIGHT)

    values = frame.opinion.uncertainty if view == "u" else getattr(entropy_parts(frame.opinion), view)
    intensities = (100 * values[:-1] / max_value).round().astype(np.uint8).reshape(GRID_SIZE, GRID_SIZE)
    scale = {
        "zmin": 0,
        "zmax": 100,
        "colorscale": [[0, color.with_opacity(0.06)], [1, color.with_opacity(0.6)]],
        "zsmooth": "fast",
    }
    columns, rows = compute_cell_centers(GRID_SIZE).round(3)
    uncertainty = replace(
        sets,
        title=f"{title}, epoch {frame.epoch}",
        traces=[plot_regions(columns, rows, intensities, [color]) | scale],
        marks=[_create_marker_path(run.outliers, 0.09 * _CROSS, MUTED, edge=MUTED), *points],
        legend=[*zip(CLASSES.tolist(), CLASS_COLORS, strict=True), (f"up to {max_value:.2g}", color.with_opacity(0.6))],
    )
    return uncertainty, replace(sets, traces=sets.traces[:1], marks=points)


def _create_marker_path(
    points: np.ndarray, outline: np.ndarray, color: Color, edge: Color | None = None
) -> Spec | None:
    """Return one SVG path with ``outline`` at each of (n, 2) points. Plotly markers would double the render time."""
    corners = ((points @ [1, 1j])[:, None] + outline).tolist()
    path = "".join("M" + "L".join(f"{z.real:.2f},{z.imag:.2f}" for z in polygon) + "Z" for polygon in corners)
    stroke = {"color": edge, "width": 1.2} if edge else {"width": 0}
    return {"type": "path", "path": path, "fillcolor": color, "fillrule": "nonzero", "line": stroke} if path else None


def render_loss_chart(frame: Frame) -> Chart:
    epochs, recipe = np.arange(frame.epoch + 1), frame.run.trainer.loss_config
    losses, kl_weights = (
        np.round(frame.losses, 4),
        [round(recipe.compute_kl_weight(epoch), 4) for epoch in epochs.tolist()],
    )
    return Chart(
        "Training",
        [
            plot_line(epochs, losses, TEXT, "loss"),
            plot_line(epochs, kl_weights, MUTED, "KL weight λ", dash="dot", width=1.5),
            plot_points(epochs[-1:], losses[-1:], TEXT, cliponaxis=False),
        ],
        make_axis("Epoch", (0, EPOCHS), dtick=50),
        make_axis(range=(0, 1.08 * max(losses.max(), recipe.kl_weight))),
        height=HEIGHT,
        layout={"margin": {"l": 30, "r": 14, "t": 8, "b": 40}},
    )
