"""Scores, p-values, prediction sets and their audit: arrays in, arrays out."""

import lazy_loader

# The names are in `__init__.pyi`, and each module is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
