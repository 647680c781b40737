"""An approach to predict for: from a distance and a deceleration or speed, or from a table of distances."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analysis.looming.models import STEP_S
from analysis.normal import MAD_TO_SD
from analysis.tables import read_table
from protocols.errors import UserError
from stimuli.arrays import Floats
from stimuli.kinematics import Approach, expansion_rate_radps

MAX_DURATION_S = 120.0
_FEW_TURNS = 10  # a table whose acceleration turns between rising and falling less often is taken to be exact
_MAX_KNOTS = 500


def check_range(least: float, most: float, **values: float) -> None:
    for name, value in values.items():
        if not least <= value <= most:
            raise UserError(f"{name} is {value:g}, but must be from {least:g} to {most:g}.")


@dataclass(frozen=True)
class Scenario:
    """An approach at every model step, from its onset until contact or its end."""

    t_s: Floats
    distance_m: Floats
    theta_dot_radps: Floats
    smoothed_sd_m: float = math.nan  # the noise that was taken out of a table's distances

    @classmethod
    def steady(cls, distance_m: float, deceleration_mps2: float, closing_speed_mps: float, width_m: float) -> Self:
        check_range(distance_m=distance_m, least=0.1, most=1e4)
        check_range(deceleration_mps2=deceleration_mps2, closing_speed_mps=closing_speed_mps, least=0, most=200)
        if not deceleration_mps2 and not closing_speed_mps:
            raise UserError("Nothing approaches. Give a deceleration, a closing speed or both.")
        t_s = np.arange(0, MAX_DURATION_S, STEP_S)
        distances_m = Approach(distance_m, deceleration_mps2, width_m).distance_at(t_s) - closing_speed_mps * t_s
        return cls._until_contact(t_s, distances_m, closing_speed_mps + deceleration_mps2 * t_s, width_m)

    @classmethod
    def from_samples(cls, time_s: ArrayLike, distance_m: ArrayLike, width_m: float) -> Self:
        """Looming is a slope, so even centimetres of rounding would swamp it unless they are smoothed away."""
        from scipy.interpolate import Akima1DInterpolator, generate_knots, make_lsq_spline

        times, distances = np.asarray(time_s, dtype=float), np.asarray(distance_m, dtype=float)
        if len(times) < 3 or not (np.diff(times) > 0).all() or not np.isfinite(distances).all():
            raise UserError("A trajectory needs three or more rows, with rising times and no missing distance.")
        if times[-1] - times[0] > MAX_DURATION_S:
            raise UserError(f"The trajectory lasts over {MAX_DURATION_S:g} s. Give its times in seconds, or cut it.")
        times, t_s = times - times[0], np.arange(0, times[-1] - times[0], STEP_S)
        if sd_m := _error_sd_m(times, distances):
            # The fewest pieces that come as close as that noise allows, with room for the error in its estimate.
            *_, knots = generate_knots(times, distances, s=2 * len(times) * sd_m**2, nest=_MAX_KNOTS)
            curve = make_lsq_spline(times, distances, knots)
        else:
            curve = Akima1DInterpolator(times, distances)
        return replace(cls._until_contact(t_s, curve(t_s), -curve(t_s, 1), width_m), smoothed_sd_m=sd_m or math.nan)

    @classmethod
    def _until_contact(cls, t_s: Floats, distance_m: Floats, speed_mps: Floats, width_m: float) -> Self:
        check_range(width_m=width_m, least=0.01, most=100)
        apart = np.minimum.accumulate(distance_m) > 0
        if apart.sum() < 3:
            raise UserError("The approach is over within 0.06 s. Check its distance and speed.")
        return cls(t_s[apart], distance_m[apart], expansion_rate_radps(width_m, distance_m, speed_mps)[apart])

    def theta_dot_at(self, t_s: Floats) -> Floats:
        return np.interp(t_s, self.t_s, self.theta_dot_radps)

    def time_of_rate(self, theta_dot_radps: float) -> float:
        peaks = np.maximum.accumulate(self.theta_dot_radps)
        if (first := int(np.searchsorted(peaks, theta_dot_radps))) == len(peaks):
            return math.nan
        near = slice(max(first - 1, 0), first + 1)
        return float(np.interp(theta_dot_radps, self.theta_dot_radps[near], self.t_s[near]))


def _error_sd_m(times_s: Floats, distances_m: Floats) -> float:
    """The noise or rounding in a table's distances, from how far each lies off the line between its neighbours."""
    share = (times_s[1:-1] - times_s[:-2]) / (times_s[2:] - times_s[:-2])
    off_m = distances_m[1:-1] - (1 - share) * distances_m[:-2] - share * distances_m[2:]
    changes = np.diff(off_m / np.diff(times_s[:-1]) / np.diff(times_s[1:]))
    if np.count_nonzero(np.diff(np.sign(changes[np.abs(changes) > 1e-6]))) < _FEW_TURNS:
        return 0.0
    off_m /= np.sqrt(1 + share**2 + (1 - share) ** 2)
    # Finely sampled, rounded distances are a staircase, most of whose points do lie on that line.
    unit_m = next((10.0**-n for n in range(7) if np.abs(distances_m - distances_m.round(n)).max() < 1e-9), 0)
    return max(MAD_TO_SD * float(np.median(np.abs(off_m - np.median(off_m)))), unit_m / math.sqrt(12))


def read_trajectory(path: Path) -> dict[str, Floats]:
    table = read_table(path, ["distance_m"])
    columns = {name: table.numbers(name) for name in ("time_s", "distance_m")}
    table.refuse(np.isnan(sum(columns.values())), "its time or distance is missing.")
    table.refuse(np.diff(columns["time_s"], prepend=-np.inf) <= 0, "time_s must rise from row to row.")
    return columns
