"""What the occlusion tasks show."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from protocols.balls import BallProtocol
from protocols.settings import Rgb
from stimuli import pictures
from stimuli.scene import Box, Shapes, Sprite

_CANVAS_PX = 600


class BallView:
    def __init__(self, protocol: BallProtocol, line_cm: float) -> None:
        field, occluder, line = protocol.field, protocol.occluder, protocol.line
        self._protocol = protocol
        self._edge_cm = field.width_cm / 2 - occluder.width_cm
        self._field = Box(-field.width_cm / 2, -field.height_cm / 2, field.width_cm, field.height_cm, field.rgb)
        self._front = (
            Box(self._edge_cm, -occluder.height_cm / 2, occluder.width_cm, occluder.height_cm, occluder.rgb),
            Box(self._edge_cm + line_cm, -line.height_cm / 2, line.width_cm, line.height_cm, line.rgb),
        )

    def with_sign(self, sign: str) -> Shapes:
        """A digit of the countdown or a face, in the middle of the open part of the field."""
        size_cm = self._protocol.signs.size_cm
        return self._field, *self._front, Sprite(sign, (self._field.left_cm + self._edge_cm) / 2, 0, size_cm, size_cm)

    def with_balls(self, edges_cm: Sequence[float], tracks_cm: Sequence[float]) -> Shapes:
        """Balls by their leading edges, from the occluder's left edge. One that is hidden is not drawn again."""
        size_cm = self._protocol.ball.diameter_cm
        balls = [
            Sprite("ball", self._edge_cm + edge_cm - size_cm / 2, track_cm, size_cm, size_cm)
            for edge_cm, track_cm in zip(edges_cm, tracks_cm, strict=True)
            if edge_cm < size_cm + 0.2
        ]
        return self._field, *balls, *self._front


def ball_pictures(protocol: BallProtocol, px_per_cm: float) -> dict[str, pictures.Picture]:
    signs = protocol.signs
    images = {str(digit): _digit(digit, signs.rgb) for digit in range(1, protocol.timing.count_from + 1)}
    images |= {mood: _face(mood, signs.face_rgb, signs.rgb) for mood in ("happy", "sad")}
    size_px = signs.size_cm * px_per_cm
    prepared = {name: pictures.prepare(image, size_px, size_px) for name, image in images.items()}
    return prepared | {"ball": pictures.disc(protocol.ball.rgb, protocol.ball.diameter_cm * px_per_cm)}


def _canvas(rgb: Rgb) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGBA", (_CANVAS_PX, _CANVAS_PX), (*rgb, 0))
    return image, ImageDraw.Draw(image)


def _digit(digit: int, rgb: Rgb) -> Image.Image:
    image, pen = _canvas(rgb)
    pen.text((_CANVAS_PX / 2, _CANVAS_PX / 2), str(digit), rgb, ImageFont.load_default(_CANVAS_PX), anchor="mm")
    return image


def _face(mood: str, skin: Rgb, ink: Rgb) -> Image.Image:
    image, pen = _canvas(ink)
    pen.ellipse((0, 0, 599, 599), skin, ink, width=22)
    for x in (205, 395):
        pen.ellipse((x - 34, 170, x + 34, 270), ink)
    if mood == "happy":
        pen.arc((135, 170, 465, 485), 25, 155, ink, width=28)
    else:
        pen.arc((150, 375, 450, 660), 212, 328, ink, width=28)
    return image
