"""The whole of `check-rig`: the checks that a session runs, and those that take longer or need a person to watch."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from experiment.checks import Check
from experiment.checkup import Checkup
from experiment.devices.base import Mark
from experiment.devices.sets import Devices
from experiment.listener import Listener
from experiment.loop import FrameLoop
from experiment.rig import Rig
from experiment.tasks import TASKS
from experiment.tasks.base import Frame
from experiment.trying import bundled_tones
from protocols.errors import UserError
from protocols.loading import ProtocolFile, bundled_names, load_protocol
from stimuli.screen import Screen

BITS = tuple(1 << bit for bit in range(8))  # so never 126, 254 or 255, on which recorders act
SWEEPS = 3
_BETWEEN_S = 0.4
_PATCH_CM = 3.0
_RECORDER_PATIENCE_S = 4.0


def check_rig(rig: Rig, out: Path, protocols: Sequence[ProtocolFile], long: bool) -> list[Check]:
    with ExitStack() as stack:
        checkup = Checkup(rig, stack)
        checkup.open_peripherals(out)
        devices = checkup.open_screen()
        checkup.check_recorders(_RECORDER_PATIENCE_S)
        if devices:
            checkup.checks += _size_checks(devices.display.screen, protocols)
            if long:
                checkup.checks += _sweep(replace(devices, photodiode_cm=devices.photodiode_cm or _PATCH_CM))
        return checkup.checks


def _size_checks(screen: Screen, protocols: Sequence[ProtocolFile]) -> Iterator[Check]:
    """A bundled protocol that nobody asked for is only worth a warning."""
    for file in protocols or [load_protocol(name) for name in bundled_names()]:
        name = f"screen size for {file.document.path.name}"
        try:
            TASKS[file.protocol.task](file, screen)
        except UserError as error:
            message, _, fix = str(error).rpartition(". ")
            yield Check(name, "failed" if protocols else "warning", message + ".", fix)
        else:
            yield Check(name, "ok", f"It fits on {screen.width_cm:.1f} × {screen.height_cm:.1f} cm.")


def _sweep(devices: Devices) -> Iterator[Check]:
    protocol = load_protocol("looming.yaml").protocol
    devices.display.load(lambda _: {}, protocol.background_rgb)
    devices.speaker.load(bundled_tones())
    listener = Listener(devices.keyboards, devices.triggers, protocol.keys)
    loop = FrameLoop(devices, listener)
    for line in devices.triggers.lines:
        if line.problem:
            line.recover()
    with devices.clock.doing(listener.service):
        for code in BITS * SWEEPS:
            frame = Frame((), marks=(Mark(code, "test"),), tone="car" if code == 1 else None)
            until_s = devices.clock.now() + _BETWEEN_S
            while devices.clock.now() < until_s:
                loop.show(frame, devices.display.next_flip_s())
                frame = Frame(())
        record = devices.triggers.take_record()
    for line in devices.triggers.lines:
        delays_s = [math.inf if t.sent_s is None else t.sent_s - t.event_s for t in record if t.device == line.label]
        if lost := delays_s.count(math.inf):
            yield Check(
                f"sweep of {line.label}", "failed", f"{lost} of {len(delays_s)} codes were lost.", line.problem or ""
            )
        else:
            message = (
                f"Sent {', '.join(map(str, BITS))}, {SWEEPS} times, at most {1000 * max(delays_s):.2f} ms after "
                "the flip."
            )
            yield Check(f"sweep of {line.label}", "ok", message, "See that the recorder shows each of them.")
    message = f"The top left corner flashed {len(BITS) * SWEEPS} times, once with each code."
    yield Check(
        "photodiode", "ok", message, "In the recording, the time from each code to its flash is the screen's lag."
    )
