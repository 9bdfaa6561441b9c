"""Sweeps over increasing distribution shift: live predictions for one image, and stored profiles for the test set."""

import base64
import lzma
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ecpc_core.digits.shifts import Shift
from ecpc_core.digits.splits import pictures_of
from ecpc_core.experiments.results import load_result
from ecpc_core.metrics import SetProfile
from ecpc_core.models.pretrained import load_pretrained

if TYPE_CHECKING:
    from ecpc_core.experiments.registry import RunContext
    from ecpc_core.models.predictor import Prediction


@dataclass(frozen=True)
class Sweep:
    amounts: tuple[float, ...]
    shift: Callable[[float], Shift]


SWEEPS = {
    "rotation": Sweep(tuple(range(0, 361, 15)), lambda degrees: Shift(rotation=degrees)),
    "noise": Sweep(tuple(step / 5 for step in range(13)), lambda std: Shift(noise=std)),
}


@lru_cache(maxsize=128)
def predict_sweep(sweep: str, model: str, image_index: int) -> tuple[np.ndarray, Prediction]:
    """Return the held-out image ``image_index`` at each amount of ``sweep``, and the model's predictions."""
    original, definition = pictures_of(load_pretrained(model)).held_out[[image_index]].images, SWEEPS[sweep]
    images = np.concatenate([definition.shift(amount).apply(original) for amount in definition.amounts])
    return images, load_pretrained(model).predict(images)


@lru_cache(maxsize=4)  # 6 MB each
def load_sweep_profiles(sweep: str, model: str) -> list[SetProfile]:
    """Load the profile of the 10,000 test images at each amount of ``sweep``, as stored by ``ecpc reproduce``."""
    stored = load_result(f"stress-{model}")[sweep]
    counts = np.frombuffer(lzma.decompress(base64.b64decode(stored["counts"])), "<u4").reshape(stored["shape"])
    return [SetProfile(histograms) for histograms in counts]


def get_settings(_function: str) -> dict[str, Any]:
    """Return the settings that the stored results depend on besides their checkpoint."""
    return {name: [asdict(sweep.shift(amount)) for amount in sweep.amounts] for name, sweep in SWEEPS.items()}


def run_sweeps(context: RunContext) -> dict[str, Any]:
    """Run one model on the whole test set at every amount of every sweep."""
    predictor = load_pretrained(context.checkpoint)
    dataset = pictures_of(predictor).test
    total, done, result = sum(len(sweep.amounts) for sweep in SWEEPS.values()), 0, {}
    for name, sweep in SWEEPS.items():
        profiles = []
        for amount in sweep.amounts:
            p_values = predictor.predict(sweep.shift(amount).apply(dataset.images)).p_values
            profiles.append(SetProfile.from_p_values(p_values, dataset.labels, len(predictor.calibration)).counts)
            done += 1
            context.progress(name, done / total)
        counts = np.array(profiles, "<u4")
        result[name] = {"shape": counts.shape, "counts": base64.b64encode(lzma.compress(counts.tobytes())).decode()}
    return result
