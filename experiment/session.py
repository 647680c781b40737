"""One task from its first instruction, or its first unfinished trial, to its last."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np

from experiment.devices.base import Mark, Recoverable
from experiment.devices.sets import Devices
from experiment.listener import Listener
from experiment.log import SessionLog
from experiment.loop import FrameLoop, FrameValues, dropped_frames
from experiment.operator import Operator
from experiment.screens import Screens
from experiment.tasks.base import Row, Task
from protocols.base import Block, Protocol
from protocols.errors import UserError

UNATTENDED_PATIENCE_S = 60.0  # how long a session without people waits for a fault to be put right
RETRY_S = 0.5
GOODBYE_S = 3.0


class _Ended(Exception):
    """Leaves the session early, for the reason that it carries."""


class Session:
    def __init__(
        self, protocol: Protocol[Any], task: Task, devices: Devices, seed: int, source: str, operator: Operator
    ) -> None:
        self._protocol, self._task, self._devices = protocol, task, devices
        self._seed, self._source, self._operator = seed, source, operator
        self._listener = Listener(devices.keyboards, devices.triggers, protocol.keys)
        self._loop = FrameLoop(devices, self._listener)
        self._screens = Screens(protocol, devices, self._loop, self._listener, self._check_going_on)
        self._parts: list[Recoverable] = [*devices.triggers.lines, devices.speaker, operator]
        self._schedule = protocol.schedule(seed)
        lengths_s = [protocol.expected_s(design) for block in self._schedule for design in block.trials]
        self._total, self._elapsed_s = len(lengths_s), [0, *accumulate(lengths_s)]
        self._recording = False
        self._lost_triggers = 0

    def run(
        self, open_log: Callable[[], SessionLog], max_trials: int | None, last: bool, moved: bool
    ) -> tuple[str, int]:
        """Returns why the session ended, and how many trials its log has.

        The log is opened once every device works. `moved` is whether the task before had another viewing distance.
        """
        devices, reason = self._devices, "error"
        devices.display.load(self._task.pictures, self._protocol.background_rgb)
        devices.speaker.load(self._task.tones)
        with devices.clock.doing(self._listener.service):
            try:
                self._mend()
                if moved:
                    self._screens.wait(self._screens.page(self._protocol.texts.paused, problem=self._moving_notice()))
            except _Ended as ended:
                return str(ended), 0
            self._log = open_log()
            self._parts.append(self._log)
            try:
                self._run_blocks(math.inf if max_trials is None else max_trials)
                reason = "finished"
            except _Ended as ended:
                # Quitting from the very last screen leaves nothing undone.
                reason = "finished" if len(self._log.rows) == self._total and last else str(ended)
            finally:
                self._finish("finished" if len(self._log.rows) == self._total else reason)
            if reason == "finished" and last:
                with suppress(_Ended):
                    self._screens.wait(self._screens.page(self._protocol.texts.goodbye), GOODBYE_S)
        return reason, len(self._log.rows)

    def _moving_notice(self) -> str:
        distance_m, key = self._protocol.viewing_distance_m, self._protocol.keys.proceed.upper()
        return f"The next task is seen from {distance_m:g} m. Move the chin rest, and then press {key}."

    def _run_blocks(self, max_trials: float) -> None:
        screens, rows, before = self._screens, self._log.rows, 0
        self._show_progress()
        for text in () if rows else self._protocol.texts.instructions:
            screens.wait(screens.page(text))
        for block in self._schedule:
            designs, before = block.trials[len(rows) - before :], before + len(block.trials)
            start_s = None
            for design in designs:
                if len(rows) >= max_trials:
                    raise _Ended("max_trials")
                if start_s is None:
                    self._begin_block(block)
                start_s = self._run_trial(block, design, start_s)
            if designs and (feedback := self._task.feedback(rows)):
                screens.wait(screens.page(feedback.heading, feedback.table, feedback.footer))

    def _begin_block(self, block: Block[Any]) -> None:
        protocol, blocks = self._protocol, Counter(each.phase for each in self._schedule)[block.phase]
        self._pause_if_needed()
        if block.phase != "demo" and not self._recording:
            self._recording = True
            self._mark(protocol.codes.recording_start, "recording_start")
        self._screens.wait(self._screens.page(getattr(protocol.texts, block.phase), block=block.number, blocks=blocks))
        self._pause_if_needed()
        self._mark(block.code, "block_start")

    def _run_trial(self, block: Block[Any], design: Any, start_s: float | None) -> float:
        """Run and log the next trial, and return when it ended. `start_s` is when the one before it did."""
        number, clock = len(self._log.rows) + 1, self._devices.clock
        while True:
            if self._pause_if_needed() or start_s is None:
                start_s = clock.now()
            began_s = clock.now()
            trial = self._task.trial(design, start_s, np.random.default_rng([self._seed, number]))
            frames, finished = self._loop.run(trial, self._should_abandon)
            if finished:
                break
            self._save(None, frames, math.inf)
        row: Row = trial.result() | {
            "phase": block.phase,
            "block": block.number,
            "trial": number,
            "source": self._source,
        }
        end_s = row["onset"] + row["duration"]
        row["dropped_frames"] = dropped_frames(frames, row["onset"], end_s, self._devices.display.screen.refresh_hz)
        self._save(row, frames, began_s)
        self._show_progress()
        return float(end_s)

    def _should_abandon(self, begun: bool) -> bool:
        # A fault before the stimulus costs nothing: the trial is run after the pause. A later one lets it finish.
        return self._listener.quit or self._operator.interrupted or (not begun and bool(self._problem()))

    def _save(self, row: Row | None, frames: Sequence[FrameValues], began_s: float) -> None:
        """Log a trial, or None, with all that has happened since the last call. From `began_s` it is the trial's."""
        triggers, presses = self._devices.triggers.take_record(), self._listener.take_record()
        self._lost_triggers += sum(trigger.sent_s is None for trigger in triggers)
        if row is not None:
            row["lost_triggers"], self._lost_triggers = self._lost_triggers, 0
        number = row and row["trial"]

        def during(time_s: float) -> object:
            return number if time_s > began_s else None

        self._log.add(
            row,
            frames=((number, *frame) for frame in frames),
            presses=((during(press.time_s), press.time_s, press.key, int(counted)) for press, counted in presses),
            triggers=((during(t.event_s), t.device, t.mark.code, t.mark.event, t.event_s, t.sent_s) for t in triggers),
        )

    def _finish(self, reason: str) -> None:
        try:
            self._mark(self._protocol.codes.recording_end, "recording_end")
            self._save(None, (), math.inf)
        finally:
            self._log.close(reason)

    def _mark(self, code: int, event: str) -> None:
        self._devices.triggers.send(Mark(code, event), self._devices.clock.now())

    def _show_progress(self) -> None:
        rows = self._log.rows
        self._operator.show_progress(rows, self._total, self._elapsed_s[-1] - self._elapsed_s[len(rows)])

    def _check_going_on(self) -> None:
        operator = self._operator
        operator.listen()
        if operator.interrupted or operator.stopped or self._listener.quit:
            raise _Ended("interrupted" if operator.interrupted else "stopped" if operator.stopped else "quit")

    def _problem(self) -> str | None:
        for part in self._parts:
            if problem := part.problem:
                return problem
        return None

    def _pause_if_needed(self) -> bool:
        self._check_going_on()
        paused = False
        while self._problem():
            paused = True
            self._mend()
            self._screens.wait(self._screens.page(self._protocol.texts.resumed))
        return paused

    def _mend(self) -> None:
        """Say what is wrong, and keep trying to recover until nothing is."""
        clock, lines = self._devices.clock, self._devices.triggers.lines
        give_up_s = math.inf if self._source == "human" else clock.now() + UNATTENDED_PATIENCE_S
        while True:
            problem = self._problem()
            self._operator.show_health(problem, {line.label: not line.problem for line in lines})
            if not problem:
                return
            if clock.now() > give_up_s and not self._operator.problem:
                raise UserError(problem)
            self._screens.hold(self._screens.page(self._protocol.texts.paused, problem=problem), RETRY_S)
            for part in self._parts:
                if part.problem:
                    part.recover()
