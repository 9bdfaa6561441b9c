"""The data that describes a model: its manifest, with typed views of its sections, and its held-out outputs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from ecpc_core.evidential.head import Head

IMBALANCE_RATIO = 3  # largest class count over smallest

type Guarantee = Literal["guaranteed", "measured", "not claimed"]


class Split(msgspec.Struct, frozen=True):
    """The shared keys of a manifest's ``split`` section. The integers count examples."""

    train: int = 0
    calibration: int = 0
    test: int = 0
    unlabelled: int = 0
    copies: int = 0
    skipped: int = 0
    by_label: list[int] = []
    held_out: str = ""  # how the calibration and test examples were chosen
    method: Literal["random", "units", "time"] = "random"
    basis: str = ""  # completes "Split by ...", such as "column 'patient_id'"
    column: str = ""  # of a table: the source of the units or times
    prefix: str = ""  # the key of the rule that reduces that column's values to units
    alpha: float | None = None  # the error rate for which the calibration part was sized
    unit_count: int = 0  # in all three parts
    leakage: str = ""  # a clause that says why held-out examples may not be independent of the training examples

    @property
    def guarantee(self) -> Guarantee:
        """What may be said of the coverage on new data."""
        return "not claimed" if self.leakage else "measured" if self.method == "time" else "guaranteed"

    @property
    def is_guaranteed(self) -> bool:
        return self.guarantee == "guaranteed"

    def supports_inference(self, units: np.ndarray | None) -> bool:
        """Return whether sampling ranges and significance levels hold for examples with these ``units``."""
        return self.is_guaranteed and (self.method != "units" or units is not None)

    @property
    def statement(self) -> str:
        """One sentence on how the split limits the guarantee. It is empty for independent examples."""
        if self.leakage:
            return f"Coverage is not guaranteed, and may be lower on new data than measured here: {self.leakage}."
        if self.method == "time":
            return (
                f"Split by time, using {self.basis}: the test examples are the latest, and because examples close in "
                "time are related, coverage is measured, not guaranteed."
            )
        if self.method == "units":
            return (
                f"Split by {self.basis}: each of the {self.unit_count:,} groups stays together and counts equally, so "
                "the coverage guarantee is for new groups."
            )
        return ""

    @property
    def example_count(self) -> int:
        return self.train + self.calibration + self.test


class Provenance(msgspec.Struct, frozen=True):
    """The keys of a manifest's ``recipe`` section that describe the training data."""

    source: str = ""
    credit: str = ""
    file_format: str = msgspec.field(name="form", default="")
    target: str = ""
    unused_columns: list[str] = msgspec.field(name="unused", default_factory=list)
    options: dict[str, Any] = {}  # the command-line options that reproduce the model


@dataclass(frozen=True)
class ModelSpec:
    """A model's metadata: JSON values only, stored as the checkpoint's manifest.

    A model type may add keys to the four dict sections, and reads them with ``msgspec.convert`` into a schema of its
    own. Shared code reads ``type_name``, ``split_info`` and ``provenance``, which raise ``msgspec.ValidationError`` for
    a value of the wrong type. ``by_class`` selects class-conditional calibration. ``alpha`` is the error rate that
    the model was made for, or None for its type's default.
    """

    name: str
    classes: tuple[str, ...]
    network: str
    head: Head
    seed: int
    network_options: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=lambda: {"kind": "digits"})
    recipe: dict[str, Any] = field(default_factory=dict)
    split: dict[str, Any] = field(default_factory=dict)
    by_class: bool = False
    alpha: float | None = None

    @property
    def type_name(self) -> str:
        """The key of the model type in the registry."""
        return msgspec.convert(self.inputs.get("kind"), str)

    @cached_property
    def split_info(self) -> Split:
        return msgspec.convert(self.split, Split)

    @cached_property
    def provenance(self) -> Provenance:
        return msgspec.convert(self.recipe, Provenance)


@dataclass(frozen=True)
class HeldOutSet:
    """A model's (n, K) ``logits`` on held-out examples, and their (n,) ``labels`` as column indices.

    ``units`` holds (n,) anonymous indices that are equal within a unit, or is None if the examples are independent.
    """

    logits: np.ndarray
    labels: np.ndarray
    units: np.ndarray | None = None


def is_imbalanced(counts: np.ndarray) -> bool:
    """Return whether the (K,) class counts call for class-conditional calibration.

    The rule uses counts only, so it is independent of the scores. The difference must also exceed three standard
    deviations, since small samples of balanced classes often have a large ratio.

    >>> is_imbalanced(np.array([97, 3])), is_imbalanced(np.array([60, 0, 40])), is_imbalanced(np.array([11, 3]))
    (True, False, False)
    """
    max_count, min_count = counts.max(), counts[counts > 0].min()
    return bool(max_count > IMBALANCE_RATIO * min_count and max_count - min_count > 3 * np.sqrt(max_count + min_count))
