"""Optimization of the table network on the encoded training rows.

Each ensemble member holds out one fold of those rows. The folds determine early stopping and the blend of the deep and
linear ensembles, so calibration and test rows do not influence the model.
"""

import copy
import math
from dataclasses import dataclass

import torch

from ecpc_core.evidential.distance_gate import group_rows
from ecpc_core.evidential.head import Head
from ecpc_core.evidential.inference import compute_evidence
from ecpc_core.evidential.losses import compute_digamma_loss, compute_kl_to_uniform, compute_kl_weight, compute_log_loss
from ecpc_core.evidential.training import Schedule, fit
from ecpc_core.progress import Progress
from ecpc_core.tables.network import Ensemble, TableNet

HEAD = Head(activation="exp", clip=15.0, score="ecpc")
# Divided by K - 1: at full weight per wrong class, the penalty drives all evidence to zero for large K.
KL_WEIGHT = 0.03
STEPS = 1000
MAX_INPUTS_AT_FULL_STEPS = 700  # above this, the step count is inversely proportional to the input count
VALIDATION_COUNT = 30
MIN_UNITS_WITHOUT_CHECK = 30  # with fewer training units, the network must beat the class frequencies
BASELINE_LOGIT = 3.0  # of the most frequent class; enough evidence that typical rows are not unfamiliar


@dataclass(frozen=True)
class EnsembleConfig:
    """Hyperparameters of one ensemble. ``sparsity`` and ``jitter`` are divided by the square root of the row count."""

    epoch_fraction: float
    learning_rate: float
    weight_decay: float
    sparsity: float
    jitter: float
    progress_range: tuple[float, float]


LINEAR = EnsembleConfig(0.5, learning_rate=0.05, weight_decay=0, sparsity=0.025, jitter=0, progress_range=(0, 0.25))
DEEP = EnsembleConfig(1, learning_rate=0.03, weight_decay=0.05, sparsity=0.3, jitter=6, progress_range=(0.25, 1))


@dataclass(frozen=True)
class Folds:
    """(n,) class indices, and (members, m) row indices on which each member trains and validates."""

    labels: torch.Tensor
    training: torch.Tensor
    validation: torch.Tensor

    @classmethod
    def from_labels(cls, labels: torch.Tensor, member_count: int, generator: torch.Generator) -> Folds:
        shuffled = torch.randperm(len(labels), generator=generator)
        shuffled, remainder = shuffled.tensor_split([len(labels) - len(labels) % member_count])
        validation = shuffled[labels[shuffled].argsort(stable=True)].view(-1, member_count).T
        others = [validation.roll(shift, dims=0) for shift in range(1, member_count)]
        return cls(labels, torch.cat([*others, remainder.expand(member_count, -1)], dim=1), validation)

    @classmethod
    def from_units(
        cls, labels: torch.Tensor, units: torch.Tensor, member_count: int, generator: torch.Generator
    ) -> Folds:
        """Assign whole units to folds of similar size. Shorter index lists repeat rows, so that all can be stacked."""
        groups, sizes = group_rows(units), [0] * member_count
        if len(groups) < member_count:
            return cls.from_labels(labels, member_count, generator)
        row_folds = torch.empty_like(units)
        for index in sorted(
            torch.randperm(len(groups), generator=generator).tolist(), key=lambda index: -len(groups[index])
        ):
            row_folds[groups[index]] = fold = sizes.index(min(sizes))
            sizes[fold] += len(groups[index])
        shuffled = torch.randperm(len(labels), generator=generator)
        in_fold = row_folds[shuffled] == torch.arange(member_count)[:, None]

        def stack_rows(masks: torch.Tensor) -> torch.Tensor:
            positions = torch.arange(int(masks.sum(dim=1).max()))
            return torch.stack([shuffled[mask][positions % mask.sum()] for mask in masks])

        return cls(labels, stack_rows(~in_fold), stack_rows(in_fold))

    def compute_validation_loss(self, logits: torch.Tensor) -> float:
        """Compute the log loss of (members, n, K) logits for the validation rows."""
        return self._compute_row_losses(logits).mean().item()

    def is_better_than_baseline(self, logits: torch.Tensor, baseline: torch.Tensor, units: torch.Tensor) -> bool:
        """Return whether validation ``logits`` beat (K,) ``baseline`` logits by one standard error over the units."""
        gains = self._compute_row_losses(baseline.expand_as(logits)) - self._compute_row_losses(logits)
        row_units = units[self.validation].flatten()
        unit_gains = row_units.bincount(gains) / row_units.bincount()
        return len(unit_gains) < 2 or bool(unit_gains.mean() > unit_gains.std() / math.sqrt(len(unit_gains)))

    def _compute_row_losses(self, logits: torch.Tensor) -> torch.Tensor:
        return compute_log_loss(*_merge_wrong_classes(_compute_concentration(logits), self.labels[self.validation]))


def fit_network(
    network: TableNet,
    encoded: torch.Tensor,
    labels: torch.Tensor,
    seed: int,
    progress: Progress,
    units: torch.Tensor | None = None,
) -> bool:
    """Fit ``network`` in place to (n, inputs) encoded rows, their (n,) class indices and optional (n,) unit indices.

    Returns:
        False if there are few units and nothing generalized to held-out ones. The network then predicts the class
        frequencies, since a threshold that a few units set on noise gives erratic coverage.
    """
    member_count, generator = len(network.deep.relevance), torch.Generator().manual_seed(seed)
    if units is None:
        folds = Folds.from_labels(labels, member_count, generator)
    else:
        folds = Folds.from_units(labels, units, member_count, generator)
    network.fit_distances(encoded, seed, units)
    linear_inputs, deep_inputs = network.build_inputs(encoded)
    sources = network.get_source_indices()
    linear = _train_ensemble(network.linear, LINEAR, linear_inputs, sources, folds, seed, progress)
    deep = _train_ensemble(network.deep, DEEP, deep_inputs, sources, folds, seed, progress)
    losses = {tenths / 10: folds.compute_validation_loss(linear.lerp(deep, tenths / 10)) for tenths in range(11)}
    network.deep_share.fill_(min(losses, key=losses.__getitem__))
    network.eval()
    if units is None or len(units.unique()) >= MIN_UNITS_WITHOUT_CHECK:
        return True
    baseline = (labels.bincount(minlength=deep.shape[2]) + 1.0).log()
    baseline += BASELINE_LOGIT - baseline.max()
    if folds.is_better_than_baseline(linear.lerp(deep, network.deep_share), baseline, units):
        return True
    network.set_constant_logits(baseline)
    return False


def _train_ensemble(
    ensemble: Ensemble,
    config: EnsembleConfig,
    inputs: torch.Tensor,
    source_indices: torch.Tensor,
    folds: Folds,
    seed: int,
    progress: Progress,
) -> torch.Tensor:
    """Train the ensemble, restore its best validation state, and return its logits for the validation rows."""
    row_count, generator = len(inputs), torch.Generator().manual_seed(seed)
    batch_size = min(256, max(32, row_count // 8))
    steps = STEPS * MAX_INPUTS_AT_FULL_STEPS // max(MAX_INPUTS_AT_FULL_STEPS, inputs.shape[1])
    epochs = round(config.epoch_fraction * min(80, max(12, steps // math.ceil(row_count / batch_size))))
    varies = inputs.std(dim=0) > 0
    jitter = min(0.35, config.jitter / math.sqrt(row_count)) * varies
    ensemble.initialize_weights(varies, generator)
    validation_inputs, (start, end) = inputs[folds.validation], config.progress_range
    best_loss, best_state, next_check = math.inf, ensemble.state_dict(), 0.0

    def compute_batch_loss(indices: torch.Tensor, epoch: float) -> torch.Tensor:
        row_indices = folds.training[:, indices]
        batch_inputs = inputs.index_select(0, row_indices.flatten()).unflatten(0, row_indices.shape)
        if config.jitter:
            batch_inputs += jitter * torch.randn(batch_inputs.shape[1:], generator=generator)
        concentration = _compute_concentration(ensemble(batch_inputs))
        loss = _compute_evidential_loss(concentration, folds.labels[row_indices], compute_kl_weight(epoch, epochs / 4))
        return loss + config.sparsity / math.sqrt(row_count) * _compute_group_lasso(ensemble, source_indices)

    @torch.no_grad()
    def track_best_state(status: str, fraction_done: float) -> None:
        nonlocal best_loss, best_state, next_check
        if fraction_done >= next_check:
            next_check = min(fraction_done + 1 / VALIDATION_COUNT, 1)
            if (validation_loss := folds.compute_validation_loss(ensemble(validation_inputs))) < best_loss:
                best_loss, best_state = validation_loss, copy.deepcopy(ensemble.state_dict())
        progress(status, start + fraction_done * (end - start))

    schedule = Schedule(epochs, batch_size, config.learning_rate, config.weight_decay, one_cycle=True)
    fit(ensemble, compute_batch_loss, folds.training.shape[1], schedule, seed, track_best_state)
    ensemble.load_state_dict(best_state)
    return ensemble(validation_inputs).detach()


def _compute_concentration(logits: torch.Tensor) -> torch.Tensor:
    return compute_evidence(logits, HEAD.activation, HEAD.clip) + 1


def _compute_evidential_loss(concentration: torch.Tensor, labels: torch.Tensor, annealing: float) -> torch.Tensor:
    """Compute the mean evidential loss over (members, n, K) concentrations, at a cost nearly independent of K.

    Gamma functions are slow, so with many classes the penalty is estimated from the first rows of a shuffled batch.
    """
    class_count = concentration.shape[2]
    sample = slice(max(16, 256 // class_count))
    misleading = concentration[:, sample].scatter(2, labels[:, sample, None], 1.0).flatten(0, 1)
    penalty = KL_WEIGHT / (class_count - 1) * annealing * compute_kl_to_uniform(misleading).mean()
    return compute_digamma_loss(*_merge_wrong_classes(concentration, labels)).mean() + penalty


def _merge_wrong_classes(concentration: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the two-class Dirichlet (true class, rest) and its one-hot label. Both losses are unchanged by this."""
    true_class = concentration.gather(2, labels[:, :, None]).flatten()
    rest = concentration.scatter(2, labels[:, :, None], 0.0).sum(dim=2).flatten()
    return torch.stack([true_class, rest], dim=1), torch.tensor([[1.0, 0.0]])


def _compute_group_lasso(ensemble: Ensemble, source_indices: torch.Tensor) -> torch.Tensor:
    """Compute the group lasso (Yuan and Lin, 2006) on the first layer, which drives whole columns to zero."""
    squares = (ensemble.weights[0] * ensemble.relevance).square().sum(dim=2)
    grouped = torch.zeros_like(squares).index_add(1, source_indices[: squares.shape[1]], squares)
    return (grouped + 1e-8).sqrt().sum(dim=1).mean()
