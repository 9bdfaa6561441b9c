import re

import pytest

from ecpc_ui.site import LESSONS
from ecpc_ui.views.course.thumbnails import render_thumbnail

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")


@pytest.fixture(scope="module", params=LESSONS, ids=lambda page: page.path)
def page(request):
    return request.param


@pytest.fixture(scope="module")
def rendered_svg(page):
    return render_thumbnail(page)


def test_thumbnail_has_finite_coordinates(rendered_svg):
    assert "nan" not in rendered_svg


def test_thumbnail_has_same_colors_as_stored_file(page, rendered_svg):
    stored_svg = page.thumbnail.read_text(encoding="utf-8")
    assert set(re.findall(r"var\(--\w+\)", rendered_svg)) == set(re.findall(r"var\(--\w+\)", stored_svg))


def test_stored_thumbnail_is_small(page):
    assert len(page.thumbnail.read_text(encoding="utf-8")) < 16_000
