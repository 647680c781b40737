"""Sessions in a real window, with real key presses, a pty for the serial port and a real LSL inlet."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest
from scipy import ndimage

from analysis import load_sessions
from tests import lab
from tests.lab import log_table


def biosemi(box):
    return {"device": "biosemi", "port": str(box.path)}


def next_code(session, box, start, codes):
    """Wait for one of these codes among the bytes from `start`; returns it and the place after it."""
    found = session.wait_for(
        lambda: [i for i, code in enumerate(box.data) if i >= start and code in codes], f"codes {codes}"
    )
    return box.data[found[0]], found[0] + 1


def beeps(samples):
    """The frequency and length of each stretch of sound."""
    loud, _ = ndimage.label(ndimage.maximum_filter1d(np.abs(samples), 480) > 0.05)
    parts = [samples[part] for (part,) in ndimage.find_objects(loud)]
    return [(np.abs(np.fft.rfft(part, 48_000)).argmax(), len(part) / 48_000 - 0.01) for part in parts]


def test_keys_serial_lsl_tones_and_log_agree(screen, box, tmp_path):
    rig = lab.write_rig(tmp_path, [biosemi(box), {"device": "lsl", "name": "agree"}], audio=True)
    protocol, data = lab.quick_looming(tmp_path, repeats=5, catch_repeats=2), tmp_path / "data"
    plans = {101: ["hit", "early", "miss", "tap", "held"], 113: ["false_alarm", "correct_rejection"]}
    acted, pressed_between = [], []
    with (
        lab.null_sink(tmp_path) as (sound_env, samples),
        lab.lsl_recorder("agree", tmp_path / "lsl.txt") as markers,
        lab.session(
            tmp_path, "--protocol", protocol, "--rig", rig, "--participant=01", env=screen.env | sound_env
        ) as session,
    ):
        session.wait_for(lambda: 201 in box.data, "the block", pressing=screen)
        screen.keys("key", "space", "key", "x")  # before the car: not responses
        at = 0
        for _ in range(7):
            code, at = next_code(session, box, at, (101, 113))
            acted.append(action := plans[code].pop(0))
            if action in ("hit", "tap", "held"):
                next_code(session, box, at, (151,))
            if action not in ("miss", "correct_rejection"):
                time.sleep(0.3)
                before = time.perf_counter()
                screen.keys(*{"tap": ["key", "--delay", 0], "held": ["keydown"]}.get(action, ["key"]), "space")
                pressed_between.append((before, time.perf_counter()))
            if action == "hit":
                screen.keys("key", "space")  # a second press is not a second response
            if action == "held":  # long enough to repeat, and into the next trial's car
                time.sleep(1.15)
                screen.keys("keyup", "space")
        assert session.finish(pressing=screen) == 0, session.output
        description, heard = markers()
        sound = samples()

    trials, presses, triggers, frames = (log_table(data, name) for name in ("events", "presses", "triggers", "frames"))
    assert list(trials["outcome"]) == [{"tap": "hit", "held": "hit"}.get(action, action) for action in acted]
    responses = presses[presses["is_response"] == 1]
    assert list(responses["time_s"]) == list(trials["press_s"].dropna())
    assert (presses["key"] == "space").sum() == len(responses) + 2
    assert set(presses["key"]) == {"space", "return", "other"}

    expected = [254, 201]
    for trial in trials.itertuples():
        events = {
            trial.onset: 101 if trial.trial_type == "looming" else 113,
            trial.looming_onset_s: 151,
            trial.press_s: 1,
        }
        expected += [events[time_s] for time_s in sorted(filter(np.isfinite, events))] + [99]
    serial, lsl = (triggers[triggers["device"].str.startswith(name)] for name in ("biosemi", "lsl"))
    assert (
        list(box.data) == list(serial["code"]) == [code for code, _ in heard] == list(lsl["code"]) == [*expected, 126]
    )
    assert description == "Markers 1 0.0"

    origin = lab.sidecar(data)["Runs"][0]["ClockOriginOnLslClock"]  # LSL's clock is the monotonic one here
    assert [stamp - origin for _, stamp in heard] == pytest.approx(list(lsl["event_s"]), abs=1e-5)
    arrivals = np.array([time_s for time_s, _ in box.received]) - origin
    assert (arrivals >= serial["event_s"]).all()
    assert np.median(np.abs(arrivals - serial["sent_s"])) < 0.01
    for (before, after), press_s in zip(pressed_between, responses["time_s"], strict=True):
        assert before <= press_s + origin <= after
    assert set(serial["event_s"][serial["event"].isin(["car", "looming", "trial_end"])]) <= set(frames["flip_s"])
    assert list(serial["event_s"][serial["code"] == 1]) == list(responses["time_s"])
    hits = trials[trials["outcome"] == "hit"]
    assert list(hits["response_time"]) == pytest.approx(list(hits["press_s"] - hits["looming_onset_s"]), abs=2e-6)
    assert (trials["response_time"][trials["outcome"] == "early"] < 0).all()

    wanted = [tone for action in acted for tone in [880] + [330] * 3 * (action in ("early", "false_alarm"))]
    tones = [(hz, length_s) for hz, length_s in beeps(sound) if length_s > 0.03]
    assert [hz for hz, _ in tones] == pytest.approx(wanted, abs=15)
    assert np.median([length_s for hz, length_s in tones if hz > 600]) == pytest.approx(0.2, abs=0.015)
    assert lab.sidecar(data)["Finished"] is True
    assert set(load_sessions(data)["source"]) == {"human"}
    assert "Quality of looming" in session.output
    assert lab.bids_errors(data) == []


def test_both_ball_tasks_with_quick_held_early_and_missing_presses(screen, box, tmp_path):
    shared = {
        "task": "balls",
        "lines_cm": [2.5],
        "timing": {"countdown_s": 0.3, "respond_s": 1.3, "face_s": 0.2},
        "keys": {"proceed": "return"},
        "texts": {"instructions": []},
    }
    track = {"track_cm": 2, "visible_s": 0.6}
    one = lab.write_yaml(tmp_path / "one.yaml", shared | {"tracks": [track], "speeds_cmps": [4], "repeats": 4})
    tracks = [track, track | {"track_cm": -2}]
    two = lab.write_yaml(tmp_path / "two.yaml", shared | {"tracks": tracks, "speeds_cmps": [4, 5, 6], "repeats": 1})
    tap, hold = ["key", "--delay", 0, "Down"], ["keydown", "Down", "sleep", 0.9, "keyup", "Down"]
    twice = [*tap, "sleep", 0.08, *tap]
    scripts = [(11, twice), (11, hold), (10, tap), (11, None)]
    scripts += [(11, twice), (11, hold), (10, [*tap, "sleep", 0.8, *tap]), (11, tap), (11, None), (11, twice + tap)]
    rig, data = lab.write_rig(tmp_path, [biosemi(box)]), tmp_path / "data"
    with lab.session(tmp_path, "--protocol", one, "--protocol", two, "--rig", rig, env=screen.env) as session:
        at = 0
        for number, (cue, keys) in enumerate(scripts):
            if number in (0, 4):
                session.wait_for(lambda at=at: 19 in box.data[at:], "the block", pressing=screen)
            _, at = next_code(session, box, at, (10,))
            if cue == 11:
                next_code(session, box, at, (11,))
            if keys:
                screen.keys(*keys)
        assert session.finish(pressing=screen) == 0, session.output

    first, second = log_table(data, "events", "oneball"), log_table(data, "events", "twoball")
    assert list(first["outcome"]) == ["complete", "complete", "early", "miss"]
    assert list(second["outcome"]) == ["complete", "incomplete", "early", "incomplete", "miss", "complete"]
    assert 0.08 <= second["response_ttc2_s"][0] - second["response_ttc_s"][0] < 0.2
    assert second["response_ttc_s"][2] < 0 < second["response_ttc2_s"][2]
    codes = [code for task in ("oneball", "twoball") for code in log_table(data, "triggers", task)["code"]]
    assert sorted(box.data) == sorted(codes)
    assert (box.data.count(21), box.data.count(22)) == (8, 3)
    faces = log_table(data, "frames", "twoball").groupby("trial")["sign"].last()
    assert list(faces) == ["happy", "sad", "happy", "sad", "sad", "happy"]
    assert lab.bids_errors(data) == []


@pytest.mark.parametrize("fault", ["unplugged", "stalled"])
def test_a_failed_device_pauses_the_session_until_it_is_back(screen, box, tmp_path, fault):
    import termios

    rig, data = lab.write_rig(tmp_path, [biosemi(box)]), tmp_path / "data"
    with lab.session(
        tmp_path, "--protocol", lab.quick_looming(tmp_path), "--rig", rig, "--autopilot", env=screen.env
    ) as session:
        next_code(session, box, 0, (101,))
        if fault == "unplugged":
            box.unplug()
        else:
            termios.tcflow(box.slave, termios.TCOOFF)
        session.wait_for(lambda: "Paused" in session.output, "the pause")
        assert ("is gone" if fault == "unplugged" else "has stalled") in session.output
        time.sleep(1.2)
        assert lab.trials_logged(data) == 1
        assert (np.asarray(screen.grab()).min(axis=2) > 150).sum() > 5000  # the reason is on the screen
        if fault == "unplugged":
            box.plug_in()
        else:
            termios.tcflow(box.slave, termios.TCOON)
        assert session.finish() == 0, session.output
    trials, triggers = log_table(data, "events"), log_table(data, "triggers")
    assert trials["lost_triggers"][0] >= 2
    assert list(trials["lost_triggers"][1:]) == [0, 0]
    assert list(box.data) == list(triggers.dropna(subset="sent_s")["code"])
    assert set(trials["source"]) == {"autopilot"}


@pytest.mark.parametrize(("how", "code", "reason"), [("escape", 0, "quit"), ("ctrl-c", 130, "interrupted")])
def test_ending_early_keeps_every_finished_trial(screen, box, tmp_path, how, code, reason):
    rig, data = lab.write_rig(tmp_path, [biosemi(box)]), tmp_path / "data"
    with lab.session(
        tmp_path, "--protocol", lab.quick_looming(tmp_path, 9), "--rig", rig, "--autopilot", env=screen.env
    ) as session:
        session.wait_for(lambda: box.data.count(101) == 2, "the second car")
        if how == "escape":
            screen.keys("key", "Escape")
        else:
            session.process.send_signal(signal.SIGINT)
        assert session.finish() == code, session.output
    assert len(load_sessions(data)) == box.data.count(99) >= 1
    assert box.data[-1] == 126
    assert (lab.sidecar(data)["Finished"], lab.sidecar(data)["EndReason"]) == (False, reason)
    assert "Traceback" not in session.output


@pytest.mark.parametrize(
    ("rig", "words"),
    [
        ({"vsync": True}, "has no vsync"),
        ({"triggers": [{"device": "biosemi", "port": "no-such-port"}]}, "Plug it in"),
        ({"audio": True}, "no speaker"),
        ({"index": 3}, "numbered 0 to 0"),
        ({"width_cm": 15}, "outgrows the screen"),
    ],
)
def test_a_rig_that_cannot_work_is_refused_before_any_file_is_made(screen, tmp_path, rig, words):
    arguments = "--protocol=looming.yaml", "--rig", lab.write_rig(tmp_path, **rig), "--out", tmp_path / "data"
    done = lab.run("run-session", *arguments, env=screen.env | lab.no_speaker(tmp_path))
    assert done.returncode == 1
    assert words in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "data").exists()


def test_a_practice_needs_no_rig_and_keeps_nothing(screen, tmp_path):
    with lab.session(tmp_path, "--protocol", lab.quick_looming(tmp_path, 1), "--practice", env=screen.env) as session:
        assert session.finish(pressing=screen) == 0, session.output
    assert "Finished after 1 trials" in session.output
    assert not (tmp_path / "data").exists()


def test_without_a_rig_or_terminal_it_says_what_is_needed(tmp_path):
    done = lab.run("run-session", "--protocol=looming.yaml", cwd=tmp_path)
    assert done.returncode == 1
    assert "width_cm" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_the_rig_is_asked_for_once_at_a_terminal(linux, tmp_path):

    from experiment.rig import load_rig

    def ask(answers):
        master, slave = os.openpty()
        os.write(master, answers.encode())
        options = {"stdin": slave, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "capture_output": False}
        done = lab.run(
            "run-session", "--protocol=looming", cwd=tmp_path, env={"XDG_CONFIG_HOME": str(tmp_path)}, **options
        )
        os.close(master)
        os.close(slave)
        return done.stdout

    said = ask("530\n60\n52,7\n60\ny\nbiosemy\nBioSemi\nCOM3\nlsl\nnone\n007\n")
    rig = load_rig(tmp_path / "collision-lab" / "rig.yaml")
    assert (rig.screen.width_cm, [device.label for device in rig.triggers]) == (
        52.7,
        ["biosemi COM3", "lsl CollisionLab"],
    )
    assert "no screen to draw on" in said
    assert "Width of" not in ask("007\n")
