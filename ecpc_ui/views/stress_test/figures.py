"""Charts of a model under increasing distribution shift, for the stress test and the tour."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from ecpc_core.conformal.prediction import format_set
from ecpc_core.experiments.stress import SWEEPS, load_sweep_profiles, predict_sweep
from ecpc_core.metrics import SetMetrics
from ecpc_ui.components.blocks import Html, Thumbnail, format_tint, render_gallery
from ecpc_ui.components.charts import Chart, Spec, add_links, make_axis, plot_area, plot_hline, plot_line
from ecpc_ui.components.palette import COVERED, EMPTY, ERROR, MULTIPLE, MUTED, SERIES, SINGLE, TEXT, Color
from ecpc_ui.components.set_summary import add_article, get_outcome_color
from ecpc_ui.site import build_url
from ecpc_ui.views.playground.inputs import DatasetTab, get_model_tab

OUTCOMES = {
    "✕ only wrong labels": ERROR,
    "✕ empty set": EMPTY,
    "✓ true label and others": MULTIPLE,
    "✓ only the true label": SINGLE,
}
OTHER_CLASS_COUNT = 3


@dataclass(frozen=True)
class StressFigures:
    """Charts for one sweep and model. Thumbnails and points link to the shifted image in the playground."""

    sweep: str
    model: str
    image_index: int
    alpha: float

    @property
    def amounts(self) -> tuple[float, ...]:
        return SWEEPS[self.sweep].amounts

    @property
    def dataset_tab(self) -> DatasetTab:
        return get_model_tab(self.model)

    @property
    def label(self) -> int:
        return int(self.dataset_tab.data.held_out.labels[self.image_index])

    def render_filmstrip(self) -> Html:
        images, prediction = predict_sweep(self.sweep, self.model, self.image_index)
        classes = self.dataset_tab.data.classes
        unit, stride = ("°", 2) if self.sweep == "rotation" else ("", 1)
        max_labels = 3 if len(max(classes, key=len)) == 1 else 1  # limited by the thumbnail's width
        frames, urls = [], self._build_links()
        for image, mask, amount, url in zip(images, prediction.sets(self.alpha), self.amounts, urls, strict=True):
            lines = [format_set(mask, classes, max_labels), f"{'✓' if mask[self.label] else '✕'} {amount:g}{unit}"]
            frames.append(Thumbnail(image, lines, get_outcome_color(mask, self.label), url))
        legend = "".join(f'<span class="key box"{format_tint(color)}>{name}</span>' for name, color in OUTCOMES.items())
        strip = render_gallery(frames[::stride], f"Prediction sets for {add_article(classes[self.label])}", size=66)
        return Html(strip.html.replace("</figcaption>", f'<span class="legend">{legend}</span></figcaption>', 1))

    def render_probabilities(self) -> Chart:
        _, prediction = predict_sweep(self.sweep, self.model, self.image_index)
        probabilities, classes = prediction.probabilities, prediction.classes
        other_classes = [column for column in np.argsort(-probabilities.max(axis=0)) if column != self.label]
        curves = [self._create_linked_curve(probabilities[:, self.label], COVERED, f"{classes[self.label]} (true)")] + [
            self._create_linked_curve(probabilities[:, column], color, str(classes[column]))
            for column, color in zip(other_classes, SERIES[:OTHER_CLASS_COUNT], strict=False)
        ]
        return self._render_chart("Most probable labels", curves)

    def render_uncertainty(self) -> Chart:
        _, prediction = predict_sweep(self.sweep, self.model, self.image_index)
        credibility = self._create_linked_curve(prediction.credibility, MUTED, "credibility")
        if prediction.uncertainty is None:
            return self._render_chart("Credibility (this model has no uncertainty output)", [credibility])
        return self._render_chart(
            "Does the model notice the shift?",
            [self._create_linked_curve(prediction.uncertainty, EMPTY, "uncertainty"), credibility],
        )

    def render_coverage(self, *marks: Spec) -> Chart:
        measured = np.array([metrics.coverage for metrics in self._compute_metrics()])
        nominal = np.full(len(measured), 1 - self.alpha)
        nominal_line = plot_line(self.amounts, nominal, TEXT, "guaranteed without shift", dash="dash", width=1.5)
        curves = [nominal_line, self._create_curve(measured, COVERED, "measured")]
        return self._render_chart("Coverage: sets that contain the true label", curves, *marks)

    def render_outcomes(self) -> Chart:
        fractions = np.array([_compute_outcome_rates(metrics) for metrics in self._compute_metrics()])
        layers = [
            plot_area(self.amounts, layer, color, name, hovertemplate=f"{name}: %{{y:.1%}}<extra></extra>")
            for (name, color), layer in zip(OUTCOMES.items(), fractions.T, strict=True)
        ]
        # By default Plotly labels the nearest edge, which can belong to a band of zero height.
        return replace(self._render_chart("Answers", layers), layout={"hovermode": "x unified"})

    def render_separation(self) -> Chart:
        profiles = load_sweep_profiles(self.sweep, self.model)
        separated = np.array([profile.compute_auroc(profiles[0]) for profile in profiles])
        return self._render_chart(
            "Separation (AUROC): how often a shifted image has lower credibility than a clean one",
            [self._create_curve(separated, EMPTY, "")],
            plot_hline(0.5, "random guessing", MUTED),
        )

    def _compute_metrics(self) -> list[SetMetrics]:
        return [profile.get_metrics(self.alpha) for profile in load_sweep_profiles(self.sweep, self.model)]

    def _build_links(self) -> list[str]:
        tab = self.dataset_tab
        values = {"source": tab.source, tab.key: self.image_index, "model": self.model, "alpha": self.alpha}
        return [
            build_url("playground", **values, **asdict(SWEEPS[self.sweep].shift(amount))) for amount in self.amounts
        ]

    def _create_curve(self, values: np.ndarray, color: Color, name: str) -> Spec:
        return plot_line(self.amounts, values, color, name, mode="lines+markers", marker={"size": 6})

    def _create_linked_curve(self, values: np.ndarray, color: Color, name: str) -> Spec:
        return add_links(self._create_curve(values, color, name), self._build_links())

    def _render_chart(self, title: str, traces: list[Spec], *marks: Spec) -> Chart:
        limits = [-0.012 * self.amounts[-1], 1.012 * self.amounts[-1]]
        if self.sweep == "rotation":
            x_axis = make_axis("Rotation", limits, dtick=90, ticksuffix="°")
        else:
            x_axis = make_axis("Noise standard deviation (pixels range from 0 to 1)", limits, dtick=0.4)
        return Chart(title, traces, x_axis, make_axis("", [-0.03, 1.03], tickformat=".0%"), marks=marks, height=230)


def _compute_outcome_rates(metrics: SetMetrics) -> list[float]:
    """Return the rate of each outcome, in the order of ``OUTCOMES``."""
    covered, empty, correct_singletons = metrics.coverage or 0, metrics.empty_share, metrics.right_singleton_share or 0
    return [max(1 - covered - empty, 0), empty, covered - correct_singletons, correct_singletons]
