"""Memory usage estimation."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ecpc_ui.server.memory import estimate_size

MB = 1_000_000


def test_estimate_size_counts_shared_buffers_once():
    array, content = np.zeros(MB // 8), bytes(MB)
    frame = pd.DataFrame({"text": ["x" * 92] * 10_000, "number": 0.0}).astype({"text": "string[pyarrow]"})
    root = SimpleNamespace(views=[array[:1], array[::2]], duplicates=(content, {"again": content}), frame=frame)
    root.cycle, root.long_list = root, [bytes([index % 256]) * 967 for index in range(10_000)]
    assert estimate_size(root) == pytest.approx(13.1 * MB, rel=0.02)
