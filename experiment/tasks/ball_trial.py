"""One occlusion trial, for any number of balls: countdown, motion, a press for each ball, and a face."""

import math
from collections.abc import Sequence
from dataclasses import asdict

from experiment.devices.base import Mark
from experiment.tasks.base import Events, Frame, Row
from protocols.balls import BallDesign, BallProtocol
from protocols.columns import ball_column
from stimuli.balls import BallView


class BallTrial:
    """The balls move by the time since their first flip as it really came, and their time zeros count from it too."""

    def __init__(self, protocol: BallProtocol, design: BallDesign, refresh_hz: float) -> None:
        self.response_marks = tuple(Mark(protocol.codes.response + i, "response") for i in range(len(design.balls)))
        self._protocol, self._design, self._half_frame_s = protocol, design, 0.5 / refresh_hz
        self._view, self._tracks_cm = BallView(protocol, design.line_cm), [ball.track_cm for ball in design.balls]
        self._to_hide_s = sorted({ball.hidden_s for ball in design.balls})
        self._events = Events()
        self._start_s: float | None = None
        self._presses_s: Sequence[float] = ()

    def step(self, flip_s: float, last_flip_s: float, responses_s: Sequence[float]) -> Frame | None:
        flips_s, timing, codes = self._events.flips_s, self._protocol.timing, self._protocol.event_codes
        self._events.flipped(last_flip_s)
        self._presses_s = responses_s
        answered, nearly_s = len(responses_s) == len(self._design.balls), flip_s + self._half_frame_s

        if "trial_end" in flips_s:
            return None if nearly_s >= flips_s["trial_end"] + timing.face_s else self._face(answered)
        if "motion" not in flips_s:
            self._start_s = flip_s if self._start_s is None else self._start_s
            left_s = self._start_s + timing.countdown_s - nearly_s
            if left_s <= 0:
                return self._events.mark(self._moving(0, math.inf), "motion", codes.motion)
            frame = self._sign(str(math.ceil(timing.count_from * left_s / timing.countdown_s)))
            frame.next_mark_s = nearly_s + left_s
            return frame

        onset_s = flips_s["motion"]
        deadline_s = onset_s + self._protocol.deadline_s
        if answered or flip_s >= deadline_s - 1e-6:
            return self._events.mark(self._face(answered), "trial_end", self._protocol.codes.trial_end)
        frame = self._moving(flip_s - onset_s, deadline_s)
        if self._to_hide_s and nearly_s >= onset_s + self._to_hide_s[0]:
            del self._to_hide_s[0]
            self._events.mark(frame, "occlusion", codes.occlusion)
        frame.next_mark_s = onset_s + self._to_hide_s[0] if self._to_hide_s else deadline_s
        return frame

    def result(self) -> Row:
        onset_s, balls = self._events.flips_s["motion"], self._design.balls
        estimates_s = [press_s - onset_s - ball.hidden_s for press_s, ball in zip(self._presses_s, balls, strict=False)]
        outcome = "complete" if len(estimates_s) == len(balls) else "incomplete"
        row = {
            "onset": onset_s,
            "duration": self._events.flips_s["trial_end"] - onset_s,
            "trial_type": "occlusion",
            "line_cm": self._design.line_cm,
            "outcome": "miss" if not estimates_s else "early" if min(estimates_s) < 0 else outcome,
            "occlusion_s": self._events.flips_s.get("occlusion"),
            "deadline_s": self._protocol.deadline_s,
        }
        for i, ball in enumerate(balls):
            values = asdict(ball) | {"response_ttc_s": estimates_s[i] if i < len(estimates_s) else None}
            row |= {ball_column(name, i + 1): value for name, value in values.items()}
        return row

    def _sign(self, sign: str) -> Frame:
        return Frame(self._view.with_sign(sign), (sign, *[None] * len(self._tracks_cm)))

    def _face(self, answered: bool) -> Frame:
        frame = self._sign("happy" if answered else "sad")
        frame.settled = True
        return frame

    def _moving(self, t_s: float, deadline_s: float) -> Frame:
        edges_cm = [ball.speed_cmps * (t_s - ball.hidden_s) for ball in self._design.balls]
        return Frame(self._view.with_balls(edges_cm, self._tracks_cm), (None, *edges_cm), deadline_s=deadline_s)
