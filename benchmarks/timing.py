"""Timing and printing, shared by the benchmarks."""

import statistics
import time
from itertools import chain


def measure_median_seconds(function, repeats=5):
    """Return the median wall-clock time of ``function()``, after one warm-up call."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_table(header, rows):
    """Print a Markdown table."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)
    print()
