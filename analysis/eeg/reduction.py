"""The slow step: one session's recording, reduced to single-trial CPP signals and what is needed to check them."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from analysis.eeg.alignment import join
from analysis.eeg.cache import Step, cached, fingerprints
from analysis.eeg.erps import epoch_times
from analysis.eeg.ocular import find_components
from analysis.eeg.preprocessing import Continuous, preprocess
from analysis.eeg.recordings import open_recordings, parts_of
from analysis.eeg.sent import read_session, triggers_file
from analysis.eeg.settings import EegSettings
from analysis.jobs import Jobs
from analysis.loading import main_trials
from protocols.errors import DataWarning, UserError
from stimuli.arrays import Floats

BLINK = "blink or eye movement"
_USUAL_BYTES = 2 * 10**9  # of memory, for 64 channels over 40 minutes
_SHOWN_COMPONENTS = 4
_PLAUSIBLE_UV = (0.1, 500)  # the SD of a typical channel


def reduce_sessions(files: Mapping[Path, Sequence[Path]], settings: EegSettings, jobs: Jobs) -> dict[Path, Step]:
    """Each log's result, or `{"problem": why}`: one bad session must not stop the others."""
    # The key goes along as an argument, so that an interrupted run is not taken up again with files that have changed.
    with ThreadPoolExecutor(4) as pool:
        work = list(pool.map(lambda log: (log, files[log], settings, _key(log, files[log], settings)), files))
    largest = max(sum(part.stat().st_size for file in own for part in parts_of(file)) for own in files.values())
    jobs = jobs.within_memory(max(_USUAL_BYTES, 4 * largest))
    return dict(zip(files, jobs.map("Preprocessing recordings", _guarded, work), strict=True))


def _key(events: Path, files: Sequence[Path], settings: EegSettings) -> object:
    """All that the result depends on; or, as text, why a file cannot be read."""
    inputs = [events, events.with_suffix(".json"), Path(settings.channels.montage)]
    try:
        inputs += [triggers_file(events), *(part for file in files for part in parts_of(file))]
        contents = fingerprints(path for path in inputs if path.is_file())
    except (UserError, OSError) as error:
        return str(error)
    return ["session", contents, settings.model_dump(include={"channels", "preprocessing", "ocular", "epochs", "seed"})]


def _guarded(events: Path, files: Sequence[Path], settings: EegSettings, key: object) -> Step:
    if isinstance(key, str):
        return {"problem": key}
    try:
        return cached(key, lambda: _with_notes(events, files, settings))
    except (UserError, OSError) as error:
        return {"problem": str(error)}
    except Exception as error:
        return {"problem": f"The analysis failed ({type(error).__name__}: {error}). Check that the recording is whole."}


def _with_notes(events: Path, files: Sequence[Path], settings: EegSettings) -> Step:
    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("error"):
        warnings.simplefilter("always", DataWarning)
        step = _reduce(events, files, settings)
    return step | {"notes": step["notes"] + [str(each.message) for each in caught if each.category is DataWarning]}


def _reduce(events: Path, files: Sequence[Path], settings: EegSettings) -> Step:
    recordings, epochs = open_recordings(files, settings.channels), settings.epochs
    aligned = join(recordings, read_session(events), settings.channels)
    eeg = preprocess(recordings, aligned, settings)
    trials = main_trials(aligned[aligned["trial_type"] == "looming"]).reset_index(drop=True)
    onset, response = (eeg.samples(trials, column) for column in ("looming_onset_eeg_s", "response_eeg_s"))
    vertical, horizontal = eeg.eog(settings.channels.vertical_eog), eeg.eog(settings.channels.horizontal_eog)
    eogs = {name: each for name, each in (("vertical", vertical), ("horizontal", horizontal)) if each is not None}
    notes = _check_signals(eeg, eogs)

    reasons = trials["outcome"].map({"early": "early response", "miss": "no response"}).astype(object)
    reasons = reasons.fillna(trials["not_placed"].astype(object))
    onset_s, response_s = trials["looming_onset_eeg_s"], trials["response_eeg_s"]
    first_s = np.minimum(onset_s + epochs.baseline_s[0], response_s + epochs.response_s[0])
    last_s = np.maximum(onset_s + epochs.baseline_s[1], response_s + epochs.response_s[1])
    whole = (first_s >= trials["unbroken_from_s"]) & (last_s <= trials["unbroken_until_s"] - 2 / eeg.rate_hz)
    reasons[reasons.isna() & ~whole] = "the recording starts, pauses or ends within its epoch"
    reasons[reasons.isna() & (response_s <= onset_s)] = "early response"  # once the display's lag is counted
    eog_peak_uv = np.full(len(trials), np.nan)
    if vertical is not None:
        for i in np.flatnonzero(reasons.isna()):
            start = min(onset[i], onset[i] + epochs.baseline_s[0] * eeg.rate_hz)
            eog_peak_uv[i] = np.abs(vertical[round(start) : round(response[i]) + 1]).max()
    reasons[eog_peak_uv > settings.ocular.reject_uv] = BLINK
    kept = reasons.isna().to_numpy()
    if not kept.any():
        counts = ", ".join(f"{reason}: {count}" for reason, count in reasons.value_counts().items())
        raise UserError(f"No main looming trial is left ({counts or 'the log has none'}).")
    onset, response = onset[kept], response[kept]

    # The low-pass leaves nothing that needs more samples than these.
    step = max(1, int(eeg.rate_hz / (2.5 * settings.preprocessing.lowpass_hz)))
    deciding = np.concatenate([np.arange(round(a), round(b) + 1, step) for a, b in zip(onset, response, strict=True)])
    scalp_uv = eeg.data_uv[: len(eeg.cap.scalp)]
    eog_uv = np.array([each[deciding] for each in eogs.values()], dtype=float)
    found = find_components(eeg.reference.matrix @ scalp_uv[:, deciding], eog_uv, settings.ocular, settings.seed)
    if not found.converged:
        notes.append("ICA did not converge. Look at its components in eeg_components.")
    cleaning = found.cleaning @ eeg.reference.matrix
    cpp_uv = (eeg.cpp_weights @ cleaning).astype(np.float32) @ scalp_uv

    def cut(values: Any, centres: Floats, times_s: Floats) -> Floats:
        """Less the baseline, as [..., trial, time]."""
        baseline = _at(values, onset[:, None] + epoch_times(epochs.baseline_s) * eeg.rate_hz)
        return _at(values, centres[:, None] + times_s * eeg.rate_hz) - baseline.mean(axis=-1, keepdims=True)

    stimulus_s = onset_s[kept].to_numpy()[:, None] + epoch_times(epochs.stimulus_s)
    limits_s = trials.loc[kept, ["unbroken_from_s", "unbroken_until_s"]].to_numpy()
    recorded = (stimulus_s >= limits_s[:, :1]) & (stimulus_s <= limits_s[:, 1:] - 2 / eeg.rate_hz)
    table = trials[["trial"]].assign(reason=reasons, eog_peak_uv=eog_peak_uv, seen_response_s=response_s - onset_s)
    shown = max(_SHOWN_COMPONENTS, found.removed)
    return {
        "trials": table.to_dict("list"),
        "stimulus_uv": np.where(recorded, cut(cpp_uv, onset, epoch_times(epochs.stimulus_s)), np.nan),
        "response_uv": cut(cpp_uv, response, epoch_times(epochs.response_s)),
        "plain_uv": cut(eeg.plain_cpp_uv, response, epoch_times(epochs.response_s)),
        "maps_uv": cleaning @ cut(scalp_uv, response, np.array(epochs.maps_s)).mean(axis=1),
        "channels": eeg.cap.scalp,
        "directions": eeg.cap.directions,
        "is_cpp": eeg.cpp_weights > 0,
        "bad_channels": {eeg.cap.scalp[i]: ", ".join(tests) for i, tests in eeg.reference.bad.items()},
        "left_out": eeg.cap.left_out,
        "patterns_uv": found.patterns[:shown],
        "correlations": [dict(zip(eogs, row.tolist(), strict=True)) for row in found.correlations[:shown]],
        "removed": found.removed,
        "alignment": aligned.attrs["alignment"],
        "notes": notes,
    }


def _at(values: Any, samples: Floats) -> Floats:
    """Between samples too, so that no event is rounded to one."""
    below = np.clip(np.floor(samples).astype(int), 0, values.shape[-1] - 2)
    return np.asarray(values[..., below] + (samples - below) * (values[..., below + 1] - values[..., below]))


def _check_signals(eeg: Continuous, eogs: dict[str, Any]) -> list[str]:
    """Wrong units or wrong EOG channels would otherwise give results that look fine."""
    stride = max(1, eeg.data_uv.shape[1] // 20_000)
    referenced = eeg.reference.matrix @ eeg.data_uv[: len(eeg.cap.scalp), ::stride]
    if not _PLAUSIBLE_UV[0] < (typical_uv := np.median(referenced.std(axis=1))) < _PLAUSIBLE_UV[1]:
        raise UserError(f"The filtered EEG varies by {typical_uv:.2g} µV (SD), as no EEG does. Check the file's units.")
    for name, values in eogs.items():
        if values.std() < _PLAUSIBLE_UV[0]:
            raise UserError(f"The {name} EOG is flat. Set channels.{name}_eog to other channels, or to [].")
    if "vertical" not in eogs:
        return ["There is no vertical EOG, so no trial was rejected for blinks."]
    forehead = referenced[np.argsort(eeg.cap.directions[:, 1])[-3:]].mean(axis=0)
    if abs(correlation := pd.Series(forehead).corr(pd.Series(eogs["vertical"][::stride]))) < 0.4:
        return [f"The vertical EOG is unlike the forehead's EEG (r = {correlation:.2f}). Check channels.vertical_eog."]
    return []
