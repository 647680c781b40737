"""From a plan to finished logs."""

import gc
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial

from experiment.checkup import Checkup
from experiment.devices.display import find_screen
from experiment.devices.labrecorder import LabRecorder
from experiment.devices.sets import Devices, simulated_devices
from experiment.log import SessionLog
from experiment.operator import Operator
from experiment.participant import with_virtual_participant
from experiment.plan import Part, Request, plan
from experiment.session import Session
from experiment.sidecar import describe_session
from protocols.errors import UserError
from stimuli.screen import Screen

SIMULATED_SCREEN = Screen(width_cm=53, width_px=1920, height_px=1080, refresh_hz=60)  # the looming paper's


def run(request: Request, operator: Operator) -> str:
    """Run each task in turn. Returns why the last one that was started ended."""
    rig, screen = request.rig, SIMULATED_SCREEN
    real = request.source != "simulated"
    if rig is not None:
        screen = (
            find_screen(rig.screen)
            if real
            else replace(screen, width_cm=rig.screen.width_cm, refresh_hz=rig.screen.refresh_hz)
        )
    parts, reason, recorder = plan(request, screen), "finished", None
    start_s = max(part.start_s for part in parts)
    with ExitStack() as stack:
        if rig is not None and real:
            checkup = Checkup(rig, stack, start_s)
            devices, recorder = _checked(checkup, request, operator), checkup.recorder
        else:
            devices = simulated_devices(screen, start_s)
        gc.freeze()  # collections between trials then skip all that the imports made
        for i, part in enumerate(parts):
            moved = part.file.protocol.viewing_distance_m != parts[max(i - 1, 0)].file.protocol.viewing_distance_m
            reason = _run_part(request, part, devices, recorder, operator, start_s, part is parts[-1], moved)
            if reason not in ("finished", "max_trials"):
                break
    if real and not request.practice:
        from analysis.quality import session_summary

        for part in parts:
            if part.paths.events.exists():
                operator.tell(session_summary(part.paths.events))
    return reason


def _checked(checkup: Checkup, request: Request, operator: Operator) -> Devices:
    checkup.open_peripherals(request.out, needs_sound=not request.practice)
    devices = None if checkup.failures else checkup.open_screen()
    if devices is None or checkup.failures:
        raise UserError("\n".join(f"{check.message} {check.fix}" for check in checkup.failures))
    for check in checkup.checks:
        if check.status == "warning" and not request.practice:
            operator.tell(f"Warning: {check.message} {check.fix}")
    return devices


def _run_part(
    request: Request,
    part: Part,
    devices: Devices,
    recorder: LabRecorder | None,
    operator: Operator,
    start_s: float,
    last: bool,
    moved: bool,
) -> str:
    protocol, paths = part.file.protocol, part.paths
    sidecar = describe_session(request, part, devices, start_s)
    if part.observer:
        devices = with_virtual_participant(devices, part.observer, protocol.keys)
    label = "PRACTICE " if request.practice else "" if request.source == "human" else "SIMULATED "
    operator.begin(f"{label}{paths.task}: participant {paths.participant}, session {paths.session}")
    operator.tell(f"Seed {part.seed}. Viewing distance {protocol.viewing_distance_m:g} m.")
    if part.done is not None:
        operator.tell(f"Going on after trial {len(part.done)}, with the protocol that the log holds.")
    session = Session(protocol, part.task, devices, part.seed, request.source, operator)
    open_log = partial(SessionLog, paths, protocol.ball_count, sidecar, part.task.files, part.done)
    with recorder.recording(paths, len(sidecar["Runs"])) if recorder else nullcontext():
        reason, trials = session.run(open_log, request.max_trials, last, moved)
    ending = "Finished" if reason == "finished" else f"Stopped ({reason.replace('_', ' ')})"
    kept = f" Log: {paths.events}" if paths.events.exists() and not request.practice else ""
    operator.tell(f"{ending} after {trials} trials.{kept}")
    return reason
