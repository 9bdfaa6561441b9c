import pytest


@pytest.mark.parametrize("name", ["copy", "small", "mirrored", "turned", "cropped", "bright"])
def test_near_duplicate_is_detected(extracted, name):
    assert f"/{name}." in " ".join(extracted.duplicates)


def test_distinct_photos_are_retained(extracted):
    assert 98 <= len(extracted.photos) <= 101


def test_unreadable_files_are_reported(extracted):
    assert [line.split()[0] for line in extracted.skipped] == ["glass/cut.webp", "glass/empty.jpg"]
