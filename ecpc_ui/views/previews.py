"""The Open Graph image of each page: its title and description, beside a lesson's thumbnail or a real prediction."""

import io
import re
from collections.abc import Iterator
from functools import partial
from xml.etree import ElementTree

from PIL import Image, ImageColor, ImageDraw, ImageFont
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ecpc_core.conformal.prediction import format_set
from ecpc_core.digits.datasets import MNIST
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.components.palette import BACKGROUND, COLORS, GRID, MUTED, SINGLE, SURFACE, TEXT, get_size_color
from ecpc_ui.server.index_page import PREVIEW_SIZE, PREVIEWS_PATH
from ecpc_ui.server.origins import get_base_path
from ecpc_ui.server.responses import load_resource
from ecpc_ui.server.streamlit_files import FONTS_DIRECTORY
from ecpc_ui.site import HOME, PAGES, LessonPage, Page
from ecpc_ui.views.playground.examples import MISCLASSIFIED

MARGIN, TEXT_WIDTH = 64, 530
CARD_BOX = (640, 120, 1136, 510)
ARTWORK_SIZE = (448, 330)
ALPHA = 0.01
HOME_HEADLINE = "A model that can say “I don't know”"
# Pillow does not antialias shapes, so the artwork is drawn at this multiple of its size and then reduced.
SUPERSAMPLING = 3

Point = tuple[float, float]


def create_preview_route() -> Route:
    async def serve_preview(request: Request) -> Response:
        if (page := PAGES.get(request.path_params["path"])) is None:
            return Response(status_code=404)
        resource = await load_resource(f"{PREVIEWS_PATH}{page.path}.png", partial(render_preview, page))
        return resource.create_response(request, "public, max-age=86400")

    return Route(f"{get_base_path()}/{PREVIEWS_PATH}{{path}}.png", serve_preview)


def render_preview(page: Page) -> bytes:
    """Return a PNG of ``PREVIEW_SIZE``."""
    image = Image.new("RGB", PREVIEW_SIZE, BACKGROUND.light)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, PREVIEW_SIZE[0], 12), SINGLE.light)
    draw.text((MARGIN, 72), "ECPC · Evidential conformal prediction", SINGLE.light, _load_font("sans", 28, 600))
    top = 150
    title = HOME_HEADLINE if page is HOME else page.title
    for text, font, color in (
        (title, _load_font("serif", 62, 600), TEXT),
        (page.description, _load_font("sans", 32, 400), MUTED),
    ):
        for line in _wrap_text(text, font):
            draw.text((MARGIN, top), line, color.light, font)
            top += round(1.2 * font.size)
        top += 30
    draw.rounded_rectangle(CARD_BOX, 20, SURFACE.light, GRID.light, 2)
    artwork = Image.new("RGB", (ARTWORK_SIZE[0] * SUPERSAMPLING, ARTWORK_SIZE[1] * SUPERSAMPLING), SURFACE.light)
    if isinstance(page, LessonPage):
        _draw_thumbnail(artwork, page.thumbnail.read_text(encoding="utf-8"))
    else:
        _draw_prediction(artwork)
    image.paste(artwork.reduce(SUPERSAMPLING), (CARD_BOX[0] + 24, CARD_BOX[1] + 30))
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def _load_font(name: str, size: int, weight: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.truetype(FONTS_DIRECTORY / f"{name}.woff2", size)
    font.set_variation_by_axes([weight])
    return font


def _wrap_text(text: str, font: ImageFont.FreeTypeFont) -> list[str]:
    first, *words = text.split()
    lines = [first]
    for word in words:
        if font.getlength(f"{lines[-1]} {word}") <= TEXT_WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _draw_prediction(canvas: Image.Image) -> None:
    """Draw an ambiguous test digit above the default model's prediction set for it."""
    example, model = MNIST.held_out[[MISCLASSIFIED["digit"]]], load_pretrained("mnist")
    set_mask = model.predict(example.images).sets(ALPHA)[0]
    side = 7 * 28 * SUPERSAMPLING
    digit = Image.fromarray(example.pixels[0]).resize((side, side), Image.Resampling.NEAREST)
    canvas.paste(digit, ((canvas.width - side) // 2, 0))
    color, font = get_size_color(int(set_mask.sum())).light, _load_font("sans", 92 * SUPERSAMPLING, 700)
    center = (canvas.width / 2, (canvas.height + side) / 2)
    ImageDraw.Draw(canvas).text(center, format_set(set_mask, model.classes), color, font, "mm")


def _draw_thumbnail(canvas: Image.Image, svg: str) -> None:
    """Rasterize an SVG written by ``course.thumbnails``, centered vertically at the width of ``canvas``."""
    root, colors = ElementTree.fromstring(svg), {f"var(--{color.name})": color.light for color in COLORS}
    width, height = map(float, root.attrib["viewBox"].split()[2:])
    scale = canvas.width / width
    chart = Image.new("RGB", (canvas.width, round(height * scale)), SURFACE.light)
    for path in root:
        style = dict(declaration.split(":") for declaration in path.attrib["style"].split(";"))
        mask, opacity = Image.new("L", chart.size), round(255 * float(style["opacity"]))
        draw, radius = ImageDraw.Draw(mask), scale * float(style.get("stroke-width", 0)) / 2
        for subpath in parse_path(path.attrib["d"]):
            points = [(x * scale, y * scale) for x, y in subpath]
            if "stroke" not in style:
                draw.polygon(points, opacity)
            elif len(set(points)) == 1:
                draw.circle(points[0], radius, opacity)
            else:
                draw.line(points, opacity, round(2 * radius), "curve")
        chart.paste(ImageColor.getrgb(colors[style.get("stroke", style["fill"])]), mask=mask)
    canvas.paste(chart, (0, (canvas.height - chart.height) // 2))


def parse_path(data: str) -> Iterator[list[Point]]:
    """Yield the vertices of each subpath of SVG path ``data``, which may use the commands M, H, V and h.

    >>> list(parse_path("M0 1 2 3M5 5V0h2"))
    [[(0.0, 1.0), (2.0, 3.0)], [(5.0, 5.0), (5.0, 0.0), (7.0, 0.0)]]
    """
    for subpath in data.split("M")[1:]:
        start, *steps = re.split(r"(?=[HVh])", subpath)
        numbers = list(map(float, start.split()))
        points = list(zip(numbers[::2], numbers[1::2], strict=True))
        for step in steps:
            (x, y), value = points[-1], float(step[1:])
            points.append({"H": (value, y), "V": (x, value), "h": (x + value, y)}[step[0]])
        yield points
