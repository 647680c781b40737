"""The looming task on a particular screen."""

import math
import statistics
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from experiment.tasks.base import Feedback, Row
from experiment.tasks.looming_observer import LoomingObserver
from experiment.tasks.looming_trial import LoomingTrial, response_window_s
from protocols.loading import ProtocolFile
from protocols.looming import LoomingDesign, LoomingProtocol, Tone
from protocols.settings import Location
from stimuli import pictures
from stimuli.jitter import JitterFilter
from stimuli.kinematics import Approach
from stimuli.looming import LoomingView
from stimuli.scene import Shapes
from stimuli.screen import Screen, projected_cm

MAX_STRETCH = 0.03  # how far the picture's proportions may differ from the car's
MAX_APPROACH_S = 120.0
_PEAK_JITTER = 2.5  # in amplitudes: about five standard deviations


class LoomingTask:
    def __init__(self, source: ProtocolFile, screen: Screen) -> None:
        assert isinstance(source.protocol, LoomingProtocol)
        self._protocol, self._error, self._screen = source.protocol, source.document.error, screen
        self.files: dict[str, Path] = {"picture": source.asset(("car", "picture"), self._protocol.car.picture)}
        self.tones: dict[str, Tone] = dict(self._protocol.tones)
        self._image, self._view = self._read_picture(), LoomingView(self._protocol)
        self._filters = [self._jitter_filter(axis) for axis in ("horizontal", "vertical")]
        for i, condition in enumerate(self._protocol.conditions):
            self._check_fits(("conditions", i), condition.distance_m, condition.deceleration_mps2)
        for i, catch in enumerate(self._protocol.catch_conditions):
            self._check_fits(("catch_conditions", i), catch.distance_m, 0)

    def pictures(self, px_per_cm: float) -> dict[str, pictures.Picture]:
        return self._view.pictures(self._image, px_per_cm)

    def scene(self, row: Row, values: Sequence[Any]) -> Shapes:
        distance_m, _, x_m, y_m = values
        return (
            self._view.fixation if distance_m is None else self._view.with_car(row["distance_m"], distance_m, x_m, y_m)
        )

    def trial(self, design: LoomingDesign, start_s: float, generator: np.random.Generator) -> LoomingTrial:
        protocol = self._protocol
        approach = Approach(design.distance_m, design.deceleration_mps2, protocol.car.width_m)
        longest_s = (design.wait_s or 0) + response_window_s(protocol, approach) + protocol.ending.after_response_s
        x_m, y_m = (axis.trace(generator, longest_s + 1).tolist() for axis in self._filters)
        return LoomingTrial(protocol, design, start_s, list(zip(x_m, y_m, strict=True)), self._screen.refresh_hz)

    def feedback(self, rows: Sequence[Row]) -> Feedback:
        texts = self._protocol.feedback
        table, main_means_s = [texts.columns], list[float]()
        for (phase, number), group in groupby(rows, key=lambda row: (row["phase"], row["block"])):
            block = list(group)
            times_s = [r["response_time"] for r in block if r["outcome"] == "hit" and r["condition"] == texts.condition]
            mean_s = statistics.fmean(times_s) if times_s else math.nan
            correct = statistics.fmean(row["outcome"] in ("hit", "correct_rejection") for row in block)
            name = getattr(texts, phase).replace("{block}", str(number))
            table.append((name, f"{mean_s:.2f} s" if times_s else "–", f"{correct:.0%}"))
            main_means_s = [*main_means_s, round(mean_s, 2)] if phase == "main" else []
        slower = len(main_means_s) > 1 and main_means_s[-1] > main_means_s[-2]
        return Feedback(
            texts.heading, tuple(table), f"{texts.rest_advice}\n\n{texts.footer}" if slower else texts.footer
        )

    def observer(self, params: Mapping[str, float], generator: np.random.Generator) -> LoomingObserver:
        return LoomingObserver(params, self._protocol.viewing_distance_m, generator)

    def _read_picture(self) -> Image.Image:
        car, location = self._protocol.car, ("car", "picture")
        try:
            with Image.open(self.files["picture"]) as file:
                image = pictures.trimmed(file)
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise self._error(location, f"this picture cannot be used ({error}). Save it as a PNG file.") from None
        natural_m = car.width_m * image.height / image.width
        if abs(car.height_m / natural_m - 1) > MAX_STRETCH:
            raise self._error(
                ("car", "height_m"),
                f"the picture, {image.width} × {image.height} px, would be stretched to make a car of "
                f"{car.width_m:g} × {car.height_m:g} m. Set this to {natural_m:.2f}, or use another picture.",
            )
        return image

    def _jitter_filter(self, axis: str) -> JitterFilter:
        try:
            return JitterFilter(getattr(self._protocol.jitter, axis), self._screen.refresh_hz)
        except ValueError as error:
            raise self._error(("jitter", axis), str(error)) from None

    def _check_fits(self, location: Location, distance_m: float, deceleration_mps2: float) -> None:
        protocol, screen = self._protocol, self._screen
        approach = Approach(distance_m, deceleration_mps2, protocol.car.width_m)
        last_s = response_window_s(protocol, approach) + protocol.ending.after_response_s
        if last_s >= approach.contact_s:
            raise self._error(location, "the car would hit the viewer before the trial ends. Lower expiry_radps.")
        if deceleration_mps2 and last_s > MAX_APPROACH_S:
            raise self._error(location, f"this trial could last {last_s:.0f} s. Raise the deceleration.")
        cm_per_m = projected_cm(1, approach.distance_at(last_s), protocol.viewing_distance_m)
        width_cm = cm_per_m * (protocol.car.width_m + 2 * _PEAK_JITTER * protocol.jitter.horizontal.amplitude_m)
        height_cm = cm_per_m * (protocol.car.height_m + 2 * _PEAK_JITTER * protocol.jitter.vertical.amplitude_m)
        if width_cm > screen.width_cm or height_cm > screen.height_cm:
            raise self._error(
                location,
                f"the car outgrows the screen: it needs {width_cm:.1f} × {height_cm:.1f} cm, and the screen is "
                f"{screen.width_cm:.1f} × {screen.height_cm:.1f} cm. Raise distance_m, lower viewing_distance_m or "
                "expiry_radps, or use a larger screen.",
            )
