"""The Open Graph images."""

import io

from PIL import Image

from ecpc_ui.server.index_page import PREVIEW_SIZE
from ecpc_ui.site import HOME, LESSONS, PAGES
from ecpc_ui.views.previews import CARD_BOX, parse_path, render_preview


def test_previews_have_declared_size_and_distinct_artwork():
    images = [Image.open(io.BytesIO(render_preview(page))) for page in (HOME, PAGES["scores"], PAGES["guarantee"])]
    assert {image.size for image in images} == {PREVIEW_SIZE}
    assert len({image.crop(CARD_BOX).tobytes() for image in images}) == len(images)


def test_every_lesson_thumbnail_can_be_parsed():
    for page in LESSONS:
        outlines = [part.partition('"')[0] for part in page.thumbnail.read_text(encoding="utf-8").split(' d="')[1:]]
        assert all(points for outline in outlines for points in parse_path(outline)), page.path
