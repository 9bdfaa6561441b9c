"""Memory usage estimation, and the server-wide budget for session data."""

import os
import sys
from collections import deque
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from PIL import Image

BUDGET_BYTES = int(float(os.environ.get("ECPC_MEMORY_MB", 1000)) * 1e6)
_SAMPLE_SIZE = 2000


def estimate_size(value: object) -> int:
    """Estimate the bytes reachable from ``value``, counting each object once. Long collections are sampled."""
    seen: dict[int, object] = {}

    def sum_sizes(items: Any) -> int:
        stride = len(items) // _SAMPLE_SIZE + 1
        return stride * sum(map(measure_item, items[::stride]))

    def measure_item(item: Any) -> int:
        if id(item) in seen or isinstance(item, type | ModuleType | FunctionType):
            return 0
        seen[id(item)] = item
        if isinstance(item, np.ndarray):
            buffer_size = item.nbytes if item.base is None else measure_item(item.base)
            return buffer_size + (sum_sizes(item.ravel()) if item.dtype == object else 0)
        if isinstance(item, memoryview):
            return measure_item(item.obj)
        if isinstance(item, Image.Image):
            return 4 * item.width * item.height
        if hasattr(type(item), "memory_usage"):  # pandas
            return int(np.sum(item.memory_usage(deep=True)))
        if hasattr(type(item), "nbytes"):  # torch and Arrow
            return item.nbytes
        return sys.getsizeof(item) + sum_sizes(list(_get_referents(item)))

    return measure_item(value)


def _get_referents(item: object) -> Iterable[object]:
    if isinstance(item, dict):
        return [*item.keys(), *item.values()]
    if isinstance(item, list | tuple | set | frozenset | deque):
        return item
    return getattr(item, "__dict__", {}).values()
