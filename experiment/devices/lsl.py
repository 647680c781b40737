"""Triggers as a Lab Streaming Layer marker stream."""

import socket
import time

from experiment.devices.clock import RealClock
from experiment.devices.triggers import Trigger
from experiment.rig import TriggerDevice

WATCH_S = 0.1
LINGER_S = 1.0  # for the last markers to reach the recorder


class LslLine:
    """Markers carry the time of their event, so they need no spacing and are never held back."""

    busy = False

    def __init__(self, device: TriggerDevice, clock: RealClock) -> None:
        import pylsl

        # With the same source_id, a recorder picks the stream up again after a crash.
        source_id = f"collision-lab:{socket.gethostname()}:{device.name}"
        info = pylsl.StreamInfo(device.name, "Markers", 1, pylsl.IRREGULAR_RATE, pylsl.cf_int32, source_id)
        info.set_channel_labels(["code"])
        self.label, self.needs_recorder, self._clock = device.label, device.wait_for_recorder, clock
        self.no_recorder = (
            f"No recorder is listening to the LSL stream '{device.name}'.",
            "In LabRecorder, press Update, tick that stream and press Start.",
        )
        self._outlet = pylsl.StreamOutlet(info)
        self.offset_s = clock.offset_to(pylsl.local_clock)  # both clocks count the same steady ticks
        self.problem: str | None = None
        self.recover()

    def send(self, trigger: Trigger, stimulus: bool) -> None:
        self._outlet.push_sample([trigger.mark.code], trigger.event_s + self.offset_s)
        sent_s = self._clock.now()
        self._check_recorder()
        trigger.sent_s = None if self.problem else sent_s

    def service(self, reserved_s: float) -> float:
        self._check_recorder()
        return self._clock.now() + WATCH_S

    def recover(self) -> None:
        self.problem = None
        self._check_recorder()

    def close(self) -> None:
        if self.has_recorder:
            time.sleep(LINGER_S)
        del self._outlet

    @property
    def has_recorder(self) -> bool:
        return bool(self._outlet.have_consumers())

    def _check_recorder(self) -> None:
        if self.needs_recorder and not self.has_recorder:
            self.problem = " ".join(self.no_recorder)
