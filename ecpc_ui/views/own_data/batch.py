"""Batches of new cases for a user's model: table rows or images."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from ecpc_core.assessment import Measurement, measure_prediction
from ecpc_core.errors import InputError, Scale
from ecpc_core.models.drift import Drift, check_drift
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.registry import FileReader, TableReader
from ecpc_core.tables.formats.labels import UNLABELLED, encode_labels
from ecpc_core.tables.inference import RowAnswers, RowSets
from ecpc_ui.server.images import reserve_decoding_memory

MAX_IMAGES = 5_000


@dataclass(eq=False)
class PendingBatch:
    """An uploaded table whose outputs do not have the calibration's scale, with the ``scales`` that they may have."""

    name: str
    content: bytes
    message: str
    scales: list[Scale]
    options: dict[str, Any]  # the encoding or sheet that the user chose


@dataclass(eq=False)
class TableBatch:
    name: str
    content: bytes
    sets: RowAnswers
    options: dict[str, Any]

    @classmethod
    def from_upload(
        cls, predictor: Predictor, name: str, content: bytes, scale: Scale | None = None, **options: Any
    ) -> TableBatch:
        reader = predictor.model_type.reader
        assert isinstance(reader, TableReader)
        sets = reader.predict_table(predictor, content, None, **options, **{"scale": scale} if scale else {})
        return cls(name, content, sets, options)

    @property
    def input_description(self) -> str:
        return self.sets.read_as

    @property
    def drift(self) -> Drift:
        return self.sets.drift

    def measure(self, alpha: float) -> Measurement | None:
        return self.sets.measure(alpha)

    def apply_predictor(self, predictor: Predictor) -> TableBatch | None:
        """Predict the same rows with ``predictor``; return None if they lack its columns."""
        with suppress(InputError):
            return self.from_upload(predictor, self.name, self.content, self.sets.scale, **self.options)
        return None


@dataclass(eq=False)
class ImageBatch:
    """The model's output for each image; images are not stored. A directory named after a class gives the label."""

    predictor: Predictor
    outputs: dict[str, np.ndarray] = field(default_factory=dict)
    input_description = "An image in a folder that is named after a class has that label"

    def compute_output(self, _name: str, content: bytes) -> np.ndarray:
        """Return the model's (1, K) logits for an image file."""
        reader = self.predictor.model_type.reader
        assert isinstance(reader, FileReader)
        with reserve_decoding_memory(content):
            image = reader.read_input(content)
        return self.predictor.logits([image])

    def add_outputs(self, outputs: dict[str, np.ndarray]) -> ImageBatch:
        """Add single files to the batch. A directory replaces it, so that no image keeps an outdated label."""
        is_directory = any("/" in name for name in outputs)
        if len(merged := outputs if is_directory else self.outputs | outputs) > MAX_IMAGES:
            raise InputError(f"A batch holds {MAX_IMAGES:,} images at most. For more, use ecpc predict.")
        return ImageBatch(self.predictor, merged)

    @property
    def name(self) -> str:
        return next(iter(self.outputs)) if len(self.outputs) == 1 else f"{len(self.outputs):,} images"

    @cached_property
    def logits(self) -> np.ndarray:
        return np.concatenate(list(self.outputs.values()))

    @cached_property
    def sets(self) -> RowSets:
        rows = pd.DataFrame({"picture": list(self.outputs)}, index=pd.RangeIndex(1, len(self.outputs) + 1))
        directories = pd.Series([PurePosixPath(name).parent.name for name in self.outputs])
        labels = encode_labels(directories, self.predictor.classes).clip(min=UNLABELLED)
        return RowSets(self.predictor.from_logits(self.logits).p_values, self.predictor.classes, rows, labels)

    @cached_property
    def drift(self) -> Drift:
        return check_drift(self.predictor, self.logits)

    def measure(self, alpha: float) -> Measurement | None:
        labels = self.sets.true_classes
        is_labelled = labels != UNLABELLED
        if not is_labelled.any():
            return None
        return measure_prediction(self.predictor.from_logits(self.logits[is_labelled]), labels[is_labelled], alpha)

    def apply_predictor(self, predictor: Predictor) -> ImageBatch:
        """Reuse the outputs with ``predictor``, which must be a recalibration of the same network."""
        return ImageBatch(predictor, self.outputs)


type Batch = TableBatch | ImageBatch
