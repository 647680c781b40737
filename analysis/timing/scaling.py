"""How variance grows with the time to contact: variance = a·tⁿ, by least squares."""

import numpy as np
import pandas as pd

from analysis.resampling import RESAMPLES, bootstrap
from analysis.timing.estimates import SERIES
from stimuli.arrays import Floats

MEASURES = {
    "ideal": ("ideal_ttc_s", "variance_s2"),
    "estimated": ("mean_s", "variance_s2"),
    "normalised": ("ideal_ttc_s", "normalised_variance_s"),
}
MIN_PARTICIPANTS = 5  # to resample them; with fewer, their cells are resampled

_COARSE = np.linspace(-1, 5, 49)


class PowerLaw:
    """The best a for an exponent is Σy·tⁿ / Σt²ⁿ, and both sums add up over the units that are resampled.

    So the slope of the fit in n is known on a grid for any resample from one matrix product.
    """

    def __init__(self, t_s: Floats, y: Floats, units: np.ndarray) -> None:
        self._t_s, self._y, self.units = t_s, y, int(units.max()) + 1
        log = np.log(t_s / np.exp(np.log(t_s).mean()))[:, None]
        powers = np.exp(log * _COARSE)
        terms = np.hstack([y[:, None] * powers, y[:, None] * powers * log, powers**2, powers**2 * log])
        self._sums = np.zeros((self.units, terms.shape[1]))
        np.add.at(self._sums, units, terms)

    def exponents(self, chosen: np.ndarray) -> Floats:
        """The best exponent for each row of chosen units."""
        rows = np.arange(len(chosen))
        counts = np.bincount((chosen + self.units * rows[:, None]).ravel(), minlength=self.units * len(chosen))
        sums = (counts.reshape(len(chosen), -1).astype(float) @ self._sums).reshape(len(chosen), 4, -1)
        peak = np.clip((sums[:, 0] ** 2 / sums[:, 2]).argmax(axis=1), 1, len(_COARSE) - 2)
        near = sums[rows[:, None], :, peak[:, None] + np.arange(-1, 2)] + 1e-300
        before, here, after = (near[..., 1] / near[..., 0] - near[..., 3] / near[..., 2]).T
        # The root of the parabola through the slope at three points.
        slope, bend = (after - before) / 2, (after + before) / 2 - here
        offset = 2 * here / (np.sqrt(np.maximum(slope**2 - 4 * bend * here, 0)) - slope + 1e-300)
        return _COARSE[peak] + (_COARSE[1] - _COARSE[0]) * np.clip(offset, -1, 1)

    def fit(self, exponent: float) -> tuple[float, float]:
        """a and R²."""
        x, y = self._t_s**exponent, self._y
        a = float(x @ y / (x @ x))
        return a, 1 - ((y - a * x) ** 2).sum() / ((y - y.mean()) ** 2).sum()


def scaling_table(cells: pd.DataFrame, resamples: int = RESAMPLES, seed: int = 0) -> pd.DataFrame:
    rows = []
    for (task, ball), series in cells.groupby(SERIES):
        for against, (x, y) in MEASURES.items():
            points = series.dropna(subset=[x, y])
            row = {"task": task, "ball": ball, "against": against, "cells": len(points)}
            if points["ideal_ttc_s"].nunique() < 3 or points[y].nunique() < 2:
                rows.append(row | {"note": "not fitted: it takes variances at three ideal times"})
                continue
            by_person = points["participant"].nunique() >= MIN_PARTICIPANTS
            units = pd.factorize(points["participant"])[0] if by_person else np.arange(len(points))
            law = PowerLaw(points[x].to_numpy(), points[y].to_numpy(), units)
            exponent = law.exponents(np.arange(law.units)[None])[0]
            for name, n in (("linear", 1), ("quadratic", 2), ("power", exponent)):
                row[f"{name}_scale"], row[f"{name}_r2"] = law.fit(n)
            samples = bootstrap(law.units, law.exponents, resamples, seed)
            row["exponent"], (row["exponent_low"], row["exponent_high"]) = exponent, np.percentile(samples, [2.5, 97.5])
            for n in (1, 2):
                row[f"p_against_{n}"] = min(
                    1, 2 * (min((samples <= n).sum(), (samples >= n).sum()) + 1) / (resamples + 1)
                )
            rows.append(row | {"resampled": "participants" if by_person else "cells", "note": None})
    return pd.DataFrame(rows)
