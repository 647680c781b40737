"""A trigger line that carries one pulse at a time."""

import math
from collections import deque
from typing import Protocol

from experiment.devices.base import Clock, DeviceFault
from experiment.devices.triggers import Trigger

WATCH_S = 0.05  # how often an idle device is checked
STALL_S = 0.2  # how long bytes may sit in the driver
_FLIP_SLACK_S = 0.002  # how much earlier than predicted a flip may come


class Port(Protocol):
    """A trigger box. `write` and `drained` never wait, and raise OSError if the device is gone or full."""

    label: str
    latches: bool  # whether a zero must be written to end a pulse
    pulse_s: float
    gap_s: float

    def open(self) -> None:
        """Raises DeviceFault."""

    def write(self, code: int) -> None: ...

    def drained(self) -> bool:
        """Whether all that was written has left the computer."""

    def close(self) -> None: ...


class PulseLine:
    """Gives every pulse its width and the gap after it, so that even the same code twice makes two events."""

    def __init__(self, port: Port, clock: Clock) -> None:
        port.open()
        self.label, self._port, self._clock = port.label, port, clock
        self.problem: str | None = None
        self._stimuli: deque[Trigger] = deque()
        self._responses: deque[Trigger] = deque()
        self._in_driver: list[tuple[float, Trigger]] = []
        self._clear_s = math.inf
        self._free_s = clock.now() + port.pulse_s + port.gap_s  # after whatever was written on opening

    @property
    def busy(self) -> bool:
        return bool(self._stimuli or self._responses or self._in_driver) or self._clear_s < math.inf

    def send(self, trigger: Trigger, stimulus: bool) -> None:
        if not self.problem:
            (self._stimuli if stimulus else self._responses).append(trigger)

    def service(self, reserved_s: float) -> float:
        if self.problem:
            return math.inf
        try:
            return self._service(reserved_s)
        except OSError as error:
            cause = "has stalled" if isinstance(error, BlockingIOError | TimeoutError) else f"is gone ({error})"
            self.problem = f"The trigger device {self.label} {cause}. Unplug it and plug it in again."
            self._stimuli.clear()
            self._responses.clear()
            self._in_driver.clear()
            self._clear_s = math.inf
            return math.inf

    def _service(self, reserved_s: float) -> float:
        port, now = self._port, self._clock.now()
        if now >= self._clear_s:
            port.write(0)
            self._clear_s, self._free_s = math.inf, self._clock.now() + port.gap_s
        elif now >= self._free_s:
            room = now + port.pulse_s + port.gap_s + _FLIP_SLACK_S <= reserved_s
            if self._stimuli or (self._responses and room):
                self._start((self._stimuli or self._responses).popleft())
            else:
                self._watch(now)
                return now + (0.001 if self._responses else WATCH_S)
        return min(self._clear_s, self._free_s)

    def _start(self, trigger: Trigger) -> None:
        port = self._port
        port.write(trigger.mark.code)
        trigger.sent_s = sent_s = self._clock.now()
        self._in_driver.append((sent_s, trigger))
        if port.latches:
            self._clear_s, self._free_s = sent_s + port.pulse_s, math.inf
        else:
            self._free_s = sent_s + port.pulse_s + port.gap_s

    def _watch(self, now: float) -> None:
        # A driver buffers a whole session's codes without complaint, so a write that succeeds proves little.
        if self._port.drained():
            self._in_driver.clear()
        elif self._in_driver and now - self._in_driver[0][0] > STALL_S:
            for _, trigger in self._in_driver:
                trigger.sent_s = None
            raise TimeoutError

    def recover(self) -> None:
        self._port.close()
        try:
            self._port.open()
        except DeviceFault:
            return
        self._free_s = self._clock.now() + self._port.pulse_s + self._port.gap_s
        self.problem = None

    def close(self) -> None:
        self._port.close()
