"""Markdown rendering and number formatting. Pass user-supplied text through ``escape_markdown`` first."""

import re

import numpy as np
from markdown_it import MarkdownIt

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable(["image", "autolink"])
_SCRIPTS = re.compile(r"([_^])\{([^{}<>]*)\}")


def escape_markdown(text: object) -> str:
    """Escape ``text`` so that it renders literally in our Markdown and in Streamlit's."""
    # The word joiner U+2060 prevents "x_{1}" from being parsed as a subscript.
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split())).replace("\\{", "\u2060\\{")


def format_inline(markdown: str) -> str:
    """Convert one line of Markdown, with x_{sub} and x^{super}, to HTML."""
    return _format_scripts(_MARKDOWN.renderInline(markdown))


def format_paragraphs(markdown: str) -> str:
    return _format_scripts(_MARKDOWN.render(markdown))


def format_percent(rate: float, decimals: int = 1) -> str:
    """Format ``rate`` as a percentage, adding digits so that only exactly 0 and 1 display as 0% and 100%."""
    for digits in range(decimals, max(decimals, 3) + 1):
        if not 0 < rate < 1 or round(100 * rate, digits) not in (0, 100):
            return f"{100 * rate:.{digits}f}%"
    return "over 99.999%" if rate > 0.5 else "under 0.001%"


def format_coverage(alpha: float) -> str:
    """Format the target coverage 1 − ``alpha`` as an unrounded percentage.

    >>> format_coverage(0.1), format_coverage(0.0005)
    ('90%', '99.95%')
    """
    return f"{100 * (1 - alpha):.10g}%"


def format_decimal(value: float) -> str:
    """Format ``value`` to two significant digits, without scientific notation."""
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def format_megabytes(size: float) -> str:
    """Format ``size`` bytes as MB. Multiples of 2**20 use binary units, so that both kinds of limit are round."""
    return f"{size / (2**20 if size % 2**20 == 0 else 1e6):,.{0 if size >= 1e6 or not size else 2}f} MB"


def _format_scripts(html: str) -> str:
    return _SCRIPTS.sub(lambda match: "<{0}>{1}</{0}>".format("sub" if match[1] == "_" else "sup", match[2]), html)
