"""The drift-diffusion analysis of time-to-contact estimates. `fit` runs all of it."""

from analysis.lazy import exports

__all__ = ["fit"]
__getattr__ = exports(__name__, fit="study")
