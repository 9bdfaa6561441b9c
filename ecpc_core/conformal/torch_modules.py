"""Inference with a caller's PyTorch module. torch is used only if the caller has already imported it."""

import sys
from typing import Any

import numpy as np

from ecpc_core.conformal.arrays import compute_softmax, validate_floats
from ecpc_core.errors import InputError

BATCH_SIZE = 256


def is_torch_module(model: Any) -> bool:
    """Return whether ``model`` is a PyTorch module without a ``predict_proba`` method."""
    is_module = "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)
    return is_module and not hasattr(model, "predict_proba")


def run_torch_module(network: Any, X: Any) -> np.ndarray:
    """Run a module in batches and in evaluation mode, restore its mode, and return float64 outputs."""
    import torch

    weights = next(network.parameters(), torch.empty(0))
    modes = [(module, module.training) for module in network.modules()]
    try:
        inputs = X if torch.is_tensor(X) else torch.tensor(np.ascontiguousarray(X))
        # Integer inputs stay integers only for a network with an embedding layer.
        has_embedding = any(isinstance(module, torch.nn.Embedding | torch.nn.EmbeddingBag) for module, _ in modes)
        dtype = inputs.dtype if has_embedding and not inputs.is_floating_point() else weights.dtype
        network.eval()
        with torch.no_grad():
            outputs = [network(batch.to(weights.device, dtype)) for batch in inputs.split(BATCH_SIZE)]
        concatenated = torch.cat([getattr(output, "logits", output) for output in outputs])
    except (RuntimeError, TypeError) as error:
        raise InputError(f"{type(network).__name__} did not return an output tensor for X: {error}") from error
    finally:
        for module, training in modes:
            module.training = training
    return validate_floats(concatenated, "the network's outputs", finite=True)


def to_probabilities(outputs: np.ndarray) -> np.ndarray:
    """Convert logits to (n, K) probabilities. One logit is the second of two classes; probabilities pass through."""
    logits = outputs[:, None] if outputs.ndim == 1 else validate_floats(outputs, "the network's outputs", ndim=2)
    if logits.shape[1] == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    elif (logits >= 0).all() and np.allclose(logits.sum(axis=1), 1, rtol=0, atol=1e-6):
        return logits
    return compute_softmax(logits)
