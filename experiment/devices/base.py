"""What the frame loop asks of the hardware. All times are seconds on the session clock."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from protocols.errors import UserError
from protocols.looming import Tone
from protocols.settings import Rgb
from stimuli.pictures import Picture
from stimuli.scene import Scene
from stimuli.screen import Screen


class DeviceFault(UserError):
    """A device that cannot be used: what is wrong, and what to do about it."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(f"{message} {fix}")
        self.message, self.fix = message, fix


Pictures = Callable[[float], Mapping[str, Picture]]  # by name, for a screen with this many pixels a centimetre
Chore = Callable[[], float]  # does what is due, and returns when it next needs to run


@dataclass(frozen=True, slots=True)
class Press:
    key: str
    time_s: float


@dataclass(frozen=True, slots=True)
class Mark:
    """A trigger code, and the name of the event that it marks."""

    code: int
    event: str


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep_until(self, time_s: float) -> None: ...

    def doing(self, chore: Chore) -> AbstractContextManager[None]:
        """Keep `chore` running on time, whatever the caller is waiting for."""


class Display(Protocol):
    screen: Screen

    def load(self, pictures: Pictures, background: Rgb) -> None: ...

    def next_flip_s(self) -> float:
        """When a frame drawn now will be shown."""

    def draw(self, scene: Scene) -> None: ...

    def flip(self, on_flip: Callable[[float], None]) -> None:
        """Show what was drawn, and call `on_flip` with the time, before anything else."""


class Keyboard(Protocol):
    def poll(self) -> list[Press]:
        """Each key that has gone down since the last call, once, however briefly or long it is held. Never waits."""

    def next_poll_s(self) -> float: ...


class Recoverable(Protocol):
    """Something that can fail in mid-session and be put right while the session is paused."""

    @property
    def problem(self) -> str | None:
        """What is wrong and what to do about it. Never waits."""

    def recover(self) -> None:
        """Try once to clear the problem. This may take seconds."""


class Speaker(Recoverable, Protocol):
    def load(self, tones: Mapping[str, Tone]) -> None: ...

    def play(self, name: str) -> None:
        """Start a tone, in place of any that is sounding. Never waits."""
