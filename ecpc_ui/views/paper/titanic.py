"""The default Titanic model on repeated splits, and on out-of-distribution forest-fire data."""

from ecpc_core.experiments import printed
from ecpc_core.experiments.results import load_metrics, load_result
from ecpc_ui.components.blocks import Blocks, Row, Stat, render_caption, render_stats
from ecpc_ui.components.charts import Chart, make_axis, plot_bars, plot_points, plot_vline
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.palette import COVERED, EMPTY, ERROR, MULTIPLE, SERIES, SINGLE
from ecpc_ui.views.paper.titles import DATA_TITLES

ALPHA = printed.ALPHAS["titanic"]
SET_SIZES = {
    "singleton_share": ("one label", SINGLE),
    "several_share": ("both labels", MULTIPLE),
    "empty_share": ("empty set", EMPTY),
}


def render_splits_and_ood() -> Blocks:
    result, fires = load_result("titanic-splits"), load_metrics("titanic-default", "foreign")
    per_split, mean = result["each"], result["mean"]
    size, coverage = (
        float(printed.get_printed_value("titanic-lenet", "test", metric) or "nan")
        for metric in ("mean_set_size", "coverage")
    )
    nominal = f"{format_percent(1 - ALPHA, 0)} is guaranteed"
    splits = Chart(
        f"Our default, retrained on {len(per_split['coverage'])} splits, at α = {ALPHA}",
        [
            plot_points(per_split["coverage"], per_split["mean_set_size"], SERIES[0], "one split"),
            plot_points([coverage / 100], [size], SERIES[4], "the paper's LeNet", size=14, symbol="diamond"),
        ],
        make_axis("Coverage", tickformat=".0%"),
        make_axis("Mean set size"),
        marks=[plot_vline(1 - ALPHA, "guaranteed on average")],
        height=260,
    )
    return [
        render_stats(
            Stat("Mean coverage", format_percent(mean["coverage"]), nominal, COVERED),
            Stat("Mean set size", f"{mean['mean_set_size']:.3f}", f"the paper reports {size:g}, from one split"),
            Stat("Empty sets", format_percent(mean["empty_share"]), "they lower the mean size", EMPTY),
            Stat("Fires given one label", format_percent(fires["singleton_share"]), "ideally 0%", ERROR),
        ),
        Row([splits, _render_set_sizes()]),
        render_caption(
            "With only 712 passengers, a single split has a large sampling error: splits with higher coverage also "
            "have larger sets. As in the paper, we feed the model measurements of forest fires as out-of-distribution "
            "input. A set with both labels and an empty set both mean “I don't know”."
        ),
    ]


def _render_set_sizes() -> Chart:
    groups = {data: load_metrics("titanic-default", data) for data in ("test", "noisy", "foreign")}
    names = [f"{metrics['n']} {DATA_TITLES['titanic'][data].replace(' test', '')}" for data, metrics in groups.items()]
    layers = [
        plot_bars(names, [metrics[fraction] for metrics in groups.values()], color, name)
        for fraction, (name, color) in SET_SIZES.items()
    ]
    y = make_axis("", [0, 1], tickformat=".0%")
    return Chart("Set sizes on the first split", layers, y=y, height=260, layout={"barmode": "stack"})
