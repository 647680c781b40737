"""The sway of a driver's viewpoint: band-passed noise."""

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from protocols.looming import JitterAxis

TRACE_S = 30.0  # the stretch over which the amplitude is defined
MAX_ORDER = 30
MAX_WARM_UP_S = 3600.0


class JitterFilter:
    """Makes traces for one axis, one sample per screen refresh. Raises ValueError if the band cannot be made."""

    def __init__(self, axis: JitterAxis, refresh_hz: float) -> None:
        if axis.stop_hz[1] >= refresh_hz / 2:
            raise ValueError(f"a {refresh_hz:g} Hz screen cannot show {axis.stop_hz[1]:g} Hz. Lower stop_hz.")
        self.order, edges_hz = signal.buttord(
            axis.pass_hz, axis.stop_hz, axis.ripple_db, axis.attenuation_db, fs=refresh_hz
        )
        if self.order > MAX_ORDER:
            raise ValueError(f"this band needs a filter of order {self.order}. Move stop_hz further from pass_hz.")
        zeros, poles, gain = signal.butter(self.order, edges_hz, "bandpass", output="zpk", fs=refresh_hz)
        self.sections = signal.zpk2sos(zeros, poles, gain)
        # From rest the sway would build up just as the car appears. Five time constants of the slowest pole
        # leave its variance within 0.01% of the steady state.
        decay = -np.log(np.abs(poles).max())
        if decay * MAX_WARM_UP_S * refresh_hz < 5:
            raise ValueError("this band takes over an hour to settle. Raise or widen pass_hz.")
        self._warm_up = int(5 / decay) + 1
        self._amplitude_m, self._refresh_hz = axis.amplitude_m, refresh_hz

    def trace(self, generator: np.random.Generator, duration_s: float = TRACE_S) -> NDArray[np.float64]:
        """Offsets in metres, for at least `duration_s`."""
        count = int(max(duration_s, TRACE_S) * self._refresh_hz)
        offsets = signal.sosfilt(self.sections, generator.uniform(-1, 1, self._warm_up + count))[self._warm_up :]
        return offsets * (self._amplitude_m / np.percentile(np.abs(offsets), 95))
