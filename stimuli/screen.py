"""From the simulated world to the glass, and from the glass to pixels."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Screen:
    """A flat screen with square pixels."""

    width_cm: float
    width_px: int
    height_px: int
    refresh_hz: float

    @property
    def px_per_cm(self) -> float:
        return self.width_px / self.width_cm

    @property
    def height_cm(self) -> float:
        return self.height_px / self.px_per_cm


def projected_cm(size_m: float, distance_m: float, viewing_distance_m: float) -> float:
    """The size on the glass of something `distance_m` from the eye."""
    return 100 * viewing_distance_m * size_m / distance_m


def subtended_cm(angle_deg: float, viewing_distance_m: float) -> float:
    """The size on the glass that fills a visual angle, straight ahead."""
    return 200 * viewing_distance_m * math.tan(math.radians(angle_deg) / 2)
