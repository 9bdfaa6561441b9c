"""Live inference on one photo, with the shifts that the sliders set."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
from PIL import Image

from ecpc_core.errors import InputError
from ecpc_core.io.images import MAX_FILE_BYTES
from ecpc_core.photos import backbone
from ecpc_core.photos.model_type import PHOTOS_MODEL_TYPE, get_backbone_sha256
from ecpc_core.photos.ood_samples import SAMPLES, load_sample
from ecpc_core.photos.preprocessing import PHOTO_SIZE, Shift, prepare_photo
from ecpc_ui.components.actions import Button, ButtonRow, FileUpload
from ecpc_ui.components.blocks import (
    Blocks,
    Html,
    Row,
    Thumbnail,
    render_caption,
    render_gallery,
    render_note,
    to_data_url,
)
from ecpc_ui.components.controls import Number, Slider, make_alpha_slider
from ecpc_ui.components.directives import Hide
from ecpc_ui.components.markup import escape_markdown
from ecpc_ui.components.panel import State
from ecpc_ui.components.prediction_view import PredictionView
from ecpc_ui.components.serialization import BlockPayload, UploadPayload
from ecpc_ui.components.set_summary import render_guarantee_note
from ecpc_ui.views.photos.session import PhotoResult
from ecpc_ui.views.photos.training_job import encode_thumbnail
from ecpc_ui.views.photos.upload_form import IMAGE_TYPES
from ecpc_ui.views.photos.uploads import decode_photo

# The photo control holds a test row index, or a negative code for the uploaded photo or a sample.
SAMPLE_CHOICES = {-2 - row: name for row, name in enumerate(list(SAMPLES)[:3])}
UPLOADED = -1
TEST_PHOTO_COUNT = 5
WARM_UP_DELAY_SECONDS = 0.5


class PhotoState(State):
    alpha = make_alpha_slider(PHOTOS_MODEL_TYPE.default_alpha)
    blur = Slider("Blur", 0.0, 0.0, 12.0, 0.1, unit=" px")
    darken = Slider("Darken", 0, 0, 100, unit="%")
    rotation = Slider("Rotation", 0, 0, 360, unit="°")
    noise = Slider("Noise", 0.0, 0.0, 0.5, 0.005)
    photo = Number("Photo", 0, min(SAMPLE_CHOICES), 10**6)


SHIFT_KEYS = ("blur", "darken", "rotation", "noise")
# The controls that describe one model's input, with the values that another model starts from.
INPUT_DEFAULTS = {
    control.key: control.format(control.default)
    for control in PhotoState.get_controls()
    if control.key in (*SHIFT_KEYS, "photo")
}
TEST_PHOTO_NOTE = (
    "Averaged over many test photos like this one, the set misses the true label at most α of the time. That is not "
    "the chance that this particular answer is wrong."
)
UPLOADED_PHOTO_NOTE = (
    "this photo was taken like the model's own photos: the same kinds of object, camera, lighting and background. "
    "Otherwise the set is only a best guess."
)
PENDING_PHOTO_NOTE = "Your photo is ready. Download the pretrained network, and its answer will appear here."


@dataclass
class InferenceState:
    """The session's uploaded photo and last logits, cached so that changing α does not rerun the network."""

    uploaded_photo: np.ndarray | None = None
    cache_key: tuple[Any, ...] = ()
    image_url: str = ""
    logits: np.ndarray = field(default_factory=lambda: np.empty(0))

    def accept_upload(self, _name: str, content: bytes) -> None:
        self.uploaded_photo, self.cache_key = decode_photo(content), ()


class ViewfinderPayload(BlockPayload):
    kind: Literal["viewfinder"]
    picture: str
    drop: UploadPayload


@dataclass(frozen=True)
class Viewfinder:
    """The current image with its upload and camera inputs. photos.js renders it, and sends photos to ``drop``."""

    image_url: str
    drop: FileUpload

    @property
    def blocks(self) -> Blocks:
        return [self.drop]

    def serialize(self) -> ViewfinderPayload:
        drop = self.drop.serialize() | {"choose": {PhotoState.photo.key: str(UPLOADED)}}
        return {"kind": "viewfinder", "picture": self.image_url, "drop": drop}


def render_inference(result: PhotoResult, state: PhotoState) -> Blocks:
    inference, backbone_notice = state.session.get_or_create(InferenceState), _render_backbone_notice(result)
    shift = Shift() if backbone_notice else Shift(state.rotation, state.blur, state.darken / 100, state.noise)
    index, upload = state.photo, inference.uploaded_photo
    if index >= len(result.notes.test_photos) or (index == UPLOADED and upload is None):
        index = 0 if result.notes.test_photos else max(SAMPLE_CHOICES)
    answer: Blocks
    if index == UPLOADED and upload is not None and backbone_notice:
        image_url, answer = to_data_url(upload), [render_note(PENDING_PHOTO_NOTE)]
    else:
        answer = [_render_prediction(result, inference, index, shift), _render_guarantee(result, index, shift)]
        image_url = inference.image_url
    drop = FileUpload("photo", "A new photo", inference.accept_upload, max_bytes=MAX_FILE_BYTES, accept=IMAGE_TYPES)
    input_blocks: Blocks = [Viewfinder(image_url, drop), _render_choices(result), *backbone_notice]
    return [Hide(*SHIFT_KEYS) if backbone_notice else None, Row([input_blocks, answer], [1, 2.7])]


def _render_prediction(result: PhotoResult, inference: InferenceState, index: int, shift: Shift) -> PredictionView:
    # Identify the model by its stored logits, so that the cache key holds no reference to it.
    if inference.cache_key != (cache_key := (result.predictor.test_set.logits[:4].tobytes(), index, shift)):
        inference.image_url, inference.logits = _run_inference(result, index, shift, inference.uploaded_photo)
        inference.cache_key = cache_key
    true_label = int(result.assessment.labels[index]) if index >= 0 else SAMPLES.get(SAMPLE_CHOICES.get(index, ""))
    prediction = result.predictor.from_logits(inference.logits)
    return PredictionView(prediction, true_label=true_label, baseline=result.uncertainty_baseline)


def _run_inference(result: PhotoResult, index: int, shift: Shift, upload: np.ndarray | None) -> tuple[str, np.ndarray]:
    """Return the image URL and the (1, K) logits. Unshifted test photos and samples use stored logits."""
    predictor, stored_logits = result.predictor, None
    if index >= 0:
        photo, stored_logits = result.load_photo(result.notes.test_photos[index]), predictor.test_set.logits[[index]]
    elif index in SAMPLE_CHOICES:
        assert predictor.model_type.ood_input
        photo, _ = _load_sample(name := SAMPLE_CHOICES[index])
        stored_logits = predictor.model_type.ood_input.compute_logits(predictor)[[list(SAMPLES).index(name)]]
    else:
        assert upload is not None
        photo = upload
    photo = shift.apply(photo)
    return to_data_url(photo), predictor.logits([photo]) if stored_logits is None or shift.is_active else stored_logits


def _render_choices(result: PhotoResult) -> Html:
    names = result.notes.test_photos[:TEST_PHOTO_COUNT]
    thumbnails = {row: result.get_thumbnail(name) for row, name in enumerate(names)}
    thumbnails |= {index: _load_sample(name)[1] for index, name in SAMPLE_CHOICES.items()}
    tiles = [Thumbnail(image, values={PhotoState.photo.key: str(index)}) for index, image in thumbnails.items()]
    return Html(f'<div class="photo-choices">{render_gallery(tiles, "Or pick one").html}</div>')


def _render_guarantee(result: PhotoResult, index: int, shift: Shift) -> Html:
    if not result.predictor.spec.split_info.is_guaranteed:
        return render_guarantee_note("void", "Given how these photos were split, coverage is only measured.")
    if index in SAMPLE_CHOICES or shift.is_active:
        reason = "is out-of-distribution" if index in SAMPLE_CHOICES else "has been altered"
        explanation = f"It covers photos like the calibration photos, and this one {reason}."
        return render_guarantee_note("void", explanation)
    if index == UPLOADED:
        return render_guarantee_note("conditional", UPLOADED_PHOTO_NOTE)
    return render_guarantee_note("applies", TEST_PHOTO_NOTE)


def _render_backbone_notice(result: PhotoResult) -> Blocks:
    """Return the blocks that replace the sliders if the backbone is unavailable, and otherwise none."""
    try:
        if backbone.find_local_weights() is None:
            download = Button("Download the network", backbone.load_backbone, primary=True)
            return [ButtonRow([download]), render_caption(backbone.DOWNLOAD_NOTICE)]
        backbone.verify_backbone(get_backbone_sha256(result.predictor.spec))
    except InputError as error:
        return [render_note(escape_markdown(error))]
    _schedule_warm_up()
    return []


@cache
def _load_sample(name: str) -> tuple[np.ndarray, bytes]:
    photo = Image.fromarray(load_sample(name))
    return prepare_photo(photo), encode_thumbnail(photo)


@cache
def _schedule_warm_up() -> None:
    """Load the backbone after the first paint, so that the first slider change does not wait for it."""

    def warm_up_backbone() -> None:
        with suppress(InputError):
            backbone.load_backbone().extract_features(np.zeros((1, PHOTO_SIZE, PHOTO_SIZE, 3), np.uint8))

    threading.Timer(WARM_UP_DELAY_SECONDS, warm_up_backbone).start()
