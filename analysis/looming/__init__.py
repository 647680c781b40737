"""Models of looming detection. `fit` runs the whole analysis; `response_cdf` and `predict` run a model forwards."""

from analysis.lazy import exports

__all__ = ["MODELS", "fit", "predict", "response_cdf"]
__getattr__ = exports(__name__, MODELS="models", fit="study", predict="prediction", response_cdf="prediction")
