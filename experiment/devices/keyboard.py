"""The real keyboard, read from Psychtoolbox's time-stamped queues."""

import sys

from experiment.devices.base import DeviceFault, Press
from experiment.devices.clock import RealClock

POLL_S = 0.0004


class RealKeyboard:
    """Reads the queues that PsychoPy's `ptb` back end is built on, as its `getKeys` can lose a short tap."""

    def __init__(self, clock: RealClock) -> None:
        from psychopy.hardware import keyboard

        if not keyboard.havePTB:
            raise DeviceFault(
                "Psychtoolbox did not load, which leaves only PsychoPy's 'event' keyboard. That is 8 ms late and "
                "loses presses.",
                "Run 'python bootstrap.py setup', which installs what it needs (on Linux, libasound2).",
            )
        from psychtoolbox import GetSecs, hid

        self._clock, self._names, self._queue_clock = clock, keyboard.keyNames, GetSecs
        self._held: set[tuple[int, int]] = set()
        indices = [None] if sys.platform == "win32" else hid.get_keyboard_indices()[0]
        try:
            self._queues = [hid.Keyboard(index) for index in indices]
        except OSError as error:
            raise DeviceFault(
                f"The keyboard cannot be read ({error}).",
                "On macOS, allow this terminal under System Settings, Privacy & Security, Input Monitoring.",
            ) from None
        if not self._queues:
            raise DeviceFault("No keyboard was found.", "Plug one in, and start again.")
        for queue in self._queues:
            queue.queue_start()

    def poll(self) -> list[Press]:
        presses = []
        for i, queue in enumerate(self._queues):
            while queue.flush(0):  # flush(0) only counts the events that wait
                event, _ = queue.queue_get_event()
                code = int(event["Keycode"])
                if not event["Pressed"]:
                    self._held.discard((i, code))
                elif (i, code) not in self._held:
                    self._held.add((i, code))
                    # The offset is read afresh for each press, as the queue's clock can step.
                    time_s = event["Time"] - self._clock.offset_to(self._queue_clock)
                    presses.append(Press(self._names.get(code, "other"), time_s))
        return presses

    def next_poll_s(self) -> float:
        return self._clock.now() + POLL_S

    def close(self) -> None:
        for queue in self._queues:
            queue.queue_stop()
