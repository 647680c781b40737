"""The waiting screens between trials."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from experiment.devices.base import Recoverable
from experiment.devices.sets import Devices
from experiment.listener import Listener
from experiment.loop import FrameLoop
from experiment.tasks.base import Frame
from protocols.base import Protocol
from stimuli.scene import Page
from stimuli.screen import subtended_cm

DEAF_S = 0.3  # a late response must not skip the screen that follows the trial
RETRY_S = 1.0


def first_problem(parts: Sequence[Recoverable]) -> str | None:
    for part in parts:
        if problem := part.problem:
            return problem
    return None


class Screens:
    """`check` is called on every frame, and raises if the session is to end."""

    def __init__(
        self, protocol: Protocol[Any], devices: Devices, loop: FrameLoop, listener: Listener, check: Callable[[], None]
    ) -> None:
        self._protocol, self._devices, self._loop, self._listener, self._check = (
            protocol,
            devices,
            loop,
            listener,
            check,
        )

    def page(self, text: str, table: tuple[tuple[str, ...], ...] = (), footer: str = "", **values: object) -> Page:
        protocol = self._protocol
        for name, value in ({name: key.upper() for name, key in protocol.keys} | values).items():
            text, footer = (part.replace(f"{{{name}}}", str(value)) for part in (text, footer))
        letter_cm = subtended_cm(protocol.texts.height_deg, protocol.viewing_distance_m)
        return Page(text, protocol.texts.rgb, letter_cm, table, footer)

    def wait(self, page: Page, at_most_s: float = math.inf) -> None:
        """Show a page until the proceed key is pressed."""
        shown_s = self._show(page)
        while self._listener.last_proceed_s < shown_s + DEAF_S and self._show(page) < shown_s + at_most_s:
            pass

    def mend(self, parts: Sequence[Recoverable], tell: Callable[[str], None], at_most_s: float) -> str | None:
        """Say what is wrong, and keep trying to recover. Returns the problem if it outlasts `at_most_s`."""
        clock, told = self._devices.clock, None
        give_up_s = clock.now() + at_most_s
        while (problem := first_problem(parts)) and clock.now() < give_up_s:
            if problem != told:
                tell(told := problem)
            page, retry_s = self.page(self._protocol.texts.paused, problem=problem), clock.now() + RETRY_S
            while self._show(page) < retry_s:
                pass
            for part in parts:
                if part.problem:
                    part.recover()
        return problem

    def _show(self, page: Page) -> float:
        self._check()
        self._loop.show(Frame(page), self._devices.display.next_flip_s())
        return self._loop.last_flip_s
