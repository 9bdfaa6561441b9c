"""Out-of-distribution samples for photo models: images bundled with scikit-image, which rarely match a class."""

import numpy as np

from ecpc_core.photos.preprocessing import prepare_photo

# Name in ``skimage.data`` -> description. Checkpoints store their logits in this order.
SAMPLES = {
    "cat": "a cat",
    "coffee": "a cup of coffee",
    "astronaut": "an astronaut",
    "rocket": "a rocket",
    "camera": "a photographer",
    "grass": "grass",
    "brick": "a brick wall",
    "hubble_deep_field": "galaxies",
}


def load_sample(name: str) -> np.ndarray:
    from skimage import data

    return getattr(data, name)()


def load_ood_photos() -> np.ndarray:
    """Return (40, 224, 224, 3) prepared photos: the eight samples, followed by the four quadrants of each."""
    originals = [load_sample(name) for name in SAMPLES]
    halves = [half for original in originals for half in np.array_split(original, 2)]
    quarters = [quarter for half in halves for quarter in np.array_split(half, 2, axis=1)]
    return np.stack([prepare_photo(photo) for photo in (*originals, *quarters)])
