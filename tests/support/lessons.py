"""Render lessons without a browser, and sample values for their controls."""

from functools import cache

from ecpc_ui.components.blocks import serialize_blocks
from ecpc_ui.components.controls import Choice, Seed, Slider, Toggle
from ecpc_ui.site import LESSONS
from ecpc_ui.views.course.lesson import load_lesson

LESSON_PATHS = [page.path for page in LESSONS]


class LessonDriver:
    def __init__(self, page):
        self.page, self.lesson = page, load_lesson(page)
        self.panel = self.lesson.create_panel()

    def render_blocks(self, **values):
        """Return the serialized top-level blocks for these control values."""
        state, invalid_keys = self.panel.parse_state(self.panel.format_values(values))
        assert not invalid_keys
        return serialize_blocks(self.panel.render(state))

    def render_all_blocks(self, **values):
        """Return the serialized blocks at every depth, in document order."""
        stack, blocks = self.render_blocks(**values), []
        while stack:
            blocks.append(block := stack.pop(0))
            stack[:0] = block.get("children", [])
        return blocks


@cache
def open_lesson(path):
    return LessonDriver(next(page for page in LESSONS if page.path == path))


def is_movable(control):
    return isinstance(control, Slider | Choice | Toggle | Seed)


def sample_control_value(control, rng):
    """Sample a value that a user could select, using the ``random.Random`` instance ``rng``."""
    if isinstance(control, Slider):
        stops, step_count = control.serialize()["stops"], round((control.high - control.low) / control.step)
        return rng.choice(stops) if stops else round(control.low + control.step * rng.randint(0, step_count), 9)
    if isinstance(control, Seed):
        return rng.randrange(1000)
    return rng.choice(control.get_extremes()) if is_movable(control) else control.default
