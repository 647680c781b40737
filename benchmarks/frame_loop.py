"""Trigger and response timing, beside a plain PsychoPy loop that polls the keys once a frame.

Keys are injected through the X server, and bytes are timed as they come out of a pty, both on the monotonic clock.
With --long: one whole autopilot session, for memory and dropped frames.
"""

import json
import os
import random
import sys
import time

import numpy as np
import psutil

from benchmarks.common import scratch
from tests import lab

TRIALS = 60


def plain_loop(port, out):
    import serial
    from psychopy import core, visual
    from psychopy.hardware import keyboard

    from protocols.loading import BUNDLED

    window = visual.Window((1920, 1080), fullscr=True, units="pix", checkTiming=False)
    car = visual.ImageStim(window, BUNDLED / "pictures" / "car.png", interpolate=True)
    dot, keys, line = (
        visual.Circle(window, radius=3, color="red"),
        keyboard.Keyboard(backend="ptb"),
        serial.Serial(port),
    )
    offset_s, due_s = time.perf_counter() - core.monotonicClock.getTime(), time.perf_counter()
    found = {"flips_s": [], "presses_s": [], "sent_s": [], "work_s": []}

    def mark():
        line.write(bytes([151]))
        found["sent_s"].append(time.perf_counter())

    for frame in range(TRIALS * 45):
        began_s = time.perf_counter()
        for key in keys.getKeys(["space"], waitRelease=False):
            line.write(bytes([1]))
            found["presses_s"].append(key.tDown + offset_s)
        car.size, car.pos = np.array([335, 259]) * (1 + frame % 45 / 1000), (np.sin(frame), 0)
        car.draw()
        dot.draw()
        if marked := frame % 45 == 5:
            window.callOnFlip(mark)
        found["work_s"].append(time.perf_counter() - began_s)
        due_s = max(due_s + 1 / 60, time.perf_counter())
        time.sleep(max(0, due_s - time.perf_counter()))
        flip_s = window.flip() + offset_s
        found["flips_s"] += [flip_s] * marked
    with open(out, "w") as file:
        json.dump(found, file)


def press_after_each_onset(screen, box, over):
    from Xlib import X, display
    from Xlib.ext import xtest

    server, injected_s, chance = display.Display(screen.env["DISPLAY"]), [], random.Random(0)

    def tap(code):
        before_s = time.perf_counter()
        xtest.fake_input(server, X.KeyPress, code)
        server.sync()
        after_s = time.perf_counter()
        time.sleep(0.05)
        xtest.fake_input(server, X.KeyRelease, code)
        server.flush()
        return before_s, after_s

    while not over():
        onsets = box.data.count(151)
        if onsets > len(injected_s):
            time.sleep(chance.uniform(0.1, 0.2))
            injected_s.append(tap(65))  # space
        elif onsets in (0, TRIALS):
            tap(36)  # Return
        time.sleep(0.02)
    server.close()
    return np.array(injected_s).T  # each press was injected between these two times


def arrivals(box, codes):
    return np.array([time_s for time_s, code in box.received if code in codes])


def show(name, values_s):
    median, p99 = 1000 * np.percentile(np.abs(values_s), [50, 99])
    print(
        f"  {name:48} median {median:7.3f} ms   p99 {p99:7.3f} ms   max {1000 * np.abs(values_s).max():7.3f} "
        f"ms   n {len(values_s)}"
    )
    return median


def ours(screen, folder, monitor):
    (folder := folder / f"ours-{monitor}").mkdir()
    ending = {"after_response_s": 0.1, "expiry_radps": 0.013, "catch_s": 1}
    blocks = [{"phase": "main", "first_code": 201, "waits_s": [0.2], "repeats": TRIALS}]
    protocol = lab.quick_looming(folder, ending=ending, blocks=blocks, fixation={"duration_s": 0.2})
    (link := folder.parent / "state" / "collision-lab" / "sessions" / folder.name).mkdir(parents=True)
    with (
        lab.TriggerBox(folder / "port") as box,
        lab.lsl_recorder("bench", folder / "lsl.txt"),
        lab.xvfb(1280, 720) as desk,
    ):
        rig = lab.write_rig(folder, [{"device": "biosemi", "port": str(box.path)}, {"device": "lsl", "name": "bench"}])
        with lab.session(folder, "--protocol", protocol, "--rig", rig, "--link", link, env=screen.env) as session:
            lab.wait_for((link / "alive.lock").exists, "the session")
            with lab.running([lab.command("launch-session")] if monitor else ["true"], env=os.environ | desk.env):
                injected_s, taken_s = press_after_each_onset(screen, box, lambda: session.process.poll() is not None)
    trials, frames, triggers = (lab.log_table(folder / "data", name) for name in ("events", "frames", "triggers"))
    origin_s = lab.sidecar(folder / "data")["Runs"][0]["ClockOriginOnLslClock"]
    stimuli = triggers[triggers["code"].isin([101, 151, 99])]
    serial = stimuli[stimuli["device"].str.startswith("biosemi")]
    print(f"Collision Lab, serial and LSL{', with the monitor open' * monitor}")
    show("flip to trigger written, serial", serial["sent_s"] - serial["event_s"])
    show("flip to trigger written, serial and LSL", stimuli["sent_s"] - stimuli["event_s"])
    show("flip to trigger read by another process", arrivals(box, (101, 151, 99)) - origin_s - serial["event_s"])
    logged_s = trials["press_s"] + origin_s
    show("logged press against asking X to inject it", logged_s - injected_s)
    show("logged press outside the time that X took", logged_s - np.clip(logged_s, injected_s, taken_s))
    show("work per frame", frames["work_s"])
    print(f"  dropped frames {trials['dropped_frames'].sum()}")
    return show("key to trigger read by another process", arrivals(box, (1,)) - injected_s)


def compare(screen, folder):
    with lab.TriggerBox(folder / "port") as box:
        peer = [sys.executable, "-m", "benchmarks.frame_loop", "--plain", box.path, folder / "plain.json"]
        with lab.running(peer, env=os.environ | screen.env) as process:
            injected_s, _ = press_after_each_onset(screen, box, lambda: process.poll() is not None)
    found = {name: np.array(values) for name, values in json.loads((folder / "plain.json").read_text()).items()}
    print(f"Plain PsychoPy, serial only; it saw {len(found['presses_s'])} of {len(injected_s)} presses")
    show("flip to trigger written, serial", found["sent_s"] - found["flips_s"])
    show("flip to trigger read by another process", arrivals(box, (151,)) - found["flips_s"])
    show("work per frame", found["work_s"][10:])
    answers_s = arrivals(box, (1,))
    plain_ms = show(
        "key to trigger read by another process", answers_s - injected_s[np.searchsorted(injected_s, answers_s) - 1]
    )
    for monitor in (False, True):
        print(f"  key to trigger is {plain_ms / ours(screen, folder, monitor):.1f} times sooner than plain")


def long_session(screen, folder):
    memory_mb = []
    with (
        lab.TriggerBox(folder / "port") as box,
        lab.lsl_recorder("long", folder / "lsl.txt"),
        lab.null_sink(folder) as (sound, _),
    ):
        rig = lab.write_rig(
            folder, [{"device": "biosemi", "port": str(box.path)}, {"device": "lsl", "name": "long"}], True
        )
        with lab.session(
            folder, "--protocol=looming.yaml", "--rig", rig, "--autopilot", env=screen.env | sound
        ) as session:
            while session.process.poll() is None:
                if 16 < (done := lab.trials_logged(folder / "data")) < 256:
                    memory_mb.append((done, psutil.Process(session.process.pid).memory_info().rss / 1e6))
                time.sleep(5)
        print(session.output[-400:])
    trials, frames, triggers = (lab.log_table(folder / "data", name) for name in ("events", "frames", "triggers"))
    print(
        "Memory in MB by trial:",
        ", ".join(f"{done}: {mb:.0f}" for done, mb in [*memory_mb[:: len(memory_mb) // 8], memory_mb[-1]]),
    )
    show("work per frame", frames["work_s"])
    stimuli = triggers[triggers["event"].isin(["car", "looming", "trial_end"])]
    show("flip to trigger written, serial and LSL", stimuli["sent_s"] - stimuli["event_s"])
    late = frames[frames.groupby("trial")["flip_s"].diff() > 1.5 / 60]
    print(
        f"{len(trials)} trials, {len(frames)} frames, {len(late)} of them late; dropped while the car was "
        f"shown: {trials['dropped_frames'].sum()}"
    )
    print(
        "Slowest work, in ms:",
        frames.nlargest(5, "work_s").assign(work_ms=lambda f: 1000 * f["work_s"])[
            ["trial", "flip_s", "work_ms", "distance_m"]
        ],
        sep="\n",
    )
    print(f"Late frames on which our own work took over half a frame: {(late['work_s'] > 0.5 / 60).sum()}")
    print(
        "Serial bytes equal the log: "
        f"{list(box.data) == list(triggers[triggers['device'].str.startswith('biosemi')]['code'])}"
    )


if __name__ == "__main__":
    if "--plain" in sys.argv:
        plain_loop(*sys.argv[2:])
    else:
        with scratch() as place, lab.xvfb() as display:
            (long_session if "--long" in sys.argv else compare)(display, place)
