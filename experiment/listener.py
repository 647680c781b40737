"""Handling each press as the key goes down, between frames."""

import math
import threading
from collections.abc import Sequence

from experiment.devices.base import Keyboard, Mark, Press
from experiment.devices.triggers import Triggers
from protocols.base import Keys


class Listener:
    """The one place that decides whether a press is a response, so that the trigger and the log cannot disagree.

    `service` runs in the clock's background; the rest is for the frame loop.
    """

    def __init__(self, keyboards: Sequence[Keyboard], triggers: Triggers, keys: Keys) -> None:
        self._keyboards, self._triggers, self._keys = keyboards, triggers, keys
        self._lock = threading.Lock()
        self._record: list[tuple[Press, bool]] = []
        self.quit = False
        self.failure: Exception | None = None
        self.last_proceed_s = -math.inf
        self.expect(())

    def expect(self, marks: Sequence[Mark]) -> None:
        """Get ready for a trial that takes one response for each mark. None counts until `accept` is called."""
        with self._lock:
            self._marks, self._opened_s, self._deadline_s = marks, math.inf, math.inf
            self.responses_s: tuple[float, ...] = ()

    def accept(self, flip_s: float, deadline_s: float) -> None:
        self._opened_s, self._deadline_s = min(self._opened_s, flip_s), deadline_s

    def take_record(self) -> list[tuple[Press, bool]]:
        """Every press since the last call, and whether it was a response."""
        with self._lock:
            record, self._record = self._record, []
        return record

    def service(self) -> float:
        try:
            for keyboard in self._keyboards:
                for press in keyboard.poll():
                    self._handle(press)
            return min(self._triggers.service(), *(keyboard.next_poll_s() for keyboard in self._keyboards))
        except Exception as error:  # a session must never go on deaf: the frame loop raises it
            self.failure = error
            raise

    def _handle(self, press: Press) -> None:
        keys = self._keys
        with self._lock:
            taken = len(self.responses_s)
            in_time = self._opened_s <= press.time_s <= self._deadline_s
            is_response = press.key == keys.respond and in_time and taken < len(self._marks)
            if is_response:
                self._triggers.send(self._marks[taken], press.time_s, stimulus=False)
                self.responses_s += (press.time_s,)
            # The queues also hear what is typed into other windows, which must not end up in a data set.
            known = press.key in (keys.respond, keys.proceed, keys.quit)
            self._record.append((press if known else Press("other", press.time_s), is_response))
        if press.key == keys.proceed:
            self.last_proceed_s = press.time_s
        self.quit |= press.key == keys.quit
