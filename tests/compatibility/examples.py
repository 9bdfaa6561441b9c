"""Storage, execution and comparison of the released examples and notebooks."""

import contextlib
import io
import math
import re
from pathlib import Path

RELEASED = Path(__file__).parent / "released"
OUTPUT_MARKER = "\n# ---- output ----\n"
# Stands for a number that differs between runs, because the example draws it without a seed.
ANY_NUMBER = "<number>"
NUMBER = re.compile(rf"({ANY_NUMBER}|-?\d+\.?\d*(?:e[-+]?\d+)?)")


def run_example(code):
    """Execute ``code`` in a fresh namespace, and return what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, {})
    return output.getvalue()


def read_example(path):
    """Return the code and the recorded output of one file of ``released/``."""
    code, output = path.read_text(encoding="utf-8").split(OUTPUT_MARKER)
    return code, output


def split_numbers(output):
    """Return the text between the numbers, without NumPy's padding, and the numbers."""
    parts = NUMBER.split(output)
    return ["".join(text.split()) for text in parts[::2]], parts[1::2]


def is_same_number(expected, actual):
    """Compare two printed numbers, allowing for float32 rounding on another processor."""
    if expected == ANY_NUMBER:
        return True
    decimals = re.fullmatch(r"-?\d+\.(\d{2,})", expected)
    last_digit = 1.01 * 10 ** -len(decimals[1]) if decimals else 0
    return math.isclose(float(expected), float(actual), rel_tol=1e-3, abs_tol=max(last_digit, 1e-9))
