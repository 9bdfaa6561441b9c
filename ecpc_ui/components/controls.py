"""Panel controls. Values are transmitted in their URL query form and validated by ``parse`` on every request."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, overload

import numpy as np

DIGIT_MODELS = {
    "mnist": "Evidential (default)",
    "mnist-paper": "Evidential (the paper's)",
    "mnist-softmax": "Ordinary softmax",
    "mnist-logistic": "Logistic regression",
}
IMAGE_MODELS = {
    **{name: f"Digits: {title[0].lower()}{title[1:]}" for name, title in DIGIT_MODELS.items()},
    "fashion": "Clothes: evidential",
}
MIN_ALPHA, MAX_ALPHA = 0.0001, 0.5

type Condition = tuple[str, Collection[str]]


@dataclass(frozen=True)
class Control[T]:
    """Base class of controls whose parsed value has type ``T``.

    Declare a control as an attribute of a ``State`` subclass. The class attribute is the control, and the instance
    attribute is its value, which initially comes from the URL parameter ``key``, or else from ``default``.

    Attributes:
        key: Set to the attribute's name by ``State``. Pass it only for a field of a ``Form``.
        when: ``(key, values)``; the control is visible only while control ``key`` has one of ``values``.
        persist: Restore the session's value on returning from another page, unless the URL specifies one.
        private: Persist the value and never write it to the URL.
        private_when_hidden: Omit the value from the URL while ``when`` is false.
    """

    label: str
    default: Any
    _: KW_ONLY
    key: str = ""
    help: str = ""
    when: Condition | None = None
    persist: bool = False
    private: bool = False
    private_when_hidden: bool = False

    def __set_name__(self, owner: type, name: str) -> None:
        object.__setattr__(self, "key", name)

    @overload
    def __get__(self, state: None, owner: type) -> Self: ...
    @overload
    def __get__(self, state: object, owner: type) -> T: ...
    def __get__(self, state: object, owner: type) -> Self | T:
        # A value in the instance's __dict__ takes precedence, so this only supplies the default.
        return self if state is None else self.parse(self.format(self.default))

    def parse(self, text: str) -> T:
        """Parse ``text``, raising ValueError if it is invalid."""
        raise NotImplementedError

    def format(self, value: Any) -> str:
        return str(value)

    def get_extremes(self) -> list[Any]:
        """Return the boundary values, which the page tests render."""
        return [self.default]

    def serialize(self) -> dict[str, Any]:
        """Return the JSON payload that the browser renders."""
        when = self.when and [self.when[0], list(self.when[1])]
        fields = {"key": self.key, "label": self.label, "default": self.format(self.default)}
        storage = {
            "keep": self.persist or self.private,
            "private": self.private,
            "privateWhenHidden": self.private_when_hidden,
        }
        return fields | storage | {"kind": type(self).__name__, "help": self.help, "when": when}


@dataclass(frozen=True)
class Slider[T: float](Control[T]):
    """A numeric slider with a text field. The value is an int if ``low``, ``high`` and ``step`` all are.

    With ``odds``, the value is also displayed as a frequency, such as "1 in 100".
    """

    low: T
    high: T
    step: T | int = 1
    _: KW_ONLY
    log: bool = False
    unit: str = ""
    odds: bool = False

    @property
    def is_integer(self) -> bool:
        return all(isinstance(number, int) for number in (self.low, self.high, self.step))

    def parse(self, text: str) -> Any:
        value = float(text)
        if not self.low <= value <= self.high or (self.is_integer and not value.is_integer()):
            raise ValueError(f"{self.key} must be in [{self.low}, {self.high}] with step {self.step}; got {text!r}.")
        return int(value) if self.is_integer else value

    def format(self, value: float) -> str:
        return f"{value:.10g}"

    def get_extremes(self) -> list[float]:
        return [self.low, self.high]

    def serialize(self) -> dict[str, Any]:
        limits = {"low": self.low, "high": self.high, "step": self.step, "whole": self.is_integer}
        appearance = {"unit": self.unit, "odds": self.odds, "stops": self._compute_log_stops() if self.log else None}
        return super().serialize() | limits | appearance

    def _compute_log_stops(self) -> list[float]:
        """Return log-spaced slider positions, snapped so that they include round values such as 0.05."""
        start = self.low or self.step  # if low is 0, the log scale starts at step
        stops = np.geomspace(start, self.high, 150)
        for exponent in range(math.floor(math.log10(start)), math.ceil(math.log10(self.high))):
            for round_value in np.arange(1, 10) * 10.0**exponent:
                if start < round_value < self.high:
                    stops[np.abs(np.log(stops / round_value)).argmin()] = round_value
        rounded = {round(float(f"{stop:.2g}"), 0 if self.is_integer else 12) for stop in stops}
        return [self.low, *sorted(stop for stop in rounded if self.low < stop < self.high), self.high]


@dataclass(frozen=True)
class Number[T: float](Slider[T]):
    """A numeric text field without a slider."""


@dataclass(frozen=True)
class Play[T: float](Slider[T]):
    """A slider with a Play button. It advances one step per painted frame, at most ``max_fps`` times a second."""

    _: KW_ONLY
    max_fps: float = 15

    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {"perSecond": self.max_fps}


@dataclass(frozen=True)
class Text(Control[str]):
    """A single-line text field. ``suggestions`` provide autocompletion and do not restrict the value."""

    _: KW_ONLY
    placeholder: str = ""
    suggestions: Sequence[str] = ()
    max_length: int = 200

    def parse(self, text: str) -> str:
        if len(text) > max(self.max_length, len(self.default)):
            raise ValueError(f"{self.key} must have at most {self.max_length} characters; got {len(text)}.")
        return text

    def serialize(self) -> dict[str, Any]:
        hints = {"placeholder": self.placeholder, "suggestions": list(self.suggestions)}
        return super().serialize() | hints | {"longest": self.max_length}


@dataclass(frozen=True)
class Choice(Control[str]):
    """A selection from ``options``, which maps values to labels. Rendered as buttons if few and short, else a menu."""

    options: Mapping[str, str]

    def parse(self, text: str) -> str:
        if text not in self.options:
            raise ValueError(f"{self.key} must be one of {list(self.options)}; got {text!r}.")
        return text

    def get_extremes(self) -> list[str]:
        return list(self.options)

    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {"options": list(self.options.items())}


@dataclass(frozen=True)
class Steps(Choice):
    """An ordered choice, navigated with buttons or the arrow keys."""


@dataclass(frozen=True)
class Toggle(Control[bool]):
    def parse(self, text: str) -> bool:
        return bool(("0", "1").index(text))

    def format(self, value: bool) -> str:
        return str(int(value))

    def get_extremes(self) -> list[bool]:
        return [False, True]


@dataclass(frozen=True)
class Seed(Control[int]):
    """A button that increments the random seed, so that a sample is stable and reproducible from the URL."""

    label: str = "New sample"
    default: int = 0

    def parse(self, text: str) -> int:
        if not 0 <= int(text) < 2**31:
            raise ValueError(f"{self.key} must be in [0, 2**31); got {text!r}.")
        return int(text)

    def get_extremes(self) -> list[int]:
        return [1, 2**31 - 1]


@dataclass(frozen=True)
class Points(Control[np.ndarray]):
    """Rows of (x, y, class index), appended by clicking a chart with ``click=AddPoint(...)``. Has undo and clear."""

    max_points: int = 200
    class_count: int = 3

    def parse(self, text: str) -> np.ndarray:
        rows = [[float(number) for number in row.split("_")] for row in text.split("~") if text]
        points = np.array(rows).reshape(len(rows), 3)
        is_valid = (np.abs(points) < 1e6).all() and set(points[:, 2]) <= {*range(self.class_count)}
        if len(points) > self.max_points or not is_valid:
            raise ValueError(f"{self.key} must be at most {self.max_points} valid (x, y, class) rows; got {text!r}.")
        return points

    def format(self, value: Sequence[Sequence[float]]) -> str:
        return "~".join("_".join(f"{number:.3g}" for number in row) for row in value)

    def get_extremes(self) -> list[list[tuple[float, float, int]]]:
        first, last = (0.5, 0.5, 0), (0.5, 0.5, self.class_count - 1)
        return [[], [first], [first] * self.max_points, [first, last] * 3]

    def serialize(self) -> dict[str, Any]:
        return super().serialize() | {"most": self.max_points}


def make_alpha_slider(default: float = 0.1, **options: Any) -> Slider[float]:
    """Return the error rate slider. A URL can specify any value in its range, so the page must handle all of them."""
    return Slider("Error rate α", default, MIN_ALPHA, MAX_ALPHA, log=True, odds=True, **options)
