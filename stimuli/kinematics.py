"""How a decelerating car closes in. The screen and the models both take θ̇ from here."""

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from stimuli.arrays import Floats

Values = TypeVar("Values", float, Floats)


def expansion_rate_radps(width_m: float, distance_m: Values, speed_mps: Values) -> Values:
    """θ̇ of an object that closes in head on (Markkula et al. 2021, equation 2)."""
    return width_m * speed_mps / (distance_m**2 + width_m**2 / 4)


@dataclass(frozen=True)
class Approach:
    """A car that keeps its distance until t = 0, and then decelerates."""

    distance_m: float
    deceleration_mps2: float
    width_m: float

    def distance_at(self, t_s: Values) -> Values:
        return self.distance_m - self.deceleration_mps2 * (t_s * (t_s > 0)) ** 2 / 2

    def theta_dot_at(self, t_s: Values) -> Values:
        return expansion_rate_radps(self.width_m, self.distance_at(t_s), self.deceleration_mps2 * (t_s + abs(t_s)) / 2)

    @property
    def contact_s(self) -> float:
        """When the distance reaches zero."""
        return math.sqrt(2 * self.distance_m / self.deceleration_mps2) if self.deceleration_mps2 else math.inf

    def time_of_rate(self, theta_dot_radps: float) -> float:
        """When θ̇ first reaches a value; infinite if contact comes first."""
        a, d, w = self.deceleration_mps2, self.distance_m, self.width_m
        # θ̇ · (D(t)² + W²/4) = W·a·t is a quartic in t.
        roots = np.roots(theta_dot_radps * np.array([a * a / 4, 0, -a * d, 0, d * d + w * w / 4]) - [0, 0, 0, w * a, 0])
        return min((float(t.real) for t in roots if t.imag == 0 and 0 <= t.real <= self.contact_s), default=math.inf)
