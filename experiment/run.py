"""From what the operator asked for to finished logs. Everything that can be checked is, before a window opens."""

import gc
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from experiment import dataset
from experiment.devices.display import find_screen
from experiment.devices.sets import Devices, real_devices, simulated_devices
from experiment.log import SessionLog
from experiment.participant import with_virtual_participant
from experiment.rig import Rig
from experiment.session import Operator, Session
from experiment.sidecar import describe_session
from experiment.tasks import TASKS
from experiment.tasks.base import Observer, Task
from protocols.errors import UserError
from protocols.layout import SessionPaths, check_participant
from protocols.loading import ProtocolFile
from stimuli.screen import Screen

SIMULATED_SCREEN = Screen(width_cm=53, width_px=1920, height_px=1080, refresh_hz=60)  # the looming paper's


@dataclass(frozen=True)
class Request:
    protocols: Sequence[ProtocolFile]
    source: str  # human, autopilot or simulated
    rig: Rig | None  # only a simulation can do without
    out: Path
    participant: str
    session: int | None = None
    seed: int | None = None
    max_trials: int | None = None
    observer: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class _Part:
    """One protocol of the request, checked and ready to run."""

    file: ProtocolFile
    task: Task
    paths: SessionPaths
    seed: int
    observer: Observer | None


def run(request: Request, operator: Operator) -> str:
    """Run each protocol in turn. Returns why the last one that was started ended."""
    rig = request.rig
    if rig is None or request.source == "simulated":
        screen = SIMULATED_SCREEN
        if rig is not None:
            screen = Screen(rig.screen.width_cm, screen.width_px, screen.height_px, rig.screen.refresh_hz)
        opening = simulated_devices(screen)
    else:
        screen, opening = find_screen(rig.screen), real_devices(rig)
    parts = _plan(request, screen)
    with opening as devices:
        gc.freeze()  # collections between trials then skip all that the imports made
        for part in parts:
            reason = _run_part(request, part, devices, operator, last=part is parts[-1])
            if reason not in ("finished", "max_trials"):
                break
    return reason


def _plan(request: Request, screen: Screen) -> list[_Part]:
    participant = check_participant(request.participant)
    session = request.session or dataset.next_session(request.out, participant)
    names = [file.protocol.label for file in request.protocols]
    if len(set(names)) < len(names):
        raise UserError("A session can hold each task only once. Run the repeated task as the next session.")
    parts = []
    for file in request.protocols:
        paths = SessionPaths(request.out, participant, f"{session:02d}", file.protocol.label)
        dataset.check_free(paths, simulated=request.source != "human")
        task = TASKS[file.protocol.task](file, screen)
        seed = secrets.randbits(32) if request.seed is None else request.seed
        # Trials draw from streams 1, 2, ... of the seed, which leaves stream 0 for the virtual participant.
        virtual = request.source != "human"
        observer = task.observer(request.observer, np.random.default_rng([seed, 0])) if virtual else None
        parts.append(_Part(file, task, paths, seed, observer))
    return parts


def _run_part(request: Request, part: _Part, devices: Devices, operator: Operator, last: bool) -> str:
    protocol, paths = part.file.protocol, part.paths
    sidecar = describe_session(
        protocol,
        devices.display.screen,
        Source=request.source,
        Seed=part.seed,
        VirtualParticipant=part.observer and dict(part.observer.params),
        Rig=request.rig and request.rig.as_written(),
        Runs=[{"FirstTrial": 1, **devices.facts}],
    )
    if part.observer:
        devices = with_virtual_participant(devices, part.observer, protocol.keys)
    label = "" if request.source == "human" else "SIMULATED "
    operator.tell(f"{label}{paths.task}: participant {paths.participant}, session {paths.session}, seed {part.seed}")
    session = Session(protocol, part.task, devices, part.seed, request.source, operator)
    reason, rows = session.run(
        partial(SessionLog, paths, protocol.ball_count, sidecar, part.task.files), request.max_trials, last
    )
    ending = "Finished" if reason == "finished" else f"Stopped ({reason.replace('_', ' ')})"
    operator.tell(f"{ending} after {len(rows)} trials." + (f" Log: {paths.events}" if paths.events.exists() else ""))
    if rows:
        counts = [f"{name.replace('_', ' ')} {n}" for name, n in Counter(row["outcome"] for row in rows).most_common()]
        dropped, lost = (sum(row[name] for row in rows) for name in ("dropped_frames", "lost_triggers"))
        operator.tell(f"{', '.join(counts).capitalize()}. Dropped frames {dropped}, lost triggers {lost}.")
    return reason
