"""Beeps as samples."""

import numpy as np

from protocols.looming import Tone
from stimuli.arrays import Singles

RAMP_S = 0.002  # keeps the edges from clicking


def synthesize(tone: Tone, rate_hz: float) -> Singles:
    """Mono samples between −1 and 1."""
    t_s = np.arange(round(tone.duration_s * rate_hz)) / rate_hz
    envelope = np.minimum(1, np.minimum(t_s, t_s[::-1]) / RAMP_S)
    beep = tone.volume * envelope * np.clip(tone.overdrive * np.sin(2 * np.pi * tone.frequency_hz * t_s), -1, 1)
    gap = np.zeros(round(tone.gap_s * rate_hz))
    return np.concatenate([beep, *[gap, beep] * (tone.count - 1)]).astype(np.float32)
