"""One looming trial: fixation, the car, its approach, and one of three endings."""

import math
from collections.abc import Sequence

from experiment.devices.base import Mark
from experiment.tasks.base import Events, Frame, Row
from protocols.looming import LoomingDesign, LoomingProtocol
from stimuli.kinematics import Approach
from stimuli.looming import LoomingView

_NO_CAR = (None, None, None, None)


def response_window_s(protocol: LoomingProtocol, approach: Approach) -> float:
    """How long a response is awaited: from looming onset, or from the car's appearance in a catch trial."""
    ending = protocol.ending
    return approach.time_of_rate(ending.expiry_radps) if approach.deceleration_mps2 else ending.catch_s


class LoomingTrial:
    """Each event falls on the flip nearest to its time, and what follows counts from that flip as it really came."""

    def __init__(
        self,
        protocol: LoomingProtocol,
        design: LoomingDesign,
        start_s: float,
        jitter_m: Sequence[tuple[float, float]],
        refresh_hz: float,
    ) -> None:
        self.response_marks: tuple[Mark, ...] = (Mark(protocol.codes.response, "response"),)
        self._protocol, self._design, self._jitter_m, self._refresh_hz = protocol, design, jitter_m, refresh_hz
        self._approach = Approach(design.distance_m, design.deceleration_mps2, protocol.car.width_m)
        self._window_s = response_window_s(protocol, self._approach)
        self._view = LoomingView(protocol)
        self._car_due_s = start_s + protocol.fixation.duration_s
        self._events = Events()
        self._press_s: float | None = None

    def step(self, flip_s: float, last_flip_s: float, responses_s: Sequence[float]) -> Frame | None:
        flips_s, design = self._events.flips_s, self._design
        was_over = "trial_end" in flips_s
        self._events.flipped(last_flip_s)
        tone = None
        if responses_s and self._press_s is None:
            self._press_s = responses_s[0]
            tone = None if self._outcome() == "hit" else "error"
        if "trial_end" in flips_s:
            # One more frame, so that a press in the car's last moment is still heard.
            return None if was_over and not tone else Frame(self._view.fixation, _NO_CAR, tone=tone, settled=True)

        nearly_s = flip_s + 0.5 / self._refresh_hz
        if "car" not in flips_s:
            if nearly_s < self._car_due_s:
                return Frame(self._view.fixation, _NO_CAR, next_mark_s=self._car_due_s)
            return self._events.mark(self._car(flip_s, "car"), "car", design.car_code)

        looming_due_s = math.inf if "looming" in flips_s else self._looming_s()
        settled = self._press_s is not None
        # The car stays at least until the deadline, so no response can count after it has gone.
        end_s = self._deadline_s() if self._press_s is None else self._press_s + self._protocol.ending.after_response_s
        if (nearly_s if settled else flip_s) >= end_s - 1e-6:
            frame = Frame(self._view.fixation, _NO_CAR, tone=tone, settled=True)
            return self._events.mark(frame, "trial_end", self._protocol.codes.trial_end)
        frame = self._car(flip_s, tone)
        frame.settled, frame.next_mark_s = settled, min(end_s, looming_due_s)
        if nearly_s >= looming_due_s and design.looming_code:
            return self._events.mark(frame, "looming", design.looming_code)
        return frame

    def result(self) -> Row:
        design, flips_s, press_s = self._design, self._events.flips_s, self._press_s
        response_time = press_s - self._looming_s() if press_s is not None and design.wait_s is not None else None
        return {
            "onset": flips_s["car"],
            "duration": flips_s["trial_end"] - flips_s["car"],
            "trial_type": "catch" if design.wait_s is None else "looming",
            "condition": design.condition,
            "distance_m": design.distance_m,
            "deceleration_mps2": design.deceleration_mps2,
            "wait_s": design.wait_s,
            "outcome": self._outcome(),
            "response_time": response_time,
            "theta_dot_radps": None if press_s is None else self._approach.theta_dot_at(response_time or 0.0),
            "time_to_press_s": None if press_s is None else press_s - flips_s["car"],
            "looming_onset_s": flips_s.get("looming"),
            "press_s": press_s,
            "deadline_s": self._window_s,
            "car_width_m": self._approach.width_m,
        }

    def _looming_s(self) -> float:
        """Looming onset as it came, or else as it is planned."""
        if self._design.wait_s is None:
            return math.inf
        planned_s = self._events.flips_s["car"] + self._design.wait_s
        return self._events.flips_s.get("looming", planned_s)

    def _deadline_s(self) -> float:
        start = "car" if self._design.wait_s is None else "looming"
        return self._events.flips_s.get(start, math.inf) + self._window_s

    def _outcome(self) -> str:
        if self._design.wait_s is None:
            return "correct_rejection" if self._press_s is None else "false_alarm"
        if self._press_s is None:
            return "miss"
        return "hit" if self._press_s >= self._events.flips_s.get("looming", math.inf) else "early"

    def _car(self, flip_s: float, tone: str | None) -> Frame:
        t_s = flip_s - self._events.flips_s.get("looming", flip_s)
        distance_m = self._approach.distance_at(t_s)
        sample = round((flip_s - self._events.flips_s.get("car", flip_s)) * self._refresh_hz)
        x_m, y_m = self._jitter_m[min(sample, len(self._jitter_m) - 1)]
        values = (distance_m, self._approach.theta_dot_at(t_s), x_m, y_m)
        scene = self._view.with_car(self._design.distance_m, distance_m, x_m, y_m)
        return Frame(scene, values, tone=tone, deadline_s=self._deadline_s())
