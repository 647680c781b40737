"""The occlusion tasks' virtual participant: the paper's noisy clocks, set by watching the balls move."""

from collections.abc import Mapping, Sequence

import numpy as np

from analysis.timing.clocks import Clocks
from stimuli.scene import Box, Shapes, Sprite

WATCHING_S = 1.0  # before it takes the speeds; less if a ball is about to be hidden


class BallObserver:
    def __init__(self, params: Mapping[str, float], balls: int, generator: np.random.Generator) -> None:
        self._clocks = Clocks.from_values(params, balls)
        self.params, self._generator = self._clocks.values(), generator
        self._first: tuple[float, np.ndarray] | None = None
        self._planned = False
        self._clocks.sample(np.ones((1, balls)), np.zeros((1, balls)), generator)  # compiles before any frame waits

    def see(self, shapes: Shapes, flip_s: float) -> Sequence[float]:
        edges_cm = np.array([s.x_cm + s.width_cm / 2 for s in shapes if isinstance(s, Sprite) and s.picture == "ball"])
        if not len(edges_cm):
            self._first, self._planned = None, False
        elif self._first is None:
            self._first = flip_s, edges_cm
        elif not self._planned:
            _, occluder, line, *_ = (shape for shape in shapes if isinstance(shape, Box))
            watched_s = flip_s - self._first[0]
            speeds_cmps = (edges_cm - self._first[1]) / watched_s
            hidden_s = (occluder.left_cm - edges_cm) / speeds_cmps
            if watched_s >= WATCHING_S or hidden_s.min() < 0.05:
                self._planned = True
                ideal_s = (line.left_cm - occluder.left_cm) / speeds_cmps
                return (flip_s + self._clocks.sample(ideal_s[None], hidden_s[None], self._generator)[0]).tolist()
        return ()
