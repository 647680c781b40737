"""What the data mean. Start with `load_sessions`; `looming`, `timing` and `eeg` hold each analysis."""

from analysis.lazy import exports

__all__ = ["eeg", "load_sessions", "looming", "timing"]
__getattr__ = exports(__name__, load_sessions="loading", looming="looming", timing="timing", eeg="eeg")
