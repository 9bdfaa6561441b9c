"""Conformal prediction on arrays and on any scikit-learn estimator or PyTorch module.

Exports are imported lazily. Calibrations, scores and metrics depend only on NumPy, and no module imports torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
