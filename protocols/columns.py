"""Every column of the log, with its unit and meaning. The writer, the sidecar and the loader all follow this."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

_NUMBERS = ("one", "two", "three", "four", "five", "six")
MAX_BALLS = len(_NUMBERS)


@dataclass(frozen=True)
class Column:
    name: str
    description: str
    units: str | None = None
    levels: dict[str, str] | None = None
    kind: type = float
    decimals: int = 6

    def sidecar(self) -> dict[str, Any]:
        """The column as BIDS describes it."""
        fields = {"Description": self.description, "Units": self.units, "Levels": self.levels}
        return {key: value for key, value in fields.items() if value}


def _word(name: str, description: str, **levels: str) -> Column:
    return Column(name, description, levels=levels or None, kind=str)


def _count(name: str, description: str) -> Column:
    return Column(name, description, kind=int)


SOURCE = _word(
    "source",
    "Who responded.",
    human="A person.",
    autopilot="SIMULATED: a virtual participant, in a real window.",
    simulated="SIMULATED: a virtual participant, with virtual devices and clock.",
)


def _trial_columns(trial_type: Column, *own: Column) -> tuple[Column, ...]:
    return (
        Column("onset", "The flip on which the stimulus appeared, on the session clock.", "s"),
        Column("duration", "From onset to the flip that removed the stimulus.", "s"),
        trial_type,
        _word("phase", "Part of the session.", demo="Demonstration.", practice="Practice.", main="The study proper."),
        _count("block", "Number of the block within its phase, from 1."),
        _count("trial", "Number of the trial in the session, from 1."),
        *own,
        _count("dropped_frames", "Screen refreshes missed from onset to the end of the trial."),
        _count("lost_triggers", "Triggers since the trial before that a device failed to send, summed over devices."),
        SOURCE,  # last, so that a row which was cut short can be told from a whole one
    )


_LOOMING = _trial_columns(
    _word("trial_type", "Kind of trial.", looming="The car came closer.", catch="The car kept its distance."),
    _count("condition", "Number of the looming condition in the protocol, from 1."),
    Column("distance_m", "Distance to the car when it appeared.", "m"),
    Column("deceleration_mps2", "The car's deceleration; 0 in catch trials.", "m/s^2"),
    Column("wait_s", "Planned time from onset to looming onset.", "s"),
    _word(
        "outcome",
        "How the trial went.",
        hit="A response after looming onset.",
        early="A response before looming onset.",
        miss="No response to looming.",
        false_alarm="A response in a catch trial.",
        correct_rejection="No response in a catch trial.",
    ),
    Column(
        "response_time",
        "Key down, from looming onset (the planned one, if the trial ended first). Negative when early.",
        "s",
    ),
    Column("theta_dot_radps", "Optical expansion rate at the response; 0 if not looming.", "rad/s", decimals=9),
    Column("time_to_press_s", "Key down, from onset. Catch trials have this too.", "s"),
    Column("looming_onset_s", "The flip from which the car closed in, on the session clock.", "s"),
    Column("press_s", "Key down of the response, on the session clock.", "s"),
    Column("deadline_s", "Last moment to respond, from looming onset (in catch trials, from onset).", "s"),
    Column("car_width_m", "Width of the car.", "m"),
)


def task_name(balls: int) -> str:
    """The task's label in file names. The looming task is the one without balls."""
    return f"{_NUMBERS[balls - 1]}ball" if balls else "looming"


def ball_column(name: str, ball: int) -> str:
    """`ideal_ttc_s` is that of the ball which arrives first; then come `ideal_ttc2_s`, `ideal_ttc3_s` and so on."""
    stem, _, unit = name.rpartition("_")
    return name if ball == 1 else f"{stem}{ball}_{unit}"


def count_balls(columns: Container[str]) -> int:
    """How many balls a table with these columns has."""
    return max((n for n in range(1, MAX_BALLS + 1) if ball_column("ideal_ttc_s", n) in columns), default=0)


def _for_each_ball(balls: int, *columns: Column) -> list[Column]:
    return [
        replace(c, name=ball_column(c.name, n), description=f"Ball {n}, in order of arrival. {c.description}")
        for n in range(1, balls + 1)
        for c in columns
    ]


def trial_columns(balls: int) -> tuple[Column, ...]:
    """The columns of the trial table, for a task with this many balls."""
    if not balls:
        return _LOOMING
    return _trial_columns(
        _word("trial_type", "Kind of trial.", occlusion="Balls passed behind the occluder."),
        Column("line_cm", "From the occluder's left edge to the finish line's near edge.", "cm"),
        *_for_each_ball(
            balls,
            Column("speed_cmps", "Its speed.", "cm/s"),
            Column("track_cm", "Its height above the middle of the field.", "cm"),
            Column("hidden_s", "When its leading edge met the occluder, from onset. This is its time zero.", "s"),
            Column("ideal_ttc_s", "From its time zero until its leading edge would touch the line.", "s"),
            Column("response_ttc_s", "Key down of its press, from its time zero. Negative when early.", "s"),
        ),
        _word(
            "outcome",
            "How the trial went.",
            complete="A press for every ball, each after that ball's time zero.",
            early="A press before its ball's time zero.",
            incomplete="Fewer presses than balls.",
            miss="No press.",
        ),
        Column("occlusion_s", "The flip on which the first ball met the occluder, on the session clock.", "s"),
        Column("deadline_s", "Last moment to respond, from onset.", "s"),
    )


def frame_columns(balls: int) -> tuple[Column, ...]:
    """The columns of the frame log. After the first four come the values from which the task draws a frame."""
    own = (
        Column("distance_m", "Distance to the car; n/a while no car is shown.", "m"),
        Column("theta_dot_radps", "Optical expansion rate; 0 before looming onset.", "rad/s", decimals=9),
        Column("jitter_x_m", "Offset of the viewpoint to the right.", "m"),
        Column("jitter_y_m", "Offset of the viewpoint upwards.", "m"),
    )
    of_balls = (
        _word("sign", "The digit of the countdown, or the face; n/a while the balls move."),
        *_for_each_ball(balls, Column("edge_cm", "Its leading edge, from the occluder's left edge.", "cm")),
    )
    return (
        _count("trial", "Number of the trial; n/a if it was abandoned."),
        Column("flip_s", "When the frame was shown, on the session clock.", "s"),
        Column("planned_s", "The moment that the frame was drawn for, on the session clock.", "s"),
        Column("work_s", "Time spent between the flip before and being ready for this one.", "s"),
        *(of_balls if balls else own),
    )


_DURING = _count("trial", "The trial under way; n/a on waiting screens.")

PRESS_COLUMNS = (
    _DURING,
    Column("time_s", "Key down, on the session clock.", "s"),
    _word("key", "Name of the key; 'other' for keys that the protocol does not use, so that typing is not recorded."),
    _count("is_response", "1 if the press counted as a response, else 0."),
)

TRIGGER_COLUMNS = (
    _DURING,
    _word("device", "The trigger device and its port."),
    _count("code", "The trigger code."),
    _word("event", "What the code marks."),
    Column("event_s", "The flip or key down that the code marks, on the session clock.", "s"),
    Column("sent_s", "When the code had been handed to the device's driver; n/a if that failed.", "s"),
)
