"""A session's trials, and the triggers that it sent."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.loading import load_sessions
from analysis.tables import read_table
from protocols.errors import UserError
from protocols.layout import SessionPaths, read_sidecar

FLIP_EVENTS = ("car", "looming", "motion", "occlusion", "trial_end")


@dataclass(frozen=True)
class Log:
    path: Path
    trials: pd.DataFrame  # with `run`
    triggers: pd.DataFrame  # trial, device, code, event, event_s, sent_s and run; a row for each device

    @property
    def events(self) -> pd.DataFrame:
        """Each trigger once."""
        return self.triggers.drop_duplicates(["code", "event_s"]).sort_values("event_s", kind="stable")


def triggers_file(events: Path) -> Path:
    paths = SessionPaths.of(events)
    if paths is None:
        raise UserError(f"{events} is not named as a log is. Give a session's sub-*_ses-*_task-*_events.tsv.")
    for path in (paths.source("triggers.tsv"), events.with_name(paths.source("triggers.tsv").name)):
        if path.is_file():
            return path
    raise UserError(f"{paths.source('triggers.tsv')} is missing. Copy it there, or beside {events.name}.")


def read_session(events_tsv: str | os.PathLike[str]) -> Log:
    path = Path(events_tsv)
    if not path.is_file():
        raise UserError(f"There is no log {path}. Give a session's sub-*_ses-*_task-*_events.tsv.")
    table, trials = read_table(triggers_file(path), ["event_s"]), load_sessions(path)
    triggers = pd.DataFrame(
        {name: table.numbers(name) for name in ("trial", "code", "event_s", "sent_s")}
        | {name: table.texts(name) for name in ("device", "event")}
    ).dropna(subset=["code", "event_s"])
    if triggers.empty:
        raise UserError(
            f"{path} sent no triggers, so no recording can be joined to it. Its rig needs a trigger device."
        )
    # Each start of a resumed session has a clock of its own.
    starts_s = sorted(run.get("StartsAtS", 0) for run in read_sidecar(path).get("Runs", [])[1:])
    return Log(
        path,
        trials.assign(run=np.searchsorted(starts_s, trials["onset"], side="right") + 1),
        triggers.astype({"code": int}).assign(run=np.searchsorted(starts_s, triggers["event_s"], side="right") + 1),
    )
