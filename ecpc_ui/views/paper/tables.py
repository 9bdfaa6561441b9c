"""The paper's tables, with published and measured values side by side, and its errata."""

from collections.abc import Sequence
from html import escape
from itertools import product

from ecpc_core.conformal.coverage import coverage_range
from ecpc_core.digits.shifts import PAPER_NOISE
from ecpc_core.experiments import printed
from ecpc_core.experiments.results import find_reversals, load_metrics, load_result
from ecpc_core.experiments.titanic_data import TABLE_NOISE
from ecpc_ui.components.blocks import (
    Blocks,
    Html,
    Row,
    Stat,
    render_caption,
    render_emphasis,
    render_heading,
    render_note,
    render_stats,
    render_table,
    render_text,
)
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.palette import COVERED, ERROR, MUTED
from ecpc_ui.views.paper.titles import DATA_TITLES, MODEL_TITLES, SHORT_DATA_TITLES

TABLE_II_ROWS = {
    "coverage": "Coverage, %",
    "mean_set_size": "Mean set size",
    "singleton_share": "One label, %",
    "empty_share": "Empty set, %",
    "mean_true_label_p_value": "Mean p, true label",
    "mean_credibility": "Mean p, largest",
}
TABLE_III_ROWS = {
    "accuracy": "accuracy, %",
    "coverage": "coverage, %",
    "brier": "Brier score",
    "entropy": "entropy",
    "mean_set_size": "mean set size",
    "singleton_share": "one digit, %",
}
CAVEATS = {
    "mnist": "We train for fewer epochs than the paper's 100. The noise has mean 2 and standard deviation 4, is added "
    "to pixels that range from 0 to 1, and is not clipped. † marks a questionable published value.",
    "titanic": "The paper specifies neither its noise nor how it maps forest fires to passengers, so **the results "
    "for noise and fires are not directly comparable**. We add one standard deviation of noise to age, "
    "fare and siblings, and put seven measurements of each fire into the passenger columns.",
}
PERCENTAGES = {"accuracy", "coverage", "singleton_share", "empty_share"}
ERRATA_CELLS = {cell for erratum in printed.ERRATA for cell in erratum.cells}


def render_table_one() -> Blocks:
    noises = "mean {:g}, sd {:g}".format(*PAPER_NOISE), f"{TABLE_NOISE:g} sd on age, fare and siblings"
    mnist, titanic = map(_render_settings, DATA_TITLES, noises, strict=True)
    rows = [
        [name, _render_printed(values[0]), mnist[row], _render_printed(values[1]), titanic[row]]
        for row, (name, values) in enumerate(printed.TABLE_I.items())
    ]
    header = ["", *(f"{name}, {source}" for name in ("MNIST", "Titanic") for source in ("published", "our rerun"))]
    return [
        render_table(header, rows, "Table I: the data and the settings"),
        render_caption(
            "This page uses the paper's split of MNIST, in which the calibration and test digits come from different "
            "writers. The guarantee does not strictly apply to that, so the rest of the app splits the same digits at "
            "random."
        ),
    ]


def render_table_two(dataset: str) -> Blocks:
    parts = [_render_table_two_part(dataset, data) for data in ("test", "foreign", "noisy", "train")]
    models = [f"{dataset}-lenet", f"{dataset}-convnet"]
    return [
        _render_headline(dataset),
        _render_reversals() if dataset == "mnist" else None,
        render_caption(CAVEATS[dataset]),
        Row(parts[:2]),
        Row(parts[2:]),
        render_caption(
            "**Coverage** (PSCP in the paper) is how often the set contains the true label. It is guaranteed only for "
            "the test data. The paper calls **mean set size** MPSW, and **one label** OneC. It does not say which "
            "p-value it averages, so we give both. On test data, the p-value of the true label averages about 0.5, "
            "unless many scores are tied (see the histograms)."
        ),
        *_render_errata(set(product(models, DATA_TITLES[dataset], printed.TABLE_II_COLUMNS))),
    ]


def render_table_three() -> Blocks:
    models, rows = printed.TABLE_III_COLUMNS, []
    title = f"Table III: four methods on MNIST, at α = {printed.ALPHAS['mnist']}"
    for (metric, data), values in printed.TABLE_III.items():
        name = f"{SHORT_DATA_TITLES['mnist'][data].capitalize()}: {TABLE_III_ROWS[metric]}"
        row: list[object] = [_make_nonbreaking(name)]
        for model, value in zip(models, values, strict=True):
            row += [_render_printed(value, (model, data, metric)), _render_measured(model, data, metric)]
        rows.append([*row, _render_measured("mnist-default", data, metric)])
    return [
        _render_reversals(),
        render_table(_build_header(models, "mnist-default"), rows, title),
        render_caption(
            "**Dropout** averages 20 passes with units switched off at random, and **Bayesian** averages 20 samples "
            "of the weights. **Logistic** is conformal logistic regression, and **LeNet** is ECPC. The **Brier "
            "score** is the squared error of the probabilities: 0 is perfect, uniform guessing gives 0.9, and 2 is "
            "the worst. **Entropy** ranges from 0 (certain) to 2.30 (uniform). It should be low on clean digits, and "
            "high on noise and clothes. The paper gives no sets for dropout and the Bayesian network, so we "
            "calibrated them like the others."
        ),
        *_render_errata({(model, data, metric) for model in models for metric, data in printed.TABLE_III}),
    ]


def _render_settings(dataset: str, noise: str) -> list[Html]:
    """Return one column of Table I, from the stored results."""
    train, test = (load_metrics(f"{dataset}-lenet", data) for data in ("train", "test"))
    sizes = [train["n"], test["n_calibration"], test["n"]]
    epochs = [load_result(f"{dataset}-{network}")["recipe"]["epochs"] for network in ("lenet", "convnet")]
    cells = [
        *(f"{size:,}" for size in (sum(sizes), *sizes)),
        f"{load_metrics(f'{dataset}-lenet', 'foreign')['n']:,} {SHORT_DATA_TITLES[dataset]['foreign']}",
        str(epochs[0]) if epochs[0] == epochs[1] else "LeNet {}, ConvNet {}".format(*epochs),
        f"{test['alpha']:g}",
        noise,
    ]
    return [Html(f"<b>{cell}</b>") for cell in cells]


def _render_reversals() -> Html | None:
    """Return a note listing the rows of Table III where a baseline and the LeNet swap ranks, if any."""
    rows: dict[tuple[str, bool], list[str]] = {}
    for reversal in find_reversals():
        row = f"{TABLE_III_ROWS[reversal.metric].removesuffix(', %')} ({SHORT_DATA_TITLES['mnist'][reversal.data]})"
        rows.setdefault((reversal.baseline, reversal.baseline_wins), []).append(row)
    sentences = [
        f"{MODEL_TITLES[baseline]} {'now beats' if wins else 'now loses to'} the LeNet in {', '.join(names)}."
        for (baseline, wins), names in rows.items()
    ]
    headline = "**Our rerun reverses parts of the ranking in the paper's Table III.**"
    return render_note(" ".join([headline, *sentences])) if rows else None


def _render_headline(dataset: str) -> Html:
    lenet, default = f"{dataset}-lenet", f"{dataset}-default"
    test, alpha = load_metrics(lenet, "test"), printed.ALPHAS[dataset]
    low, high = coverage_range(printed.CALIBRATION_SIZES[dataset], test["n"], alpha)
    ood_name, label = ("clothes", "digit") if dataset == "mnist" else ("forest fires", "label")
    expected = f"measured; expected range {format_percent(low, 2)} to {format_percent(high, 2)}"
    singleton_rates = {
        "LeNet, published": f"{printed.get_printed_value(lenet, 'foreign', 'singleton_share')}%",
        "LeNet, measured": format_percent(load_metrics(lenet, "foreign")["singleton_share"], 2),
        "Our default, measured": format_percent(load_metrics(default, "foreign")["singleton_share"], 2),
    }
    return render_stats(
        Stat(f"LeNet's coverage at α = {alpha}", format_percent(test["coverage"], 2), expected, COVERED),
        *(Stat(source, rate, f"of {ood_name} get one {label}", ERROR) for source, rate in singleton_rates.items()),
    )


def _render_table_two_part(dataset: str, data: str) -> Html:
    models, default = [f"{dataset}-lenet", f"{dataset}-convnet"], f"{dataset}-default"
    metrics = load_metrics(default, data)
    # Compare the published p-value with the true label's, or with the largest for data that has no true label.
    printed_p = "mean_true_label_p_value" if "mean_true_label_p_value" in metrics else "mean_credibility"
    rows = []
    for metric, title in TABLE_II_ROWS.items():
        if metrics.get(metric) is None:
            continue
        row: list[object] = [_make_nonbreaking(title)]
        for model in models:
            cell = (model, data, "mean_p" if metric == printed_p else metric)
            row += [_render_printed(printed.get_printed_value(*cell), cell), _render_measured(model, data, metric)]
        rows.append([*row, _render_measured(default, data, metric)])
    return render_table(
        _build_header(models, default), rows, f"Table II: {metrics['n']:,} {DATA_TITLES[dataset][data]}"
    )


def _make_nonbreaking(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def _build_header(models: Sequence[str], default: str) -> list[str]:
    paired = [f"{MODEL_TITLES[model]}, {source}" for model in models for source in ("published", "measured")]
    return ["", *paired, MODEL_TITLES[default]]


def _render_printed(value: str | None, cell: tuple[str, str, str] | None = None) -> Html:
    if cell in ERRATA_CELLS:
        return render_emphasis(_make_nonbreaking(f"{value} †"), ERROR)
    return Html(f'<span style="color:{MUTED.css}">{escape(value or "–")}</span>')


def _render_measured(model: str, data: str, metric: str) -> Html:
    value = load_metrics(model, data)[metric]
    text = f"{100 * value:.2f}" if metric in PERCENTAGES else f"{value:.4f}" if 0 < value < 0.1 else f"{value:.3f}"
    return Html(f"<b>{text}</b>")


def _render_errata(cells: set[tuple[str, str, str]]) -> Blocks:
    notes = [f"**{erratum.claim}** {erratum.reason}" for erratum in printed.ERRATA if cells.intersection(erratum.cells)]
    return [render_heading("† Published values that are impossible or inconsistent"), render_text("\n\n".join(notes))]
