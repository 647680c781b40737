"""Resampling and zero-phase FIR filters, a piece at a time and in single precision, so that memory stays small."""

import math
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import signal

from analysis.eeg.settings import Preprocessing
from stimuli.arrays import Floats, Integers, Singles

_ORDERS_AT_HZ = 512
_CHUNK_S = 30
_MAINS_WINDOW_S = 4.0  # PREP's


def resampling_ratio(rate_hz: float, target_hz: float) -> Fraction:
    return min(Fraction(1), Fraction(target_hz / rate_hz).limit_denominator(1000))


def read_resampled(raw: Any, picks: list[int], first: int, end: int, ratio: Fraction, out: Singles) -> None:
    """Fill `out` with samples `first` to `end` in µV, less each channel's starting level.

    A DC amplifier's offsets are thousands of times the signal, and would use up single precision's digits.
    """
    up, down = ratio.numerator, ratio.denominator
    chunk, margin = down * math.ceil(_CHUNK_S * raw.info["sfreq"] / down), down * math.ceil(12 / up)
    level = np.nan_to_num(raw.get_data(picks, first, first + 1))
    for start in range(first, end, chunk):
        low = max(first, start - margin)
        values = (1e6 * (raw.get_data(picks, low, min(end, start + chunk + margin)) - level)).astype(np.float32)
        if ratio != 1:
            values = signal.resample_poly(values, up, down, axis=1, padtype="mean")
        target = out[:, (start - first) * up // down : (start + chunk - first) * up // down]
        target[:] = values[:, (start - low) * up // down :][:, : target.shape[1]]


def apply(kernel: Floats, values: Singles, edges: Integers) -> Singles:
    """Filter one channel. Each unbroken stretch is filtered alone, padded with its end values as EEGLAB does."""
    taps, out = kernel.astype(np.float32), np.empty_like(values)
    for first, end in pairwise(edges):
        out[first:end] = signal.oaconvolve(np.pad(values[first:end], len(taps) // 2, "edge"), taps, "valid")
    return out


def _complement(kernel: Floats) -> Floats:
    return np.asarray(signal.unit_impulse(len(kernel), "mid") - kernel)


def _kaiser(cutoff_hz: float, order: int, beta: float, rate_hz: float) -> Floats:
    taps = 2 * round(order * rate_hz / _ORDERS_AT_HZ / 2) + 1
    return np.asarray(signal.firwin(taps, cutoff_hz, window=("kaiser", beta), fs=rate_hz))


def lowpass(settings: Preprocessing, rate_hz: float) -> Floats:
    return _kaiser(settings.lowpass_hz, settings.lowpass_order, settings.kaiser_beta, rate_hz)


def highpass(settings: Preprocessing, rate_hz: float) -> Floats:
    """As EEGLAB makes it: all that a low-pass with a gain of exactly 1 at 0 Hz takes away."""
    if settings.highpass_hz is None:
        return np.ones(1)
    return _complement(_kaiser(settings.highpass_hz, settings.highpass_order, settings.kaiser_beta, rate_hz))


def mains_notch(mains_hz: float | None, rate_hz: float) -> Floats:
    """Takes away the sinusoid that a sliding window finds at the mains frequency, and at each harmonic."""
    if mains_hz is None:
        return np.ones(1)
    half = round(_MAINS_WINDOW_S * rate_hz / 2)
    # Flat on top, so that mains which is a tenth of a hertz off goes too.
    window = signal.firwin(2 * half + 1, 0.75, fs=rate_hz)
    phases = 2 * np.pi * np.outer(np.arange(mains_hz, rate_hz / 2 - 1, mains_hz), np.arange(-half, half + 1) / rate_hz)
    return _complement(2 * window * np.cos(phases).sum(axis=0))
