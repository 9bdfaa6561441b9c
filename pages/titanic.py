from ecpc_core.assessment import Assessment
from ecpc_core.demos.titanic import build_noisy_row, compute_survival_density, predict_noisy_test_set
from ecpc_core.experiments import printed
from ecpc_core.metrics import set_metrics
from ecpc_core.models.pretrained import load_pretrained
from ecpc_core.tables.titanic import CLASSES
from ecpc_ui.components.blocks import Blocks, Row, Stat, render_caption, render_stats
from ecpc_ui.components.charts import Chart, make_axis, plot_band, plot_line
from ecpc_ui.components.controls import Choice, Seed, Slider, make_alpha_slider
from ecpc_ui.components.directives import Hide
from ecpc_ui.components.markup import format_percent
from ecpc_ui.components.palette import COVERED, MULTIPLE, SERIES
from ecpc_ui.components.panel import Panel, Preset, State
from ecpc_ui.components.set_summary import render_p_values, render_set_summary, render_shortfall
from ecpc_ui.server.component import show_panel
from ecpc_ui.site import build_url

ALPHA = printed.ALPHAS["titanic"]


class PageState(State):
    alpha = make_alpha_slider(ALPHA)
    sex = Choice("Sex", "female", {"female": "Female", "male": "Male"})
    pclass = Choice("Class", "1", {"1": "First", "2": "Second", "3": "Third"})
    age = Slider("Age", 30.0, 0.0, 80.0, 0.5)
    fare = Slider("Fare in £", 80.0, 0.0, 520.0, 1.0, log=True)
    siblings = Slider("Siblings and spouses aboard", 1, 0, 8)
    parents = Slider("Parents and children aboard", 0, 0, 6)
    port = Choice("Port of embarkation", "S", {"S": "Southampton", "C": "Cherbourg", "Q": "Queenstown"})
    noise = Slider("Noise on age, fare, siblings", 0.0, 0.0, 5.0, 0.05, unit=" sd")
    seed = Seed("New noise")


THIRD_CLASS = {"pclass": "3", "fare": 7.25, "siblings": 0}
PRESETS = [
    Preset("Man, third class", THIRD_CLASS | {"sex": "male"}, "Few such passengers survived."),
    Preset("Woman, third class", THIRD_CLASS, "About half of such passengers survived."),
    Preset("Heavy noise", {"noise": 5.0, "seed": 3}, "Far from the training data, the evidence disappears."),
]


def render(state: PageState) -> Blocks:
    shortfall_message = load_pretrained("titanic").calibration.format_shortfall(state.alpha)
    return [
        None if state.noise else Hide("seed"),
        render_shortfall(shortfall_message),
        *render_passenger(state),
        *render_test_metrics(state),
    ]


def render_passenger(state: PageState) -> Blocks:
    passenger = {"Pclass": int(state.pclass), "Sex": state.sex, "Age": state.age, "Fare": state.fare}
    passenger |= {"SibSp": state.siblings, "Parch": state.parents, "Embarked": state.port}
    row = build_noisy_row(passenger, state.noise, state.seed)
    prediction = load_pretrained("titanic").predict(row)
    assert prediction.opinion is not None
    probabilities, density = compute_survival_density(prediction.opinion)
    p_values = render_p_values(
        "A label is in the set if its p-value exceeds α", CLASSES, prediction.p_values[0], state.alpha
    )
    died, survived = prediction.opinion.evidence[0]
    beta = Chart(
        f"Evidence: {died:.1f} for died, {survived:.1f} for survived. More evidence narrows the curve",
        [plot_band(probabilities, 0, density, SERIES[0]), plot_line(probabilities, density, SERIES[0])],
        make_axis("Probability of survival", [0, 1.005], tickformat=".0%"),
        make_axis("Beta density", [0, max(4, 1.1 * density.max())]),
        height=190,
    )
    features = row.iloc[0]
    noise = f"With noise: age {features.Age:.1f}, fare £{features.Fare:.2f} and {features.SibSp:.1f} siblings."
    return [
        render_set_summary(
            prediction.sets(state.alpha)[0], CLASSES, prediction.unfamiliar[0], lambda outcome: f"“{outcome}”"
        ),
        render_caption(noise) if state.noise else None,
        Row([p_values, beta], [2, 3]),
    ]


def render_test_metrics(state: PageState) -> Blocks:
    assessment = Assessment.of_predictor(load_pretrained("titanic"))
    clean = assessment.measure(state.alpha)
    low, high = clean.expected_coverage
    sets = predict_noisy_test_set(state.noise, state.seed).sets(state.alpha)
    with_noise = set_metrics(sets, assessment.labels, range(len(CLASSES))).coverage or 0
    expected = f"expected range: {format_percent(low)} to {format_percent(high)}"
    return [
        render_stats(
            Stat(f"Coverage on {clean.n} test passengers", format_percent(clean.coverage), expected, COVERED),
            Stat(
                "Coverage with noise",
                format_percent(with_noise),
                "not guaranteed" if state.noise else "no noise added yet",
            ),
            Stat("Sets with both labels", format_percent(clean.several_share), "without noise", MULTIPLE),
        ),
        render_caption(
            "**Coverage** is how often the set contains the true outcome. It is at least 1 − α on average for "
            "passengers like those in the data, but nothing is guaranteed for one that you invent. Noise is measured "
            f"in standard deviations (sd) of each feature. [The paper's page]({build_url('paper', part='splits')}) "
            "repeats this on many splits, and on out-of-distribution input (data of an entirely different kind)."
        ),
    ]


show_panel(
    Panel(
        PageState,
        render,
        title="Who survived the Titanic?",
        intro="Edit a passenger. The **prediction set** contains each outcome that cannot be ruled out.",
        presets=PRESETS,
    )
)
