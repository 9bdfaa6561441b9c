from collections import Counter

from ecpc_ui.site import LESSONS
from ecpc_ui.views.course.content import get_terms


def test_every_lesson_introduces_terms():
    assert all(get_terms(page) for page in LESSONS)


def test_terms_are_defined_once():
    assert max(Counter(term.casefold() for page in LESSONS for term in get_terms(page)).values()) == 1
