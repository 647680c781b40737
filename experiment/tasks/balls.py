"""An occlusion task on a particular screen."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from experiment.tasks.ball_trial import BallTrial
from experiment.tasks.base import Observer, Row
from protocols.balls import BallDesign, BallProtocol
from protocols.columns import ball_column
from protocols.loading import ProtocolFile
from protocols.looming import Tone
from stimuli.balls import BallView, ball_pictures
from stimuli.pictures import Picture
from stimuli.scene import Shapes
from stimuli.screen import Screen


class BallTask:
    def __init__(self, source: ProtocolFile, screen: Screen) -> None:
        assert isinstance(source.protocol, BallProtocol)
        self._protocol, self._screen = source.protocol, screen
        self.files: dict[str, Path] = {}
        self.tones: dict[str, Tone] = {}
        field = self._protocol.field
        if field.width_cm > screen.width_cm or field.height_cm > screen.height_cm:
            raise source.document.error(
                ("field",),
                f"the field is {field.width_cm:g} × {field.height_cm:g} cm, but the screen is only "
                f"{screen.width_cm:.1f} × {screen.height_cm:.1f} cm. Use a larger screen, or a smaller design.",
            )

    def pictures(self, px_per_cm: float) -> dict[str, Picture]:
        return ball_pictures(self._protocol, px_per_cm)

    def trial(self, design: BallDesign, start_s: float, generator: np.random.Generator) -> BallTrial:
        return BallTrial(self._protocol, design, self._screen.refresh_hz)

    def scene(self, row: Row, values: Sequence[Any]) -> Shapes:
        view, (sign, *edges_cm) = BallView(self._protocol, row["line_cm"]), values
        if sign is not None:
            return view.with_sign(sign)
        return view.with_balls(edges_cm, [row[ball_column("track_cm", i + 1)] for i in range(len(edges_cm))])

    def feedback(self, rows: Sequence[Row]) -> None:
        """The paper gives none."""

    def observer(self, params: Mapping[str, float], generator: np.random.Generator) -> Observer:
        from experiment.tasks.ball_observer import BallObserver  # a person's session does not wait for Numba

        return BallObserver(params, self._protocol.ball_count, generator)
