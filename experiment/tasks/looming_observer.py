"""The looming task's virtual participant: model AV, fed by the size of the car on the screen."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from analysis.looming.models import STEP_S, TYPICAL_AV, make_params
from stimuli.scene import Shapes, Sprite


class LoomingObserver:
    def __init__(self, params: Mapping[str, float], viewing_distance_m: float, generator: np.random.Generator) -> None:
        self.params: dict[str, float] = TYPICAL_AV | dict(params)
        self._model = make_params("AV", self.params)
        self._viewing_distance_cm, self._generator = 100 * viewing_distance_m, generator
        self._last: tuple[float, float] | None = None  # the time and the car's angle, while there is a car

    def see(self, shapes: Shapes, flip_s: float) -> Sequence[float]:
        car = shapes[0]
        if not (isinstance(car, Sprite) and car.picture.startswith("car")):
            self._last = None
            return ()
        model, normal = self._model, self._generator.standard_normal
        angle = 2 * math.atan(car.width_cm / 2 / self._viewing_distance_cm)
        if self._last is None:
            self._gain = model.gain * (1 + model.gain_cv * normal())
            self._evidence, self._step_s, self._angle_before = 0.0, flip_s + STEP_S, angle
            self._last = flip_s, angle
        (last_s, last_angle), self._last = self._last, (flip_s, angle)
        # θ̇·Δt at a step is the growth of the angle over the Δt around it.
        while self._evidence < 1 and (until_s := self._step_s + STEP_S / 2) <= flip_s:
            angle_after = last_angle + (angle - last_angle) * (until_s - last_s) / (flip_s - last_s)
            noise = model.sigma * math.sqrt(STEP_S) * normal()
            self._evidence = max(0.0, self._evidence + self._gain * (angle_after - self._angle_before) + noise)
            if self._evidence >= 1:
                return (self._step_s + self._generator.uniform(-0.5, 0.5) * STEP_S + model.non_decision_s,)
            self._step_s, self._angle_before = self._step_s + STEP_S, angle_after
        return ()
