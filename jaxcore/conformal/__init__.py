"""Scores, p-values, prediction sets and their audit: arrays in, arrays out."""

import lazy_loader

# Lazy, so that the command's help can read `catalogue` without importing JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
