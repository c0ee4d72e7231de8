"""Bins, ECE, MCE, NLL, the temperature, and their figures."""

import lazy_loader

# Lazy, so that only a figure pays for importing Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
