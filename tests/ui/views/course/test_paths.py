import re

import pytest

from ecpc_ui.site import PAGES
from ecpc_ui.views.course.paths import PATHS, render_navigation


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.key)
def test_next_links_visit_every_lesson_and_end_with_summary(path):
    url, visited = path.build_link(path.lessons[0]), []
    while url:
        name, _, query = url.removeprefix("./").partition("?")
        visited.append(PAGES[name])
        key = query.removeprefix("path=") or "whole"
        footer = render_navigation(PAGES[name]).html.split(f'data-on-path="{key}"')[1].split("</nav>")[0]
        url = "".join(re.findall(r'href="([^"]*)" rel="next"', footer))
        assert ("You have finished" in footer) == (not url)
    assert visited == list(path.lessons)
