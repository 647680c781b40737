"""From the files of one session to filtered, referenced, continuous EEG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from analysis.eeg import filters
from analysis.eeg.channels import Cap, find_cap
from analysis.eeg.recordings import Recording
from analysis.eeg.referencing import Reference, dropouts, robust_reference
from analysis.eeg.settings import EegSettings
from protocols.errors import UserError
from stimuli.arrays import Floats, Integers, Singles

_MARGIN_S = 30.0  # kept about the trials; more than any epoch or filter reaches


@dataclass(frozen=True)
class Continuous:
    """The stretches that hold trials, end to end. The reference is kept apart, to be applied only where needed."""

    cap: Cap
    rate_hz: float
    data_uv: Singles  # filtered, as [channel of the cap, sample]
    edges: Integers
    origins: list[tuple[str, float]]  # of each stretch: its file, and its first sample's time there
    reference: Reference
    cpp_weights: Floats  # of the referenced scalp channels
    plain_cpp_uv: Singles  # without the high-pass

    def samples(self, trials: pd.DataFrame, column: str) -> Floats:
        """Where a column of aligned times lies in the data, in fractional samples."""
        found, times_s = np.full(len(trials), np.nan), trials[column].to_numpy(float)
        for (name, origin_s), (first, end) in zip(self.origins, pairwise(self.edges), strict=True):
            samples = first + (times_s - origin_s) * self.rate_hz
            own = (trials["recording"] == name).to_numpy() & (samples >= first) & (samples < end)
            found[own] = samples[own]
        return found

    def eog(self, names: Sequence[str]) -> Singles | None:
        rows = [self.data_uv[row] for row in self.cap.rows(names)]
        return None if not rows else rows[0] - rows[1] if len(rows) == 2 else rows[0]


def preprocess(recordings: list[Recording], trials: pd.DataFrame, settings: EegSettings) -> Continuous:
    """`trials` are aligned. What was recorded long before or after them, such as another task, is not read."""
    used = [each for each in recordings if (trials["recording"] == each.name).any()]
    if not used or any(each.raw is None for each in used):
        raise UserError(f"{recordings[0].name} holds no EEG of a whole trial. Name the file that has the EEG.")
    options, caps = settings.preprocessing, [find_cap(each.raw, settings.channels, each.name) for each in used]
    cap, recorded_hz = caps[0], used[0].raw.info["sfreq"]
    for each, other in zip(used, caps, strict=True):
        if other.names != cap.names or not math.isclose(each.raw.info["sfreq"], recorded_hz, rel_tol=1e-6):
            raise UserError(f"{used[0].name} and {each.name} differ in channels or sampling rate. Name only one.")
    ratio = filters.resampling_ratio(recorded_hz, options.resample_hz)
    rate_hz = recorded_hz * float(ratio)
    if options.lowpass_hz >= rate_hz / 2:
        raise UserError(f"{used[0].name} is sampled at {rate_hz:g} Hz. Set preprocessing.lowpass_hz below half that.")

    spans = [(each, own, span) for each, own in zip(used, caps, strict=True) for span in _spans(each, trials)]
    edges = np.cumsum([0, *(math.ceil((end - first) * ratio) for _, _, (first, end) in spans)])
    data_uv = np.empty((len(cap.names), edges[-1]), dtype=np.float32)
    for (each, own, span), (first, end) in zip(spans, pairwise(edges), strict=True):
        filters.read_resampled(each.raw, own.picks, *span, ratio, data_uv[:, first:end])
    scalp, notch = len(cap.scalp), filters.mains_notch(options.mains_hz, rate_hz)
    gaps = {i for i, row in enumerate(data_uv) if not np.isfinite(row).all()}
    if broken := gaps & set(cap.rows([*settings.channels.vertical_eog, *settings.channels.horizontal_eog])):
        raise UserError(f"The EOG channel {cap.names[min(broken)]} has missing values. Set another in its place.")
    data_uv[sorted(gaps)] = 0
    known = {"missing values": gaps, "dropouts": dropouts(data_uv[:scalp], rate_hz) - gaps}
    for row in data_uv:
        row[:] = filters.apply(notch, row, edges)

    marked = {
        i for each, own, _ in spans for i in range(scalp) if each.raw.ch_names[own.picks[i]] in each.raw.info["bads"]
    }
    known["marked as bad"] = marked | set(cap.rows(settings.channels.bad))
    reference = robust_reference(data_uv[:scalp], rate_hz, edges, cap.directions, known, options.ransac, settings.seed)

    weights = np.bincount(cap.rows(settings.channels.cpp), minlength=scalp) / len(settings.channels.cpp)
    lowpass = filters.lowpass(options, rate_hz)
    plain_uv = filters.apply(lowpass, (weights @ reference.matrix).astype(np.float32) @ data_uv[:scalp], edges)
    bandpass = np.convolve(lowpass, filters.highpass(options, rate_hz)).astype(float)
    for row in data_uv:
        row[:] = filters.apply(bandpass, row, edges)
    origins = [(each.name, first / recorded_hz) for each, _, (first, _) in spans]
    return Continuous(cap, rate_hz, data_uv, edges, origins, reference, weights, plain_uv)


def _spans(recording: Recording, trials: pd.DataFrame) -> list[tuple[int, int]]:
    rate_hz = recording.raw.info["sfreq"]
    samples = trials[trials["recording"] == recording.name].filter(like="_eeg_s").to_numpy().ravel() * rate_hz
    spans = []
    for first, end in pairwise(recording.edges.tolist()):
        if len(own := samples[(samples >= first) & (samples < end)]):
            margin = _MARGIN_S * rate_hz
            spans.append((max(first, int(own.min() - margin)), min(end, int(own.max() + margin))))
    return spans
