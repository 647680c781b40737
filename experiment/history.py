"""The sessions that a data folder already holds, and where an unfinished one goes on."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from experiment.dataset import is_locked
from protocols.errors import UserError
from protocols.layout import EVENTS_PATTERN, SessionPaths, read_sidecar

_STATES = {"finished": "finished", None: "crashed", "error": "failed"}


@dataclass(frozen=True)
class PastSession:
    paths: SessionPaths
    sidecar: dict[str, Any]
    trials: int
    state: str  # finished, running, stopped, crashed, failed or damaged

    @property
    def can_resume(self) -> bool:
        return self.state in ("stopped", "crashed", "failed")

    @property
    def started(self) -> datetime | None:
        origin = self.sidecar.get("Runs", [{}])[0].get("ClockOrigin")
        return datetime.fromisoformat(origin) if origin else None

    @property
    def age_s(self) -> float:
        """What its clock would read now, had it kept running."""
        return (datetime.now(UTC) - self.started).total_seconds() if self.started else 0


def past_sessions(root: Path, participant: str = "*") -> list[PastSession]:
    sessions = []
    for events in sorted(root.glob(f"sub-{participant}/ses-*/beh/{EVENTS_PATTERN}")):
        if paths := SessionPaths.of(events):
            try:
                sidecar = read_sidecar(events)
            except UserError:
                sidecar = {}
            state = _STATES.get(sidecar.get("EndReason"), "stopped") if sidecar else "damaged"
            if state == "finished" and not sidecar.get("Finished"):
                state = "failed"
            if state == "crashed" and is_locked(paths.source("session.lock")):
                state = "running"
            sessions.append(PastSession(paths, sidecar, max(events.read_bytes().count(b"\n") - 1, 0), state))
    return sessions


def session_to_resume(root: Path, participant: str | None, session: int | None) -> list[PastSession]:
    """Every task of the one session that is meant: the participant's last unfinished one, unless a number is given."""
    found = [
        s for s in past_sessions(root, participant or "*") if session is None or s.paths.session == f"{session:02d}"
    ]
    keys = [(s.paths.participant, s.paths.session) for s in found]
    unfinished = [
        key
        for key, each in zip(keys, found, strict=True)
        if each.can_resume or each.state == "running" or _has_more(each, found)
    ]
    if not unfinished:
        whose = f" of participant {participant}" if participant else ""
        raise UserError(f"{root} holds no unfinished session{whose}. Check --out, --participant and --session.")
    if len(people := sorted({person for person, _ in unfinished})) > 1:
        raise UserError(f"Participants {', '.join(people)} have unfinished sessions. Choose one with --participant.")
    chosen = max(unfinished, key=lambda key: key[1].zfill(9))
    tasks = [each for key, each in zip(keys, found, strict=True) if key == chosen]
    for each in tasks:
        if each.state == "running":
            raise UserError(f"Another process is writing {each.paths.events}. Stop it before resuming.")
    return tasks


def _has_more(session: PastSession, others: list[PastSession]) -> bool:
    """Whether a task that was to follow this one never began."""
    begun = {s.paths.task for s in others if s.paths.events.parent == session.paths.events.parent}
    return bool(session.sidecar.get("SessionProtocols", {}).keys() - begun)
