"""The devices of a session."""

from dataclasses import dataclass, field

from experiment.devices.base import Clock, Display, Keyboard, Speaker
from experiment.devices.pulses import PulseLine
from experiment.devices.simulated import Silence, SimulatedClock, SimulatedDisplay, SimulatedPort
from experiment.devices.triggers import Triggers
from stimuli.screen import Screen


@dataclass(frozen=True)
class Devices:
    clock: Clock
    display: Display
    keyboards: tuple[Keyboard, ...]
    speaker: Speaker
    triggers: Triggers
    photodiode_cm: float = 0
    facts: dict[str, object] = field(default_factory=dict)  # what was measured on opening, for the log


def simulated_devices(screen: Screen, start_s: float = 0) -> Devices:
    clock = SimulatedClock(start_s)
    triggers = Triggers([PulseLine(SimulatedPort(), clock)], clock)
    return Devices(clock, SimulatedDisplay(screen, clock), (), Silence(), triggers, facts={"Pacing": "simulated"})
