"""Each check passes on a sound rig, and fails for its real cause."""

import json
import math
import socket
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest

from experiment.checks import disk_checks, timing_checks
from experiment.devices.pacing import Pacer
from experiment.devices.simulated import SimulatedClock
from experiment.rig import ScreenSettings
from tests import lab


def check_rig(rig, *arguments, env):
    done = lab.run("check-rig", "--json", "--rig", rig, "--out", rig.parent, *arguments, env=env)
    checks = json.loads(done.stdout.splitlines()[-1])
    assert all(check["message"] and (check["fix"] or check["status"] == "ok") for check in checks)
    failed = {check["name"] for check in checks if check["status"] == "failed"}
    assert done.returncode == bool(failed)
    return {check["name"] for check in checks if check["status"] == "ok"}, failed


def test_a_sound_rig_passes_and_the_long_check_sends_every_bit(screen, box, tmp_path):
    import threading

    triggers = [{"device": "cedrus", "port": str(box.path)}, {"device": "lsl", "name": "long"}]
    box.answers, corner, over = {b"_c1": b"_xid0"}, set(), threading.Event()
    rig = lab.write_rig(tmp_path, triggers, audio=True, size_px=[1920, 1080])

    def watch():
        lab.wait_for(lambda: b"mh" in box.data, "the sweep")
        while not over.wait(0.01) and len(corner & {0, 255}) < 2:
            corner.add(screen.grab().getpixel((20, 20))[0])

    with lab.null_sink(tmp_path) as (sound, _), lab.lsl_recorder("long", tmp_path / "lsl.txt") as markers:
        (watcher := threading.Thread(target=watch, daemon=True)).start()
        passed, failed = check_rig(rig, "--long", env=screen.env | sound)
        over.set()
        watcher.join()
        heard = [code for code, _ in markers()[1]]
    bits = [1, 2, 4, 8, 16, 32, 64, 128] * 3
    assert failed == set()
    assert passed >= {
        "refresh rate",
        "scaling",
        "keyboard",
        "sound",
        "LSL recorder",
        "write access",
        "screen size for looming.yaml",
    }
    assert heard == [part[0] for part in box.data.split(b"mh")[1:]] == bits
    assert corner >= {0, 255}


def test_a_broken_rig_fails_every_check_at_once(linux, box, tmp_path):
    (tmp_path / "psychtoolbox.py").write_text("raise ImportError('libasound.so.2: cannot open shared object file')")
    with socket.create_server(("127.0.0.1", 0)) as server:
        closed_port = server.getsockname()[1]
    triggers = [
        {"device": "bbtk", "port": str(box.path)},
        {"device": "biosemi", "port": "gone"},
        {"device": "lsl", "name": "nobody"},
    ]
    rig = lab.write_rig(tmp_path, triggers, True, vsync=True, size_px=[1920, 1080], width_cm=25)
    with lab.xvfb(1536, 864) as scaled:
        env = scaled.env | {"PYTHONPATH": str(tmp_path)} | lab.no_speaker(tmp_path)
        _, failed = check_rig(rig, "--protocol=one-ball", env=env)
        assert failed == {
            "keyboard",
            "sound",
            "vsync",
            "scaling",
            "LSL recorder",
            f"trigger device bbtk {box.path}",
            "trigger device biosemi gone",
        }
        rig = lab.write_rig(tmp_path, labrecorder={"port": closed_port}, refresh_hz=1000, width_cm=25)
        _, failed = check_rig(rig, "--protocol=one-ball", env=scaled.env | {"LP_NUM_THREADS": "0"})
        assert failed - {"refresh rate", "frame jitter"} == {"LabRecorder", "screen size for one-ball.yaml"}
    assert check_rig(lab.write_rig(tmp_path), env={})[1] == {"screen"}


@pytest.mark.parametrize(
    ("blank_hz", "drawing_ms", "failed"),
    [
        (59.94, [1], None),
        (30, [1], "refresh rate"),
        (144, [1], "refresh rate"),
        (None, [16.7], "vsync"),
        (60, [1, 1, 1, 20], "frame jitter"),
    ],
)
def test_timing_on_a_modelled_monitor(blank_hz, drawing_ms, failed):
    clock, costs, settings = SimulatedClock(), cycle(drawing_ms), ScreenSettings(width_cm=53, refresh_hz=60)

    def swap():
        ready_s = clock.now() + next(costs) / 1000
        clock.sleep_until(math.ceil(ready_s * blank_hz) / blank_hz if blank_hz else ready_s)
        return clock.now()

    pacer = Pacer(clock, swap, settings)
    assert [check.name for check in timing_checks(pacer, settings) if check.status != "ok"] == [failed] * bool(failed)
    for delay_s in () if failed else np.linspace(0, 0.05, 20):
        clock.sleep_until(clock.now() + delay_s)
        assert pacer.next_flip_s() == pytest.approx(pacer.flip(), abs=1e-6)


def test_disk_checks(linux, small_disk):
    assert [check.status for check in disk_checks(Path("/proc/data"))] == ["failed"]
    (small_disk / "filler").write_bytes(bytes(20_000_000))
    assert {check.name: check.status for check in disk_checks(small_disk / "data")} == {
        "write access": "ok",
        "disk space": "failed",
    }
