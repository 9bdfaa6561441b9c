"""Attenuation of evidence with distance from the training data, for vector inputs.

Stored checkpoints depend on the option and buffer names: add new ones, never alter existing ones.
"""

import torch
from torch import nn

# At or below the lower clip of every head, so that all classes get exactly the same evidence.
NO_EVIDENCE = -20.0
MIN_CLUSTER_SIZE = 3  # distinct points, or units, per prototype
EDGE_QUANTILE = 0.99
MAX_POINTS = 8192  # larger training sets are subsampled
MIN_SPREAD = 0.05  # fraction of the median distance; on a grid, all distances are equal


class DistanceGate(nn.Module):
    """Reduces the evidence of points that are far from the training points.

    A point's distance is the mean Euclidean distance to its nearest prototypes. Each prototype is the mean of at least
    three distinct training points, so a checkpoint contains no training example. The *normalized distance* is 0 at the
    median and 1 at the 99th percentile of the training points' leave-one-out distances. If points come in units, a
    prototype averages at least three units, and a point's whole unit is left out.

    Args:
        width: The dimension of a point.
        prototypes: The maximum number of prototypes.
        neighbours: The number of nearest prototypes to average over. A cluster with fewer prototypes counts as distant.
        fades_from: The normalized distance up to which evidence is unchanged.
        gone_at: The normalized distance from which every logit is exactly ``NO_EVIDENCE``.
    """

    prototypes: torch.Tensor
    in_use: torch.Tensor
    typical: torch.Tensor
    spread: torch.Tensor

    def __init__(
        self, width: int, prototypes: int = 256, neighbours: int = 1, fades_from: float = 1.0, gone_at: float = 3.0
    ) -> None:
        super().__init__()
        if not (prototypes >= 1 and neighbours >= 1 and fades_from < gone_at):
            raise ValueError(
                "Expected prototypes >= 1, neighbours >= 1 and fades_from < gone_at; "
                f"got {prototypes=}, {neighbours=}, {fades_from=}, {gone_at=}."
            )
        self.neighbours, self.fades_from, self.gone_at = neighbours, fades_from, gone_at
        self.register_buffer("prototypes", torch.zeros(prototypes, width))
        self.register_buffer("in_use", torch.ones((), dtype=torch.int64))
        self.register_buffer("typical", torch.zeros(()))
        self.register_buffer("spread", torch.ones(()))

    @torch.no_grad()
    def fit(self, points: torch.Tensor, seed: int, units: torch.Tensor | None = None) -> None:
        """Fit the prototypes and the distance scale to (n, width) training points and optional (n,) unit indices."""
        generator = torch.Generator().manual_seed(seed)
        sample = torch.randperm(len(points), generator=generator)[:MAX_POINTS]
        points, inverse = points[sample].unique(dim=0, return_inverse=True)
        point_units = torch.arange(len(points))
        if units is not None:
            point_units.scatter_reduce_(0, inverse, units[sample].long(), "amin", include_self=False)
        center_count = min(len(self.prototypes), max(1, len(points) // MIN_CLUSTER_SIZE))
        assignments = _assign_clusters(points, _sample_centers(points, center_count, generator), point_units)
        sizes = assignments.bincount()
        means = torch.zeros(len(sizes), points.shape[1]).index_add(0, assignments, points.float()) / sizes[:, None]
        self.prototypes.zero_()[: len(means)] = means
        self.in_use.fill_(len(means))

        distances = _compute_distances(points, means)
        if units is None:
            # Removing a point from a cluster of s multiplies its distance to the mean by s / (s − 1).
            distances[torch.arange(len(points)), assignments] *= (sizes / (sizes - 1).clamp(min=1))[assignments]
        else:
            _exclude_own_unit(distances, points, means, assignments, point_units)
        typical, edge = self._average_nearest(distances).quantile(distances.new_tensor([0.5, EDGE_QUANTILE]))
        self.typical.copy_(typical)
        self.spread.copy_(torch.maximum(edge - typical, MIN_SPREAD * typical).clamp(min=1e-6))

    def compute_normalized_distance(self, points: torch.Tensor) -> torch.Tensor:
        """Return (n,) distances for (n, width) points: about 0 for a typical point, and above 1 for about 1%."""
        distances = self._average_nearest(_compute_distances(points, self.prototypes[: int(self.in_use)]))
        return ((distances - self.typical) / self.spread).float()

    def forward(self, logits: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        """Attenuate the (n, K) log evidence of (n, width) points, preserving the ranking of the classes."""
        distances = self.compute_normalized_distance(points)
        attenuation = ((distances - self.fades_from) / (self.gone_at - self.fades_from)).clamp(0, 1)
        return logits.clamp(min=NO_EVIDENCE).lerp(logits.new_tensor(NO_EVIDENCE), attenuation.square()[:, None])

    def _average_nearest(self, distances: torch.Tensor) -> torch.Tensor:
        return distances.topk(min(self.neighbours, distances.shape[1]), largest=False).values.mean(dim=1)


def group_rows(units: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Return the row indices of each of the (n,) ``units``."""
    return units.argsort(stable=True).split(units.unique(return_counts=True)[1].tolist())


def _compute_distances(points: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
    """Return pairwise distances in float64, so that batch-dependent rounding does not affect the float32 result."""
    return torch.cdist(points.double(), others.double(), compute_mode="use_mm_for_euclid_dist")


def _sample_centers(points: torch.Tensor, count: int, generator: torch.Generator) -> torch.Tensor:
    """Return the indices of ``count`` points sampled by k-means++ seeding, which also covers small clusters."""
    squared_norms, chosen = points.square().sum(dim=1), []
    squared_distances = torch.full_like(squared_norms, 1e30)
    for _ in range(count):
        chosen.append(latest := int(squared_distances.multinomial(1, generator=generator)))
        to_latest = (squared_norms + squared_norms[latest] - 2 * (points @ points[latest])).clamp(min=1e-20)
        squared_distances = squared_distances.minimum(to_latest)
        squared_distances[chosen] = 0
    return torch.tensor(chosen)


def _exclude_own_unit(
    distances: torch.Tensor, points: torch.Tensor, means: torch.Tensor, assignments: torch.Tensor, units: torch.Tensor
) -> None:
    """Replace, in place, each point's distances with those to the cluster means without its unit."""
    sizes = assignments.bincount()
    for rows in group_rows(units):
        clusters, indices, own_sizes = assignments[rows].unique(return_inverse=True, return_counts=True)
        offsets = torch.zeros(len(clusters), points.shape[1]).index_add(
            0, indices, points[rows].float() - means[assignments[rows]]
        )
        other_means = means[clusters] - offsets / (sizes[clusters] - own_sizes).clamp(min=1)[:, None]
        distances[rows[:, None], clusters] = _compute_distances(points[rows], other_means)


def _assign_clusters(points: torch.Tensor, centers: torch.Tensor, units: torch.Tensor) -> torch.Tensor:
    """Return each point's cluster index, after dissolving the smallest clusters until all have enough ``units``."""
    distances = _compute_distances(points, points[centers])
    assignments = distances.argmin(dim=1)
    while True:
        cluster_ids, sizes = ((units * len(centers) + assignments).unique() % len(centers)).unique(return_counts=True)
        if len(sizes) == 1 or sizes.min() >= MIN_CLUSTER_SIZE:
            return torch.searchsorted(cluster_ids, assignments)
        smallest = cluster_ids[sizes.argmin()]
        distances[:, smallest] = torch.inf
        moving = assignments == smallest
        assignments[moving] = distances[moving].argmin(dim=1)
