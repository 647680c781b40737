"""What the operator asked for, checked and resolved into tasks to run, before any device opens or file is made."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from experiment import dataset
from experiment.history import PastSession, session_to_resume
from experiment.log_files import read_progress
from experiment.rig import Rig
from experiment.tasks import TASKS
from experiment.tasks.base import Observer, Row, Task
from protocols.errors import UserError
from protocols.layout import SessionPaths, check_participant
from protocols.loading import BUNDLED, ProtocolFile, load_protocol, stored_protocol
from stimuli.screen import Screen


@dataclass(frozen=True)
class Request:
    protocols: Sequence[ProtocolFile]
    source: str  # human, autopilot or simulated
    rig: Rig | None  # only a simulation can do without
    out: Path
    participant: str | None
    session: int | None = None
    seed: int | None = None
    max_trials: int | None = None
    observer: Mapping[str, float] = field(default_factory=dict)
    resume: bool = False
    practice: bool = False
    notes: str = ""


@dataclass(frozen=True)
class Part:
    """One task of the session, ready to run. `done` is None unless its log is there already."""

    file: ProtocolFile
    task: Task
    paths: SessionPaths
    seed: int
    observer: Observer | None
    sidecar: dict[str, Any]
    done: list[Row] | None = None
    start_s: float = 0  # the least that the clock may read


def plan(request: Request, screen: Screen) -> list[Part]:
    if len(request.notes) > dataset.MAX_NOTES:
        raise UserError(f"The notes are over {dataset.MAX_NOTES} characters. Shorten them.")
    participant = check_participant(request.participant) if request.participant is not None else None
    files = {file.protocol.label: file for file in request.protocols}
    if len(files) < len(request.protocols):
        raise UserError("A session can hold each task only once. Run the repeated task as the next session.")
    order = {label: _reference(file) for label, file in files.items()}
    past: dict[str, PastSession] = {}
    if request.resume:
        past = {each.paths.task: each for each in session_to_resume(request.out, participant, request.session)}
        first = next(iter(past.values()))
        participant, session = first.paths.participant, first.paths.session
        order = first.sidecar.get("SessionProtocols", {}) | order
        order |= {label: "" for label in past if label not in order}
    else:
        participant = participant or dataset.next_participant(request.out)
        session = f"{request.session or dataset.next_session(request.out, participant):02d}"

    parts = []
    for label, reference in order.items():
        paths = SessionPaths(request.out, participant, session, label)
        if label not in past:
            dataset.check_free(paths, simulated=request.source != "human")
            file = files.get(label) or load_protocol(reference)
            seed = secrets.randbits(32) if request.seed is None else request.seed
            parts.append(_part(request, file, screen, paths, {"Seed": seed, "SessionProtocols": order}))
        elif past[label].state != "finished":
            parts.append(_resumed(request, past[label], screen))
    return parts


def _reference(file: ProtocolFile) -> str:
    path = file.document.path
    return path.name if path.parent == BUNDLED else str(path.absolute())


def _resumed(request: Request, past: PastSession, screen: Screen) -> Part:
    file, sidecar = stored_protocol(past.paths, past.sidecar), past.sidecar
    if sidecar["Source"] != request.source:
        flag = {"human": "neither --autopilot nor --simulate", "autopilot": "--autopilot", "simulated": "--simulate"}
        raise UserError(
            f"{past.paths.events} has source '{sidecar['Source']}'. Resume it with {flag[sidecar['Source']]}."
        )
    if request.seed not in (None, sidecar["Seed"]):
        raise UserError(f"That session has seed {sidecar['Seed']}, and goes on with it. Leave out --seed.")
    done, last_s = read_progress(past.paths, file.protocol.ball_count)
    start_s = max(last_s + 1, past.age_s, sidecar["Runs"][-1]["StartsAtS"] + 1)
    return _part(request, file, screen, past.paths, sidecar, done, start_s)


def _part(
    request: Request,
    file: ProtocolFile,
    screen: Screen,
    paths: SessionPaths,
    sidecar: dict[str, Any],
    done: list[Row] | None = None,
    start_s: float = 0,
) -> Part:
    task, seed, observer = TASKS[file.protocol.task](file, screen), sidecar["Seed"], None
    if request.source != "human":
        # Trials draw from streams 1, 2, ... of the seed, which leaves stream 0 for the virtual participant.
        generator = np.random.default_rng([seed, 0, len(done or ())])
        observer = task.observer(sidecar.get("VirtualParticipant") or request.observer, generator)
    return Part(file, task, paths, seed, observer, sidecar, done, start_s)
