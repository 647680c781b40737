"""Opening a rig's devices, checking each on the way. `check-rig` and every session go through this."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from experiment.checks import Check, disk_checks, scaling_check, timing_checks
from experiment.devices.base import DeviceFault
from experiment.devices.clock import RealClock
from experiment.devices.display import WindowDisplay
from experiment.devices.keyboard import RealKeyboard
from experiment.devices.labrecorder import LabRecorder
from experiment.devices.lsl import LslLine
from experiment.devices.pulses import PulseLine
from experiment.devices.serial_port import SerialPort, dialect_of
from experiment.devices.sets import Devices
from experiment.devices.simulated import Silence
from experiment.devices.speaker import RealSpeaker
from experiment.devices.triggers import Line, Triggers
from experiment.rig import Rig, TriggerDevice

Device = TypeVar("Device", bound=Any)


def open_line(device: TriggerDevice, clock: RealClock) -> Line:
    return LslLine(device, clock) if device.device == "lsl" else PulseLine(SerialPort(device), clock)


class Checkup:
    """Devices stay open until `stack` closes. A failed one is listed in `checks`, and the rest are still tried."""

    def __init__(self, rig: Rig, stack: ExitStack, start_s: float = 0) -> None:
        self._rig, self._stack = rig, stack
        self.clock = RealClock(start_s)
        self.checks: list[Check] = []
        self.lines: list[Line] = []
        self.recorder: LabRecorder | None = None

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.status == "failed"]

    def open_peripherals(self, out: Path, needs_sound: bool = True) -> None:
        """All but the screen and keyboard, so that a session can report a fault before a window covers the desktop."""
        rig = self._rig
        self.checks += disk_checks(out)
        for device in rig.triggers:
            proven = device.device != "lsl" and dialect_of(device).handshake
            message = "It answers as it should." if proven else "It is open."
            if line := self._open(f"trigger device {device.label}", partial(open_line, device, self.clock), message):
                self.lines.append(line)
        if not rig.triggers:
            self.checks.append(Check("trigger devices", "ok", "The rig has none."))
        if rig.labrecorder:
            self.recorder = self._try("LabRecorder", partial(LabRecorder, rig.labrecorder), "It takes commands.")
        speaker = self._open("sound", RealSpeaker, "The speaker is open.") if rig.audio else None
        if not rig.audio:
            self.checks.append(Check("sound", "ok", "The rig has none, so no tones are played."))
        elif not speaker and not needs_sound:
            self.checks[-1] = replace(self.checks[-1], status="warning")
        self._speaker = speaker or Silence()

    def check_recorders(self, patience_s: float) -> None:
        """A session does not need this: it waits for its recorder."""
        give_up_s = self.clock.now() + patience_s
        for line in self.lines:
            if isinstance(line, LslLine):
                while not line.has_recorder and self.clock.now() < give_up_s:
                    self.clock.sleep_until(self.clock.now() + 0.05)
                if line.has_recorder:
                    self.checks.append(Check("LSL recorder", "ok", "A recorder is listening."))
                else:
                    needed = line.needs_recorder and not self._rig.labrecorder
                    self.checks.append(Check("LSL recorder", "failed" if needed else "warning", *line.no_recorder))

    def open_screen(self) -> Devices | None:
        """Returns all the devices that work, or None without a screen or keyboard."""
        settings, clock = self._rig.screen, self.clock
        display = self._open("screen", partial(WindowDisplay, settings, clock), "A window opens.")
        if not display:
            return None
        keyboard = self._open("keyboard", partial(RealKeyboard, clock), "Presses are time-stamped by Psychtoolbox.")
        self.checks += timing_checks(display.pacer, settings)
        drawn_px = display.screen.width_px, display.screen.height_px
        self.checks.append(scaling_check(drawn_px, settings.size_px or display.mode_px()))
        if not keyboard:
            return None
        facts: dict[str, object] = {
            "ClockOrigin": (datetime.now(UTC) - timedelta(seconds=clock.now())).isoformat(),
            "ClockOriginOnLslClock": next((line.offset_s for line in self.lines if isinstance(line, LslLine)), None),
            "Pacing": "vsync" if settings.vsync else "software",
            "MeasuredRefreshRate": round(display.pacer.measured_hz, 3),
            "RaisedPriority": self._raise_priority(),
            "Checks": [asdict(check) for check in self.checks],
        }
        triggers = Triggers(self.lines, clock)
        return Devices(clock, display, (keyboard,), self._speaker, triggers, settings.photodiode_cm, facts)

    def _raise_priority(self) -> bool:
        """Put the session ahead of other programs, where the system lets this user. Later threads inherit it."""
        from psychopy.platform_specific import rush

        self._stack.callback(rush, False)
        return bool(rush(True))

    def _open(self, name: str, make: Callable[[], Device], message: str) -> Device | None:
        device = self._try(name, make, message)
        return device and self._stack.enter_context(closing(device))

    def _try(self, name: str, make: Callable[[], Device], message: str) -> Device | None:
        try:
            device = make()
        except DeviceFault as fault:
            self.checks.append(Check(name, "failed", fault.message, fault.fix))
            return None
        self.checks.append(Check(name, "ok", message))
        return device
