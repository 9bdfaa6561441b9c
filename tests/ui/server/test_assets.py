"""The stylesheet and scripts use only features that Safari 16.4 supports."""

import re

import pytest
import tinycss2

from ecpc_ui.server.assets import SCRIPTS_DIRECTORY
from ecpc_ui.server.stylesheet import build_stylesheet, flatten_css

UNSUPPORTED_CSS = (
    r"light-dark\(|@scope|@starting-style|\(from |field-sizing|anchor-name|:popover-open|\b(round|mod)\(|\drlh\b"
)
UNSUPPORTED_JS = (
    r"\.(keys|values|entries)\(\)\.(map|filter|forEach|find|some|every|reduce|flatMap|take|drop|toArray)\("
    r"|\.(union|intersection|difference|isSubsetOf|groupBy|withResolvers|fromAsync|canParse|checkVisibility)\("
    r"|AbortSignal\.any|requestIdleCallback|randomUUID|showPopover|(from|to)Base64"
)


def test_stylesheet_uses_only_supported_features():
    assert not re.findall(UNSUPPORTED_CSS, build_stylesheet())


def test_stylesheet_has_no_nested_rules():
    for rule in tinycss2.parse_stylesheet(build_stylesheet(), skip_whitespace=True):
        assert rule.type == "at-rule" or not any(token.type == "{} block" for token in rule.content)


@pytest.mark.parametrize(
    ("nested", "expected"),
    [
        ("a { top: 0; b { top: 1px } left: 0 !important }", "a{top: 0} a b{top: 1px} a{left: 0 !important}"),
        ("a b { i & { --blank: ; } }", "i :is(a b){--blank: }"),
        ("a { :is(b, i):hover { top: 0 } li:hover { top: 0 } }", "a :is(b, i):hover{top: 0} a li:hover{top: 0}"),
        ("@keyframes k { to { top: 0 } }", "@keyframes k { to { top: 0 } }"),
    ],
)
def test_flatten_css_preserves_order_and_selectors(nested, expected):
    assert flatten_css(nested).replace("\n", " ") == expected


def test_scripts_use_only_supported_features():
    scripts = {script.name: script.read_text(encoding="utf-8") for script in SCRIPTS_DIRECTORY.glob("*.js")}
    assert not {name: match[0] for name, source in scripts.items() if (match := re.search(UNSUPPORTED_JS, source))}
