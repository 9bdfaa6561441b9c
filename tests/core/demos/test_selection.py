import pytest

from ecpc_core.demos import selection

pytestmark = pytest.mark.parametrize("pair", [(4, 9), (3, 5), (7, 9)])


def test_selected_pixels_outperform_random_pixels(pair):
    models = selection.fit_candidates(pair)
    assert (models.errors[:6] < models.random_errors[:6]).all()


def test_model_selection_approaches_the_best_model(pair):
    result = selection.select_model(pair, 600, 0.5)
    assert result.error < result.candidates.errors.min() + 0.015
