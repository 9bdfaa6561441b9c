"""The stress test in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from ecpc_ui.views.stress_test.figures import OUTCOMES
from tests.support.browser import LAPTOP, open_page


def test_answers_hover_lists_all_outcome_rates(app, new_page):
    page = open_page(new_page(**LAPTOP), f"{app.url}/stress-test?model=mnist-paper")
    figure = page.locator("figure", has_text="Answers")
    figure.scroll_into_view_if_needed()
    figure.locator(".nsewdrag").hover(force=True)
    hover = figure.locator(".hoverlayer")
    for name in OUTCOMES:
        expect(hover).to_contain_text(name)
    rates = re.findall(r": ([\d.]+)%", hover.text_content())
    assert sum(map(float, rates)) == pytest.approx(100, abs=0.2)
