"""Following the ridges on which parameters trade off.

A leak or a gate delays a response much as the non-decision time does, and a high gain makes up for strong noise. So
the likelihood has long, curved ridges, on which a climb stalls. A ridge can also break up into many peaks. Holding one
coordinate at value after value, and fitting the rest, gets past both.
"""

import math
from collections.abc import Iterator

import numpy as np

from analysis.looming.models import STEP_S
from analysis.looming.search import Point, climb, comb, highest, quasi_newton
from analysis.looming.starts import Starts

_NON_DECISION, _GAIN = 0, 1  # as coordinates; the first spans 1 s, and model T has its noise in place of a gain
_GAIN_STRIDE = 0.05
_STEEP_GAIN = 5000  # beyond it, evidence crosses from floor to bound in a few steps
_NEAR = 25  # in log-likelihood. From further below the peak, a climb may not find the data.


def best_on_ridges(peak: Point, starts: Starts) -> Point:
    # Tight responses give a peak for each model step. In model T, each early response puts a cliff in the way.
    broken = starts.are_tight or bool(peak.params.threshold)
    # So does each response near the edge of a step, if most fall within a step or two.
    jagged = starts.spread_s < 3 * STEP_S
    peaks, within = [peak], _NEAR * (6 if jagged else broken)
    for _ in range(4 if broken else 1):
        before, error_s = peak, math.sqrt(peak.covariance()[_NON_DECISION, _NON_DECISION])
        strides = {_NON_DECISION: STEP_S * np.clip(round(error_s / STEP_S), 1, 4)}
        if broken or peak.params.gain > _STEEP_GAIN:
            strides[_GAIN] = _GAIN_STRIDE
        for axis, stride in strides.items():
            found = [point for sign in (1, -1) for point in _walk(peak, axis, sign * stride, starts, broken)]
            least = highest([peak, *found]).log_likelihood - within
            peaks += [climb(point, 1e-2) for point in found if point.log_likelihood >= least]
            peak = highest(peaks)
        if peak.log_likelihood < before.log_likelihood + 0.5:
            break
    return _best_among_cliffs(peaks) if jagged else peak


def _best_among_cliffs(peaks: list[Point]) -> Point:
    """A cliff can hide which peak is highest, so the best few, over half a model step apart, are all combed."""
    rivals: list[Point] = []
    for peak in sorted(peaks, key=lambda point: -point.log_likelihood):
        if all(abs(peak.params.non_decision_s - other.params.non_decision_s) > STEP_S / 2 for other in rivals):
            rivals.append(peak)
    least = rivals[0].log_likelihood - _NEAR / 2
    best = highest(comb(peak, 4) for peak in rivals[:3] if peak.log_likelihood >= least)
    return comb(best, 2)


def _walk(peak: Point, axis: int, stride: float, starts: Starts, broken: bool) -> Iterator[Point]:
    """Points in one direction, until the ridge has clearly fallen or the range ends."""
    drop, patience = (_NEAR / 2, 3) if broken else (1, 1)
    tangent = peak.covariance()[axis]
    move, here, top, falls = stride * tangent / tangent[axis], peak, peak.log_likelihood, 0
    while falls < patience and abs(here.coordinates[axis] - (stride > 0)) > 1e-9:
        guess = here.moved(move)
        if guess.log_likelihood < top - _NEAR:
            guess = highest([guess, starts.rematched(guess, axis)])
        yield (reached := quasi_newton(guess, 1e-2, held=axis))
        move, here, top = reached.coordinates - here.coordinates, reached, max(top, reached.log_likelihood)
        falls = falls + 1 if here.log_likelihood < top - drop else 0
