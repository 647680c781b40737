"""The schema and the trial list of the looming task. `looming.yaml` explains each setting."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from protocols.base import MAX_TRIALS, Block, Protocol
from protocols.settings import Code, Duration, Location, Phase, Positive, Rgb, Seconds, SettingError, Settings


@dataclass(frozen=True)
class LoomingDesign:
    """One planned trial. A catch trial has no deceleration, wait, condition or looming code."""

    distance_m: float
    car_code: int
    deceleration_mps2: float = 0.0
    wait_s: float | None = None
    condition: int | None = None
    looming_code: int | None = None


class Car(Settings):
    width_m: Positive
    height_m: Positive
    picture: str


class Fixation(Settings):
    duration_s: Duration
    diameter_deg: float = Field(gt=0, le=5)
    rgb: Rgb


class CatchCondition(Settings):
    distance_m: float = Field(gt=0, le=1000)
    car_code: Code


class Condition(CatchCondition):
    deceleration_mps2: Positive
    looming_code: Code


class Ending(Settings):
    after_response_s: Seconds
    expiry_radps: Positive
    catch_s: Duration


class BlockPlan(Settings):
    phase: Phase
    count: int = Field(default=1, ge=0, le=255)
    first_code: Code
    waits_s: tuple[Duration, ...] = Field(min_length=1)
    repeats: int = Field(default=1, ge=0)
    catch_repeats: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _codes_fit_a_byte(self) -> Self:
        if (last := self.first_code + self.count - 1) > 255:
            raise SettingError(("first_code",), f"the last block would get code {last}, which is over 255. Lower it.")
        return self


class JitterAxis(Settings):
    amplitude_m: float = Field(ge=0)
    pass_hz: tuple[Positive, Positive]
    stop_hz: tuple[Positive, Positive]
    ripple_db: Positive
    attenuation_db: Positive

    @model_validator(mode="after")
    def _band_is_possible(self) -> Self:
        if not self.stop_hz[0] < self.pass_hz[0] < self.pass_hz[1] < self.stop_hz[1]:
            raise SettingError(("stop_hz",), "the stop edges must lie either side of pass_hz, each pair low then high.")
        if self.attenuation_db <= self.ripple_db:
            raise SettingError(("attenuation_db",), "this must be larger than ripple_db.")
        return self


class Jitter(Settings):
    horizontal: JitterAxis
    vertical: JitterAxis


class Tone(Settings):
    frequency_hz: float = Field(ge=20, le=16_000)
    duration_s: float = Field(ge=0.01, le=5)
    count: int = Field(ge=1, le=10)
    gap_s: float = Field(ge=0, le=5)
    overdrive: float = Field(ge=1)
    volume: float = Field(ge=0, le=1)


class Tones(Settings):
    car: Tone
    error: Tone


class Feedback(Settings):
    condition: int = Field(ge=1)
    heading: str
    columns: tuple[str, str, str]
    demo: str
    practice: str
    main: str
    rest_advice: str
    footer: str


class LoomingProtocol(Protocol[LoomingDesign]):
    car: Car
    fixation: Fixation
    conditions: tuple[Condition, ...] = Field(min_length=1)
    catch_conditions: tuple[CatchCondition, ...]
    ending: Ending
    blocks: tuple[BlockPlan, ...]
    jitter: Jitter
    tones: Tones
    feedback: Feedback

    def ordered_blocks(self) -> list[Block[LoomingDesign]]:
        blocks, counts = [], Counter[str]()
        for plan in self.blocks:
            looming = [
                LoomingDesign(c.distance_m, c.car_code, c.deceleration_mps2, wait_s, number, c.looming_code)
                for number, c in enumerate(self.conditions, 1)
                for wait_s in plan.waits_s
            ]
            catch = [LoomingDesign(c.distance_m, c.car_code) for c in self.catch_conditions]
            trials = tuple(looming * plan.repeats + catch * plan.catch_repeats)
            for i in range(plan.count):
                counts[plan.phase] += 1
                blocks.append(Block(plan.phase, counts[plan.phase], plan.first_code + i, trials))
        return blocks

    def expected_s(self, design: LoomingDesign) -> float:
        typical_response_s = 1.7
        shown_s = (
            self.ending.catch_s
            if design.wait_s is None
            else design.wait_s + typical_response_s + self.ending.after_response_s
        )
        return self.fixation.duration_s + shown_s

    def summary(self) -> str:
        return f"Looming car, {len(self.conditions)} condition{'s' * (len(self.conditions) > 1)}"

    def task_codes(self) -> Iterator[tuple[Location, int]]:
        for i, condition in enumerate(self.conditions):
            yield ("conditions", i, "car_code"), condition.car_code
            yield ("conditions", i, "looming_code"), condition.looming_code
        for i, catch in enumerate(self.catch_conditions):
            yield ("catch_conditions", i, "car_code"), catch.car_code
        for i, plan in enumerate(self.blocks):
            for code in range(plan.first_code, plan.first_code + plan.count):
                yield ("blocks", i, "first_code"), code

    @model_validator(mode="after")
    def _design_is_runnable(self) -> Self:
        total = 0
        for i, plan in enumerate(self.blocks):
            if plan.catch_repeats and not self.catch_conditions:
                raise SettingError(("blocks", i, "catch_repeats"), "catch_conditions is empty. Add one, or use 0 here.")
            size = len(self.conditions) * len(plan.waits_s) * plan.repeats
            size += len(self.catch_conditions) * plan.catch_repeats
            if not 1 <= size <= MAX_TRIALS:
                raise SettingError(("blocks", i), f"this block has {size} trials. Give it 1 to {MAX_TRIALS}.")
            total += size * plan.count
        if not 1 <= total <= MAX_TRIALS:
            raise SettingError(("blocks",), f"these blocks hold {total} trials. A session needs 1 to {MAX_TRIALS}.")
        if self.feedback.condition > len(self.conditions):
            raise SettingError(
                ("feedback", "condition"),
                f"there is no condition {self.feedback.condition}. Set this to 1 to {len(self.conditions)}.",
            )
        return self
