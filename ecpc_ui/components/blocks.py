"""Content blocks other than charts. Arguments named ``markdown`` are parsed as Markdown; all others are escaped."""

import base64
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Protocol

import numpy as np
from PIL import Image
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_alias

from ecpc_ui.components.markup import format_inline, format_paragraphs
from ecpc_ui.components.palette import TEXT, Color, get_size_color
from ecpc_ui.components.serialization import BlockPayload, ContainerPayload, DetailsPayload, HtmlPayload, RowPayload


class Block(Protocol):
    def serialize(self) -> BlockPayload:
        """Return the JSON payload that the browser renders."""


# None is skipped, so a block can be conditional.
Blocks = Sequence[Block | None]


def serialize_blocks(blocks: Blocks) -> list[BlockPayload]:
    return [block.serialize() for block in blocks if block is not None]


@dataclass(frozen=True)
class Html:
    """Trusted HTML. The caller must escape any text in ``html``."""

    html: str

    def serialize(self) -> HtmlPayload:
        return {"kind": "html", "html": self.html}


@dataclass(frozen=True)
class Row:
    """A horizontal layout that stacks on narrow screens. A list in ``blocks`` is one column."""

    blocks: Sequence[Block | Blocks | None]
    widths: Sequence[float] | None = None

    def serialize(self) -> RowPayload:
        columns: list[ContainerPayload] = [
            {"kind": "column", "children": serialize_blocks(cell if isinstance(cell, Sequence) else [cell])}
            for cell in self.blocks
        ]
        return {"kind": "row", "children": columns, "widths": list(self.widths or [1] * len(columns))}


@dataclass(frozen=True)
class Details:
    """A collapsible section."""

    summary: str
    blocks: Blocks

    def serialize(self) -> DetailsPayload:
        return {"kind": "details", "summary": self.summary, "children": serialize_blocks(self.blocks)}


@dataclass(frozen=True)
class Stat:
    label: str
    value: str
    note: str = ""
    color: Color | None = None


@dataclass(frozen=True)
class Thumbnail:
    """An ``image`` (see ``to_data_url``) above ``lines`` of text. A click opens ``url`` or sets control ``values``.

    In a ``RemovableGallery``, ``removal_name`` identifies it to the callback.
    """

    image: np.ndarray | bytes
    lines: Sequence[str] = ()
    color: Color | None = None
    url: str = ""
    values: Mapping[str, str] = field(default_factory=dict)
    removal_name: str = ""


def render_heading(text: str) -> Html:
    return Html(f"<h2>{escape(text)}</h2>")


def render_text(markdown: str) -> Html:
    return Html(f'<div class="words">{format_paragraphs(markdown)}</div>')


def render_caption(markdown: str) -> Html:
    return Html(f'<p class="caption">{format_inline(markdown)}</p>')


def render_note(markdown: str, color: Color = TEXT) -> Html:
    """Render a highlighted notice, such as the reason that a chart is degenerate."""
    return Html(f'<p class="note"{format_tint(color)}>{format_inline(markdown)}</p>')


def render_formula(*markdown: str) -> Html:
    """Render lines of Unicode mathematics with x_{sub} and x^{super}. By convention, computed values are **bold**."""
    return Html(f'<div class="formula">{"".join(f"<p>{format_inline(line)}</p>" for line in markdown)}</div>')


def render_code(source: str, language: str = "python") -> Html:
    """Render syntax-highlighted code with a copy button."""
    highlighted = highlight(source, get_lexer_by_alias(language), HtmlFormatter(nowrap=True))
    copy = '<button type="button" data-copy>Copy</button>'
    return Html(f'<div class="listing" data-language="{language}">{copy}<pre tabindex="0">{highlighted}</pre></div>')


def render_progress(stage: str, fraction: float) -> Html:
    """Render a progress bar. ``fraction`` is clamped to [0, 1]."""
    clamped = min(max(fraction, 0.0), 1.0)
    label = f"{stage}: {clamped:.0%}" if clamped else f"{stage}…"
    return Html(f'<label class="progress">{escape(label)}<progress value="{clamped:.3f}"></progress></label>')


def render_stats(*items: Stat) -> Html:
    """Render a row of headline metrics, which screen readers announce."""
    cells = "".join(
        f'<div class="stat{" keyed" if item.color else ""}"{format_tint(item.color)}><span>{escape(item.label)}</span>'
        f"<strong>{escape(item.value)}</strong><small>{escape(item.note)}</small></div>"
        for item in items
    )
    return Html(f'<div class="stats" data-announce>{cells}</div>')


def render_set_card(labels: Sequence[str], sentence: str = "", reason: str = "", color: Color | None = None) -> Html:
    """Render a prediction set with its explanation, which screen readers announce."""
    chips = "".join(f"<b>{escape(label)}</b>" for label in labels) or "<i>empty set</i>"
    modifier = " crowded" if sum(len(label) + 2 for label in labels) > 12 else ""
    return Html(
        f'<div class="set-card" data-announce{format_tint(color or get_size_color(len(labels)))}>'
        f'<div class="set{modifier}"><span>{chips}</span></div>'
        f'<div><p class="sentence">{escape(sentence)}</p><p class="reason">{escape(reason)}</p></div></div>'
    )


def render_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> Html:
    """Render a table whose first column holds row headers. A cell is text or an ``Html`` block."""

    def to_html(value: object) -> str:
        return value.html if isinstance(value, Html) else escape(str(value))

    def format_cell(value: object) -> str:
        """Format a data cell. Numeric cells do not wrap."""
        is_numeric = not isinstance(value, Html) and len(text := str(value)) < 24 and not any(map(str.isalpha, text))
        return f'<td class="figure">{to_html(value)}</td>' if is_numeric else f"<td>{to_html(value)}</td>"

    head = "".join(f'<th scope="col">{escape(name)}</th>' if name else "<td></td>" for name in header)
    body = "".join(
        f'<tr><th scope="row">{to_html(key)}</th>{"".join(map(format_cell, row))}</tr>' for key, *row in rows
    )
    return Html(
        f'<div class="card table"><p class="table-title">{escape(title)}</p>'
        f'<div class="scroller" tabindex="0" role="group" aria-label="{escape(title or "Table")}">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div></div>"
    )


def render_emphasis(text: str, color: Color | None = None) -> Html:
    """Render a highlighted table cell."""
    return Html(f"<mark{format_tint(color)}>{escape(text)}</mark>")


def render_gallery(thumbnails: Iterable[Thumbnail], title: str = "", size: int = 64) -> Html:
    def format_tile(thumbnail: Thumbnail) -> str:
        lines = "".join(f"<span>{escape(line)}</span>" for line in thumbnail.lines)
        if name := escape(thumbnail.removal_name):
            attributes = f'data-remove="{name}" aria-label="Remove {name}" title="Remove {name}"'
            lines += f'<button type="button" {attributes}>✕</button>'
        tag, action = ("a", f' href="{escape(thumbnail.url)}"') if thumbnail.url else ("div", "")
        if thumbnail.values:
            tag, action = "button", f' type="button" data-set="{escape(json.dumps(dict(thumbnail.values)))}"'
        css_class = "tile photo" if isinstance(thumbnail.image, bytes) or thumbnail.image.ndim == 3 else "tile"
        image_tag = f'<img src="{to_data_url(thumbnail.image)}" alt="{"Open this input" if action else "An input"}">'
        return f'<{tag} class="{css_class}"{action}{format_tint(thumbnail.color)}>{image_tag}{lines}</{tag}>'

    return Html(
        f'<figure class="card"><figcaption>{escape(title)}</figcaption>'
        f'<div class="gallery" style="--tile:{size}px">{"".join(map(format_tile, thumbnails))}</div></figure>'
    )


def format_tint(color: Color | None) -> str:
    """Return the style attribute that sets ``--tint`` to ``color``, or "" for None."""
    return f' style="--tint:{color.css}"' if color else ""


def to_uint8(image: np.ndarray) -> np.ndarray:
    """Scale ``image`` from [0, 1] to uint8. The range expands to include values that noise moved outside it."""
    low, high = min(image.min(), 0), max(image.max(), 1)
    return np.round((image - low) * (255 / (high - low))).astype(np.uint8)


def to_data_url(image: np.ndarray | bytes) -> str:
    """Encode PNG or JPEG bytes, or an (H, W) or (H, W, 3) array of uint8 or of floats in [0, 1], as a data URL."""
    if isinstance(image, np.ndarray):
        pil_image, buffer = Image.fromarray(image if image.dtype == np.uint8 else to_uint8(image)), io.BytesIO()
        pil_image.save(buffer, "JPEG" if pil_image.mode == "RGB" else "PNG", compress_level=1, quality=85)
        image = buffer.getvalue()
    return f"data:image/{'png' if image[1:4] == b'PNG' else 'jpeg'};base64,{base64.b64encode(image).decode()}"
