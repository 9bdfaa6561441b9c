"""Semantic colors, based on the Okabe-Ito color-blind-safe palette. Each has one meaning on every page."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Color:
    name: str
    light: str
    dark: str
    opacity: float = 1.0

    def with_opacity(self, opacity: float) -> Color:
        return replace(self, opacity=opacity)

    def to_rgba(self, dark: bool) -> str:
        red, green, blue = bytes.fromhex((self.dark if dark else self.light)[1:])
        return f"rgba({red},{green},{blue},{self.opacity:g})"

    @property
    def css(self) -> str:
        """A theme-dependent CSS value. base.css sets one variable and unsets the other; light-dark() needs iOS 17.5."""
        return f"var(--if-light,{self.to_rgba(False)})var(--if-dark,{self.to_rgba(True)})"


SINGLE = Color("one", "#0b63c4", "#6cb6ff")  # singleton set; label in the set
MULTIPLE = Color("several", "#e69f00", "#f2bd4b")  # multi-label set
EMPTY = Color("empty", "#b04f8a", "#e79bc7")  # empty set; out-of-distribution input; alarm
ERROR = Color("wrong", "#c23b12", "#ff8560")  # error; miscovered true label
COVERED = Color("covered", "#00795f", "#3fd0ac")  # coverage; a covered true label; the guarantee
EXCLUDED = Color("excluded", "#a3a8b3", "#626c80")  # label not in the set; background data
TEXT = Color("ink", "#1b2130", "#e9ecf2")  # text; dashed lines for α, thresholds and target coverage
MUTED = Color("soft", "#596173", "#a3acbd")  # secondary text
GRID = Color("grid", "#e4e2db", "#2d3545")
SURFACE = Color("surface", "#ffffff", "#181e2a")
BACKGROUND = Color("ground", "#f7f6f2", "#0f131b")

# Categorical colors for classes, methods and models.
SERIES = (
    Color("indigo", "#43349b", "#a99cff"),
    Color("cyan", "#2fa7cf", "#7fdcf5"),
    Color("olive", "#8f8f1f", "#d5d56a"),
    Color("wine", "#7d2046", "#d9718f"),
    Color("brown", "#96633a", "#c99b72"),
    Color("slate", "#4d6470", "#9db6c2"),
)
COLORS = (SINGLE, MULTIPLE, EMPTY, ERROR, COVERED, EXCLUDED, TEXT, MUTED, GRID, SURFACE, BACKGROUND, *SERIES)


def get_size_color(size: int) -> Color:
    return (EMPTY, SINGLE, MULTIPLE)[min(size, 2)]


def format_css_variables() -> str:
    return f".ecpc {{{''.join(f'--{color.name}:{color.css};' for color in COLORS)}}}"
