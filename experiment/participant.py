"""The virtual participant, plugged in as a display that it watches and a keyboard that it presses."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from experiment.devices.base import Keyboard, Pictures, Press
from experiment.devices.sets import Devices
from experiment.tasks.base import Observer
from protocols.base import Keys
from protocols.settings import Rgb
from stimuli.scene import Page, Scene

READING_S = 0.5  # spent on each waiting screen


class VirtualParticipant:
    def __init__(self, devices: Devices, observer: Observer, keys: Keys) -> None:
        self._clock, self._display, self._observer, self._keys = devices.clock, devices.display, observer, keys
        self.screen = devices.display.screen
        self._scene: Scene = ()
        self._page_due_s = math.inf
        self._planned: deque[Press] = deque()  # filled by the frame loop, emptied by the keyboard's thread

    def load(self, pictures: Pictures, background: Rgb) -> None:
        self._display.load(pictures, background)

    def next_flip_s(self) -> float:
        return self._display.next_flip_s()

    def draw(self, scene: Scene) -> None:
        if isinstance(scene, Page) and scene != self._scene:
            self._page_due_s = self._clock.now() + READING_S
        self._scene = scene
        self._display.draw(scene)

    def flip(self, on_flip: Callable[[float], None]) -> None:
        def show(flip_s: float) -> None:
            on_flip(flip_s)
            self._see(flip_s)

        self._display.flip(show)

    def poll(self) -> list[Press]:
        presses = []
        while self.next_poll_s() <= self._clock.now():
            presses.append(self._planned.popleft())
        return presses

    def next_poll_s(self) -> float:
        return self._planned[0].time_s if self._planned else math.inf

    def _see(self, flip_s: float) -> None:
        if not isinstance(self._scene, Page):
            self._planned.extend(Press(self._keys.respond, t_s) for t_s in self._observer.see(self._scene, flip_s))
        elif flip_s >= self._page_due_s:
            self._planned.append(Press(self._keys.proceed, flip_s))
            self._page_due_s = flip_s + READING_S


class _QuitOnly:
    """A real keyboard on which nobody can answer for the virtual participant."""

    def __init__(self, keyboard: Keyboard, quit_key: str) -> None:
        self._keyboard, self._quit_key = keyboard, quit_key

    def poll(self) -> list[Press]:
        return [press for press in self._keyboard.poll() if press.key == self._quit_key]

    def next_poll_s(self) -> float:
        return self._keyboard.next_poll_s()


def with_virtual_participant(devices: Devices, observer: Observer, keys: Keys) -> Devices:
    participant = VirtualParticipant(devices, observer, keys)
    real = (_QuitOnly(keyboard, keys.quit) for keyboard in devices.keyboards)
    return replace(devices, display=participant, keyboards=(participant, *real))
