"""Every column of the log, with its unit and meaning. The writer, the sidecar and the loader all follow this."""

from dataclasses import dataclass
from typing import Any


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


TRIAL = _count("trial", "Number of the trial in the session, from 1.")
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
        TRIAL,
        *own,
        _count("dropped_frames", "Screen refreshes missed from onset to the end of the trial."),
        _count("lost_triggers", "Triggers since the trial before that a device failed to send, summed over devices."),
        SOURCE,  # last, so that a row which was cut short can be told from a whole one
    )


_THETA_DOT = Column("theta_dot_radps", "Optical expansion rate; 0 before looming onset.", "rad/s", decimals=9)

TRIAL_COLUMNS = {
    "looming": _trial_columns(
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
        Column("looming_onset_s", "The flip from which the car closed in, on the session clock.", "s"),
        Column("press_s", "Key down of the response, on the session clock.", "s"),
        Column("deadline_s", "Last moment to respond, from looming onset (in catch trials, from onset).", "s"),
        Column("car_width_m", "Width of the car.", "m"),
    ),
}

_FRAME = (
    TRIAL,
    Column("flip_s", "When the frame was shown, on the session clock.", "s"),
    Column("planned_s", "The moment that the frame was drawn for, on the session clock.", "s"),
    Column("work_s", "Time spent between the flip before and being ready for this one.", "s"),
)

FRAME_COLUMNS = {
    "looming": (
        *_FRAME,
        Column("distance_m", "Distance to the car; n/a while no car is shown.", "m"),
        _THETA_DOT,
        Column("jitter_x_m", "Offset of the viewpoint to the right.", "m"),
        Column("jitter_y_m", "Offset of the viewpoint upwards.", "m"),
    ),
}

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
