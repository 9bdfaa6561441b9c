"""The frozen pretrained feature extractor, and the download and verification of its weights.

Stored checkpoints depend on these features.
"""

import os
import sys
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ecpc_core.errors import InputError
from ecpc_core.io.downloads import HubFile, compute_checksum

if TYPE_CHECKING:
    from torch import nn

NAME, TITLE = "mobilenetv3_large_100.ra_in1k", "MobileNetV3"
REPOSITORY, REVISION, WEIGHTS_FILE = f"timm/{NAME}", "96f46a1c52932f27492dff66c72378eb99b443a7", "model.safetensors"
_HUB_FILE = HubFile(REPOSITORY, REVISION, WEIGHTS_FILE)
DIRECTORY_VARIABLE = "ECPC_BACKBONE"
# The features concatenate a mean-pooled intermediate stage (textures) and the last layer (objects).
INTERMEDIATE_STAGE, FEATURE_WIDTHS = 3, (112, 1280)

DOWNLOAD_NOTICE = (
    f"Photo models need a pretrained network, {TITLE} (22 MB). It will be downloaded once from huggingface.co and "
    "kept on this computer. No photo is sent anywhere."
)
DOWNLOAD_HINT = (
    f"To get the network by hand, save {_HUB_FILE.url} in a "
    f"folder, and give that folder with --backbone or in the environment variable {DIRECTORY_VARIABLE}."
)

_load_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Backbone:
    """The network and the SHA-256 checksum of its weights file."""

    network: nn.Module
    sha256: str

    def extract_features(self, photos: np.ndarray) -> np.ndarray:
        """Return (n, 1392) features for (n, 224, 224, 3) uint8 photos."""
        import torch
        from torchvision.transforms.v2 import functional as transforms

        model: Any = self.network
        with torch.inference_mode():
            pixels = transforms.to_dtype(torch.from_numpy(photos).permute(0, 3, 1, 2), torch.float32, scale=True)
            inputs = transforms.normalize(pixels, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
            last, (middle,) = model.forward_intermediates(inputs, indices=[INTERMEDIATE_STAGE])
            return torch.cat([middle.mean(dim=(2, 3)), model.forward_head(last, pre_logits=True)], dim=1).numpy()


def find_local_weights() -> Path | None:
    """Return the weights file from ``ECPC_BACKBONE`` or the Hugging Face cache, or None if it must be downloaded."""
    if directory := os.environ.get(DIRECTORY_VARIABLE):
        path = Path(directory).expanduser()
        if not (path := path if path.is_file() else path / WEIGHTS_FILE).is_file():
            raise InputError(f"The backbone's folder {directory} holds no {WEIGHTS_FILE}. {DOWNLOAD_HINT}")
        return path
    return _HUB_FILE.find_cached()


def load_backbone(sha256: str | None = None) -> Backbone:
    """Load the backbone from the file that ``fetch_weights`` returns. The instance is cached and shared.

    Raises:
        InputError: The weights are unavailable or corrupt, or their checksum differs from ``sha256``.
    """
    with _load_lock:
        if sha256:
            verify_backbone(sha256)
        path = fetch_weights()
        return _load_network(path, compute_checksum(path))


def verify_backbone(sha256: str) -> None:
    """Raise ``InputError`` unless the weights file has the checksum ``sha256``."""
    if (actual := compute_checksum(fetch_weights())) != sha256:
        raise InputError(
            f"The model was trained on a backbone with the checksum {sha256[:12]}…, and the one here has "
            f"{actual[:12]}…. Name the folder of the right one in {DIRECTORY_VARIABLE}, or train again."
        )


def fetch_weights() -> Path:
    """Return the weights file. If there is no local copy, print a notice to stderr and download it."""
    if path := find_local_weights():
        return path
    print(DOWNLOAD_NOTICE, file=sys.stderr)
    return _HUB_FILE.download(TITLE, DOWNLOAD_HINT)


@lru_cache(maxsize=1)
def _load_network(path: Path, sha256: str) -> Backbone:
    import timm
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load

    with torch.device("meta"):
        network: Any = timm.create_model(NAME)
    try:
        state = {key: value for key, value in load(path.read_bytes()).items() if not key.startswith("classifier.")}
        network.reset_classifier(0)
        network.load_state_dict(state, assign=True)
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"The backbone's {WEIGHTS_FILE} is damaged, or is not {NAME}. {DOWNLOAD_HINT}") from error
    network = network.float().to(memory_format=torch.channels_last).eval()
    return Backbone(network, sha256)
