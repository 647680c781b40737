"""Opening recordings of every format, read-only, and finding their triggers and breaks."""

import os
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from analysis.eeg.channels import find_channel
from analysis.eeg.markers import Markers, pulses
from analysis.eeg.settings import Channels, SettingsSource, load_settings
from protocols.errors import UserError
from stimuli.arrays import Floats, Integers

SUFFIXES = (".bdf", ".edf", ".vhdr", ".set", ".fif", ".fif.gz", ".xdf")
_BREAK = re.compile(r"(?i)new segment|boundary|bad_acq_skip")
_NEW_EPOCH_BIT = 1 << 16  # BioSemi sets it when saving goes on after a pause

Source = Any  # a path or an mne.io.Raw, or several


@dataclass(frozen=True)
class Recording:
    """One file. Its clock counts seconds from its first sample, as `raw.times` does."""

    name: str
    raw: Any  # None for an XDF file with markers alone
    breaks: Integers  # the samples at which it goes on after a marked pause
    markers: dict[str, Markers]

    @property
    def edges(self) -> Integers:
        """The samples that bound its unbroken stretches."""
        return np.array([0, *self.breaks, self.raw.n_times])

    @property
    def edges_s(self) -> Floats:
        return np.array([-np.inf, np.inf]) if self.raw is None else self.edges / self.raw.info["sfreq"]


def open_recordings(source: Source, channels: Channels) -> list[Recording]:
    several = isinstance(source, Iterable) and not isinstance(source, str | os.PathLike | mne.io.BaseRaw)
    with mne.use_log_level("error"):
        recordings = [_open(each, i, channels) for i, each in enumerate(source if several else [source])]
    if not recordings:
        raise UserError("No recording was given. Name at least one file.")
    return recordings


def read_events(recording: Source, settings: SettingsSource = None) -> pd.DataFrame:
    """Every trigger and marker: `recording`, `channel` (or stream), `time_s`, and its `code`, `text` or both."""
    rows = [
        (each.name, name, time_s, code or None, text)
        for each in open_recordings(recording, load_settings(settings).channels)
        for name, markers in each.markers.items()
        for time_s, code, text in zip_longest(markers.times_s, markers.codes, markers.texts)
    ]
    return pd.DataFrame(rows, columns=["recording", "channel", "time_s", "code", "text"]).astype({"code": "Int64"})


def parts_of(path: Path) -> list[Path]:
    """The file and those that hold the rest of its recording."""
    names = [path.with_suffix(".fdt").name]
    if path.suffix.lower() == ".vhdr":
        names += re.findall(r"(?im)^(?:Data|Marker)File=(.+?)\s*$", path.read_text("utf-8", errors="replace"))
        names += [path.with_suffix(suffix).name for suffix in (".eeg", ".vmrk")]
    elif path.suffix.lower() == ".fif":
        names += sorted(each.name for each in path.parent.glob("*.fif") if is_continuation(each))
    return [path, *(path.parent / name for name in dict.fromkeys(names) if (path.parent / name).is_file())]


def is_continuation(path: Path) -> bool:
    """Whether it is a later part of a FIF file, which MNE reads along with the first."""
    first = re.sub(r"-\d+(?=\.fif$)", "", re.sub(r"split-\d+", "split-01", path.name))
    return path.suffix == ".fif" and first != path.name and path.with_name(first).is_file()


def _open(source: Source, index: int, channels: Channels) -> Recording:
    if isinstance(source, mne.io.BaseRaw):
        name, raw, breaks, markers = f"Raw {index + 1}", source, list[int](), dict[str, Markers]()
    else:
        name, (raw, breaks, markers) = str(source), _read(Path(source))
    if raw is not None:
        rate_hz, notes = raw.info["sfreq"], raw.annotations
        onsets_s = notes.onset - raw.first_time
        markers["markers"] = Markers.from_texts(onsets_s, notes.description, 0.5 / rate_hz)
        for onset_s, duration_s, text in zip(onsets_s, notes.duration, notes.description, strict=True):
            if _BREAK.search(text):  # only a skip is filled with samples
                breaks += [round(onset_s * rate_hz), round((onset_s + duration_s * ("SKIP" in text)) * rate_hz)]
        picks = list(mne.pick_types(raw.info, stim=True, exclude=()))
        if channels.trigger:
            picks = [find_channel(raw.ch_names, channels.trigger, "trigger", name)]
        for pick in picks:
            values = np.nan_to_num(raw.get_data([pick])[0])
            if 0 < np.abs(values).max() < 0.5:  # the reader took its numbers for microvolts
                values *= 1e6
            status = np.rint(values).astype(np.int64)
            if raw.ch_names[pick].lower() == "status":
                breaks += (np.flatnonzero(np.diff(status & _NEW_EPOCH_BIT) > 0) + 1).tolist()
            samples, codes = pulses(status)
            timed = ~np.isin(samples, breaks)  # a pulse that began during a pause has no known onset
            markers[raw.ch_names[pick]] = Markers(samples[timed] / rate_hz, codes[timed], 0.5 / rate_hz)
        breaks = sorted({sample for sample in breaks if 0 < sample < raw.n_times})
    return Recording(name, raw, np.array(breaks, dtype=np.int64), {k: m for k, m in markers.items() if len(m.codes)})


def _read(path: Path) -> tuple[Any, list[int], dict[str, Markers]]:
    if not path.is_file():
        raise UserError(f"There is no recording {path}. Check the path.")
    if not path.name.lower().endswith(SUFFIXES):
        raise UserError(f"{path} is not a recording that can be read. Name a {', '.join(SUFFIXES)} file.")
    with path.open("rb") as file:
        if file.read(197)[192:] in (b"EDF+D", b"BDF+D"):
            raise UserError(
                f"{path} is discontinuous EDF+, whose markers would be read at the wrong samples. "
                "Export each part as a continuous file, and name them all."
            )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about headers; what matters here is checked by the join
            if path.suffix.lower() == ".xdf":
                from analysis.eeg.xdf import read_xdf

                return read_xdf(path)
            return mne.io.read_raw(path), [], {}
    except Exception as error:  # the readers raise all sorts for a damaged file
        raise UserError(f"{path} cannot be read ({error}). Check that it is whole, with any companion files.") from None
