"""The real screen: a full-screen PsychoPy window."""

import sys
from collections.abc import Callable

from experiment.devices.base import Clock, DeviceFault, Pictures
from experiment.devices.pacing import Pacer
from experiment.rig import ScreenSettings
from protocols.settings import Rgb
from stimuli.scene import Scene
from stimuli.screen import Screen


def find_screen(settings: ScreenSettings) -> Screen:
    """The rig's screen as the system reports it, without opening a window."""
    import pyglet

    pyglet.options["debug_gl"] = False  # as PsychoPy sets it, which counts only before OpenGL is first loaded
    try:
        screens = pyglet.canvas.get_display().get_screens()
    except Exception as error:  # pyglet has a different class on each platform
        raise DeviceFault(
            f"There is no screen to draw on ({error}).", "Run this on the lab computer's desktop, or use --simulate."
        ) from None
    if settings.index >= len(screens):
        raise DeviceFault(
            f"The rig asks for screen {settings.index}, but the screens here are numbered 0 to {len(screens) - 1}.",
            "Connect it, or correct 'index' in the rig file.",
        )
    found = screens[settings.index]
    return Screen(settings.width_cm, found.width, found.height, settings.refresh_hz)


class WindowDisplay:
    """Opening it measures the refresh rate."""

    def __init__(self, settings: ScreenSettings, clock: Clock) -> None:
        found = find_screen(settings)
        from psychopy import logging, visual

        logging.console.setLevel(logging.ERROR)  # its warnings are about monitor files, which are not used
        self.window = visual.Window(
            size=(found.width_px, found.height_px),
            fullscr=True,
            screen=settings.index,
            allowGUI=False,
            units="pix",
            color="black",
            checkTiming=False,
            autoLog=False,
        )
        self._clock = clock
        self._on_flip: Callable[[float], None] = lambda _: None
        self._flip_s = 0.0
        try:
            self.window.winHandle.set_vsync(settings.vsync)
            self.window.mouseVisible = False
            width_px, height_px = map(int, self.window.frameBufferSize)
            self.screen = Screen(settings.width_cm, width_px, height_px, settings.refresh_hz)
            self.pacer = Pacer(clock, self._swap, settings)
        except BaseException:
            self.close()
            raise

    def load(self, pictures: Pictures, background: Rgb) -> None:
        from stimuli.renderer import Renderer

        self.window.setColor(background, colorSpace="rgb255")
        self.window.clearBuffer()
        self._renderer = Renderer(self.window, self.screen, pictures(self.screen.px_per_cm))

    def mode_px(self) -> tuple[int, int] | None:
        """The size of the signal that the screen is sent, where the system tells. Scaling does not change it."""
        mode = self.window.winHandle.screen.get_mode() if sys.platform == "win32" else None
        return mode and (mode.width, mode.height)

    def next_flip_s(self) -> float:
        return self.pacer.next_flip_s()

    def draw(self, scene: Scene) -> None:
        self._renderer.draw(scene)

    def flip(self, on_flip: Callable[[float], None]) -> None:
        self._on_flip = on_flip
        self.pacer.flip()

    def close(self) -> None:
        self.window.close()

    def _swap(self) -> float:
        self.window.callOnFlip(self._flipped)
        self.window.flip()
        return self._flip_s

    def _flipped(self) -> None:
        self._flip_s = self._clock.now()
        self._on_flip(self._flip_s)
