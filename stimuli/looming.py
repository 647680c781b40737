"""What the looming task shows."""

from PIL import Image

from protocols.looming import LoomingProtocol
from stimuli import pictures
from stimuli.scene import Shapes, Sprite
from stimuli.screen import projected_cm, subtended_cm


def _car_picture(start_m: float) -> str:
    """Each starting distance has its own copy of the picture, so that the car is equally sharp at all of them."""
    return f"car at {start_m:.3f} m"


class LoomingView:
    def __init__(self, protocol: LoomingProtocol) -> None:
        self._protocol = protocol
        dot_cm = subtended_cm(protocol.fixation.diameter_deg, protocol.viewing_distance_m)
        self._dot = Sprite("dot", 0, 0, dot_cm, dot_cm)
        self.fixation: Shapes = (self._dot,)

    def with_car(self, start_m: float, distance_m: float, jitter_x_m: float, jitter_y_m: float) -> Shapes:
        return self._car(start_m, distance_m, jitter_x_m, jitter_y_m), self._dot

    def pictures(self, image: Image.Image, px_per_cm: float) -> dict[str, pictures.Picture]:
        protocol = self._protocol
        prepared = {"dot": pictures.disc(protocol.fixation.rgb, self._dot.width_cm * px_per_cm)}
        for start_m in {condition.distance_m for condition in (*protocol.conditions, *protocol.catch_conditions)}:
            car = self._car(start_m, start_m, 0, 0)
            prepared[car.picture] = pictures.grained(
                pictures.prepare(image, car.width_cm * px_per_cm, car.height_cm * px_per_cm)
            )
        return prepared

    def _car(self, start_m: float, distance_m: float, x_m: float, y_m: float) -> Sprite:
        car, scale = self._protocol.car, projected_cm(1, distance_m, self._protocol.viewing_distance_m)
        # It is the viewpoint that moves, so the car shifts the other way, and less when it is far.
        return Sprite(_car_picture(start_m), -x_m * scale, -y_m * scale, car.width_m * scale, car.height_m * scale)
