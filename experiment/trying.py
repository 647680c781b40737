"""Trying one device while a rig is being set up. Each returns what to tell the operator, or raises UserError."""

import time
from contextlib import closing

from experiment.checkup import open_line
from experiment.devices.base import Mark
from experiment.devices.clock import RealClock
from experiment.devices.speaker import RealSpeaker
from experiment.devices.triggers import Triggers
from experiment.rig import TriggerDevice
from protocols.errors import UserError
from protocols.loading import load_protocol
from protocols.looming import LoomingProtocol, Tone

TEST_CODE = 1
_RECORDER_PATIENCE_S = 10.0


def bundled_tones() -> dict[str, Tone]:
    protocol = load_protocol("looming.yaml").protocol
    assert isinstance(protocol, LoomingProtocol)
    return dict(protocol.tones)


def send_test_trigger(device: TriggerDevice) -> str:
    clock = RealClock()
    with closing(open_line(device, clock)) as line:
        while line.problem and clock.now() < _RECORDER_PATIENCE_S:
            time.sleep(0.1)
            line.recover()
        triggers = Triggers([line], clock)
        triggers.send(Mark(TEST_CODE, "test"), clock.now())
        triggers.take_record()
        if line.problem:
            raise UserError(line.problem)
    return f"Sent code {TEST_CODE} to {device.label}. See that the recorder shows it."


def play_test_tone() -> str:
    with closing(RealSpeaker()) as speaker:
        speaker.load(bundled_tones())
        speaker.play("car")
        time.sleep(0.6)
    return "Played the tone."
