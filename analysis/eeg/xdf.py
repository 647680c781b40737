"""LabRecorder's XDF files, with every marker stream put on the clock of the EEG's samples."""

import logging
from itertools import pairwise
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pyxdf

from analysis.eeg.markers import Markers
from stimuli.arrays import Floats

Stream = dict[str, Any]

_GAP_S = 0.25  # a longer wait between samples is a break, not jitter
_BLOCK_S = 5.0
_WANDER_S = 0.003
_VOLTS = {"v": 1.0, "volt": 1.0, "volts": 1.0, "mv": 1e-3, "millivolts": 1e-3, "nv": 1e-9, "nanovolts": 1e-9}


def read_xdf(path: Path) -> tuple[Any, list[int], dict[str, Markers]]:
    """The EEG as a Raw, the samples that follow a break, and the markers by stream.

    Without an EEG stream there is no Raw, and the markers keep the recorder's LSL times.
    """
    logging.getLogger("pyxdf").setLevel(logging.ERROR)
    # pyxdf's own dejittering would smear a loss of under a second over the whole recording.
    streams = [each for each in pyxdf.load_xdf(path, dejitter_timestamps=False)[0] if len(each["time_stamps"])]
    signals = [each for each in streams if _is_signal(each)]
    eeg = max(signals, key=lambda each: (_field(each, "type").lower() == "eeg", each["time_series"].size), default=None)
    raw, breaks = None, list[int]()
    if eeg is not None:
        stamps_s, breaks, rate_hz = _steady_stamps(eeg["time_stamps"], float(_field(eeg, "nominal_srate")))
        raw = _as_raw(eeg, rate_hz)
    markers = {}
    for stream in streams:
        if _is_signal(stream) or int(_field(stream, "channel_count")) != 1:
            continue
        times_s, texts = stream["time_stamps"], np.array([sample[0] for sample in stream["time_series"]], dtype=object)
        if raw is not None:
            samples = np.interp(times_s, stamps_s, np.arange(len(stamps_s)), left=np.nan, right=np.nan)
            recorded = np.isfinite(samples) & ~np.isin(np.ceil(samples), breaks)
            times_s, texts = samples[recorded] / rate_hz, texts[recorded]
        ours = _field(stream, "source_id").startswith("collision-lab:")
        name = f"{_field(stream, 'name')} (stream {stream['info']['stream_id']})"
        markers[name] = Markers.from_texts(times_s, texts, ours=ours)
    return raw, breaks, markers


def _field(stream: Stream, name: str) -> str:
    return str((stream["info"].get(name) or [""])[0] or "")


def _is_signal(stream: Stream) -> bool:
    regular = float(_field(stream, "nominal_srate")) > 0 and len(stream["time_stamps"]) > 1
    return regular and _field(stream, "channel_format") != "string" and "marker" not in _field(stream, "type").lower()


def _steady_stamps(stamps_s: Floats, nominal_hz: float) -> tuple[Floats, list[int], float]:
    """The stamps without their jitter, the samples that follow a break, and the sampling rate."""
    breaks = (np.flatnonzero(np.abs(np.diff(stamps_s)) > _GAP_S + 2 / nominal_hz) + 1).tolist()
    steady_s, rates_hz = stamps_s.copy(), {0: nominal_hz}
    for first, end in pairwise([0, *breaks, len(stamps_s)]):
        if end - first < 2:
            continue
        index, own_s = np.arange(end - first), stamps_s[first:end]
        period_s, start_s = np.polyfit(index, own_s, 1)
        line_s = start_s + period_s * index
        blocks = np.array_split(index, max(1, int(len(index) / nominal_hz / _BLOCK_S)))
        wander_s = np.array([np.median(own_s[block] - line_s[block]) for block in blocks])
        if np.abs(wander_s).max() > _WANDER_S:  # samples were lost: follow the stamps, and the join will see a step
            line_s += np.interp(index, [block.mean() for block in blocks], wander_s)
        steady_s[first:end] = line_s
        if len(blocks) > 2:
            rates_hz[len(index)] = 1 / np.median(np.diff(line_s))
    rate_hz = rates_hz[max(rates_hz)]
    return np.maximum.accumulate(steady_s), breaks, nominal_hz if abs(rate_hz / nominal_hz - 1) < 2e-4 else rate_hz


def _as_raw(stream: Stream, rate_hz: float) -> Any:
    count = stream["time_series"].shape[1]
    try:
        described = stream["info"]["desc"][0]["channels"][0]["channel"]
    except (LookupError, TypeError):
        described = []
    channels = [{"info": each or {}} for each in (described if len(described) == count else [{}] * count)]
    names = [_field(channel, "label") or str(i + 1) for i, channel in enumerate(channels)]
    is_trigger = np.array([name.lower().startswith(("trig", "status", "sti ", "marker")) for name in names])
    scales = [_VOLTS.get(_field(channel, "unit").lower(), 1e-6) for channel in channels]  # LSL's custom is microvolts
    info = mne.create_info(names, rate_hz, np.where(is_trigger, "stim", "eeg").tolist())
    return mne.io.RawArray(stream["time_series"].T * np.where(is_trigger, 1, scales)[:, None], info)
