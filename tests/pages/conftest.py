import runpy

import pytest


@pytest.fixture
def run_page(monkeypatch):
    """Return a function that runs a page's script without a browser, and returns its globals and its panels."""

    def run_script(page):
        panels = []
        for target in ("ecpc_ui.views.course.lesson.show_panel", "ecpc_ui.server.component.show_panel"):
            monkeypatch.setattr(target, lambda panel, key="panel": panels.append(panel))
        return runpy.run_path(str(page.script), run_name="__main__"), panels

    return run_script
