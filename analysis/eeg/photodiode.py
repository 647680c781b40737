"""How long after its flip a picture reaches the screen, from a photodiode on the flashing patch."""

import re

import numpy as np

from analysis.eeg.channels import find_channel, renamed
from analysis.eeg.recordings import Recording
from analysis.eeg.settings import Channels
from stimuli.arrays import Floats

_WINDOW_S = (-0.06, 0.2)
_DARK_UNTIL_S = -0.02
_CLEAR = 6  # a flash's height, in SDs of the signal before it


def photodiode_channel(recording: Recording, settings: Channels) -> int | None:
    if recording.raw is None or settings.photodiode is None:
        return None
    names = renamed(recording.raw, settings)
    if settings.photodiode.lower() == "auto":
        return next((i for i, name in enumerate(names) if re.search("(?i)photo(?!n)|diode", name)), None)
    return find_channel(names, settings.photodiode, "photodiode", recording.name)


def flash_lags(signal: Floats, rate_hz: float, flips_s: Floats) -> Floats:
    """From each flip until the signal is halfway to its height, in either polarity. NaN where no flash is clear."""
    steps = np.arange(round(_WINDOW_S[0] * rate_hz), round(_WINDOW_S[1] * rate_hz))
    samples = np.rint(flips_s * rate_hz).astype(int)[:, None] + steps
    traces, dark = signal[np.clip(samples, 0, len(signal) - 1)], steps < _DARK_UNTIL_S * rate_hz
    traces = traces - np.median(traces[:, dark], axis=1, keepdims=True)
    # An AC-coupled sensor swings back as far when the patch goes dark, so the first swing gives the polarity.
    typical = np.median(traces, axis=0)
    traces *= np.sign(typical[np.argmax(np.abs(typical) >= np.abs(typical).max() / 2)])
    heights, rows = traces.max(axis=1), np.arange(len(traces))
    above = np.argmax(traces > heights[:, None] / 2, axis=1)
    clear = (heights > _CLEAR * traces[:, dark].std(axis=1)) & (heights > np.median(heights) / 2) & ~dark[above]
    low, high = traces[rows, above - 1], traces[rows, above]
    share = np.divide(heights / 2 - low, high - low, out=np.full(len(rows), np.nan), where=clear)
    return (samples[rows, above] - 1 + share) / rate_hz - flips_s
