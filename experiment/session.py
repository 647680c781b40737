"""One task from its first instruction to its last trial."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from experiment.devices.base import Mark, Recoverable
from experiment.devices.sets import Devices
from experiment.listener import Listener
from experiment.log import SessionLog
from experiment.loop import FrameLoop, FrameValues, dropped_frames
from experiment.screens import Screens, first_problem
from experiment.tasks.base import Row, Task
from protocols.base import Block, Protocol
from protocols.errors import UserError

UNATTENDED_PATIENCE_S = 60.0  # how long a session without people waits for a fault to be put right
GOODBYE_S = 3.0


@dataclass
class Operator:
    """The session's link to whoever runs it."""

    tell: Callable[[str], None] = print
    interrupted: bool = False  # set from a signal handler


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
        self._parts: list[Recoverable] = [*devices.triggers.lines, devices.speaker]
        self._recording = False
        self._lost_triggers = 0

    def run(self, open_log: Callable[[], SessionLog], max_trials: int | None, last: bool) -> tuple[str, list[Row]]:
        """Returns why the session ended, and its trials. The log is opened only once every device works."""
        devices, reason = self._devices, "error"
        devices.display.load(self._task.pictures(devices.display.screen.px_per_cm), self._protocol.background_rgb)
        devices.speaker.load(self._task.tones)
        with devices.clock.doing(self._listener.service):
            try:
                self._mend()
            except _Ended as ended:
                return str(ended), []
            self._log = open_log()
            self._parts.append(self._log)
            try:
                self._run_blocks(math.inf if max_trials is None else max_trials)
                reason = "finished"
            except _Ended as ended:
                reason = str(ended)
            finally:
                self._finish(reason)
            if reason == "finished" and last:
                with suppress(_Ended):
                    self._screens.wait(self._screens.page(self._protocol.texts.goodbye), GOODBYE_S)
        return reason, self._log.rows

    def _run_blocks(self, max_trials: float) -> None:
        protocol, screens, rows = self._protocol, self._screens, self._log.rows
        schedule = protocol.schedule(self._seed)
        blocks, total = Counter(block.phase for block in schedule), sum(len(block.trials) for block in schedule)
        for text in protocol.texts.instructions:
            screens.wait(screens.page(text))
        for block in schedule:
            self._pause_if_faulty()
            if block.phase != "demo" and not self._recording:
                self._recording = True
                self._mark(protocol.codes.recording_start, "recording_start")
            self._operator.tell(f"Next: {block.phase} block {block.number} ({len(rows)} of {total} trials done)")
            screens.wait(
                screens.page(getattr(protocol.texts, block.phase), block=block.number, blocks=blocks[block.phase])
            )
            self._pause_if_faulty()
            self._mark(block.code, "block_start")
            start_s = None
            for design in block.trials:
                start_s = self._run_trial(block, design, start_s)
                if max_trials <= len(rows) < total:
                    raise _Ended("max_trials")
            if feedback := self._task.feedback(rows):
                try:
                    screens.wait(screens.page(feedback.heading, feedback.table, feedback.footer))
                except _Ended:
                    if len(rows) < total:  # quitting from the very last screen leaves nothing undone
                        raise

    def _run_trial(self, block: Block[Any], design: Any, start_s: float | None) -> float:
        """Run and log the next trial, and return when it ended. `start_s` is when the one before it did."""
        number, clock = len(self._log.rows) + 1, self._devices.clock
        while True:
            if self._pause_if_faulty() or start_s is None:
                start_s = clock.now()
            self._check_going_on()
            began_s = clock.now()
            trial = self._task.trial(design, start_s, np.random.default_rng([self._seed, number]))
            frames, finished = self._loop.run(trial, self._should_abandon)
            if finished:
                break
            self._save(None, frames, math.inf)
        row = trial.result() | {"phase": block.phase, "block": block.number, "trial": number, "source": self._source}
        end_s = row["onset"] + row["duration"]
        row["dropped_frames"] = dropped_frames(frames, row["onset"], end_s, self._devices.display.screen.refresh_hz)
        self._save(row, frames, began_s)
        return float(end_s)

    def _should_abandon(self, begun: bool) -> bool:
        # A fault before the stimulus costs nothing: the trial is run after the pause. A later one lets it finish.
        return self._listener.quit or self._operator.interrupted or (not begun and bool(first_problem(self._parts)))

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

    def _check_going_on(self) -> None:
        if self._operator.interrupted:
            raise _Ended("interrupted")
        if self._listener.quit:
            raise _Ended("quit")

    def _pause_if_faulty(self) -> bool:
        paused = False
        while first_problem(self._parts):
            paused = True
            self._mend()
            self._operator.tell("Working again. The session goes on when the proceed key is pressed.")
            self._screens.wait(self._screens.page(self._protocol.texts.resumed))
        return paused

    def _mend(self) -> None:
        patience_s = math.inf if self._source == "human" else UNATTENDED_PATIENCE_S
        if problem := self._screens.mend(self._parts, lambda text: self._operator.tell(f"Paused. {text}"), patience_s):
            raise UserError(problem)
