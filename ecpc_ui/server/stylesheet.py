"""The combined stylesheet of the pages and the HTML report. It does not import Streamlit."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import tinycss2

from ecpc_ui.components.palette import format_css_variables

_PATHS = sorted((Path(__file__).parents[1] / "static" / "styles").glob("*.css"))
STYLES = {"variables": format_css_variables()} | {path.name: path.read_text("utf-8") for path in _PATHS}
_CONDITIONAL_RULES = ("media", "container", "supports")


@cache
def build_stylesheet(excluded_name: str = "") -> str:
    """Return the flattened CSS of all files except ``excluded_name``. All rules are scoped to the class "ecpc"."""
    return flatten_css("\n".join(css for name, css in STYLES.items() if name != excluded_name))


def flatten_css(css: str) -> str:
    """Expand nested CSS rules, which Safari fully supports only from version 17.2.

    >>> flatten_css("a, b { color: red; &:hover, > i { top: 0 } @media print { left: 0 } }").splitlines()
    ['a, b{color: red}', ':is(a, b):hover, :is(a, b) > i{top: 0}', '@media print {a, b{left: 0}}']
    """
    return "\n".join(_flatten_rules(tinycss2.parse_stylesheet(css, skip_comments=True, skip_whitespace=True), []))


def _flatten_rules(nodes: list[Any], selectors: list[str]) -> Iterator[str]:
    def parse_body(rule: Any) -> list[Any]:
        return tinycss2.parse_blocks_contents(rule.content, skip_comments=True, skip_whitespace=True)

    for are_declarations, group in groupby(nodes, lambda node: node.type == "declaration"):
        if are_declarations:
            yield f"{', '.join(selectors)}{{{';'.join(map(_format_declaration, group))}}}"
            continue
        for rule in group:
            if rule.type == "qualified-rule":
                nested = [_nest_selector(selectors, selector) for selector in _split_selectors(rule.prelude)]
                yield from _flatten_rules(parse_body(rule), nested)
            elif rule.type == "at-rule" and rule.lower_at_keyword in _CONDITIONAL_RULES:
                body = "".join(_flatten_rules(parse_body(rule), selectors))
                yield f"@{rule.at_keyword}{tinycss2.serialize(rule.prelude)}{{{body}}}"
            elif rule.type == "at-rule":
                yield rule.serialize()
            else:
                raise ValueError(f"Invalid CSS at line {rule.source_line}: {rule.message}")


def _format_declaration(node: Any) -> str:
    return f"{node.name}: {tinycss2.serialize(node.value).strip()}{' !important' * node.important}"


def _split_selectors(prelude: list[Any]) -> list[str]:
    parts = groupby(prelude, lambda token: token == ",")
    return [tinycss2.serialize(list(tokens)).strip() for is_comma, tokens in parts if not is_comma]


def _nest_selector(parents: list[str], selector: str) -> str:
    if not parents:
        return selector
    selector = selector if "&" in selector else f"& {selector}"
    is_plain = len(parents) == 1 and selector.rfind("&") == 0
    return selector.replace("&", parents[0] if is_plain else f":is({', '.join(parents)})")
