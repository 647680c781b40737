"""Joining the sessions' reductions into one set of trials, and accounting for all that is left out."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.eeg.cache import Step
from analysis.eeg.erps import Signal, epoch_times
from analysis.eeg.reduction import BLINK
from analysis.eeg.settings import EegSettings
from analysis.looming.likelihood import APPROACH_COLUMNS

Sessions = Mapping[tuple[str, str], Step]  # by participant and session

DIRECTIONS = ["x", "y", "z"]


@dataclass(frozen=True)
class Pool:
    trials: pd.DataFrame  # every main looming trial, with the `reason` why it is left out, if it is
    participants: pd.DataFrame
    kept: pd.DataFrame  # of included participants, numbered from 0 as the rows of the signals are
    signals: dict[str, Signal]  # stimulus, response and plain


def pool(looming: pd.DataFrame, sessions: Sessions, settings: EegSettings) -> Pool:
    parts = []
    for key, step in sessions.items():
        own = looming[(looming["participant"] == key[0]) & (looming["session"] == key[1])]
        if "problem" in step:
            parts.append(own.assign(reason="no usable recording", eog_peak_uv=np.nan, seen_response_s=np.nan))
        else:
            parts.append(pd.DataFrame(step["trials"]).merge(own, on="trial", validate="one_to_one"))
    trials = pd.concat(parts, ignore_index=True).astype({"reason": object})
    people = dict.fromkeys(name for name, _ in sessions)
    participants = pd.DataFrame([_account(name, trials, sessions, settings) for name in people])
    clean = trials["reason"].isna()
    included = trials["participant"].isin(participants["participant"][participants["included"]])
    trials.loc[clean & ~included, "reason"] = "the participant is excluded"
    signals = {}
    for name in ("stimulus", "response", "plain") if included.any() else ():
        span_s = settings.epochs.stimulus_s if name == "stimulus" else settings.epochs.response_s
        values_uv = np.vstack([step[f"{name}_uv"] for step in sessions.values() if "problem" not in step])
        signals[name] = Signal(epoch_times(span_s), values_uv).of(included[clean])
    return Pool(trials, participants, trials[clean & included].reset_index(drop=True), signals)


def _account(name: str, trials: pd.DataFrame, sessions: Sessions, settings: EegSettings) -> dict[str, Any]:
    own, steps = trials[trials["participant"] == name], [step for key, step in sessions.items() if key[0] == name]
    sound = [step for step in steps if "problem" not in step]
    counts = own.assign(clean=own["reason"].isna()).groupby(APPROACH_COLUMNS)["clean"].sum()
    fewest, reason = int(counts.min()) if len(counts) else 0, None
    if not sound:
        reason = " ".join(step["problem"] for step in steps)
    elif fewest < settings.erps.min_trials:
        reason = f"only {fewest} clean trials in a condition; erps.min_trials is {settings.erps.min_trials}"
    return {
        "participant": name,
        "included": reason is None,
        "reason": reason,
        "trials": len(own),
        "kept": int(counts.sum()),
        "blinks": int((own["reason"] == BLINK).sum()),
        "fewest_kept": fewest,
        "interpolated": ", ".join(dict.fromkeys(each for step in sound for each in step["bad_channels"])) or None,
        "components_removed": sum(step["removed"] for step in sound),
    }


def quality_tables(sessions: Sessions) -> dict[str, pd.DataFrame]:
    """What was done to each session."""
    pieces, channels, components = [], [], []
    for (participant, session), step in sessions.items():
        if "problem" in step:
            continue
        who = {"participant": participant, "session": session}
        pieces += [who | piece | {"recording": Path(piece["recording"]).name} for piece in step["alignment"]]
        cpp = set(np.array(step["channels"])[step["is_cpp"]])
        channels += [
            (*who.values(), name, "interpolated", why, name in cpp) for name, why in step["bad_channels"].items()
        ]
        channels += [
            (*who.values(), name, "not used", "not on the scalp, or ignored", False) for name in step["left_out"]
        ]
        components += [
            who | {"component": i + 1, "removed": i < step["removed"]} | {f"r_{eog}_eog": r for eog, r in each.items()}
            for i, each in enumerate(step["correlations"])
        ]
    tables = {
        "eeg_alignment": pd.DataFrame(pieces),
        "eeg_channels": pd.DataFrame(
            channels, columns=["participant", "session", "channel", "action", "why", "is_cpp"]
        ),
        "eeg_components": pd.DataFrame(components),
    }
    return {name: table for name, table in tables.items() if len(table.columns)}


def scalp_maps(sessions: Sessions, included: set[str], settings: EegSettings) -> pd.DataFrame:
    """The grand average, at the channels that every participant has. x is right, y forward and z up."""
    parts = [
        pd.DataFrame(step["directions"], columns=DIRECTIONS).assign(
            channel=step["channels"],
            is_cpp=step["is_cpp"],
            participant=name,
            time_s=time_s,
            trials=len(step["response_uv"]),
            total_uv=values_uv * len(step["response_uv"]),
        )
        for (name, _), step in sessions.items()
        if name in included and "problem" not in step
        for time_s, values_uv in zip(settings.epochs.maps_s, step["maps_uv"].T, strict=True)
    ]
    table = pd.concat(parts)
    sums = table.groupby(["time_s", "channel", "participant"])[["total_uv", "trials"]].sum()
    maps = (sums["total_uv"] / sums["trials"]).unstack().dropna().mean(axis=1).rename("potential_uv").reset_index()
    return maps.merge(table.groupby("channel")[["is_cpp", *DIRECTIONS]].first(), on="channel")
