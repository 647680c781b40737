"""Knowing when the next frame will be shown, and measuring how the screen keeps time."""

import math
import statistics
from collections.abc import Callable
from itertools import pairwise

from experiment.devices.base import Clock
from experiment.rig import ScreenSettings

MEASURED_FRAMES = 60
_DRAWING_S = 0.001  # a frame cannot be shown sooner than this after it is begun


class Pacer:
    """Times the flips of `swap`, a function that shows a frame and returns when it did.

    With vsync the screen sets the pace, and the last flip gives its phase. Without, flips are started on an even grid.
    """

    def __init__(self, clock: Clock, swap: Callable[[], float], settings: ScreenSettings) -> None:
        self._clock, self._swap, self._vsync = clock, swap, settings.vsync
        self._period_s = 1 / settings.refresh_hz
        self._last_s = self._slot_s = clock.now()
        self._swap_s = 0.0
        self.intervals_s = self._intervals(delay_s=0)
        if settings.vsync:
            self._period_s = 1 / self.measured_hz

    @property
    def measured_hz(self) -> float:
        """Refreshes over the whole time, so that neither a late time stamp nor a missed refresh moves it."""
        typical_s = statistics.median(self.intervals_s)
        return sum(round(interval_s / typical_s) for interval_s in self.intervals_s) / sum(self.intervals_s)

    def waits_for_blank(self) -> bool:
        """A screen with vsync absorbs a short delay before each flip. One that is merely this slow does not."""
        interval_s = 1 / self.measured_hz
        return statistics.median(self._intervals(0.4 * interval_s)) < 1.2 * interval_s

    def next_flip_s(self) -> float:
        periods = max(1, math.ceil((self._clock.now() + _DRAWING_S - self._last_s) / self._period_s))
        self._slot_s = self._last_s + periods * self._period_s
        return self._slot_s + self._swap_s

    def flip(self) -> float:
        """Show the frame that `next_flip_s` was asked about."""
        if self._vsync:
            self._last_s = self._swap()
            return self._last_s
        self._clock.sleep_until(self._slot_s)
        flip_s, self._last_s = self._swap(), self._slot_s
        self._swap_s += 0.05 * (min(flip_s - self._slot_s, self._period_s) - self._swap_s)
        return flip_s

    def _intervals(self, delay_s: float) -> list[float]:
        flips_s = []
        for _ in range(MEASURED_FRAMES + 10):
            self._clock.sleep_until(self._clock.now() + delay_s)
            self.next_flip_s()
            flips_s.append(self.flip())
        return [later - earlier for earlier, later in pairwise(flips_s[9:])]
