import socket
import threading
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiment.checkup import open_line
from experiment.devices.base import DeviceFault, Mark
from experiment.devices.clock import RealClock
from experiment.devices.pulses import PulseLine
from experiment.devices.simulated import SimulatedClock, SimulatedPort
from experiment.devices.triggers import Triggers
from experiment.rig import TriggerDevice
from tests import lab

ANSWERS = {b"_c1": b"_xid0", b"##": b"XX"}


@pytest.mark.parametrize(
    ("settings", "baud", "sent"),
    [
        ({"device": "biosemi"}, 115_200, b"\xca\xca"),
        ({"device": "triggerbox"}, 115_200, b"\0\xca\0\xca\0\xff"),
        ({"device": "triggerbox-plus"}, 2_000_000, b"\0\xca\0\xca\0"),
        ({"device": "mmbt-s", "latches": False}, 9600, b"\xca\xca"),
        ({"device": "mmbt-s", "latches": True}, 9600, b"\0\xca\0\xca\0"),
        ({"device": "cedrus", "pulse_ms": 5}, 115_200, b"mp\x05\0\0\0_c1mh\xca\0mh\xca\0"),
        ({"device": "bbtk"}, 115_200, b"RR##CA00CA00"),
        ({"device": "arduino", "baud": 57_600, "latches": True, "boot_s": 0}, 57_600, b"\0\xca\0\xca\0"),
    ],
)
def test_each_device_gets_its_own_bytes(box, settings, baud, sent):
    import termios

    box.answers, clock = ANSWERS, RealClock()
    with closing(open_line(TriggerDevice(port=str(box.path), **settings), clock)) as line:
        assert termios.tcgetattr(box.slave)[5] == getattr(termios, f"B{baud}")
        triggers = Triggers([line], clock)
        for _ in range(2):
            triggers.send(Mark(202, "test"), clock.now())
        first, second = triggers.take_record()
    box.unplug()
    assert box.data == sent
    assert second.sent_s - first.sent_s >= 0.010


@pytest.mark.parametrize("device", ["cedrus", "bbtk"])
def test_a_device_that_does_not_answer_is_refused(box, device):
    with pytest.raises(DeviceFault, match="it answered b''"):
        open_line(TriggerDevice(device=device, port=str(box.path)), RealClock())


def test_a_port_cannot_be_opened_twice(box):
    device = TriggerDevice(device="biosemi", port=str(box.path))
    with closing(open_line(device, RealClock())), pytest.raises(DeviceFault, match="close other programs"):
        open_line(device, RealClock())


class Latching(SimulatedPort):
    latches, stuck = True, False

    def __init__(self, clock):
        self.clock, self.written = clock, []

    def write(self, code):
        self.written.append((self.clock.now(), code))

    def drained(self):
        return not self.stuck


@given(st.lists(st.tuples(st.floats(0, 0.03), st.booleans()), min_size=1, max_size=12))
def test_pulses_keep_their_width_and_gap_however_they_crowd(events):
    clock = SimulatedClock()
    port = Latching(clock)
    triggers = Triggers([PulseLine(port, clock)], clock)
    with clock.doing(triggers.service):
        for wait_s, stimulus in events:
            clock.sleep_until(clock.now() + wait_s)
            triggers.send(Mark(100 if stimulus else 1, "test"), clock.now(), stimulus)
        record = triggers.take_record()
    times_s, codes = np.array(port.written).T
    assert list(codes[1::2]) == [0] * len(events)
    assert np.diff(times_s)[::2] == pytest.approx(0.008)
    assert (np.diff(times_s)[1::2] >= 0.004 - 1e-9).all()
    assert sorted(trigger.sent_s for trigger in record) == list(times_s[::2])
    responses, stimuli = ([t for t in record if t.mark.code == code] for code in (1, 100))
    assert not any(s.event_s < r.sent_s < s.sent_s for r in responses for s in stimuli)


def test_bytes_that_stay_in_the_driver_are_logged_as_lost_while_other_devices_go_on():
    clock = SimulatedClock()
    stuck, sound = Latching(clock), Latching(clock)
    stuck.stuck = True
    triggers = Triggers([PulseLine(stuck, clock), PulseLine(sound, clock)], clock)
    triggers.send(Mark(5, "test"), 0)
    assert [trigger.sent_s is None for trigger in triggers.take_record()] == [True, False]
    assert "stalled" in triggers.lines[0].problem


def test_labrecorder_is_named_started_and_stopped(screen, tmp_path):
    heard, server = [], socket.create_server(("127.0.0.1", 0))

    def serve():
        while not heard or heard[-1] != "bye":
            with server.accept()[0] as connection, connection.makefile() as lines:
                heard.extend(line.rstrip("\n") for line in lines)

    with server:
        (thread := threading.Thread(target=serve, daemon=True)).start()
        rig = lab.write_rig(tmp_path, labrecorder={"port": server.getsockname()[1]})
        arguments = "--protocol", lab.quick_looming(tmp_path, 1), "--rig", rig, "--autopilot", "--participant=007"
        done = lab.run("run-session", *arguments, "--out", tmp_path / "my data", env=screen.env)
        hostile = lab.run("run-session", *arguments, "--out", tmp_path / "a}\nstop", env=screen.env)
        with socket.create_connection(server.getsockname()) as last:
            last.sendall(b"bye\n")
        thread.join(5)
    assert done.returncode == 0, done.stderr
    template = "sub-%p/ses-%s/eeg/sub-%p_ses-%s_task-%b_run-%n_eeg.xdf"
    name = (
        f"{{root:{tmp_path / 'my data' / 'sourcedata'}}} {{template:{template}}} {{participant:007}} "
        f"{{session:01}} {{task:looming}} {{run:1}}"
    )
    assert heard == ["stop", "update", "select all", f"filename {name}", "start", "stop", "bye"]
    assert "cannot be told" in hostile.stderr
