"""The model type for photos. Only prediction needs the backbone; loading and assessment do not."""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from ecpc_core.conformal.calibration import ClassCalibration
from ecpc_core.formatting import quote_value
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import FileReader, ModelType, OodInput
from ecpc_core.models.spec import ModelSpec
from ecpc_core.models.splitting import STRATIFIED_ALPHA
from ecpc_core.photos import backbone
from ecpc_core.photos.feature_extraction import BATCH_SIZE
from ecpc_core.photos.ood_samples import SAMPLES
from ecpc_core.photos.preprocessing import prepare_photo

if TYPE_CHECKING:
    from torch import nn


class PhotoInputs(msgspec.Struct):
    """The manifest's ``inputs`` section."""

    backbone: str
    backbone_sha256: str


def get_backbone_sha256(spec: ModelSpec) -> str:
    """Return the checksum of the weights that the model was trained on; raise ``ValueError`` for another backbone."""
    inputs = msgspec.convert(spec.inputs, PhotoInputs)
    if inputs.backbone != backbone.NAME:
        raise ValueError(f"inputs.backbone must be {backbone.NAME!r}; got {inputs.backbone!r}.")
    return inputs.backbone_sha256


def format_min_alpha(predictor: Predictor) -> str:
    """Describe the smallest α at which the calibration set is large enough to exclude a label."""
    calibration = predictor.calibration
    if isinstance(calibration, ClassCalibration):
        min_count = int(calibration.sizes.min())
        subject = f"{quote_value(predictor.classes[calibration.sizes.argmin()])}, the rarest class, has"
    else:
        min_count, subject = calibration.unit_count, "there are" if calibration.unit_count > 1 else "there is"
    noun = "" if predictor.calibration_set.units is None else " group" + "s" * (min_count != 1)
    scale = 10 ** (len(str(min_count)) + 1)  # round up to two significant digits
    return f"{math.ceil(scale / (min_count + 1)) / scale:g} or more, as {subject} {min_count:,}{noun} for calibration"


def _make_encoder(spec: ModelSpec) -> Callable[[Any], np.ndarray]:
    def encode(photos: Any) -> np.ndarray:
        is_single = isinstance(photos, str | bytes) or not isinstance(photos, Iterable)
        is_single |= isinstance(photos, np.ndarray) and photos.shape[2:] in ((3,), (4,))
        prepared = map(prepare_photo, [photos] if is_single else photos)
        batches = [np.empty((0, sum(backbone.FEATURE_WIDTHS)), np.float32)]
        while batch := list(islice(prepared, BATCH_SIZE)):
            batches.append(backbone.load_backbone(get_backbone_sha256(spec)).extract_features(np.stack(batch)))
        return np.concatenate(batches)

    return encode


def _build_network(spec: ModelSpec) -> nn.Module:
    from ecpc_core.embeddings.head import EmbeddingHead

    return EmbeddingHead(backbone.FEATURE_WIDTHS, len(spec.classes), **spec.network_options)


def _describe(predictor: Predictor) -> dict[str, str]:
    spec, split = predictor.spec, predictor.spec.split_info
    excluded = {"copies and near-copies": split.copies, "other files": split.skipped}
    return {
        "Data": f"{spec.name}: {split.example_count:,} photos in {len(spec.classes)} classes",
        "Credit": spec.provenance.credit,
        "Left out": "; ".join(f"{reason}: {count:,}" for reason, count in excluded.items() if count),
        "Training examples": f"{split.train:,}, {_format_training_origin(spec)}",
        "Model": f"An evidential head on a frozen {backbone.TITLE} (checksum {get_backbone_sha256(spec)[:12]})",
        "α that these photos support": format_min_alpha(predictor),
    }


def _format_training_origin(spec: ModelSpec) -> str:
    if spec.split_info.held_out:
        return "the training photos that came with the data"
    return (
        "the earliest of each class" if spec.split_info.method == "time" else f"drawn at random with seed {spec.seed}"
    )


def _get_ood_logits(predictor: Predictor) -> np.ndarray:
    assert predictor.network
    return predictor.network.get_buffer("foreign_logits").numpy()


def _validate(predictor: Predictor) -> None:
    from ecpc_core.evidential.inference import compute_logits

    assert predictor.network
    logits = compute_logits(predictor.network, np.ones((1, sum(backbone.FEATURE_WIDTHS)), np.float32))
    if predictor.from_logits(logits).opinion is None or len(_get_ood_logits(predictor)) < len(SAMPLES):
        raise ValueError(f"A photo model needs an evidential head and at least {len(SAMPLES)} rows of foreign_logits.")


PHOTOS_MODEL_TYPE: ModelType[Predictor] = ModelType(
    input_description="photos",
    default_alpha=STRATIFIED_ALPHA,
    build_encoder=_make_encoder,
    build_network=_build_network,
    describe_model=_describe,
    ood_input=OodInput("scikit-image's sample images, such as a cat and a rocket", _get_ood_logits),
    reader=FileReader.for_images(prepare_photo),
    validate_model=_validate,
)
