"""A lab made of software, for tests and benchmarks: a screen, keys, a trigger box, an LSL recorder and a speaker."""

import contextlib
import ctypes
import json
import os
import random
import select
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

DATA = Path(__file__).parent / "data"
ROOT = Path(__file__).parent.parent


def isolate(home):
    """Keep this process and its children away from the user's settings and from the network."""
    os.environ["HOME"] = str(home)
    for name in ("CONFIG", "CACHE", "STATE", "DATA"):
        os.environ[f"XDG_{name}_HOME"] = str(Path(home) / name.lower())
        (Path(home) / name.lower()).mkdir(exist_ok=True)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    os.environ["LSLAPICFG"] = str(DATA / "lsl_loopback.cfg")
    # liblsl listens on every address whatever its settings, so take a network of our own where that is allowed.
    if sys.platform == "linux" and ctypes.CDLL(None).unshare(0x40000000) == 0:
        import fcntl

        with socket.socket() as control:
            fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # bring loopback up


def command(name):
    return shutil.which(name, path=str(Path(sys.executable).parent))


def run(name, *arguments, env=None, **options):
    arguments = [command(name), *map(str, arguments)]
    options = {"capture_output": True, "text": True, "timeout": 280, "stdin": subprocess.DEVNULL} | options
    return subprocess.run(arguments, env=os.environ | (env or {}), **options)


def wait_for(condition, what, patience_s=45):
    give_up = time.monotonic() + patience_s
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(0.01)
    return result


def write_yaml(path, content):
    YAML().dump(content, path)
    return path


@contextlib.contextmanager
def running(arguments, **options):
    with subprocess.Popen([str(each) for each in arguments], **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()


class Screen:
    def __init__(self, name):
        self.env = {"DISPLAY": name}

    def keys(self, *arguments):
        done = subprocess.run(
            ["xdotool", *map(str, arguments)], env=os.environ | self.env, capture_output=True, text=True
        )
        return done.stdout

    def grab(self):
        from PIL import ImageGrab

        return ImageGrab.grab(xdisplay=self.env["DISPLAY"])


@contextlib.contextmanager
def xvfb(width=1920, height=1080):
    number = random.SystemRandom().randrange(1000, 50_000)
    arguments = [
        "Xvfb",
        f":{number}",
        "-screen",
        0,
        f"{width}x{height}x24",
        "-nolisten",
        "tcp",
        "-noreset",
        "-displayfd",
        1,
    ]
    with running(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        assert server.stdout.readline(), "Xvfb did not start"
        yield Screen(f":{number}")


class TriggerBox:
    """The far end of a serial port. `received` holds each byte with its time on the system's monotonic clock."""

    def __init__(self, path, answers=None):
        self.path, self.answers, self.received = Path(path), answers or {}, []
        self.plug_in()

    def plug_in(self):
        import tty

        self._master, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.path.symlink_to(os.ttyname(self.slave))
        self._plugged = True
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def unplug(self):
        if self._plugged:
            self._plugged = False
            self._reader.join()
            self.path.unlink()
            os.close(self._master)
            os.close(self.slave)

    @property
    def data(self):
        return bytes(byte for _, byte in self.received)

    def _read(self):
        while (ready := select.select([self._master], [], [], 0.05)[0]) or self._plugged:
            if ready:
                chunk, now = os.read(self._master, 1024), time.perf_counter()
                self.received += [(now, byte) for byte in chunk]
                for question, answer in self.answers.items():
                    if self.data.endswith(question):
                        os.write(self._master, answer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()


_INLET = """
import sys, pylsl
inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", sys.argv[1])[0])
print(inlet.info().type(), inlet.info().channel_count(), inlet.info().nominal_srate(), flush=True)
while True:
    sample, stamp = inlet.pull_sample(0.2)
    if sample:
        print(sample[0], repr(stamp), flush=True)
"""


@contextlib.contextmanager
def lsl_recorder(name, path):
    """A real inlet in another process. Yields a function that gives the stream's description and its markers."""

    def markers():
        head, *lines = path.read_text().splitlines()
        return head, [(int(line.split()[0]), float(line.split()[1])) for line in lines]

    with path.open("w") as file, running([sys.executable, "-c", _INLET, name], stdout=file, stderr=subprocess.DEVNULL):
        yield markers


@contextlib.contextmanager
def null_sink(folder):
    """A speaker that is recorded. Yields the environment that selects it, and a function that gives the samples."""
    server, sound = folder / "socket", folder / "sound.raw"
    (folder / "asound.conf").write_text("pcm.!default { type pulse }\nctl.!default { type pulse }\n")
    env = {"PULSE_SERVER": f"unix:{server}", "ALSA_CONFIG_PATH": f"/usr/share/alsa/alsa.conf:{folder / 'asound.conf'}"}
    modules = [
        "-L",
        "module-null-sink sink_name=null rate=48000",
        "-L",
        f"module-native-protocol-unix socket={server} auth-anonymous=1",
    ]
    quiet = {"stderr": subprocess.DEVNULL, "env": os.environ | env | {"XDG_RUNTIME_DIR": str(folder)}}
    with running(["pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--disable-shm", *modules], **quiet):
        wait_for(server.exists, "PulseAudio")
        record = [
            "parec",
            "-d",
            "null.monitor",
            "--format=float32le",
            "--channels=1",
            "--rate=48000",
            "--latency-msec=20",
        ]
        with sound.open("wb") as file, running(record, stdout=file, **quiet):
            wait_for(lambda: sound.stat().st_size, "the recording to start")
            yield env, lambda: np.fromfile(sound, np.float32)


def no_speaker(folder):
    (folder / "silent.conf").write_text("pcm.unused { type hw; card 31 }\n")
    return {"ALSA_CONFIG_PATH": str(folder / "silent.conf"), "PULSE_SERVER": "unix:/nonexistent"}


def write_rig(folder, triggers=(), audio=False, labrecorder=None, **screen):
    screen = {"width_cm": 53, "refresh_hz": 60, "vsync": False} | screen
    return write_yaml(
        folder / "rig.yaml", {"screen": screen, "audio": audio, "triggers": list(triggers), "labrecorder": labrecorder}
    )


def quick_looming(folder, repeats=3, catch_repeats=0, **changes):
    """A looming protocol whose trials last about two seconds. Waiting screens are left with Return."""
    protocol = {
        "task": "looming",
        "fixation": {"duration_s": 0.4},
        "conditions": [{"distance_m": 20, "deceleration_mps2": 2, "car_code": 101, "looming_code": 151}],
        "catch_conditions": [{"distance_m": 40, "car_code": 113}],
        "ending": {"after_response_s": 0.5, "expiry_radps": 0.013, "catch_s": 1.2},
        "blocks": [
            {"phase": "main", "first_code": 201, "waits_s": [0.8], "repeats": repeats, "catch_repeats": catch_repeats}
        ],
        "keys": {"proceed": "return"},
        "texts": {"instructions": []},
        "feedback": {"condition": 1},
    }
    return write_yaml(folder / "quick.yaml", protocol | changes)


class Session:
    def __init__(self, process, output):
        self.process, self._output = process, output

    @property
    def output(self):
        return self._output.read_text()

    def wait_for(self, condition, what, pressing=None):
        """`pressing` is a screen on which Return is pressed meanwhile."""

        def check():
            if not (result := condition()):
                assert self.process.poll() is None or condition(), self.output
                if pressing:
                    pressing.keys("key", "Return")
                    time.sleep(0.1)
            return result

        return wait_for(check, what)

    def finish(self, pressing=None):
        self.wait_for(lambda: self.process.poll() is not None, "the session to end", pressing)
        return self.process.returncode


@contextlib.contextmanager
def session(folder, *arguments, env=None):
    """`run-session`, in the background, writing into folder/data."""
    output = folder / f"output-{time.monotonic_ns()}.txt"
    full = [command("run-session"), "--out", folder / "data", *arguments]
    options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT, "env": os.environ | (env or {})}
    with output.open("w") as file, running(full, stdout=file, **options) as process:
        yield Session(process, output)


def log_file(data, ending, task="*"):
    found = sorted(Path(data).glob(f"**/sub-*_task-{task}_{ending}"))
    return found[-1] if found else None


def log_table(data, name, task="*"):
    return pd.read_csv(log_file(data, f"{name}.tsv", task), sep="\t")


def sidecar(data, task="*"):
    return json.loads(log_file(data, "events.json", task).read_bytes())


def trials_logged(data):
    events = log_file(data, "events.tsv")
    return events.read_bytes().count(b"\n") - 1 if events else -1


def bids_errors(data):
    report = json.loads(run("bids-validator-deno", data, "--json").stdout)
    assert report["summary"]["totalFiles"] > 0
    return [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"]
