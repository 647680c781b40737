"""The devices of a session, opened and closed together."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from experiment.devices.base import Clock, Display, Keyboard, Speaker
from experiment.devices.clock import RealClock
from experiment.devices.display import WindowDisplay
from experiment.devices.keyboard import RealKeyboard
from experiment.devices.lsl import LslLine
from experiment.devices.pulses import PulseLine
from experiment.devices.serial_port import SerialPort
from experiment.devices.simulated import Silence, SimulatedClock, SimulatedDisplay, SimulatedPort
from experiment.devices.speaker import RealSpeaker
from experiment.devices.triggers import Line, Triggers
from experiment.rig import Rig, TriggerDevice
from stimuli.screen import Screen


@dataclass(frozen=True)
class Devices:
    clock: Clock
    display: Display
    keyboards: tuple[Keyboard, ...]
    speaker: Speaker
    triggers: Triggers
    facts: dict[str, object] = field(default_factory=dict)  # what was measured on opening, for the log


def open_line(device: TriggerDevice, clock: RealClock) -> Line:
    return LslLine(device, clock) if device.device == "lsl" else PulseLine(SerialPort(device), clock)


@contextmanager
def real_devices(rig: Rig) -> Iterator[Devices]:
    """The window opens last, so that a missing device is reported on a screen that can still be read."""
    clock = RealClock()
    facts: dict[str, object] = {"ClockOrigin": (datetime.now(UTC) - timedelta(seconds=clock.now())).isoformat()}
    with ExitStack() as stack:
        lines = [stack.enter_context(closing(open_line(device, clock))) for device in rig.triggers]
        speaker = stack.enter_context(closing(RealSpeaker())) if rig.audio else Silence()
        keyboard = stack.enter_context(closing(RealKeyboard(clock)))
        display = stack.enter_context(closing(WindowDisplay(rig.screen, clock)))
        facts["Pacing"] = "vsync" if rig.screen.vsync else "software"
        facts["MeasuredRefreshRate"] = round(display.pacer.measured_hz, 3)
        for line in lines:
            if isinstance(line, LslLine):
                facts["ClockOriginOnLslClock"] = line.offset_s
        yield Devices(clock, display, (keyboard,), speaker, Triggers(lines, clock), facts)


@contextmanager
def simulated_devices(screen: Screen) -> Iterator[Devices]:
    clock = SimulatedClock()
    triggers = Triggers([PulseLine(SimulatedPort(), clock)], clock)
    yield Devices(clock, SimulatedDisplay(screen, clock), (), Silence(), triggers, {"Pacing": "simulated"})
