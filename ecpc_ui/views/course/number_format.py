"""Number formatting that keeps displayed formulas and comparisons true after rounding."""

from collections.abc import Iterable

MAX_DECIMALS = 12


def format_signed(value: float, decimals: int = 2) -> str:
    """Format a number with a typographic minus sign, and infinity as ∞.

    >>> format_signed(-1.234), format_signed(float("inf"))
    ('−1.23', '∞')
    """
    return f"{value:z.{decimals}f}".replace("inf", "∞").replace("-", "−")


def choose_decimals(limit: float, values: Iterable[float], min_decimals: int = 2) -> int:
    """Return the number of decimals at which every value unequal to ``limit`` is also formatted differently.

    >>> choose_decimals(0.6004, [0.6, 0.1]), choose_decimals(0.6, [0.6, 0.1])
    (4, 2)
    """
    others = [value for value in values if value != limit]
    candidates = (
        decimals
        for decimals in range(min_decimals, MAX_DECIMALS)
        if all(format_signed(value, decimals) != format_signed(limit, decimals) for value in others)
    )
    return next(candidates, MAX_DECIMALS)
