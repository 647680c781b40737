"""The schema and the trial list of the occlusion tasks. `one-ball.yaml` explains each setting."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Self

from pydantic import Field, model_validator

from protocols.base import MAX_TRIALS, Block, Protocol
from protocols.columns import MAX_BALLS
from protocols.settings import Code, Duration, Location, Positive, Rgb, SettingError, Settings


@dataclass(frozen=True)
class Ball:
    speed_cmps: float
    track_cm: float
    hidden_s: float  # from motion onset
    ideal_ttc_s: float


@dataclass(frozen=True)
class BallDesign:
    """One planned trial, with its balls in order of arrival."""

    line_cm: float
    balls: tuple[Ball, ...]


class Rectangle(Settings):
    width_cm: Positive
    height_cm: Positive
    rgb: Rgb


class Disc(Settings):
    diameter_cm: Positive
    rgb: Rgb


class Track(Settings):
    track_cm: float
    visible_s: Duration


class Signs(Settings):
    size_cm: Positive
    rgb: Rgb
    face_rgb: Rgb


class Timing(Settings):
    countdown_s: Duration
    count_from: int = Field(ge=1, le=9)
    respond_s: float = Field(ge=0.05, le=60)
    face_s: Duration


class BallCodes(Settings):
    practice_block: Code
    main_block: Code
    motion: Code
    occlusion: Code


class BallProtocol(Protocol[BallDesign]):
    field: Rectangle
    occluder: Rectangle
    line: Rectangle
    ball: Disc
    signs: Signs
    tracks: tuple[Track, ...] = Field(min_length=1, max_length=MAX_BALLS)
    speeds_cmps: tuple[Positive, ...] = Field(min_length=1)
    lines_cm: tuple[Positive, ...] = Field(min_length=1)
    repeats: int = Field(ge=1)
    practice_trials: int = Field(ge=0, le=MAX_TRIALS)
    break_every: int = Field(ge=0)
    timing: Timing
    event_codes: BallCodes

    @property
    def ball_count(self) -> int:
        return len(self.tracks)

    @property
    def deadline_s(self) -> float:
        """From motion onset."""
        return max(track.visible_s for track in self.tracks) + self.timing.respond_s

    def ordered_blocks(self) -> list[Block[BallDesign]]:
        conditions = tuple(
            BallDesign(line_cm, self._balls(speeds, line_cm))
            for speeds in permutations(self.speeds_cmps, self.ball_count)
            for line_cm in self.lines_cm
        )
        practice = conditions * math.ceil(self.practice_trials / len(conditions))
        return [
            Block("practice", 1, self.event_codes.practice_block, practice),
            Block("main", 1, self.event_codes.main_block, conditions * self.repeats),
        ]

    def schedule(self, seed: int) -> list[Block[BallDesign]]:
        """The main trials are shuffled as one, and only then cut at the breaks."""
        practice, main = super().schedule(seed)
        size = self.break_every or len(main.trials)
        blocks = [Block("practice", 1, practice.code, practice.trials[: self.practice_trials])]
        blocks += [
            Block("main", 1 + i // size, main.code, main.trials[i : i + size]) for i in range(0, len(main.trials), size)
        ]
        return [block for block in blocks if block.trials]

    def expected_s(self, design: BallDesign) -> float:
        last = design.balls[-1]
        return self.timing.countdown_s + last.hidden_s + last.ideal_ttc_s + self.timing.face_s

    def summary(self) -> str:
        return (
            f"{self.ball_count} hidden ball{'s' * (self.ball_count > 1)}, {len(self.speeds_cmps)} speeds, "
            f"{len(self.lines_cm)} lines"
        )

    def task_codes(self) -> Iterator[tuple[Location, int]]:
        for name, code in self.event_codes:
            yield ("event_codes", name), code
        for later_press in range(1, self.ball_count):
            yield ("codes", "response"), self.codes.response + later_press

    def _balls(self, speeds_cmps: tuple[float, ...], line_cm: float) -> tuple[Ball, ...]:
        balls = (Ball(v, t.track_cm, t.visible_s, line_cm / v) for v, t in zip(speeds_cmps, self.tracks, strict=True))
        return tuple(sorted(balls, key=lambda ball: ball.hidden_s + ball.ideal_ttc_s))

    @model_validator(mode="after")
    def _design_is_runnable(self) -> Self:
        for location, message in self._faults():
            raise SettingError(location, message)
        return self

    def _faults(self) -> Iterator[tuple[Location, str]]:
        field, occluder, size_cm, count = self.field, self.occluder, self.ball.diameter_cm, self.ball_count
        if len(set(self.speeds_cmps)) < max(count, len(self.speeds_cmps)):
            yield ("speeds_cmps",), f"each ball gets a speed of its own, so list at least {count}, all different."
        total = math.perm(len(self.speeds_cmps), count) * len(self.lines_cm) * self.repeats + self.practice_trials
        if total > MAX_TRIALS:
            yield ("repeats",), f"this makes {total} trials, and the limit is {MAX_TRIALS}. Use fewer."
        if self.codes.response + count - 1 > 255:
            yield ("codes", "response"), "the last press would get a code over 255. Lower this."
        open_cm = field.width_cm - occluder.width_cm
        if open_cm < self.signs.size_cm or max(occluder.height_cm, self.line.height_cm) > field.height_cm:
            yield ("field",), "the occluder, the line and the signs must fit in the field. Make it larger."
        if occluder.width_cm < max(max(self.lines_cm) + self.line.width_cm, size_cm + 0.2):
            yield ("lines_cm",), "the line must lie on the occluder, and a ball must fit behind it. Make it wider."
        if (slowest_s := max(self.lines_cm) / min(self.speeds_cmps)) >= self.timing.respond_s:
            yield ("timing", "respond_s"), f"the slowest ball takes {slowest_s:g} s to arrive. Allow more than that."
        for i, track in enumerate(self.tracks):
            if abs(track.track_cm) + size_cm / 2 > occluder.height_cm / 2:
                yield ("tracks", i, "track_cm"), "the occluder would not hide this ball. Move it nearer to 0."
            if (run_cm := track.visible_s * max(self.speeds_cmps) + size_cm) > open_cm:
                yield ("tracks", i, "visible_s"), f"the fastest ball needs {run_cm:g} cm, but {open_cm:g} are open."
        if any(abs(a.track_cm - b.track_cm) < size_cm for a, b in combinations(self.tracks, 2)):
            yield ("tracks",), "two balls would overlap. Put their tracks at least a diameter apart."
