"""Live inference on one text. Test texts and stored examples need no encoder."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np

from ecpc_core.errors import InputError
from ecpc_core.texts import example
from ecpc_core.texts.encoder import EncoderSpec, load_encoder
from ecpc_core.texts.model_type import TEXTS_MODEL_TYPE, format_length_limit, get_encoder_spec
from ecpc_ui.components.actions import Button, ButtonRow
from ecpc_ui.components.blocks import Blocks, Html, render_caption, render_note
from ecpc_ui.components.controls import Text, make_alpha_slider
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.palette import MULTIPLE
from ecpc_ui.components.prediction_view import PredictionView
from ecpc_ui.components.serialization import BlockPayload
from ecpc_ui.components.set_summary import render_guarantee_note
from ecpc_ui.components.tabs import render_control_button
from ecpc_ui.views.own_data.row_tables import RowState
from ecpc_ui.views.texts.session import MAX_TYPED_LENGTH, TextResult

VISIBLE_LABEL_COUNT = 6
WARM_UP_DELAY_SECONDS = 0.5
TEST_TEXT_NOTE = (
    "Averaged over many test texts like this one, the set misses the true label at most α of the time. That is not "
    "the chance that this particular answer is wrong."
)
TYPED_TEXT_NOTE = (
    "this text is like the model's own texts: complete, on the same topics, and from the same kind of writer. "
    "Otherwise the set is only a best guess."
)


class TextState(RowState):
    """``text`` is typed for the example, and ``own_text`` for the user's model. Neither is ever put in a URL."""

    alpha = make_alpha_slider(TEXTS_MODEL_TYPE.default_alpha)
    text = Text("Text", example.AMBIGUOUS_TEXT, max_length=MAX_TYPED_LENGTH, private=True)
    own_text = Text("Text", "", max_length=MAX_TYPED_LENGTH, private=True)


class TextFieldPayload(BlockPayload):
    kind: Literal["text-field"]
    key: str
    label: str
    maxLength: int


@dataclass(frozen=True)
class TextField:
    """A text area that sets the control ``key`` on every keystroke. texts.js renders it."""

    key: str
    label: str

    def serialize(self) -> TextFieldPayload:
        return {"kind": "text-field", "key": self.key, "label": self.label, "maxLength": MAX_TYPED_LENGTH}


def render_inference(result: TextResult, field: TextField, text: str, suggestions: dict[str, str]) -> Blocks:
    """Render the field, a button for each of the ``suggestions``, which map labels to texts, and the answer."""
    encoder = get_encoder_spec(result.predictor.spec)
    encoder_notice = _render_encoder_notice(encoder)
    buttons = (
        render_control_button(
            label, {field.key: value[:MAX_TYPED_LENGTH]}, f' aria-pressed="{str(value == text).lower()}"'
        )
        for label, value in suggestions.items()
    )
    pills = Html(f'<div class="pills text-suggestions">{"".join(buttons)}</div>') if suggestions else None
    return [field, pills, *encoder_notice, *_render_answer(result, text, None if encoder_notice else encoder)]


def _render_answer(result: TextResult, text: str, encoder: EncoderSpec | None) -> Blocks:
    predictor, index, length_note = result.predictor, result.test_indices.get(text), None
    if index is not None:
        logits = predictor.test_set.logits[[index]]
    elif text in result.notes.stored_logits:
        logits = np.array([result.notes.stored_logits[text]])
    elif encoder is None:
        return [render_note("The answer for a new text will appear here once the encoder is available.")]
    else:
        logits = predictor.logits([text])
    if encoder and len(text) > encoder.max_tokens // 3 and load_encoder(encoder).tokenize(text)[1]:
        length_note = render_note(f"This text is cut: the model reads only {format_length_limit(encoder)}.", MULTIPLE)
    prediction = predictor.from_logits(logits)
    view = PredictionView(
        prediction,
        true_label=None if index is None else int(predictor.test_set.labels[index]),
        baseline=result.uncertainty_baseline,
        format_label="“{}”".format,
        format_name=result.format_name,
        max_bars=VISIBLE_LABEL_COUNT,
    )
    if not predictor.spec.split_info.is_guaranteed:
        guarantee = render_guarantee_note("void", "Given how these texts were split, coverage is only measured.")
    elif index is None:
        guarantee = render_guarantee_note("conditional", TYPED_TEXT_NOTE)
    else:
        guarantee = render_guarantee_note("applies", TEST_TEXT_NOTE)
    return [length_note, view, guarantee]


def _render_encoder_notice(encoder: EncoderSpec) -> Blocks:
    """Return the blocks that say why new texts cannot be read, or none if the encoder is available."""
    try:
        if not encoder.has_local_files():
            download = Button("Download the encoder", partial(load_encoder, encoder), primary=True)
            return [ButtonRow([download, render_caption(encoder.download_notice)])]
        encoder.fetch_files()
    except InputError as error:
        return [render_note(escape_markdown(error))]
    _schedule_warm_up(encoder)
    return []


@cache
def _schedule_warm_up(encoder: EncoderSpec) -> None:
    """Load the encoder after the first paint, so that the first keystroke does not wait for it."""

    def warm_up_encoder() -> None:
        with suppress(InputError):
            load_encoder(encoder).embed([example.UNRELATED_TEXT])

    threading.Timer(WARM_UP_DELAY_SECONDS, warm_up_encoder).start()
