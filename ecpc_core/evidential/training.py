"""The training loop shared by all networks."""

import math
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import nn
from torch.optim import AdamW, lr_scheduler

from ecpc_core.errors import InputError
from ecpc_core.progress import Progress, ignore_progress

# (row indices of the batch, fractional epoch) -> scalar loss
BatchLoss = Callable[[torch.Tensor, float], torch.Tensor]
# (logits, labels, fractional epoch) -> per-row losses, or their mean
Objective = Callable[[torch.Tensor, torch.Tensor, float], torch.Tensor]


@dataclass(frozen=True)
class Schedule:
    """Settings for AdamW (equal to Adam if ``weight_decay`` is 0) with a constant or one-cycle learning rate."""

    epochs: int
    batch_size: int = 128
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    one_cycle: bool = False


def select_device() -> torch.device:
    """Return the CUDA device if one is available, otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def use_seed(seed: int) -> Generator[None]:
    """Seed torch and make cuDNN deterministic within the block, then restore the caller's random state."""
    with torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        torch.manual_seed(seed)
        yield


def fit_classifier(
    network: nn.Module,
    objective: Objective,
    examples: Callable[[], tuple[torch.Tensor, torch.Tensor]],
    schedule: Schedule,
    seed: int,
    progress: Progress = ignore_progress,
    mixed_precision: bool = False,
) -> None:
    """Minimize ``objective`` on labeled examples, on a GPU if one is available.

    Args:
        network: Maps a batch of inputs to (n, K) logits. It is left on the CPU in evaluation mode.
        objective: Computes the loss of a batch.
        examples: Returns an epoch's inputs and labels. It is called once per epoch and must return a constant count.
        schedule: The epoch count, batch size and optimizer settings.
        seed: Seeds the batch order.
        progress: Called with a status text and the completed fraction, in [0, 1].
        mixed_precision: Use bfloat16 if the hardware supports it. Emulated bfloat16 is slower than float32.
    """
    device = select_device()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]  # twice as fast on CPU
    has_bfloat16 = (
        torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    )
    get_epoch_data = lru_cache(maxsize=1)(lambda _: [tensor.to(device) for tensor in examples()])

    def compute_batch_loss(rows: torch.Tensor, epoch: float) -> torch.Tensor:
        inputs, labels = (tensor[rows] for tensor in get_epoch_data(int(epoch)))
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed_precision and has_bfloat16):
            logits = network(inputs)
        return objective(logits, labels, epoch).mean()

    fit(network, compute_batch_loss, len(get_epoch_data(0)[1]), schedule, seed, progress)
    # Use the memory format of a loaded checkpoint, so that rounding is the same before and after saving.
    network.to(memory_format=torch.contiguous_format)


def fit(
    network: nn.Module,
    batch_loss: BatchLoss,
    row_count: int,
    schedule: Schedule,
    seed: int,
    progress: Progress = ignore_progress,
) -> None:
    """Train on shuffled batches of ``row_count`` examples, and leave the network on the CPU in evaluation mode."""
    if schedule.epochs < 1:
        raise InputError(f"Training needs at least 1 epoch; got {schedule.epochs}.")
    batch_count = math.ceil(row_count / schedule.batch_size)
    step_count = schedule.epochs * batch_count
    optimizer = AdamW(network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    scheduler = lr_scheduler.OneCycleLR(optimizer, schedule.learning_rate, step_count) if schedule.one_cycle else None
    generator = torch.Generator().manual_seed(seed)
    device = next(network.parameters()).device
    network.train()
    for epoch in range(schedule.epochs):
        order = torch.randperm(row_count, generator=generator).to(device)
        for index, batch in enumerate(order.tensor_split(batch_count)):
            loss = batch_loss(batch, epoch + index / batch_count)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if scheduler:
                scheduler.step()
            # loss.item() synchronizes with the GPU, so it is not called at every step.
            if index % 20 == 19 or index == batch_count - 1:
                progress(f"Loss {loss.item():.3f}", (epoch * batch_count + index + 1) / step_count)
    network.cpu().eval()
