"""Background loading of torch and the playground's models, and process settings for low latency."""

import gc
import socket
import sys
import threading
import warnings
from contextlib import suppress

import psutil

from ecpc_core.digits.datasets import mnist_test
from ecpc_core.errors import SmallCalibrationWarning
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.server.allocator import start_heap_trimming


def start_warmup() -> None:
    # Pages display this warning themselves.
    warnings.simplefilter("ignore", SmallCalibrationWarning)
    # A forward pass releases the GIL at every layer. With the default interval, each reacquisition could take 5 ms.
    sys.setswitchinterval(0.0005)
    _disable_nagle()
    start_heap_trimming()
    threading.Thread(target=_load_models, daemon=True).start()


def prefetch_ood_prediction(model: str = "mnist") -> None:
    """Cache a pretrained model's out-of-distribution prediction in the background, before a slider needs it."""
    threading.Thread(target=lambda: load_pretrained(model).predict_ood(), daemon=True).start()


def _disable_nagle() -> None:
    """Set TCP_NODELAY on the listeners. ``streamlit run`` does not, so each frame would wait for an ACK."""
    with suppress(psutil.Error, OSError):
        for connection in psutil.Process().net_connections("tcp"):
            if connection.status == psutil.CONN_LISTEN and connection.fd >= 0:
                with socket.fromfd(connection.fd, connection.family, connection.type) as listener:
                    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _load_models() -> None:
    default = load_pretrained("mnist")
    import torch

    # Single-image inference gains nothing from more threads, and sessions are already served concurrently.
    torch.set_num_threads(1)
    for model in (default, load_pretrained("mnist-softmax")):
        model.predict(mnist_test()[:1].images)
    # Freezing excludes torch's objects from all later garbage collections.
    gc.freeze()
