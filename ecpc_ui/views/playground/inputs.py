"""The playground's controls, and the model input that their values specify."""

import base64
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecpc_core.digits.datasets import FASHION, HELD_OUT_SIZE, IMAGE_SIZE, MNIST, Dataset
from ecpc_core.digits.preprocessing.normalization import rasterize_strokes
from ecpc_core.digits.shifts import PAPER_NOISE, Shift
from ecpc_core.digits.splits import PAPER_SPLIT, RANDOM_SPLIT, load_pretrained_on_split, pictures_of
from ecpc_core.io.images import MAX_FILE_BYTES
from ecpc_ui.components.controls import IMAGE_MODELS, Choice, Control, Seed, Slider, Toggle, make_alpha_slider
from ecpc_ui.components.panel import State
from ecpc_ui.components.set_summary import add_article

TOO_LARGE = f"That file is larger than {MAX_FILE_BYTES >> 20} MB. Crop or shrink the image first."
# About 15 canvas widths of strokes, which keeps the URL within the length limits of servers and proxies.
MAX_POINTS = 2000
IN_CALIBRATION_SET = "was used to calibrate the model"


def _encode_base64(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


def _decode_base64(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)


@dataclass(frozen=True)
class Drawing(Control[list[np.ndarray]]):
    """Strokes, each encoded as base64 of its (x, y) byte pairs, and separated by dots."""

    def parse(self, text: str) -> list[np.ndarray]:
        strokes = [np.frombuffer(_decode_base64(part), np.uint8).reshape(-1, 2) for part in text.split(".") if text]
        if not all(map(len, strokes)) or sum(map(len, strokes)) > MAX_POINTS:
            raise ValueError(f"{self.key} must have no empty stroke and at most {MAX_POINTS} points.")
        return [stroke.astype(float) for stroke in strokes]

    def format(self, value: Any) -> str:
        return ".".join(_encode_base64(np.asarray(stroke, np.uint8).tobytes()) for stroke in value)

    def get_extremes(self) -> list[Any]:
        return [[], [[(0, 0)]], [[(0, 0), (255, 255)] * (MAX_POINTS // 2)], [[(0, 0)], [(255, 255)]]]

    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {"most": MAX_POINTS}


@dataclass(frozen=True)
class UploadedImage(Control[np.ndarray | None]):
    """A preprocessed upload: 28x28 bytes, zlib-compressed and base64-encoded."""

    def parse(self, text: str) -> np.ndarray | None:
        if not text:
            return None
        try:
            content = zlib.decompressobj().decompress(_decode_base64(text), IMAGE_SIZE * IMAGE_SIZE + 1)
        except zlib.error as error:
            raise ValueError(f"{self.key} is not zlib-compressed data.") from error
        return np.frombuffer(content, np.uint8).reshape(IMAGE_SIZE, IMAGE_SIZE).astype(np.float32) / 255

    def format(self, value: np.ndarray | None) -> str:
        return "" if value is None else _encode_base64(zlib.compress(np.round(value * 255).astype(np.uint8).tobytes()))

    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {"kind": "Picture", "largest": MAX_FILE_BYTES, "tooLarge": TOO_LARGE}


@dataclass(frozen=True)
class Source(Choice):
    """A choice whose default is also written to the URL, because a URL without it opens an example."""

    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {"kind": "Choice", "alwaysInUrl": True}


@dataclass(frozen=True)
class DatasetTab:
    """A tab that browses a dataset. ``key`` is the control for the image index, and ``model`` is trained on it."""

    source: str
    key: str
    model: str
    data: Dataset
    noun: str
    singular: str

    def get_control_values(self, index: int) -> dict[str, str]:
        """Return the control values that select the image at ``index``, with no shift."""
        return {"source": self.source, self.key: str(index), "rotation": "0", "noise": "0", "noise_mean": "0"}


def _create_tab_options(tab: str) -> dict[str, Any]:
    """Show a control on ``tab`` only, and omit it from the URL otherwise: a drawing's URL must not leak an upload."""
    return {"when": ("source", {tab}), "private_when_hidden": True}


DIGIT_TAB = DatasetTab("mnist", "digit", "mnist", MNIST, "digit", "a digit")
CLOTHES_TAB = DatasetTab("fashion", "item", "fashion", FASHION, "clothes", "clothing")
DATASET_TABS = {tab.source: tab for tab in (DIGIT_TAB, CLOTHES_TAB)}


class PlaygroundState(State):
    source = Source("Input", "draw", {"draw": "Draw", "mnist": "Digits", "fashion": "Clothes", "upload": "Upload"})
    drawing = Drawing("Drawing", [], persist=True, **_create_tab_options("draw"))
    digit = Slider("Image number in MNIST", 0, 0, HELD_OUT_SIZE - 1, **_create_tab_options("mnist"))
    item = Slider("Image number in Fashion-MNIST", 0, 0, HELD_OUT_SIZE - 1, **_create_tab_options("fashion"))
    # One upload, preprocessed for each type of model, so that the model can be changed without the file.
    picture = UploadedImage("Uploaded image", None, **_create_tab_options("upload"))
    clothes_picture = UploadedImage("Uploaded image of clothing", None, **_create_tab_options("upload"))
    rotation = Slider("Rotation", 0, 0, 360, unit="°")
    noise = Slider("Noise", 0.0, 0.0, PAPER_NOISE[1], 0.1, log=True)
    noise_mean = Slider("Mean of the noise", 0.0, 0.0, PAPER_NOISE[0], 0.02, log=True)
    seed = Seed("New noise")
    alpha = make_alpha_slider(
        0.01,
        help="The fraction of sets that may miss the true label. Drag it: a smaller α is safer, but gives larger sets."
        " The colors on the slider show where this image gets several labels, one label or none.",
    )
    model = Choice("Model", "mnist", IMAGE_MODELS)
    split = Choice("Calibration and test split", RANDOM_SPLIT, {RANDOM_SPLIT: "Random", PAPER_SPLIT: "The paper's"})
    numbers = Toggle("All the numbers", False)
    # Set by the browser while "How does it work?" is in the viewport. Other frames omit that section's blocks.
    explanation_visible = Toggle("Explanation visible", False, private=True)


def get_model_tab(model: str) -> DatasetTab:
    return CLOTHES_TAB if model == CLOTHES_TAB.model else DIGIT_TAB


@dataclass(frozen=True)
class ModelInput:
    """The image passed to the model.

    Attributes:
        image: (28, 28) pixels.
        no_guarantee_reason: Why coverage is not guaranteed; None only for an unshifted image of the model's test split.
        true_label: The true class index, the name of an out-of-distribution object, or None if unknown.
    """

    image: np.ndarray
    no_guarantee_reason: str | None
    true_label: int | str | None = None


def resolve_input(state: PlaygroundState) -> ModelInput | None:
    """Return the selected input with its shift applied, or None if nothing has been drawn or uploaded."""
    if (original := _load_unshifted_input(state)) is None:
        return None
    image = Shift(state.rotation, state.noise, state.noise_mean, state.seed).apply(original.image[None])[0]
    shift = "is rotated" if state.rotation % 360 else "has added noise" if state.noise or state.noise_mean else None
    return ModelInput(image, original.no_guarantee_reason or shift, original.true_label)


def _load_unshifted_input(state: PlaygroundState) -> ModelInput | None:
    if state.source == "upload":
        images = [image for image in (state.picture, state.clothes_picture) if image is not None]
        index = -1 if get_model_tab(state.model) is CLOTHES_TAB else 0
        return ModelInput(images[index], "is your own upload") if images else None
    if state.source == "draw":
        return ModelInput(rasterize_strokes(state.drawing), "is your own drawing") if state.drawing else None
    tab = DATASET_TABS[state.source]
    index = getattr(state, tab.key)
    example = tab.data.held_out[[index]]
    image, label = example.images[0], int(example.labels[0])
    if tab is not (model_tab := get_model_tab(state.model)):
        return ModelInput(image, f"is not {model_tab.singular}", add_article(tab.data.classes[label]))
    if index not in pictures_of(load_pretrained_on_split(state.model, state.split)).test_numbers:
        return ModelInput(image, IN_CALIBRATION_SET, label)
    return ModelInput(image, "is from the paper's non-random split" if state.split == PAPER_SPLIT else None, label)
