"""The frame loop that drives every task. Within a trial it touches no disk and waits for nothing but the screen."""

import gc
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from experiment.devices.sets import Devices
from experiment.listener import Listener
from experiment.tasks.base import Frame, Trial
from stimuli.scene import Box

FLASH_S = 0.05  # of the photodiode patch, from each flip that carries a trigger

FrameValues = tuple[Any, ...]  # flip_s, planned_s, work_s, and then the task's own


class FrameLoop:
    def __init__(self, devices: Devices, listener: Listener) -> None:
        self._devices, self._listener = devices, listener
        self._period_s = 1 / devices.display.screen.refresh_hz
        self._frame, self._lit_until_s = Frame(()), 0.0
        screen, size_cm = devices.display.screen, devices.photodiode_cm
        corner = -screen.width_cm / 2, screen.height_cm / 2 - size_cm, size_cm, size_cm
        self._patches = (Box(*corner, (0, 0, 0)), Box(*corner, (255, 255, 255))) if size_cm else ()
        self.last_flip_s = devices.clock.now()

    def run(self, trial: Trial, abandon: Callable[[bool], bool]) -> tuple[list[FrameValues], bool]:
        """Run a trial; return its frames and whether it finished.

        Until the outcome is settled, `abandon` is asked before each frame, and told whether the stimulus has appeared.
        """
        clock, display, listener = self._devices.clock, self._devices.display, self._listener
        frames: list[FrameValues] = []
        begun, since_s = False, clock.now()
        listener.expect(trial.response_marks)
        gc.disable()  # a collection can take longer than a frame
        try:
            while True:
                planned_s = display.next_flip_s()
                frame = trial.step(planned_s, self.last_flip_s, listener.responses_s)
                if frame is None or (not frame.settled and abandon(begun)):
                    return frames, frame is None
                ready_s = self.show(frame, planned_s)
                frames.append((self.last_flip_s, planned_s, ready_s - since_s, *frame.values))
                begun, since_s = begun or bool(frame.marks), self.last_flip_s
        finally:
            listener.expect(())
            gc.enable()

    def show(self, frame: Frame, planned_s: float) -> float:
        """Draw and flip one frame. Returns when it was ready to be flipped."""
        devices = self._devices
        if self._listener.failure:
            raise self._listener.failure
        later_s = max(frame.next_mark_s - self._period_s / 2, planned_s + self._period_s)
        devices.triggers.reserve(planned_s if frame.marks else later_s)
        if frame.marks:
            self._lit_until_s = planned_s + FLASH_S - self._period_s / 2
        if self._patches and isinstance(frame.scene, tuple):
            devices.display.draw((*frame.scene, self._patches[planned_s < self._lit_until_s]))
        else:
            devices.display.draw(frame.scene)
        self._frame, ready_s = frame, devices.clock.now()
        devices.display.flip(self._on_flip)
        return ready_s

    def _on_flip(self, flip_s: float) -> None:
        frame, self.last_flip_s = self._frame, flip_s
        if frame.deadline_s is not None:
            self._listener.accept(flip_s, frame.deadline_s)
        for mark in frame.marks:
            self._devices.triggers.send(mark, flip_s)
        if frame.tone:
            self._devices.speaker.play(frame.tone)


def dropped_frames(frames: list[FrameValues], from_s: float, to_s: float, refresh_hz: float) -> int:
    """The refreshes that passed without a new frame between two flips."""
    flips_s = [frame[0] for frame in frames if from_s <= frame[0] <= to_s + 1e-6]
    return sum(max(0, round((later - earlier) * refresh_hz) - 1) for earlier, later in pairwise(flips_s))
