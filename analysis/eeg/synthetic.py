"""A made-up BioSemi recording of a simulated session, in which everything that the pipeline looks for is known."""

import json
import math
import os
from pathlib import Path
from typing import Any

import edfio
import mne
import numpy as np
from scipy import fft

from analysis.eeg.sent import FLIP_EVENTS, read_session
from analysis.loading import is_simulated
from protocols.errors import UserError
from protocols.layout import SessionPaths
from stimuli.arrays import Floats, Integers, Singles

LABEL = "SIMULATED"
_SOURCES = 26
_LEAD_S = 3.0  # before the first trigger and after the last
_PULSE_S, _FLASH_S, _BLINK_S, _CPP_FALL_S = 0.008, 0.05, 0.3, 0.25
_ONSET_PHASE = math.acos(1 - 2 * 0.3) / math.pi  # how far into a raised cosine's rise it passes 30%
_RANGE_UV = 262_144  # BioSemi's: a step is 1/32 µV


def recording_path(events_tsv: Path) -> Path:
    """Under `sourcedata/`, where BIDS allows any file."""
    paths = SessionPaths.of(events_tsv)
    assert paths is not None
    source = paths.source("eeg.bdf")
    return source.parent.with_name("eeg") / source.name


def simulate_recording(
    events_tsv: str | os.PathLike[str],
    path: str | os.PathLike[str] | None = None,
    *,
    rate_hz: int = 1024,
    cpp_uv: float = 20.0,
    cpp_onset_s: float = -0.25,
    bad_channel: str = "C5",
    blink_share: float = 0.1,
    mains_hz: float = 50.0,
    drift_ppm: float = 30.0,
    display_lag_s: float = 0.012,
    duration_s: float | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Write 64 channels, 4 of EOG, a photodiode and Status as BDF. Returns the truth, which is also saved as JSON.

    The CPP rises as a raised cosine to `cpp_uv` at each response. `cpp_onset_s` is when it passes 30% of that, which
    is the paper's definition of its onset. `blink_share` of the trials have a blink just before the response.
    """
    log = read_session(events_tsv)
    if not is_simulated(log.trials):
        raise UserError(f"{log.path} is a person's session. Recordings are made up only for simulated ones.")
    path = Path(path) if path else recording_path(log.path)
    if path.exists():
        with path.open("rb") as file:
            if LABEL.encode() not in file.read(88):
                raise UserError(f"{path} is there already, and is not a simulated recording. Move it away first.")
    generator, events = np.random.default_rng([seed, *log.path.name.encode()]), log.events
    origin_s = events["event_s"].min() - _LEAD_S - generator.random()

    def recorded(log_s: Any) -> Floats:
        return (np.asarray(log_s, dtype=float) - origin_s) * (1 + drift_ppm * 1e-6)

    count = rate_hz * math.ceil(duration_s or recorded(events["event_s"].max()) + _LEAD_S)
    responses = events[events["event"] == "response"]
    blinked = responses[generator.random(len(responses)) < blink_share]
    resting_s = events["event_s"][events["event"] == "trial_end"] + 0.7
    blinks_s = recorded([*(blinked["event_s"] - 0.2), *resting_s[generator.random(len(resting_s)) < 0.7]])
    blinks = _bumps(count, rate_hz, blinks_s, _BLINK_S / 3, 2 * _BLINK_S / 3)
    cpp = _bumps(count, rate_hz, recorded(responses["event_s"]), -cpp_onset_s / (1 - _ONSET_PHASE), _CPP_FALL_S)
    sources = np.empty((_SOURCES + 4, count), dtype=np.float32)
    for row in sources[:_SOURCES]:
        row[:] = _background(count, rate_hz, generator)
    sources[_SOURCES:] = [
        250 * blinks + _gaze(count, rate_hz, generator),
        _gaze(count, rate_hz, generator),
        cpp_uv * cpp,
        np.sin(2 * np.pi * mains_hz * np.arange(count) / rate_hz),
    ]
    names, mixing = _head(generator)
    if bad_channel not in names[:64]:
        raise UserError(f"'{bad_channel}' is not on the cap. Choose from: {', '.join(names[:64])}.")
    signals = []
    for first in range(0, len(names), 17):  # a few channels at a time, to spare memory
        for name, values in zip(names[first:], mixing[first : first + 17] @ sources, strict=False):
            values += (60 if name == bad_channel else 1) * generator.standard_normal(count, dtype=np.float32)
            signals.append(_signal(name, values + generator.normal(0, 5000), rate_hz))
    flashes_s = recorded(events["event_s"][events["event"].isin(FLIP_EVENTS)] + display_lag_s)
    light = _boxes(count, rate_hz, flashes_s, _FLASH_S, np.full(len(flashes_s), 20_000))
    signals.append(_signal("Photodiode", light + generator.normal(0, 100, count), rate_hz))
    sent = events.dropna(subset="sent_s")
    status = _boxes(count, rate_hz, recorded(sent["sent_s"]), _PULSE_S, sent["code"].to_numpy()) | 0xFF00
    signals.append(edfio.BdfSignal(status.astype(float), rate_hz, label="Status", physical_range=(-(2**23), 2**23 - 1)))
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    edfio.Bdf(signals, patient=edfio.Patient(code=LABEL)).write(unfinished)
    unfinished.replace(path)
    truth = {
        "source": "simulated",
        "cpp_uv": cpp_uv,
        "cpp_onset_s": cpp_onset_s,
        "bad_channel": bad_channel,
        "blink_trials": sorted({int(trial) for trial in blinked["trial"].dropna()}),
        "drift_ppm": drift_ppm,
        "display_lag_s": display_lag_s,
        "first_sample_at_log_s": float(origin_s),
    }
    path.with_suffix(".json").write_text(json.dumps(truth, indent=1) + "\n", encoding="utf-8")
    return truth | {"path": path}


def _signal(name: str, values_uv: Any, rate_hz: int) -> Any:
    limits = (-_RANGE_UV, _RANGE_UV - 1)
    return edfio.BdfSignal(values_uv.astype(float), rate_hz, label=name, physical_dimension="uV", physical_range=limits)


def _head(generator: np.random.Generator) -> tuple[list[str], Singles]:
    """Channel names, and how much of each source they see: background, eyes up, eyes sideways, CPP and mains."""
    cap = mne.channels.make_standard_montage("biosemi64").get_positions()["ch_pos"]
    beside = {"EXG1": (-0.7, 0.6, -0.4), "EXG2": (0.7, 0.6, -0.4)}
    eyes = beside | {"EXG3": (-0.35, 0.9, -0.2), "EXG4": (-0.35, 0.8, -0.6)}  # above and below the left eye
    names, places = [*cap, *eyes], np.array([*cap.values(), *eyes.values()])
    places /= np.linalg.norm(places, axis=1, keepdims=True)

    def patch(centre: Any, sharpness: float) -> Floats:
        return np.exp(sharpness * (places @ (centre / np.linalg.norm(centre)) - 1))

    # Evenly spread over the head, on a golden spiral.
    height, turn = np.linspace(0.98, -0.5, _SOURCES), 2.39996 * np.arange(_SOURCES) + generator.uniform(0, 6)
    centres = np.column_stack([np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height])
    background = np.column_stack([generator.uniform(4, 7) * patch(centre, 3) for centre in centres])
    background[64:] *= 0.4  # the face is far from the brain
    upward = 0.6 * patch(np.array([0, 1, -0.1]), 3)
    sideways = 0.5 * (patch(np.array([-0.7, 0.6, -0.4]), 4) - patch(np.array([0.7, 0.6, -0.4]), 4))
    upward[64:], sideways[64:] = (0.05, 0.05, 0.7, -0.3), (0.5, -0.5, 0.1, 0.1)
    cpp = patch(cap["Pz"], 3)
    cpp /= cpp[[names.index(name) for name in ("CPz", "Pz", "POz", "P1", "P2")]].mean() - cpp[:64].mean()
    mains = generator.uniform(3, 15, len(names))
    return names, np.column_stack([background, upward, sideways, cpp, mains]).astype(np.float32)


def _background(count: int, rate_hz: int, generator: np.random.Generator) -> Singles:
    """1/f noise with an alpha peak. It waxes and wanes as EEG does, without which ICA could not tell sources apart."""
    size = fft.next_fast_len(count, real=True)
    hz = fft.rfftfreq(size, 1 / rate_hz).astype(np.float32)
    power = (1 / np.maximum(hz, 0.2) + 0.15 * np.exp(-((np.minimum(hz, 20) - 10) ** 2) / 2)) / (1 + (hz / 30) ** 2)
    spectrum = generator.standard_normal(2 * len(hz), dtype=np.float32).view(np.complex64) * np.sqrt(power)
    noise, steps = fft.irfft(spectrum, size)[:count], np.arange(0, count + rate_hz, rate_hz)
    noise *= np.interp(np.arange(count), steps, generator.lognormal(0, 0.5, len(steps)))
    return noise / noise.std()


def _gaze(count: int, rate_hz: int, generator: np.random.Generator) -> Floats:
    """Small saccades about the fixation dot, in µV: too small to reject a trial for, and so left for ICA."""
    jumps = np.cumsum(generator.random(count) < 1.5 / rate_hz)
    return np.clip(generator.laplace(0, 12, jumps[-1] + 1), -45, 45)[jumps]


def _bumps(count: int, rate_hz: int, peaks_s: Floats, rise_s: float, fall_s: float) -> Floats:
    values = np.zeros(count)
    for peak_s in peaks_s:
        first, end = math.ceil((peak_s - rise_s) * rate_hz), math.ceil((peak_s + fall_s) * rate_hz)
        samples = np.arange(max(0, first), min(count, end))
        t_s = samples / rate_hz - peak_s
        values[samples] += (1 + np.cos(np.pi * t_s / np.where(t_s < 0, rise_s, fall_s))) / 2
    return values


def _boxes(count: int, rate_hz: int, starts_s: Floats, length_s: float, heights: Any) -> Integers:
    values = np.zeros(count, dtype=np.int64)
    for start_s, height in zip(starts_s, heights, strict=True):
        values[math.ceil(start_s * rate_hz) : math.ceil((start_s + length_s) * rate_hz)] = height
    return values
