"""Devices that need no hardware, on a clock that jumps from one event to the next."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from experiment.devices.base import Chore, Pictures
from protocols.looming import Tone
from protocols.settings import Rgb
from stimuli.scene import Scene
from stimuli.screen import Screen


class SimulatedClock:
    def __init__(self, start_s: float = 0) -> None:
        self._now_s = start_s
        self._chore: Chore = lambda: math.inf

    def now(self) -> float:
        return self._now_s

    def sleep_until(self, time_s: float) -> None:
        while (due_s := self._chore()) <= time_s:
            self._now_s = max(self._now_s, due_s)
        self._now_s = max(self._now_s, time_s)

    @contextmanager
    def doing(self, chore: Chore) -> Iterator[None]:
        idle, self._chore = self._chore, chore
        try:
            yield
        finally:
            self._chore = idle


class SimulatedDisplay:
    """A screen that never drops a frame."""

    def __init__(self, screen: Screen, clock: SimulatedClock) -> None:
        self.screen, self._clock = screen, clock

    def load(self, pictures: Pictures, background: Rgb) -> None:
        pass

    def next_flip_s(self) -> float:
        return (math.floor(self._clock.now() * self.screen.refresh_hz + 1e-6) + 1) / self.screen.refresh_hz

    def draw(self, scene: Scene) -> None:
        pass

    def flip(self, on_flip: Callable[[float], None]) -> None:
        self._clock.sleep_until(self.next_flip_s())
        on_flip(self._clock.now())


class Silence:
    """The speaker of a simulation, and of a rig with `audio: false`."""

    problem = None

    def load(self, tones: Mapping[str, Tone]) -> None:
        pass

    def play(self, name: str) -> None:
        pass

    def recover(self) -> None:
        pass


class SimulatedPort:
    """A trigger box with the timing of the BioSemi interface."""

    label, latches, pulse_s, gap_s = "simulated", False, 0.008, 0.004

    def open(self) -> None:
        pass

    def write(self, code: int) -> None:
        pass

    def drained(self) -> bool:
        return True

    def close(self) -> None:
        pass
