"""A process-wide cache of the pretrained models."""

import threading
from functools import lru_cache

from ecpc_core.models.checkpoints import load_predictor
from ecpc_core.models.predictor import Predictor

# lru_cache alone would let concurrent sessions each load the same model.
_load_lock = threading.Lock()
_load_cached = lru_cache(maxsize=8)(load_predictor)


def load_pretrained(name: str) -> Predictor:
    with _load_lock:
        return _load_cached(name)
