"""Markdown escaping and number formatting."""

import pytest

from ecpc_ui.components.markup import escape_markdown, format_inline, format_percent


@pytest.mark.parametrize("text", ["<img src=x>", "**a** [b](./c) `d`", "x_{1}^{2}", "a\\*b &amp; c"])
def test_escaped_markdown_renders_literally(text):
    expected = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert format_inline(escape_markdown(text)).replace("\u2060", "") == expected


def test_format_percent_never_rounds_to_0_or_100():
    actual = [format_percent(rate) for rate in (0, 0.0002, 0.5, 0.9996, 0.99999999, 1)]
    assert actual == ["0.0%", "0.02%", "50.0%", "99.96%", "over 99.999%", "100.0%"]
