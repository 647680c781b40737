"""Sending each trigger code to every device at once, and keeping the record of when it left."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from experiment.devices.base import Clock, Mark, Recoverable


@dataclass(slots=True)
class Trigger:
    """One code on its way to one device. `sent_s` stays None if it is lost."""

    device: str
    mark: Mark
    event_s: float
    sent_s: float | None = None


class Line(Recoverable, Protocol):
    """One trigger device. Only `recover` and `close` may wait."""

    label: str

    def send(self, trigger: Trigger, stimulus: bool) -> None:
        """Take a code. Those of stimuli go before any others that wait."""

    def service(self, reserved_s: float) -> float:
        """Do what is due, keeping the line free for a stimulus at `reserved_s`. Returns when more is due."""

    @property
    def busy(self) -> bool: ...

    def close(self) -> None: ...


class Triggers:
    """The frame loop and the keyboard's thread both send through this."""

    def __init__(self, lines: Sequence[Line], clock: Clock) -> None:
        self.lines, self._clock = lines, clock
        self._lock = threading.Lock()
        self._record: list[Trigger] = []
        self._due_s = 0.0
        self._reserved_s = math.inf

    def reserve(self, flip_s: float) -> None:
        """Hold back any response code that would still occupy a line at this flip."""
        if flip_s != self._reserved_s:
            self._reserved_s, self._due_s = flip_s, 0.0 if any(line.busy for line in self.lines) else self._due_s

    def send(self, mark: Mark, event_s: float, stimulus: bool = True) -> None:
        """Send now, from the calling thread, on every line that is free; queue on the others."""
        with self._lock:
            for line in self.lines:
                trigger = Trigger(line.label, mark, event_s)
                line.send(trigger, stimulus)
                line.service(self._reserved_s)
                self._record.append(trigger)
            self._due_s = 0.0

    def service(self) -> float:
        """End pulses, send what waits and watch the devices. Returns when more is due."""
        if self._clock.now() >= self._due_s:
            with self._lock:
                self._due_s = min((line.service(self._reserved_s) for line in self.lines), default=math.inf)
        return self._due_s

    def take_record(self) -> list[Trigger]:
        """Everything since the last call, once it has left or been lost. This waits, so call it between trials."""
        self.reserve(math.inf)
        while any(line.busy for line in self.lines):
            self._clock.sleep_until(self._clock.now() + 0.002)
            self.service()
        with self._lock:
            record, self._record = self._record, []
        return record
