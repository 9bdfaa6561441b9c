"""The argument of ``render``: control values and session data."""

from typing import Any

from ecpc_ui.components.controls import Control


class SessionData:
    """One browser tab's data, shared by all pages. It stores at most one instance per class.

    The server counts it against the memory budget, and deletes it when the session expires.
    """

    def __init__(self) -> None:
        self._objects: dict[type, Any] = {}

    def get_or_create[T](self, cls: type[T]) -> T:
        """Return the session's instance of ``cls``, constructing it without arguments on first use."""
        if cls not in self._objects:
            self._objects[cls] = cls()
        return self._objects[cls]

    def find[T](self, cls: type[T]) -> T | None:
        return self._objects.get(cls)

    def find_all[T](self, cls: type[T]) -> list[T]:
        """Return the instances of ``cls`` and of its subclasses."""
        return [value for value in self._objects.values() if isinstance(value, cls)]

    def discard(self, cls: type) -> None:
        self._objects.pop(cls, None)

    def clear(self) -> None:
        self._objects.clear()

    @property
    def is_empty(self) -> bool:
        return not self._objects


class State:
    """Base class of a page's control values. Each ``Control`` attribute of a subclass declares one control.

    mypy infers each value's type from its control, and rejects undeclared attributes. ``session`` is a slot, so
    ``vars`` returns only control values.

    >>> from ecpc_ui.components.controls import Slider
    >>> class PageState(State):
    ...     n = Slider("Sample size", 100, 1, 500)
    >>> PageState.n.key, PageState().n, PageState(n=20).n
    ('n', 100, 20)
    """

    __slots__ = ("__dict__", "session")

    def __init__(self, session: SessionData | None = None, /, **values: Any) -> None:
        vars(self).update(values)
        self.session = session or SessionData()

    @classmethod
    def get_controls(cls) -> list[Control]:
        """Return the controls in declaration order, starting with those of base classes."""
        attributes = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
        return [value for value in attributes.values() if isinstance(value, Control)]
