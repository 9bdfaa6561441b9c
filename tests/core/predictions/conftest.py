import pytest

from tests.support.tables import make_predictions


@pytest.fixture
def table():
    return make_predictions()
