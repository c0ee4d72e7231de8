"""Conformal Lens: see and audit how far a classifier can be trusted."""

import lazy_loader

# The names are in `__init__.pyi`. Importing on first use keeps JAX out of `conformal-lens --help`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
