"""Training an evidential network: its uncertainty by epoch, its overconfidence far from the data, and calibration."""

from ecpc_core.demos import train_evidential as demo
from ecpc_core.demos.small_network import LossConfig
from ecpc_core.evidential.decomposition import entropy_parts
from ecpc_ui.components.blocks import Blocks, Html, Row, Stat, render_formula, render_note, render_stats
from ecpc_ui.components.charts import AddPoint, SetSliders
from ecpc_ui.components.controls import Choice, Play, Points, Seed, Slider, Toggle, make_alpha_slider
from ecpc_ui.components.directives import Poll
from ecpc_ui.components.markup import format_coverage, format_decimal, format_percent
from ecpc_ui.components.palette import COVERED
from ecpc_ui.components.set_summary import get_set_color, render_shortfall
from ecpc_ui.views.course.content import EVIDENTIAL_LEARNING, Answer, Quiz, Reference
from ecpc_ui.views.course.guide import NamedBlock, Step
from ecpc_ui.views.course.lesson import Lesson, LessonState
from ecpc_ui.views.course.plots import create_star_sliders, format_class_set
from ecpc_ui.views.course.training_plots import render_loss_chart, render_maps

TRAINED, DISTANT_POINT = {"epoch": demo.EPOCHS}, {"x": 5, "y": -3.5}
CALIBRATION_STEP = 5
LOSSES = {"squared": "Squared error", "digamma": "Expected cross-entropy", "log": "Cross-entropy of the mean"}
PLACEHOLDER_POINTS = ((0.0, 0.0, 0.0),)


class PageState(LessonState):
    epoch = Play("Epoch", 0, 0, demo.EPOCHS, max_fps=20)
    view = Choice("Map of", "u", {"u": "u", "aleatoric": "Aleatoric", "epistemic": "Epistemic"})
    outliers = Choice("Outliers", "none", {"none": "None", "left": "Left", "around": "All around"})
    calibrated = Toggle("Calibrate the sets", False)
    alpha = make_alpha_slider(0.1)
    loss = Choice("Loss", "digamma", LOSSES)
    activation = Choice("Evidence function", "exp", {"exp": "exp", "softplus": "softplus", "relu": "ReLU"})
    kl = Slider("KL weight", 0.1, 0, 2, 0.05)
    annealing = Slider("Annealing epochs", 50, 1, demo.EPOCHS, help="How long the KL weight takes to rise from 0.")
    data = Choice("Dataset", "clouds", {"clouds": "Clusters", "spiral": "Spiral", "none": "None"})
    click = Choice("Click to place", "star", {"star": "★", "0": "A", "1": "B", "2": "C"})
    x, y = create_star_sliders(-0.6, 1.15, when=("click", {"star"}))
    points = Points("Your points", [], max_points=100, when=("click", {"0", "1", "2"}))
    seed = Seed()


def render_summary(frame: demo.Frame, state: PageState) -> Html:
    set_mask, far = frame.sets[-1], frame.far_confidence_rate
    guarantee_text = f"{format_coverage(state.alpha)} guaranteed on average" if state.calibrated else "no guarantee"
    return render_stats(
        Stat("Set at ★", format_class_set(set_mask), "", get_set_color(set_mask, frame.opinion.unfamiliar[-1])),
        Stat(
            "Area far from the data",
            "–" if far is None else format_percent(far, 0),
            f"of it has u below {demo.MAX_CONFIDENT_UNCERTAINTY}",
        ),
        Stat(f"Coverage on {demo.N_TEST:,} new points", format_percent(frame.coverage), guarantee_text, COVERED),
        Stat("Mean set size", f"{frame.mean_set_size:.2f}", "of 3 labels"),
    )


def render_calculation(frame: demo.Frame, state: PageState) -> Html:
    evidence, parts = frame.opinion.evidence[-1].round(2), entropy_parts(frame.opinion)
    aleatoric, epistemic = round(parts.aleatoric[-1], 3), round(parts.epistemic[-1], 3)
    summed = " + ".join(f"**{item:,.2f}**" for item in evidence)
    uncertainty = format_decimal(3 / (evidence.sum() + 3))
    return render_formula(
        f"At ★, u = 3 / (evidence for A, B and C + 3) = 3 / ({summed} + 3) = **{uncertainty}**",
        f"Entropy = aleatoric + epistemic = **{aleatoric:.3f}** + **{epistemic:.3f}** = "
        f"**{aleatoric + epistemic:.3f}** nats",
        f"Loss = error + λ × KL(evidence for wrong labels), where λ = **{state.kl:g}** × min(1, **{frame.epoch}** / "
        f"**{state.annealing}**) = **{frame.run.trainer.loss_config.compute_kl_weight(frame.epoch):.3f}**",
    )


def render(state: PageState) -> Blocks:
    user_points = tuple(map(tuple, state.points.tolist()))
    has_no_points = state.data == "none" and not user_points
    recipe = LossConfig(state.loss, state.activation, state.kl, state.annealing)
    setup = demo.TrainingConfig(
        state.data, PLACEHOLDER_POINTS if has_no_points else user_points, state.outliers, recipe, state.seed
    )
    star = (state.x, state.y)
    frame = demo.compute_frame(setup, state.epoch, star, state.alpha, state.calibrated)
    click = SetSliders("x", "y") if state.click == "star" else AddPoint("points", "click")
    title = f"{'Conformal' if state.calibrated else 'Uncalibrated'} sets: {format_percent(frame.coverage)} covered"
    uncertainty, sets = render_maps(frame, state.view, star, title, click)
    chart_blocks: Blocks = [
        NamedBlock("uncertainty", uncertainty),
        NamedBlock("sets" if state.step >= CALIBRATION_STEP else "uncertainty", sets),
        render_loss_chart(frame),
    ]
    return [
        Row(chart_blocks, [4, 4, 3]),
        render_shortfall(frame.shortfall),
        render_note("Showing one placeholder point. Choose a label under “Click to place”, then click the map.")
        if has_no_points
        else None,
        render_summary(frame, state),
        render_calculation(frame, state),
        # The delay lets the next slider event go first, instead of queueing behind a poll for training progress.
        Poll(0.06) if frame.epoch < state.epoch else None,
    ]


LESSON = Lesson(
    path="train-evidential",
    question="Does a network learn what it does not know?",
    intro="An **evidential network** is trained to give evidence to the true label. A **KL penalty** removes the "
    "evidence that it gives to wrong labels.",
    state_type=PageState,
    render=render,
    steps=[
        Step(
            "Press Play",
            "Before training, the network has little evidence, so its uncertainty u is high everywhere. Press "
            "**Play**: the loss falls, the uncertainty drops, and the sets shrink.",
            "uncertainty",
            controls=["epoch"],
        ),
        Step(
            "Two kinds",
            "**Aleatoric** uncertainty is noise in the labels. It is high at ★, where A and B overlap. **Epistemic** "
            "uncertainty should be high where there is no data. Switch the map to see whether it is.",
            "uncertainty",
            TRAINED | {"view": "aleatoric"},
            controls=["view"],
        ),
        Step(
            "Far away",
            "The network has never seen a point near ★, yet u is almost 0 there. The loss depends only on the "
            "training points, and beyond them the evidence keeps growing, whichever evidence function you use.",
            "uncertainty",
            TRAINED | DISTANT_POINT,
            controls=["activation"],
        ),
        Step(
            "Outliers",
            "**Outlier exposure** adds points (×) that are trained to have no evidence, so distant regions become "
            "uncertain. Put them only on the left: the network is uncertain only where it was trained to be.",
            "uncertainty",
            TRAINED | DISTANT_POINT | {"outliers": "around"},
            controls=["outliers"],
        ),
        Step(
            "Calibrate",
            f"Uncalibrated sets rely on the network's probabilities. Calibrating on {demo.N_CALIBRATION} new points "
            "brings coverage close to 90%, however poor the network is. Drag the epoch back to check.",
            "sets",
            TRAINED | {"outliers": "around", "calibrated": True},
            controls=["epoch", "calibrated"],
        ),
    ],
    free_play="Press Play, then increase the KL weight. Does the overlap now look like noise or like ignorance? Then "
    "choose a label and click the map to add your own points.",
    takeaway="Evidential training learns where the labels conflict, but on its own it stays confident far from the "
    "data. Uncertainty about unfamiliar inputs has to be trained with outliers. The coverage guarantee comes "
    "from calibration.",
    guarantee="Training guarantees nothing. For a Dirichlet with mean p, parameters a and strength S, the entropy of "
    f"p is exactly the **aleatoric** part, Σ p_{{j}} (ψ(S + 1) − ψ(a_{{j}} + 1)), plus the **epistemic** "
    "part, the mutual information. But the loss does not make this Dirichlet reflect how much data was "
    "seen, and ReLU networks tend to become more confident with distance from the data.\n\nFix the network "
    "and its epoch before looking at the calibration points. If these and (X, Y) are exchangeable, the sets "
    f"from the score 1 − p_{{y}} satisfy **P(Y ∈ C(X)) ≥ 1 − α**. This says nothing about a point far from "
    "the data.\n\nHere, calibration and test points are new samples from the dataset, or noisy copies of "
    "the points that you placed. Uncalibrated sets add labels until their probabilities sum to 1 − α. “Far” "
    f"means more than {demo.FAR_DISTANCE} units from every training point, on a map that is 12 units wide.",
    references=[
        EVIDENTIAL_LEARNING,
        Reference(
            "Bengs, Hüllermeier and Waegeman",
            2022,
            "Pitfalls of epistemic uncertainty quantification through loss minimisation",
            "https://arxiv.org/abs/2203.06102",
        ),
        Reference(
            "Hein, Andriushchenko and Bitterwolf",
            2019,
            "Why ReLU networks yield high-confidence predictions far away from the training data and how to mitigate "
            "the problem",
            "https://arxiv.org/abs/1812.05720",
        ),
    ],
    quiz=Quiz(
        "A network trained with the standard evidential loss gives u = 0.001 for a new input. What can you conclude?",
        [
            Answer(
                "It has seen many similar inputs", "The far corners of the map have the lowest u, and contain no data."
            ),
            Answer(
                "It is wrong once in 1,000 such cases", "u measures the amount of evidence. It is not an error rate."
            ),
            Answer(
                "After calibration, this input is covered",
                "Coverage is an average over inputs like the calibration data.",
            ),
            Answer(
                "Only that it output a lot of evidence",
                "Whether that means “familiar” depends on the outliers it was trained with.",
                is_correct=True,
            ),
        ],
    ),
)

if __name__ == "__main__":
    LESSON.show()
