"""Draws scenes in a PsychoPy window. Importing this needs a display."""

import ctypes
import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from psychopy import visual
from pyglet import gl

from stimuli.pictures import Picture
from stimuli.scene import Box, Page, Scene, Sprite
from stimuli.screen import Screen

FONT = ["Noto Sans", "Segoe UI", "Helvetica Neue", "Arial", "DejaVu Sans"]
LINE_SPACING = 1.5


class Renderer:
    """Sprites go straight to OpenGL, as ImageStim can neither blend premultiplied colours nor move cheaply."""

    def __init__(self, window: Any, screen: Screen, pictures: Mapping[str, Picture]) -> None:
        self._window, self._screen = window, screen
        self._textures = {name: _Texture(picture) for name, picture in pictures.items()}
        self._boxes: dict[Box, int] = {}  # OpenGL display lists
        self._page: Page | None = None
        self._texts: list[Any] = []
        # Drivers put off uploads and shader compilation until first use, which must not be a stimulus's first frame.
        self.draw((*(Sprite(name, 0, 0, 1, 1) for name in pictures), Box(0, 0, 1, 1, (0, 0, 0))))
        gl.glFinish()
        window.clearBuffer()

    def draw(self, scene: Scene) -> None:
        if isinstance(scene, Page):
            if scene != self._page:
                self._page, self._texts = scene, self._lay_out(scene)
            for text in self._texts:
                text.draw()
            return
        gl.glPushAttrib(gl.GL_ENABLE_BIT | gl.GL_COLOR_BUFFER_BIT)
        gl.glEnable(gl.GL_TEXTURE_2D)
        gl.glBlendFunc(gl.GL_ONE, gl.GL_ONE_MINUS_SRC_ALPHA)
        gl.glColor4f(1, 1, 1, 1)
        for shape in scene:
            if isinstance(shape, Sprite):
                self._draw_sprite(shape)
            else:
                gl.glCallList(self._boxes.get(shape) or self._record_box(shape))
        gl.glPopAttrib()

    def _record_box(self, box: Box) -> int:
        screen = self._screen
        self._boxes[box] = name = gl.glGenLists(1)
        gl.glNewList(name, gl.GL_COMPILE)
        gl.glDisable(gl.GL_TEXTURE_2D)
        for left, right, across in _coverage(box.left_cm, box.width_cm, screen.px_per_cm, screen.width_px):
            for bottom, top, up in _coverage(box.bottom_cm, box.height_cm, screen.px_per_cm, screen.height_px):
                gl.glColor4f(*(across * up * level / 255 for level in (*box.rgb, 255)))
                gl.glRectf(left, bottom, right, top)
        gl.glColor4f(1, 1, 1, 1)
        gl.glEnable(gl.GL_TEXTURE_2D)
        gl.glEndList()
        return int(name)

    def _draw_sprite(self, sprite: Sprite) -> None:
        texture, screen = self._textures[sprite.picture], self._screen
        columns = _span(sprite.x_cm, sprite.width_cm * texture.padded_x, screen.px_per_cm, screen.width_px)
        rows = _span(sprite.y_cm, sprite.height_cm * texture.padded_y, screen.px_per_cm, screen.height_px)
        gl.glBindTexture(gl.GL_TEXTURE_2D, texture.name)
        gl.glBegin(gl.GL_TRIANGLE_STRIP)
        for y, v in rows:
            for x, u in columns:
                gl.glTexCoord2f(u, 1 - v)
                gl.glVertex2f(x, y)
        gl.glEnd()

    def _lay_out(self, page: Page) -> list[Any]:
        """Text objects for a page, with letters made smaller if that is what it takes to fit the screen."""
        # PsychoPy's pixel units are the window's, which on a Retina screen are not the frame buffer's.
        units_per_px = self._window.clientSize[0] / self._screen.width_px if self._window.useRetina else 1
        width, height = (0.92 * units_per_px * side for side in (self._screen.width_px, self._screen.height_px))
        letter = page.letter_cm * self._screen.px_per_cm * units_per_px
        while True:
            wrap = min(width, 38 * letter)
            head, foot = (self._text(text, page, letter, wrap) for text in (page.text, page.footer))
            cells = [self._text("\n".join(column), page, letter, width) for column in zip(*page.table, strict=True)]
            bands = [band for band in ([head], cells, [foot]) if band and band[0].text]
            heights = [max(text.boundingBox[1] for text in band) for band in bands]
            total = sum(heights) + LINE_SPACING * letter * (len(bands) - 1)
            if total <= height or letter < 6:
                break
            letter *= max(height / total, 0.5) * 0.95
        top = total / 2
        for band, band_height in zip(bands, heights, strict=True):
            for i, text in enumerate(band):
                text.pos = (round((i - (len(band) - 1) / 2) * 0.8 * wrap / len(band)), round(top))
            top -= band_height + LINE_SPACING * letter
        return [text for band in bands for text in band]

    def _text(self, text: str, page: Page, letter: float, wrap: float) -> Any:
        return visual.TextStim(
            self._window,
            text.strip(),
            font=FONT,
            units="pix",
            height=letter,
            wrapWidth=wrap,
            color=page.rgb,
            colorSpace="rgb255",
            anchorVert="top",
            autoLog=False,
        )


def _span(centre_cm: float, size_cm: float, px_per_cm: float, screen_px: int) -> list[tuple[float, float]]:
    """(clip coordinate, texture coordinate) at both ends of a sprite, along one axis.

    Graphics cards snap corners to as little as 1/16 px. So corners go on whole pixels, and the texture
    coordinates carry the fraction.
    """
    size = size_cm * px_per_cm
    low = screen_px / 2 + centre_cm * px_per_cm - size / 2
    return [(2 * edge / screen_px - 1, (edge - low) / size) for edge in (math.floor(low), math.ceil(low + size))]


def _coverage(low_cm: float, size_cm: float, px_per_cm: float, screen_px: int) -> list[tuple[float, float, float]]:
    """Runs of whole pixels along one axis of a box: their ends as clip coordinates, and how much of each it covers."""
    low = screen_px / 2 + low_cm * px_per_cm
    high = low + size_cm * px_per_cm
    edges = sorted({math.floor(low), math.ceil(low), math.floor(high), math.ceil(high)})
    return [
        (2 * a / screen_px - 1, 2 * b / screen_px - 1, (min(b, high) - max(a, low)) / (b - a))
        for a, b in pairwise(edges)
    ]


class _Texture:
    """A picture on the graphics card. `padded_x` and `padded_y` are its size over that of its content."""

    def __init__(self, picture: Picture) -> None:
        height, width, _ = picture.texels.shape
        self.padded_x, self.padded_y = (side / (side - 2 * picture.margin) for side in (width, height))
        self.name = gl.GLuint()
        gl.glGenTextures(1, ctypes.byref(self.name))
        gl.glBindTexture(gl.GL_TEXTURE_2D, self.name)
        for setting in (gl.GL_TEXTURE_MIN_FILTER, gl.GL_TEXTURE_MAG_FILTER):
            gl.glTexParameteri(gl.GL_TEXTURE_2D, setting, gl.GL_LINEAR)
        for setting in (gl.GL_TEXTURE_WRAP_S, gl.GL_TEXTURE_WRAP_T):
            gl.glTexParameteri(gl.GL_TEXTURE_2D, setting, gl.GL_CLAMP_TO_EDGE)
        # With 8 bits, rounding in the texture filter varies with the sub-pixel phase and makes the size wobble.
        texels = np.ascontiguousarray(np.round(65535 * picture.texels.clip(0, 1)), dtype=np.uint16)
        gl.glTexImage2D(
            gl.GL_TEXTURE_2D, 0, gl.GL_RGBA16, width, height, 0, gl.GL_RGBA, gl.GL_UNSIGNED_SHORT, texels.ctypes.data
        )
        gl.glBindTexture(gl.GL_TEXTURE_2D, 0)
