"""What the protocols of all tasks have in common."""

import random
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Generic, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from protocols.columns import task_name
from protocols.settings import (
    Code,
    FormatVersion,
    Key,
    Location,
    Phase,
    Rgb,
    SettingError,
    Settings,
    fold_case,
)

MAX_TRIALS = 10_000

Design = TypeVar("Design")


@dataclass(frozen=True)
class Block(Generic[Design]):
    """A run of trials that the participant starts with a key."""

    phase: Phase
    number: int  # counted from 1 within its phase
    code: int
    trials: tuple[Design, ...]


class Keys(Settings):
    respond: Key
    proceed: Key
    quit: Key

    @model_validator(mode="after")
    def _quit_is_its_own_key(self) -> Self:
        if self.quit in (self.respond, self.proceed):
            raise SettingError(("quit",), f"'{self.quit}' has another job too. Give quit a key of its own.")
        return self


class Codes(Settings):
    recording_start: Code
    recording_end: Code
    response: Code
    trial_end: Code


class Texts(Settings):
    rgb: Rgb
    height_deg: float = Field(gt=0.05, le=3)
    instructions: tuple[str, ...]
    demo: str = ""
    practice: str
    main: str
    paused: str
    resumed: str
    goodbye: str


class Protocol(Settings, Generic[Design]):
    """The science of a session. It holds nothing about one lab's hardware."""

    format_version: FormatVersion = 1
    task: Annotated[str, BeforeValidator(fold_case)]
    viewing_distance_m: float = Field(ge=0.1, le=10)
    background_rgb: Rgb
    keys: Keys
    codes: Codes
    texts: Texts

    @property
    def ball_count(self) -> int:
        return 0

    @property
    def label(self) -> str:
        """The task's name in the log."""
        return task_name(self.ball_count)

    @abstractmethod
    def ordered_blocks(self) -> list[Block[Design]]:
        """Every block, with its trials not yet shuffled."""

    @abstractmethod
    def task_codes(self) -> Iterator[tuple[Location, int]]:
        """Each trigger code outside the `codes` section, with the setting that gives it."""

    @abstractmethod
    def expected_s(self, design: Design) -> float:
        """About how long a trial takes."""

    @abstractmethod
    def summary(self) -> str:
        """One line on what the task is."""

    def schedule(self, seed: int) -> list[Block[Design]]:
        """The blocks of one session. The same seed gives the same order."""
        generator = random.Random(seed)
        # Only random() is promised to stay the same in every Python; shuffle() is not.
        return [
            Block(block.phase, block.number, block.code, tuple(sorted(block.trials, key=lambda _: generator.random())))
            for block in self.ordered_blocks()
        ]

    @model_validator(mode="after")
    def _codes_are_distinct(self) -> Self:
        owners: dict[int, Location] = {}
        for location, code in (*self.task_codes(), *((("codes", name), code) for name, code in self.codes)):
            if code in owners:
                raise SettingError(
                    location,
                    f"trigger code {code} has two meanings, which EEG could not tell apart. Change one.",
                    also=owners[code],
                )
            owners[code] = location
        return self
