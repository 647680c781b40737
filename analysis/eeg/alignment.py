"""Putting a log's trials on a recording's clock."""

import os
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis.eeg.markers import Markers
from analysis.eeg.matching import SURE_SCORE, Clock, Sequence, fit_clock, match
from analysis.eeg.photodiode import flash_lags, photodiode_channel
from analysis.eeg.recordings import Recording, Source, open_recordings
from analysis.eeg.sent import FLIP_EVENTS, Log, read_session
from analysis.eeg.settings import Channels, SettingsSource, load_settings
from protocols.columns import ball_column, count_balls
from protocols.errors import DataWarning, UserError
from stimuli.arrays import Floats

_LEAST_SHARE = 0.5  # of the triggers that the two could have in common
_LOOSE_S = 0.004  # residuals with a larger SD are worth a warning


class OtherSession(UserError):
    """The recording is sound, but is not of this session."""


@dataclass(frozen=True)
class Piece:
    """A span of the log that was recorded without a pause."""

    recording: int
    stretch: int
    channel: str
    clock: Clock
    matched: pd.DataFrame  # the log's triggers, with `residual_s`
    unexplained: int  # recorded triggers within it that the log lacks
    span_s: tuple[float, float]  # of the log, within which the clock holds


def align(recording: Source, events_tsv: str | os.PathLike[str], settings: SettingsSource = None) -> pd.DataFrame:
    """A session's trials, with their times in seconds from the first sample of the file named in `recording`.

    `recording` is a file, an `mne.io.Raw`, or a list of them. The times are `onset_eeg_s`, `looming_onset_eeg_s` or
    `occlusion_eeg_s`, and `response_eeg_s` (`response2_eeg_s` for a later ball). They come from the logged flips and
    key presses, not from single triggers. A trial that cannot be placed has none, and `not_placed` says why.
    `attrs["alignment"]` lists the drift, residuals and display lag of each piece that was recorded without a pause.
    """
    channels = load_settings(settings).channels
    return join(open_recordings(recording, channels), read_session(events_tsv), channels)


def join(recordings: list[Recording], log: Log, channels: Channels) -> pd.DataFrame:
    pieces = find_pieces(recordings, log)
    lag = _display_lag(recordings, pieces, log, channels)
    stimuli, responses = _times(log.trials)
    anchor_s = pd.DataFrame(stimuli).ffill(axis=1).iloc[:, -1]
    needed_s = pd.DataFrame(responses).assign(anchor=anchor_s)
    first_s, last_s = needed_s.min(axis=1), needed_s.max(axis=1)
    trials = log.trials.assign(
        **dict.fromkeys([*stimuli, *responses, "residual_s", "unbroken_from_s", "unbroken_until_s"], np.nan),
        recording=None,
        triggers_found=0,
        not_placed="outside the recording, or in a pause",
    )
    for piece in pieces:
        (low_s, high_s), recording = piece.span_s, recordings[piece.recording]
        inside = (first_s >= low_s) & (last_s <= high_s)
        cut = ~inside & (last_s >= low_s) & (first_s <= high_s) & trials["not_placed"].notna()
        trials.loc[cut, "not_placed"] = "the recording starts, pauses or ends during it"
        for name, log_s in (stimuli | responses).items():
            known = inside & log_s.between(low_s, high_s)
            shift_s = lag.get("display_lag_s", 0) * (name in stimuli)
            trials.loc[known, name] = piece.clock(log_s[known].to_numpy()) + shift_s
        own = piece.matched.groupby("trial")["residual_s"]
        trials.loc[inside, "residual_s"] = trials["trial"][inside].map(own.mean())
        trials.loc[inside, "triggers_found"] = trials["trial"][inside].map(own.size()).fillna(0).astype(int)
        trials.loc[inside, ["unbroken_from_s", "unbroken_until_s"]] = _unbroken(piece, pieces, recording)
        trials.loc[inside, "recording"], trials.loc[inside, "not_placed"] = recording.name, None
    trials.attrs["alignment"] = [_describe(piece, recordings, log) | lag for piece in pieces]
    if (spread_s := max(piece["residual_sd_s"] for piece in trials.attrs["alignment"])) > _LOOSE_S:
        message = f"The triggers of {log.path.name} scatter by {1000 * spread_s:.1f} ms (SD). Check the trigger device."
        warnings.warn(message, DataWarning, stacklevel=3)
    return trials


def find_pieces(recordings: list[Recording], log: Log) -> list[Piece]:
    """Raises OtherSession unless the recordings are this session's."""
    pieces: list[Piece] = []
    usable = 0
    for index, recording in enumerate(recordings):
        options = [
            (_pieces(index, recording, name, markers, sent), int(np.isin(markers.codes, sent["code"]).sum()))
            for name, markers in recording.markers.items()
            for sent in _as_sent(log, markers)
        ]
        found, count = max(options, key=lambda option: (_merit(option[0]), option[1]), default=([], 0))
        if count >= 2 * SURE_SCORE and not found:
            raise _other_session([recording], log, 0, count)
        for piece in found:
            for other in pieces:
                if set(piece.matched["event_s"]) & set(other.matched["event_s"]):
                    raise UserError(
                        f"{recordings[other.recording].name} and {recording.name} hold the same trials. Name only one."
                    )
        pieces, usable = pieces + found, usable + count
    matched = sum(len(piece.matched) for piece in pieces)
    if not matched or matched < _LEAST_SHARE * min(usable, len(log.events)):
        raise _other_session(recordings, log, matched, usable)
    return sorted(pieces, key=lambda piece: piece.span_s)


def _other_session(recordings: list[Recording], log: Log, matched: int, usable: int) -> OtherSession:
    names = ", ".join(recording.name for recording in recordings)
    if usable:
        return OtherSession(
            f"{names} is not a recording of {log.path.name}: {matched} of its {usable} triggers with that session's "
            "codes fit the log. It belongs to another session, or is too short to tell. Check which files go together."
        )
    codes = sorted(
        {int(code) for each in recordings for markers in each.markers.values() for code in markers.codes} - {0}
    )
    return OtherSession(
        f"{names} holds none of the trigger codes of {log.path.name} (it has {codes[:20] or 'no triggers'}). "
        "Check that it is that session's, or set channels.trigger to its trigger channel."
    )


def _as_sent(log: Log, markers: Markers) -> list[pd.DataFrame]:
    """The triggers with `time_s`, as each device that may have fed this channel timed them."""
    if markers.ours:
        return [log.events.assign(time_s=log.events["event_s"])]
    sent = log.triggers.dropna(subset="sent_s").sort_values("sent_s", kind="stable")
    return [rows.assign(time_s=rows["sent_s"]) for _, rows in sent.groupby("device")]


def _merit(pieces: list[Piece]) -> float:
    """Pairs count for less the looser they are, so that of two mirrored streams the better timed one is used."""
    return sum(float((1 / (1 + (piece.matched["residual_s"] / 0.003) ** 2)).sum()) for piece in pieces)


def _pieces(index: int, recording: Recording, channel: str, markers: Markers, rows: pd.DataFrame) -> list[Piece]:
    known, edges_s = np.isin(markers.codes, rows["code"]), recording.edges_s
    stretches = np.searchsorted(edges_s[1:-1], markers.times_s[known], side="right")
    seen = Sequence(markers.times_s[known] - markers.late_s, markers.codes[known], stretches)
    sent = Sequence(rows["time_s"].to_numpy(), rows["code"].to_numpy(), rows["run"].to_numpy())
    chains, pieces = match(sent, seen), []
    for chain in chains:
        log_s, recorded_s, stretch = sent.times_s[chain.sent], seen.times_s[chain.seen], int(stretches[chain.seen[0]])
        clock = fit_clock(log_s, recorded_s)
        matched = rows.iloc[chain.sent].assign(residual_s=recorded_s - clock(log_s))
        # Between two chains of one run and stretch lies a pause, nobody knows where. Otherwise the clock holds to
        # the end of the outermost trial that it has a trigger of, or of the stretch.
        same_run = [other for other in chains if sent.part[other.sent[0]] == sent.part[chain.sent[0]]]
        firsts = [other.seen[0] for other in same_run if stretches[other.seen[0]] == stretch]
        own = rows["trial"].isin(matched["trial"].dropna()) & (rows["run"] == sent.part[chain.sent[0]])
        own_s = pd.concat([matched, rows[own]])["event_s"]
        low_s, high_s = matched["event_s"].min(), matched["event_s"].max()
        if chain.seen[0] == min(firsts):
            low_s = max(own_s.min(), log_s[0] - (recorded_s[0] - edges_s[stretch]))
        if chain.seen[0] == max(firsts):
            high_s = min(own_s.max(), log_s[-1] + (edges_s[stretch + 1] - recorded_s[-1]))
        unexplained = int(np.ptp(chain.seen)) + 1 - len(chain.seen)
        rounding_s = 1e-5  # the log's times have six decimals
        span_s = (low_s - rounding_s, high_s + rounding_s)
        pieces.append(Piece(index, stretch, channel, clock, matched, unexplained, span_s))
    return pieces


def _unbroken(piece: Piece, pieces: list[Piece], recording: Recording) -> list[float]:
    """The span of the recording about this piece that is known to hold no pause."""
    limits_s = recording.edges_s[piece.stretch : piece.stretch + 2].tolist()
    for other in pieces:
        same_stretch = (other.recording, other.stretch) == (piece.recording, piece.stretch)
        if other is not piece and same_stretch and other.matched["run"].iloc[0] == piece.matched["run"].iloc[0]:
            side = int(other.span_s > piece.span_s)
            limits_s[side] = float(piece.clock(np.array(piece.span_s))[side])
    return list(limits_s)


def _times(trials: pd.DataFrame) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """Of the stimuli and of the responses, on the log's clock, by the name of their column on the recording's."""
    if not (balls := count_balls(trials)):
        stimuli = {"onset_eeg_s": trials["onset"], "looming_onset_eeg_s": trials["looming_onset_s"]}
        return stimuli, {"response_eeg_s": trials["press_s"]}
    return {"onset_eeg_s": trials["onset"], "occlusion_eeg_s": trials["occlusion_s"]}, {
        f"response{ball if ball > 1 else ''}_eeg_s": trials["onset"]
        + trials[ball_column("hidden_s", ball)]
        + trials[ball_column("response_ttc_s", ball)]
        for ball in range(1, balls + 1)
    }


def _display_lag(recordings: list[Recording], pieces: list[Piece], log: Log, channels: Channels) -> dict[str, Any]:
    flips_s, lags = log.events["event_s"][log.events["event"].isin(FLIP_EVENTS)], []
    for index, recording in enumerate(recordings):
        own = [p.clock(flips_s[flips_s.between(*p.span_s)].to_numpy()) for p in pieces if p.recording == index]
        if own and (channel := photodiode_channel(recording, channels)) is not None:
            signal = recording.raw.get_data([channel], verbose="error")[0]
            lags.append(flash_lags(signal, recording.raw.info["sfreq"], np.concatenate(own)))
    if not lags:
        return {}
    lags_s: Floats = np.concatenate(lags)
    clear_s = lags_s[np.isfinite(lags_s)]
    if len(clear_s) < len(lags_s) / 2 or np.ptp(np.percentile(clear_s, [25, 75])) > 0.02:
        raise UserError(
            f"The photodiode in {recordings[0].name} shows no regular flash after the stimuli. Set "
            "channels.photodiode to the right channel, or to null to go on without correcting the display's lag."
        )
    return {"display_lag_s": float(np.median(clear_s)), "lag_sd_s": float(clear_s.std()), "flashes": len(clear_s)}


def _describe(piece: Piece, recordings: list[Recording], log: Log) -> dict[str, Any]:
    residuals_s = piece.matched["residual_s"]
    return {
        "recording": recordings[piece.recording].name,
        "channel": piece.channel,
        "run": int(piece.matched["run"].iloc[0]),
        "first_trial": float(piece.matched["trial"].min()),
        "last_trial": float(piece.matched["trial"].max()),
        "matched": len(residuals_s),
        "missing": int(log.events["event_s"].between(*piece.span_s).sum()) - len(residuals_s),
        "extra": piece.unexplained,
        "drift_ppm": 1e6 * float(piece.clock.drift),
        "steady_drift": piece.clock.wander is None,
        "residual_sd_s": float(residuals_s.std()),
        "residual_max_s": float(residuals_s.abs().max()),
    }
