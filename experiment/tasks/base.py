"""What a task gives to the frame loop. A trial is a pure state machine: it reads no clock and touches no device."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from experiment.devices.base import Mark
from protocols.looming import Tone
from stimuli.pictures import Picture
from stimuli.scene import Scene, Shapes

Row = dict[str, Any]  # values by column name; None for n/a


@dataclass(slots=True)
class Frame:
    """What happens on one flip."""

    scene: Scene
    values: tuple[Any, ...] = ()  # the task's own columns in the frame log
    marks: tuple[Mark, ...] = ()
    tone: str | None = None
    deadline_s: float | None = None  # responses count from the first flip that has one, until this moment
    next_mark_s: float = math.inf  # roughly when a later frame will carry a mark
    settled: bool = False  # the outcome is known, so quitting waits for the trial to end


class Events:
    """When a trial's events were really shown. The time of a flip is known only at the step after it."""

    def __init__(self) -> None:
        self.flips_s: dict[str, float] = {}  # of the first event of each kind
        self._waiting: str | None = None

    def mark(self, frame: Frame, event: str, code: int) -> Frame:
        frame.marks, self._waiting = (Mark(code, event),), event
        return frame

    def flipped(self, last_flip_s: float) -> None:
        if self._waiting:
            self.flips_s.setdefault(self._waiting, last_flip_s)
        self._waiting = None


@dataclass(frozen=True)
class Feedback:
    heading: str
    table: tuple[tuple[str, ...], ...]
    footer: str


class Trial(Protocol):
    response_marks: tuple[Mark, ...]  # one for each response that it takes

    def step(self, flip_s: float, last_flip_s: float, responses_s: Sequence[float]) -> Frame | None:
        """The frame to show at about `flip_s`, or None when the trial is over.

        `last_flip_s` is when the frame before was really shown, and `responses_s` holds every response so far.
        """

    def result(self) -> Row:
        """`onset`, `duration`, `trial_type` and the task's own columns."""


class Observer(Protocol):
    """A model of a participant, which sees nothing but the screen."""

    params: dict[str, float]

    def see(self, shapes: Shapes, flip_s: float) -> Sequence[float]:
        """The times of any presses that it has now decided on."""


class Task(Protocol):
    """A protocol on a particular screen. Making one raises UserError if the design cannot work there."""

    files: dict[str, Path]  # what the protocol names, to be kept with the log
    tones: dict[str, Tone]

    def pictures(self, px_per_cm: float) -> dict[str, Picture]: ...

    def trial(self, design: Any, start_s: float, generator: np.random.Generator) -> Trial:
        """A trial whose lead-in counts from `start_s`."""

    def scene(self, row: Row, values: Sequence[Any]) -> Shapes:
        """A logged frame as it was drawn, from its trial's row and its own values."""

    def feedback(self, rows: Sequence[Row]) -> Feedback | None:
        """What to show after a block, given every trial so far."""

    def observer(self, params: Mapping[str, float], generator: np.random.Generator) -> Observer:
        """The task's virtual participant, with `params` in place of its defaults."""
