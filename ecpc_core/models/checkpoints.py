"""Checkpoints: weights, held-out logits and a manifest, linked by SHA-256 digests. See docs/library.md."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from ecpc_core.conformal.significance import validate_alpha
from ecpc_core.errors import CheckpointError, InputError
from ecpc_core.locations import CHECKPOINTS
from ecpc_core.models import storage
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import get_model_type
from ecpc_core.models.spec import HeldOutSet, ModelSpec
from ecpc_core.models.storage import CALIBRATION, MANIFEST, WEIGHTS

if TYPE_CHECKING:
    from torch import nn

FORMAT_VERSION = 3
PARTS = ("calibration", "test")
# Exceptions that an untrusted manifest can cause while its model is built.
_MANIFEST_ERRORS = (ValueError, LookupError, TypeError, AttributeError, RuntimeError, OverflowError)


class HasPredictor(Protocol):
    @property
    def predictor(self) -> Predictor: ...


def list_pretrained() -> list[str]:
    return sorted(manifest.parent.name for manifest in CHECKPOINTS.glob(f"[!.]*/{MANIFEST}"))


def load_predictor(model: str | os.PathLike[str], score: str | None = None, by_class: bool | None = None) -> Predictor:
    """Load a calibrated model.

    Args:
        model: Name of a pretrained model, or path of a checkpoint directory or zip.
        score: Recalibrate with this score instead of the stored one, such as "ecpc" or "aps".
        by_class: Whether to calibrate each class separately. None keeps the stored setting.

    Returns:
        The predictor, with its calibration.

    Raises:
        CheckpointError: The checkpoint is missing or corrupt, or its files do not match each other.
        InputError: The model does not support ``score``.
    """
    path = CHECKPOINTS / model if model in list_pretrained() else Path(model)
    if path.is_dir():
        predictor = _deserialize_predictor(storage.read_directory(storage.find_checkpoint(path)), str(model))
    elif path.is_file():
        predictor = load_predictor_zip(path.read_bytes(), str(model))
    else:
        raise CheckpointError(
            f"There is no model {str(model)!r}. Give a checkpoint's path or one of: {', '.join(list_pretrained())}."
        )
    return predictor.recalibrate(score, by_class)


def save_predictor(predictor: Predictor | HasPredictor, folder: str | os.PathLike[str]) -> None:
    """Write a checkpoint atomically.

    Args:
        predictor: The model, or an ``Assessment`` of it such as the result of ``calibrate_predictions``.
        folder: Destination directory. It is created if missing, and a checkpoint in it is replaced.

    Raises:
        CheckpointError: ``folder`` contains anything other than a checkpoint.
        InputError: ``predictor`` has another type, such as an estimator of ``ecpc_core.conformal``, or ``folder`` is
            not writable.
        OSError: A write failed. A previous checkpoint in ``folder`` is intact.
    """
    model = predictor if isinstance(predictor, Predictor) else getattr(predictor, "predictor", None)
    if not isinstance(model, Predictor):
        raise InputError(
            f"predictor must be a Predictor or an Assessment; got {type(predictor).__name__}. A checkpoint cannot hold "
            "a scikit-learn estimator: store that with joblib or skops, or pass its probabilities to "
            "calibrate_predictions and save the result."
        )
    storage.write_directory(Path(folder), _serialize_predictor(model))


def save_predictor_zip(predictor: Predictor) -> bytes:
    return storage.write_zip(_serialize_predictor(predictor))


def load_predictor_zip(content: bytes, source_name: str) -> Predictor:
    """Load a zipped checkpoint. ``source_name`` identifies it in error messages."""
    return _deserialize_predictor(storage.read_zip(content, source_name), source_name)


def _serialize_predictor(predictor: Predictor) -> dict[str, bytes]:
    state = {} if predictor.network is None else predictor.network.state_dict()
    weights = safetensors.numpy.save({key: value.contiguous().numpy() for key, value in state.items()})
    spec_values = json.loads(json.dumps(asdict(predictor.spec)))
    linked_digests = {"weights_sha256": _hash_bytes(weights), "manifest_sha256": _hash_json(spec_values)}
    arrays: dict[str, np.ndarray] = {
        key: np.frombuffer(bytes.fromhex(digest), np.uint8) for key, digest in linked_digests.items()
    }
    for part, held_out in zip(PARTS, (predictor.calibration_set, predictor.test_set), strict=True):
        arrays[f"{part}_logits"] = np.ascontiguousarray(held_out.logits)
        arrays[f"{part}_labels"] = np.ascontiguousarray(held_out.labels, dtype=np.int32)
        if held_out.units is not None:
            arrays[f"{part}_units"] = np.ascontiguousarray(held_out.units, dtype=np.int32)
    files = {WEIGHTS: weights, CALIBRATION: safetensors.numpy.save(arrays)}
    digests = {name: _hash_bytes(content) for name, content in files.items()}
    manifest = {"format_version": FORMAT_VERSION, **spec_values, "sha256": digests}
    return {MANIFEST: (json.dumps(manifest, indent=2) + "\n").encode(), **files}


def _deserialize_predictor(files: Mapping[str, bytes], source_name: str) -> Predictor:
    def make_error(name: str, reason: str) -> CheckpointError:
        return CheckpointError(f"Checkpoint {source_name}: {name} {reason}.")

    for name in (MANIFEST, WEIGHTS, CALIBRATION):
        if name not in files:
            raise make_error(name, "is missing or unreadable")

    try:
        spec_values = json.loads(files[MANIFEST])
        version = spec_values.pop("format_version")
        if version not in range(1, FORMAT_VERSION + 1):
            reason = f"has format version {version}, and this release reads up to {FORMAT_VERSION}; upgrade ECPC"
            raise make_error(MANIFEST, reason)
        digests = msgspec.convert(spec_values.pop("sha256"), dict[str, str])
        spec = msgspec.convert(spec_values, ModelSpec, strict=False)  # by_class may be stored as 0 or 1
        intact = {name: _hash_bytes(files[name]) == digests[name] for name in (WEIGHTS, CALIBRATION)}
    except CheckpointError:
        raise
    except _MANIFEST_ERRORS as error:
        raise make_error(MANIFEST, "is damaged") from error

    if not intact[WEIGHTS]:
        raise make_error(WEIGHTS, "is damaged, or is not the file that was calibrated")
    try:
        arrays = safetensors.numpy.load(files[CALIBRATION])
        if arrays["weights_sha256"].tobytes().hex() != digests[WEIGHTS]:
            raise make_error(CALIBRATION, "belongs to other weights")
        calibration_set, test_set = (
            HeldOutSet(arrays[f"{part}_logits"], arrays[f"{part}_labels"], arrays.get(f"{part}_units"))
            for part in PARTS
        )
    except (safetensors.SafetensorError, KeyError) as error:
        raise make_error(CALIBRATION, "is damaged") from error
    if not intact[CALIBRATION]:
        raise make_error(CALIBRATION, "is damaged")
    # Format 1 has no manifest digest. Test for the digest, since an edited manifest can claim any format_version.
    if "manifest_sha256" in arrays and arrays["manifest_sha256"].tobytes().hex() != _hash_json(spec_values):
        raise make_error(MANIFEST, "has been changed since the model was calibrated. Restore it, or train again")

    try:
        predictor = Predictor(spec, _load_network(spec, files[WEIGHTS]), calibration_set, test_set)
        _validate_predictor(predictor)
    except (safetensors.SafetensorError, *_MANIFEST_ERRORS) as error:
        raise make_error(MANIFEST, "does not describe the stored model") from error
    return predictor


def _load_network(spec: ModelSpec, weights: bytes) -> nn.Module | None:
    if (build_network := get_model_type(spec.type_name).build_network) is None:
        return None
    import torch
    from safetensors.torch import load

    # The meta device skips allocation and random initialization, whatever sizes the manifest specifies.
    with torch.device("meta"):
        network = build_network(spec)
    network.load_state_dict(load(weights), assign=True)
    return network.eval()


def _validate_predictor(predictor: Predictor) -> None:
    """Exercise an untrusted model, so that an inconsistency fails at load time and not on first use."""
    classes, parts = predictor.classes, (predictor.calibration_set, predictor.test_set)
    if len(set(classes)) < len(classes):
        raise ValueError(f"classes must be unique; got {classes!r}.")
    for part in parts:
        if part.logits.shape != (len(part.labels), len(classes)) or not np.isin(part.labels, range(len(classes))).all():
            raise ValueError(f"logits of shape {part.logits.shape} or their labels do not fit {len(classes)} classes.")
        if part.units is not None and (part.units.shape != part.labels.shape or part.units.dtype != np.int32):
            raise ValueError(f"units must be one int32 per label; got {part.units.dtype} of shape {part.units.shape}.")
    validate_alpha(predictor.default_alpha)
    _ = predictor.spec.split_info, predictor.spec.provenance, predictor.encoder, predictor.calibration
    predictor.model_type.describe_model(predictor)
    predictor.model_type.validate_model(predictor)


def _hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _hash_json(values: dict[str, Any]) -> str:
    """Hash canonical JSON, so that key order, indentation and line endings do not affect the digest."""
    return _hash_bytes(json.dumps(values, sort_keys=True).encode())
