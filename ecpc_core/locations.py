"""Paths of the app, its assets and its checkpoints, in a clone and in an installed wheel.

Attributes:
    ROOT: The directory that contains ``app.py``.
    ASSETS: Datasets, example files and stored results.
    DATA: The bundled datasets.
    RESULTS: The stored results of the experiments.
    CHECKPOINTS: The pretrained models, one directory each.
"""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent
ASSETS = ROOT / "assets"
DATA = ASSETS / "data"
RESULTS = ASSETS / "results"
CHECKPOINTS = ROOT / "checkpoints"
