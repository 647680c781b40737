"""The waiting screens between trials."""

import math
from collections.abc import Callable
from typing import Any

from experiment.devices.sets import Devices
from experiment.listener import Listener
from experiment.loop import FrameLoop
from experiment.tasks.base import Frame
from protocols.base import Protocol
from stimuli.scene import Page
from stimuli.screen import subtended_cm

DEAF_S = 0.3  # a late response must not skip the screen that follows the trial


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

    def hold(self, page: Page, duration_s: float) -> None:
        """Show a page for a while, whatever is pressed."""
        until_s = self._show(page) + duration_s
        while self._show(page) < until_s:
            pass

    def _show(self, page: Page) -> float:
        self._check()
        self._loop.show(Frame(page), self._devices.display.next_flip_s())
        return self._loop.last_flip_s
