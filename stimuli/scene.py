"""What one frame shows, as plain values. Positions are centimetres on the glass, from its centre, y upwards."""

from dataclasses import dataclass
from typing import NamedTuple

from protocols.settings import Rgb


class Sprite(NamedTuple):
    """A prepared picture, centred on (x, y). The size is that of its content, without the margin."""

    picture: str
    x_cm: float
    y_cm: float
    width_cm: float
    height_cm: float


class Box(NamedTuple):
    """A filled rectangle that stays where it is. Its edges are antialiased, so they need not lie on whole pixels."""

    left_cm: float
    bottom_cm: float
    width_cm: float
    height_cm: float
    rgb: Rgb


@dataclass(frozen=True, slots=True)
class Page:
    """A screen of centred text, with an optional table between `text` and `footer`. Too slow to make within a trial."""

    text: str
    rgb: Rgb
    letter_cm: float
    table: tuple[tuple[str, ...], ...] = ()
    footer: str = ""


Shapes = tuple[Sprite | Box, ...]  # from back to front
Scene = Shapes | Page
