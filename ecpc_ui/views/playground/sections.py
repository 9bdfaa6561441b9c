"""The playground's static text: the introduction, and the sections below the first screen.

sections.js fills each element that has a ``data-slot`` attribute with the control or figure of that name.
"""

from functools import cache

from ecpc_ui.components.blocks import Html
from ecpc_ui.components.markup import format_paragraphs
from ecpc_ui.site import build_url

DEFINITIONS = {
    "set": "A prediction set lists every label that is still plausible. An easy image gets one label, and a hard one"
    " gets several. An empty set means that no label fits.",
    "coverage": "The fraction of sets that contain the true label. It is an average over many images, not the chance"
    " that one particular set is right.",
    "sampling error": "The chance variation in a measurement, which comes from the particular images that were drawn"
    " for calibration and testing.",
    "out-of-distribution": "Unlike the images that the model was calibrated on, as a shoe is unlike a digit.",
    "evidence": "How much support the network finds for each label. Unlike probabilities, it need not add up to 1, so"
    " it can be low for every label at once.",
    "score": "The nonconformity score measures how badly a label fits an image. A higher score is a worse fit.",
    "calibration images": "Labelled images that the model was not trained on. Their scores show what is typical for a"
    " true label.",
    "softmax": "The last step of an ordinary network. It turns the outputs into probabilities that add up to 100%, even"
    " when no label fits.",
}


def format_term(term: str) -> str:
    """Return Markdown for a key of ``DEFINITIONS``. terms.js turns the link into a button that shows the definition."""
    return f'[{term}](#term "{DEFINITIONS[term]}")'


INTRO = f"Conformal prediction answers with a {format_term('set')}: every label it cannot rule out."


@cache
def render_sections() -> Html:
    sections = [
        _format_section(
            "Does it keep its guarantee?",
            f"The guarantee is about {format_term('coverage')}: how often the set contains the true label. We measured"
            " it on test images that the model had never seen. Like a poll, such a measurement has"
            f" {format_term('sampling error')}.\n\nThe guarantee holds only for images like those. It does not cover"
            f" drawn, rotated, noisy or {format_term('out-of-distribution')} images, as the"
            f" [stress test]({build_url('stress-test')}) shows.",
            "coverage",
        ),
        _format_section(
            "What does α do to other images?",
            "α is the fraction of sets that you allow to miss the true label. Lower it, and the sets grow, starting"
            " with the hardest images. Raise it, and they shrink until some are empty.\n\nDrag α and watch the sets"
            f" change, or select an image to open it. [Choose α]({build_url('choose-alpha')}) weighs the costs.",
            "strip",
            "shares",
        ),
        _format_section(
            "How does it work?",
            f"1. Our model finds {format_term('evidence')} for each label, and each label gets a"
            f" {format_term('score')} for how badly it fits.\n"
            f"2. That score is ranked among those of the {format_term('calibration images')}. The fraction that"
            " scored as badly or worse is the label's p-value.\n"
            "3. Every label whose p-value is above α goes into the set.\n\n"
            f"[The course]({build_url('course')}) goes through each step.",
            "explanation",
        ),
        _format_section(
            "Which model is this?",
            "Conformal prediction works with any model, and the guarantee is the same for all of them. A better model"
            f" gives smaller sets.\n\nFor comparison, an ordinary network ends in a {format_term('softmax')}, so it"
            " always names one label.\n\nCalibration and test images are split at random, as the guarantee"
            " requires. The paper's split tests on the official test set instead.",
            "model",
        ),
        _format_section(
            "Can I try other images?",
            "Yes. Browse the handwritten digits of MNIST and the clothes of Fashion-MNIST, or change the noise. The"
            " examples on this page were picked to illustrate a point; most digits are much easier.\n\nYou can also"
            f" train a model on [your own photos]({build_url('photos')}).",
            "browser",
        ),
    ]
    closing = format_paragraphs(
        f"New to all this? Take the [five-minute tour]({build_url('tour')}). Have a model already? Try it on"
        f" [your own data]({build_url('your-data')})."
    )
    return Html(f'<div data-slot="summary"></div>{"".join(sections)}<div class="closing">{closing}</div>')


def _format_section(question: str, markdown: str, *slots: str) -> str:
    figures = "".join(f'<div data-slot="{slot}"></div>' for slot in slots)
    return (
        f'<section class="question"><div class="words"><h2>{question}</h2>{format_paragraphs(markdown)}</div>'
        f'<div class="stack">{figures}</div></section>'
    )
