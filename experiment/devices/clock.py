"""The real session clock."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from experiment.devices.base import Chore


class RealClock:
    """Seconds, counted on from `start_s`. Unlike PsychoPy's clock on Linux, it does not step when the date is set."""

    def __init__(self, start_s: float = 0) -> None:
        self._origin = time.perf_counter() - start_s

    def now(self) -> float:
        return time.perf_counter() - self._origin

    def sleep_until(self, time_s: float) -> None:
        time.sleep(max(0.0, time_s - self.now()))

    def offset_to(self, other: Callable[[], float]) -> float:
        """Another clock minus this one, from the quickest of three readings."""
        readings = [(self.now(), other(), self.now()) for _ in range(3)]
        before, theirs, after = min(readings, key=lambda reading: reading[2] - reading[0])
        return theirs - (before + after) / 2

    @contextmanager
    def doing(self, chore: Chore) -> Iterator[None]:
        done = threading.Event()

        def repeat() -> None:
            while not done.is_set():
                self.sleep_until(chore())

        thread = threading.Thread(target=repeat, name="keys and triggers", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
