from ecpc_core.conformal import neighbours
from ecpc_core.conformal.neighbours import compute_nearest_distances
from tests.support.conformal_data import make_blobs


def test_nearest_distances_are_independent_of_block_size(monkeypatch):
    points = make_blobs(300)[0][:50]
    expected = compute_nearest_distances(points, 3)
    monkeypatch.setattr(neighbours, "BLOCK_SIZE", 350)
    assert (compute_nearest_distances(points, 3) == expected).all()
