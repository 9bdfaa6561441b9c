"""Evidential conformal prediction for classification, and the classic conformal toolbox.

The exports in ``__init__.pyi`` load lazily, so importing the package imports neither torch nor pandas.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
