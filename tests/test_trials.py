"""Trials and the frame loop, on a simulated screen with scripted presses and dropped frames."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiment.devices.base import Press
from experiment.devices.sets import simulated_devices
from experiment.devices.simulated import SimulatedDisplay
from experiment.listener import Listener
from experiment.loop import FrameLoop, dropped_frames
from experiment.run import SIMULATED_SCREEN
from experiment.tasks import TASKS
from protocols.balls import Ball, BallDesign
from protocols.loading import load_protocol
from protocols.looming import LoomingDesign

FILES = {name: load_protocol(name) for name in ("looming", "two-ball")}
MADE = {name: TASKS[file.protocol.task](file, SIMULATED_SCREEN) for name, file in FILES.items()}
LOOMING, CATCH = LoomingDesign(20, 102, 0.7, 1.5, 2, 152), LoomingDesign(40, 113)


class Script:
    """A keyboard, a speaker and a screen's memory in one."""

    def __init__(self, clock, key, presses_s):
        self.clock, self.presses, self.tones, self.scenes = clock, [Press(key, t) for t in sorted(presses_s)], [], []

    def next_poll_s(self):
        return self.presses[0].time_s if self.presses else math.inf

    def poll(self):
        return [self.presses.pop(0)] if self.next_poll_s() <= self.clock.now() else []

    def play(self, name):
        self.tones.append(name)


def play(design, presses_s=(), drops=(), name="looming", refresh_hz=60, photodiode_cm=0):
    screen, protocol = replace(SIMULATED_SCREEN, refresh_hz=refresh_hz), FILES[name].protocol
    devices = simulated_devices(screen)
    script = Script(devices.clock, protocol.keys.respond, presses_s)

    class Stumbling(SimulatedDisplay):
        def draw(self, scene):
            script.scenes.append(scene)
            if len(script.scenes) in drops:
                devices.clock.sleep_until(self.next_flip_s())

    devices = replace(devices, display=Stumbling(screen, devices.clock), speaker=script, photodiode_cm=photodiode_cm)
    listener = Listener([script], devices.triggers, protocol.keys)
    task = MADE[name] if refresh_hz == 60 else TASKS[protocol.task](FILES[name], screen)
    trial = task.trial(design, 0, np.random.default_rng(0))
    with devices.clock.doing(listener.service):
        frames, finished = FrameLoop(devices, listener).run(trial, lambda _: False)
        assert finished
        return trial.result(), frames, devices.triggers.take_record(), script


@pytest.mark.parametrize(
    ("design", "press_s", "outcome", "duration_s", "codes"),
    [
        (LOOMING, 5.704, "hit", 3.2, [102, 152, 1, 99]),
        (LOOMING, 3.504, "early", 1.0, [102, 1, 99]),
        (LOOMING, 4.304, "early", 1.8, [102, 1, 152, 99]),
        (LOOMING, 2.9, "miss", 5.8, [102, 152, 99]),
        (LOOMING, 8.785, "hit", 5.8, [102, 152, 1, 99]),
        (LOOMING, 8.79, "miss", 5.8, [102, 152, 99]),
        (CATCH, 5.004, "false_alarm", 2.5, [113, 1, 99]),
        (CATCH, 9.999, "false_alarm", 7.0, [113, 1, 99]),
        (CATCH, 10.01, "correct_rejection", 7.0, [113, 99]),
    ],
)
def test_the_endings_of_a_looming_trial(design, press_s, outcome, duration_s, codes):
    row, _, triggers, script = play(design, [press_s])
    assert (row["outcome"], row["onset"], row["duration"]) == (outcome, 3, pytest.approx(duration_s))
    assert [trigger.mark.code for trigger in triggers] == codes
    assert script.tones == ["car"] + ["error"] * (outcome in ("early", "false_alarm"))
    if outcome in ("hit", "early"):
        assert row["response_time"] == pytest.approx(press_s - 4.5)


@given(st.lists(st.floats(2.9, 9), max_size=3), st.sets(st.integers(170, 330), max_size=8), st.sampled_from([60, 144]))
def test_presses_and_dropped_frames_never_bend_the_stimulus_or_its_triggers(presses_s, drops, refresh_hz):
    row, frames, triggers, script = play(LOOMING, presses_s, drops, refresh_hz=refresh_hz)
    onset_s = row["looming_onset_s"] or math.inf
    for (flip_s, planned_s, _, *values), scene in zip(frames, script.scenes, strict=True):
        if values[0] is not None:
            assert values[0] == pytest.approx(20 - 0.35 * max(planned_s - onset_s, 0) ** 2)
            assert row["onset"] <= flip_s < row["onset"] + row["duration"] - 1e-9
        assert scene == MADE["looming"].scene(row, values)
    responses = [t.event_s for t in triggers if t.mark.code == 1]
    assert responses == ([] if row["press_s"] is None else [row["press_s"]])
    assert all(t.sent_s == t.event_s for t in triggers if t.mark.code != 1)
    assert np.diff(sorted(t.sent_s for t in triggers)).min() >= 0.012 - 1e-9
    shown = [
        i + 1 for i, frame in enumerate(frames) if row["onset"] < frame[0] <= row["onset"] + row["duration"] + 1e-9
    ]
    assert dropped_frames(frames, row["onset"], row["onset"] + row["duration"], refresh_hz) == len(drops & set(shown))


@pytest.mark.parametrize("refresh_hz", [60, 144])
def test_a_response_just_before_a_stimulus_waits_for_it(refresh_hz):
    _, _, triggers, _ = play(LOOMING, [4.491], refresh_hz=refresh_hz)
    sent = {trigger.mark.code: trigger.sent_s for trigger in triggers}
    assert (sent[152], sent[1]) == pytest.approx((4.5, 4.512))


def test_jitter_shifts_the_car_against_the_viewpoint_and_leaves_the_dot():
    _, frames, _, script = play(CATCH)
    (car, dot), (*_, x_m, y_m) = script.scenes[300], frames[300]
    assert (car.x_cm, car.y_cm) == pytest.approx((-100 * x_m / 40, -100 * y_m / 40))
    assert (dot.x_cm, dot.y_cm) == (0, 0)
    assert x_m != 0 != y_m


def test_the_photodiode_patch_lights_for_three_frames_from_each_mark():
    _, frames, _, script = play(LOOMING, [5.704], photodiode_cm=2)
    lit = [round(frame[0] * 60) for frame, scene in zip(frames, script.scenes, strict=True) if scene[-1].rgb[0]]
    assert lit[:7] == [180, 181, 182, 270, 271, 272, 372]


def test_balls_hidden_at_different_moments_each_have_their_own_time_zero():
    design = BallDesign(5, (Ball(4, 2, 1.0, 1.25), Ball(2, -2, 1.5, 2.5)))
    onset_s = 2 + 1 / 60
    row, frames, triggers, script = play(design, [onset_s + 2.2, onset_s + 4.1], name="two-ball")
    assert (row["response_ttc_s"], row["response_ttc2_s"]) == pytest.approx((1.2, 2.6))
    assert [t.mark.code for t in triggers] == [30, 31, 31, 41, 42, 32]
    assert [t.event_s - onset_s for t in triggers[:3]] == pytest.approx([0, 1, 1.5])
    assert [frame[3] for frame in frames[:120]] == ["3"] * 40 + ["2"] * 40 + ["1"] * 40
    assert [frame[3] for frame in frames[-31:]] == [None] + ["happy"] * 30
    assert script.scenes == [MADE["two-ball"].scene(row, frame[3:]) for frame in frames]


def test_feedback_lists_every_block_and_advises_rest_when_responses_slow():
    def block(number, time_s):
        shared = {"phase": "main", "block": number}
        return [
            shared | {"outcome": "hit", "condition": 2, "response_time": time_s},
            shared | {"outcome": "hit", "condition": 3, "response_time": 9},
            shared | {"outcome": "early", "condition": 2, "response_time": -1},
            shared | {"outcome": "correct_rejection", "condition": None, "response_time": None},
        ]

    slower, faster = (MADE["looming"].feedback(block(1, 1.0) + block(2, time_s)) for time_s in (1.25, 0.9))
    assert slower.table[1:] == (("Block 1", "1.00 s", "75%"), ("Block 2", "1.25 s", "75%"))
    assert "slower" in slower.footer
    assert "slower" not in faster.footer
