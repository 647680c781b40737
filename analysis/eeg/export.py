"""Handing a session's trials to MNE."""

import os
import warnings
from typing import Any

import mne
import numpy as np
import pandas as pd

from analysis.eeg import channels
from analysis.eeg.alignment import join
from analysis.eeg.preprocessing import preprocess
from analysis.eeg.recordings import Recording, Source, open_recordings
from analysis.eeg.sent import read_session
from analysis.eeg.settings import Channels, EegSettings, SettingsSource, load_settings
from protocols.errors import DataWarning, UserError, suggest


def epochs(
    recording: Source,
    events_tsv: str | os.PathLike[str],
    lock: str | None = None,
    tmin_s: float = -1.0,
    tmax_s: float = 2.0,
    *,
    preprocessed: bool = False,
    settings: SettingsSource = None,
    **options: Any,
) -> Any:
    """`mne.Epochs` of any task, with the table that `align` gives as their metadata.

    `lock` is `onset`, `looming_onset` or `occlusion` (the default), `response`, `response2` and so on. Trials without
    that event have no epoch. Nor, with a warning, do those that were not recorded whole. The signal is as recorded,
    unless `preprocessed` asks for the pipeline's resampling, PREP and filters; ICA and rejection are left to you.
    `options` go to `mne.Epochs`; there is no baseline correction unless you give `baseline`.
    """
    chosen = load_settings(settings)
    recordings = open_recordings(recording, chosen.channels)
    trials = join(recordings, read_session(events_tsv), chosen.channels)
    locks = [name.removesuffix("_eeg_s") for name in trials if name.endswith("_eeg_s")]
    lock = lock or locks[1]
    if lock not in locks:
        raise UserError(f"This task has no event '{lock}' to lock to. {suggest(lock, locks)}")
    column = f"{lock}_eeg_s"
    whole = (trials[column] + tmin_s >= trials["unbroken_from_s"]) & (
        trials[column] + tmax_s < trials["unbroken_until_s"]
    )
    if not whole.any():
        raise UserError(f"No trial has an unbroken recording from {tmin_s:g} to {tmax_s:g} s about its {lock}.")
    if len(lost := trials["trial"][trials["not_placed"].notna() | (trials[column].notna() & ~whole)]):
        message = f"These trials were not recorded whole, and have no epoch: {', '.join(map(str, lost))}."
        warnings.warn(message, DataWarning, stacklevel=2)
    with mne.use_log_level("error"):
        raw, samples = (_preprocessed if preprocessed else _as_recorded)(recordings, trials, column, chosen)
        order = np.flatnonzero(whole)[np.argsort(samples[whole], kind="stable")]
        metadata = trials.iloc[order].reset_index(drop=True)
        metadata.attrs = {}
        names = metadata["trial_type"]
        if "condition" in metadata:
            names = names + metadata["condition"].map(lambda number: "" if pd.isna(number) else f"/{number:.0f}")
        ids, labels = pd.factorize(names, sort=True)
        events = np.column_stack([np.rint(samples[order]).astype(int) + raw.first_samp, 0 * ids, ids + 1])
        event_id = {label: i for i, label in enumerate(labels, 1)}
        return mne.Epochs(raw, events, event_id, tmin_s, tmax_s, metadata=metadata, **{"baseline": None} | options)


def _as_recorded(
    recordings: list[Recording], trials: pd.DataFrame, column: str, settings: EegSettings
) -> tuple[Any, Any]:
    used = [each for each in recordings if (trials["recording"] == each.name).any()]
    if any(each.raw is None for each in used):
        raise UserError(f"{used[0].name} holds markers but no EEG. Name the file that has both.")
    firsts = dict(zip((each.name for each in used), np.cumsum([0, *(each.raw.n_times for each in used)]), strict=False))
    try:
        raw = mne.concatenate_raws([_described(each.raw, settings.channels) for each in used])
    except ValueError as error:
        raise UserError(f"The recordings cannot be joined ({error}). Make epochs from each alone.") from None
    return raw, (trials["recording"].map(firsts).astype(float) + trials[column] * raw.info["sfreq"]).to_numpy()


def _described(raw: Any, settings: Channels) -> Any:
    """A copy with the cap's names and positions. What is not on the scalp no longer passes for EEG."""
    placed, names = channels.positions(raw, settings), channels.renamed(raw, settings)
    eog = {name.lower() for name in (*settings.vertical_eog, *settings.horizontal_eog)}
    raw = raw.copy().rename_channels(
        {old: placed[i][0] if i in placed else names[i] for i, old in enumerate(raw.ch_names)}
    )
    others = [raw.ch_names[i] for i in mne.pick_types(raw.info, eeg=True, exclude=()) if i not in placed]
    if len(placed) < len(others):  # the cap is not known
        return raw
    raw.set_channel_types({name: "eog" if name.lower() in eog else "misc" for name in others}, on_unit_change="ignore")
    return raw.set_montage(mne.channels.make_dig_montage(dict(placed.values()), coord_frame="head"))


def _preprocessed(
    recordings: list[Recording], trials: pd.DataFrame, column: str, settings: EegSettings
) -> tuple[Any, Any]:
    eeg = preprocess(recordings, trials, settings)
    scalp, data = len(eeg.cap.scalp), 1e-6 * eeg.data_uv.astype(float)
    data[:scalp] = eeg.reference.matrix @ data[:scalp]
    info = mne.create_info(eeg.cap.names, eeg.rate_hz, ["eeg"] * scalp + ["eog"] * (len(data) - scalp))
    info["description"] = "Interpolated: " + (", ".join(eeg.cap.scalp[i] for i in eeg.reference.bad) or "none")
    return mne.io.RawArray(data, info.set_montage(eeg.cap.info.get_montage())), eeg.samples(trials, column)
