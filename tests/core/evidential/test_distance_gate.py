import pytest
import torch

from ecpc_core.evidential.distance_gate import NO_EVIDENCE, DistanceGate


def sample_points(count, width, seed):
    return torch.randn(count, width, generator=torch.Generator().manual_seed(seed))


def fit_gate(points, **options) -> DistanceGate:
    gate = DistanceGate(points.shape[1], **options)
    gate.fit(points, seed=0)
    return gate


@pytest.mark.parametrize("width", [2, 20, 300])
def test_distance_scale_generalizes_to_new_points(width):
    distances = fit_gate(sample_points(900, width, 0)).compute_normalized_distance(sample_points(4000, width, 1))
    assert abs(distances.median()) < 0.1
    assert 0.001 < (distances > 1).float().mean() < 0.035


@pytest.fixture(scope="module")
def logits_by_distance():
    gate, logits = fit_gate(sample_points(500, 4, 0)), torch.tensor([[5.0, 2.0]]).expand(40, -1)
    return gate(logits, torch.linspace(0, 10, 40)[:, None].expand(-1, 4))


def test_near_point_keeps_its_evidence(logits_by_distance):
    assert logits_by_distance[0].tolist() == [5, 2]


def test_distant_point_has_no_evidence(logits_by_distance):
    assert logits_by_distance[-1].tolist() == [NO_EVIDENCE] * 2


def test_evidence_decreases_with_distance(logits_by_distance):
    assert (logits_by_distance.diff(dim=0) <= 0).all()


def test_gate_preserves_class_ranking(logits_by_distance):
    assert (logits_by_distance[:, 0] >= logits_by_distance[:, 1]).all()


def test_normalized_distance_matches_brute_force():
    gate, points = fit_gate(sample_points(300, 50, 0), neighbours=3), sample_points(70, 50, 1)
    distances = (points[:, None] - gate.prototypes[: gate.in_use]).norm(dim=2).sort().values[:, :3].mean(dim=1)
    assert torch.allclose(gate.compute_normalized_distance(points), (distances - gate.typical) / gate.spread, atol=1e-4)


def test_normalized_distance_is_independent_of_batch():
    gate, points = fit_gate(sample_points(300, 50, 0), neighbours=3), sample_points(70, 50, 1)
    assert torch.equal(
        gate.compute_normalized_distance(points),
        torch.cat([gate.compute_normalized_distance(point[None]) for point in points]),
    )


def test_no_prototype_equals_a_training_point():
    points = torch.cat([sample_points(200, 5, 0), torch.full((10, 5), 40.0)])
    gate = fit_gate(points)
    assert torch.cdist(gate.prototypes[: gate.in_use], points).min() > 0.01


def test_prototypes_cover_small_cluster_but_not_gap_between_clusters():
    gate = fit_gate(torch.cat([sample_points(3000, 3, 0), sample_points(30, 3, 1) + 30]), prototypes=64)
    between, small = gate.compute_normalized_distance(torch.tensor([[15.0] * 3, [30.0] * 3]))
    assert between > 3 and small < 1.5


@pytest.mark.parametrize(
    "points", [torch.ones(30, 2), torch.eye(2).repeat(15, 1), torch.eye(7), sample_points(2, 3, 0)]
)
def test_few_distinct_training_points_keep_their_evidence(points):
    logits = torch.ones(len(points), 2)
    assert torch.equal(fit_gate(points)(logits, points), logits)
