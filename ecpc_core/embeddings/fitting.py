"""Training of the head: kernel ridge regression on one-hot labels, then a temperature and a per-class bias.

Ridge regression has closed-form leave-one-out outputs. They select the penalty and fit the temperature and bias, so
the model is independent of the calibration and test examples.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch.nn import functional

from ecpc_core.embeddings.head import EmbeddingHead
from ecpc_core.evidential.distance_gate import MIN_CLUSTER_SIZE, group_rows
from ecpc_core.evidential.inference import compute_logits
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import HeldOutSet, ModelSpec
from ecpc_core.models.splitting import Dependence

MAX_LANDMARKS = 2048
PENALTIES = (0.01, 0.1, 1.0)
JITTER = 2e-3  # exceeds the rounding error of float16 landmarks
CHUNK_SIZE = 2048
HEAD_OPTIONS = {"sharpness": 1.5, "evidence": 20_000.0}
MAX_PROTOTYPES = 512
# With the score "share", sets become empty at a normalized distance of about 0.9. With a steeper attenuation, one
# distant calibration example would enlarge many sets.
GATE_OPTIONS = {"neighbours": 3, "fades_from": 0.3, "gone_at": 2.1}
BOUNDARY_FRACTION, BOUNDARY_PENALTY = 2 / 3, 0.1


@dataclass(frozen=True)
class HeadRecipe:
    """The settings of the fit that depend on the kind of features.

    With ``prefers_boundary``, most landmarks are examples near a class boundary. Their leave-one-out outputs are then
    pessimistic and would select too large a penalty, so the penalty is fixed unless all examples are landmarks.
    """

    max_landmarks: int
    gate_options: dict
    prefers_boundary: bool = False


DEFAULT_RECIPE = HeadRecipe(MAX_LANDMARKS, GATE_OPTIONS)
# For texts and users' embeddings, chosen on a validation slice of Banking77's training part.
SINGLE_LAYER_RECIPE = HeadRecipe(3072, {"neighbours": 3, "fades_from": 0.5, "gone_at": 2.0}, prefers_boundary=True)


@dataclass(frozen=True)
class _RidgeFit:
    validation_loss: float
    weights: torch.Tensor
    bias: torch.Tensor
    log_probabilities: np.ndarray


def train_head(
    spec: ModelSpec,
    features: np.ndarray,
    labels: np.ndarray,
    split: Sequence[np.ndarray],
    ood_features: np.ndarray,
    widths: Sequence[int],
    dependence: Dependence | None = None,
    recipe: HeadRecipe = DEFAULT_RECIPE,
) -> tuple[Predictor, np.ndarray]:
    """Fit an ``EmbeddingHead`` to the training rows, and calibrate it on the calibration rows.

    Args:
        spec: The model's metadata, with ``head=HEAD``. Its ``network_options`` are set here.
        features: (n, d) float32 outputs of the encoder.
        labels: (n,) indices into ``spec.classes``.
        split: The train, calibration and test indices, which partition the n rows.
        ood_features: (m, d) float32 features of out-of-distribution inputs, whose logits are stored; m may be 0.
        widths: The layer widths of a feature vector; see ``EmbeddingHead``.
        dependence: The units or times of the n rows. Validation leaves whole units out, and the manifest records it.
        recipe: The settings of the fit.

    Returns:
        The model, and (n, K) out-of-sample log probabilities, which are leave-one-out for the training rows.
    """
    train, *held_out = split
    dependence = dependence or Dependence()
    options = make_head_options(len(train), len(ood_features), recipe)
    head = EmbeddingHead(widths, len(spec.classes), **options)
    log_probabilities = np.empty((len(labels), len(spec.classes)))
    units = dependence.select_validation_units(train)
    log_probabilities[train] = fit_head(
        head, torch.from_numpy(features[train]), labels[train], spec.seed, units, recipe
    )
    head.foreign_logits.copy_(torch.from_numpy(compute_logits(head, ood_features)))
    for rows in held_out:
        log_probabilities[rows] = head.compute_log_probabilities(torch.from_numpy(features[rows])).numpy()
    calibration, test = (
        HeldOutSet(compute_logits(head, features[rows]), labels[rows], dependence.select_units(rows))
        for rows in held_out
    )
    spec = replace(spec, network_options=options, split=spec.split | dependence.to_manifest())
    return Predictor(spec, head, calibration, test), log_probabilities


def make_head_options(train_count: int, ood_count: int, recipe: HeadRecipe = DEFAULT_RECIPE) -> dict:
    """Return the ``EmbeddingHead`` options for ``train_count`` training examples."""
    gate = recipe.gate_options | {"prototypes": min(MAX_PROTOTYPES, train_count // MIN_CLUSTER_SIZE)}
    return {"landmarks": min(train_count, recipe.max_landmarks), "foreign": ood_count, **HEAD_OPTIONS, "nearness": gate}


def fit_head(
    head: EmbeddingHead,
    features: torch.Tensor,
    labels: np.ndarray,
    seed: int,
    units: np.ndarray | None = None,
    recipe: HeadRecipe = DEFAULT_RECIPE,
) -> np.ndarray:
    """Fit ``head`` to (n, d) features, and return (n, K) log probabilities that leave each row, or its unit, out."""
    unit_indices = None if units is None else torch.from_numpy(units)
    head.nearness.fit(head.normalize_last_layer(features), seed, unit_indices)
    head.centre.copy_(features.mean(dim=0))
    landmark_count = len(head.landmarks)
    order, penalties = _select_landmarks(labels, len(labels), seed), list(PENALTIES)
    if recipe.prefers_boundary and landmark_count < len(labels):
        boundary = _rank_by_margin(head.normalize(features), labels)[: int(BOUNDARY_FRACTION * landmark_count)]
        order, penalties = np.append(boundary, order[~np.isin(order, boundary)]), [BOUNDARY_PENALTY]
    head.landmarks.copy_(head.normalize(features[torch.from_numpy(order[:landmark_count])]))

    # Ridge regression on Nyström features approximates the kernel's, and is exact if all examples are landmarks.
    root = torch.linalg.cholesky(head.compute_kernel(head.landmarks.float()) + JITTER * torch.eye(len(head.landmarks)))
    chunks = [_whiten(head.compute_kernel(head.normalize(chunk)), root) for chunk in features.split(CHUNK_SIZE)]
    targets = functional.one_hot(torch.from_numpy(labels).long(), len(head.bias)).float()
    targets -= targets.mean(dim=0)
    scatter = torch.zeros_like(root)
    for chunk in chunks:
        scatter.addmm_(chunk.T, chunk)
    moments = torch.stack([x.T @ y for x, y in zip(chunks, targets.split(CHUNK_SIZE), strict=True)]).sum(0)

    def fit_ridge(penalty: float) -> _RidgeFit:
        factor = torch.linalg.cholesky(scatter.double() + penalty * torch.eye(len(root))).float()
        weights = torch.cholesky_solve(moments, factor)
        residuals = targets - torch.cat([chunk @ weights for chunk in chunks])
        loo_outputs = (targets - _compute_held_out_residuals(residuals, chunks, factor, unit_indices)).double().numpy()
        loss, scale, bias = _fit_temperature_and_bias(loo_outputs, labels)
        kernel_weights = torch.linalg.solve_triangular(root.T, scale * weights, upper=True)
        return _RidgeFit(loss, kernel_weights, torch.from_numpy(bias), log_softmax(scale * loo_outputs + bias, axis=1))

    best = min(map(fit_ridge, penalties), key=lambda fit: fit.validation_loss)
    head.weights.copy_(best.weights)
    head.bias.copy_(best.bias)
    head.eval()
    return best.log_probabilities


def _compute_held_out_residuals(
    residuals: torch.Tensor, chunks: list[torch.Tensor], factor: torch.Tensor, units: torch.Tensor | None
) -> torch.Tensor:
    """Return the residuals of fits without each row's unit: (I − H)⁻¹ r, for its block H of the hat matrix."""
    if units is None:
        leverage = torch.cat([_whiten(chunk, factor).square().sum(dim=1, keepdim=True) for chunk in chunks])
        return residuals / (1 - leverage).clamp(min=1e-4)
    whitened, held_out = torch.cat([_whiten(chunk, factor) for chunk in chunks]), torch.empty_like(residuals)
    for rows in group_rows(units):
        block, own = whitened[rows].double(), residuals[rows].double()
        if len(rows) <= block.shape[1]:
            own = torch.linalg.solve((1 + 1e-6) * torch.eye(len(rows)) - block @ block.T, own)
        else:  # the Woodbury identity gives a smaller system
            own += block @ torch.linalg.solve((1 + 1e-6) * torch.eye(block.shape[1]) - block.T @ block, block.T @ own)
        held_out[rows] = own.float()
    return held_out


def _select_landmarks(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return ``count`` indices, sampled round-robin over the classes so that rare classes are represented."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[labels[shuffled].argsort(kind="stable")]
    rank_in_class = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return by_class[rank_in_class.argsort(kind="stable")[:count]]


def _rank_by_margin(directions: torch.Tensor, labels: np.ndarray) -> np.ndarray:
    """Return the row indices in increasing order of the true class's lead under linear ridge regression."""
    targets = functional.one_hot(torch.from_numpy(labels).long()).float()
    scatter = directions.T @ directions + BOUNDARY_PENALTY * torch.eye(directions.shape[1])
    outputs = directions @ torch.linalg.solve(scatter, directions.T @ targets)
    margins = (outputs * targets).sum(dim=1) - outputs.masked_fill(targets > 0, -torch.inf).amax(dim=1)
    return margins.argsort(stable=True).numpy()


def _whiten(rows: torch.Tensor, root: torch.Tensor) -> torch.Tensor:
    """Multiply ``rows`` by the inverse transpose of the lower-triangular ``root``."""
    return torch.linalg.solve_triangular(root.T, rows, upper=True, left=False)


def _fit_temperature_and_bias(outputs: np.ndarray, labels: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Minimize the log loss of softmax(scale · outputs + bias), and return (loss, scale, bias).

    Label smoothing by one pseudo-count keeps the scale finite on separable data. The bias has a standard normal prior.
    """
    count, class_count = outputs.shape
    targets = (np.eye(class_count)[labels] * count + 1 / class_count) / (count + 1)

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scaled, bias = math.exp(parameters[0]) * outputs, parameters[1:]
        log_probabilities = log_softmax(scaled + bias, axis=1)
        errors = np.exp(log_probabilities) - targets
        loss = bias @ bias / 2 - (targets * log_probabilities).sum()
        return loss / count, np.append((errors * scaled).sum(), errors.sum(axis=0) + bias) / count

    bounds = [(0, 5), *[(None, None)] * class_count]
    best = minimize(compute_loss_and_gradient, np.append(2.0, np.zeros(class_count)), jac=True, bounds=bounds)
    return best.fun, math.exp(best.x[0]), best.x[1:]
