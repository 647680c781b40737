"""PREP's robust average reference (Bigdely-Shamlo et al., 2015), with its default thresholds.

pyprep filters and copies the whole recording anew for each trial reference. Filtering and referencing commute, so
here the filters run once, and the result is a matrix. The tests hold the findings to pyprep's.
"""

from dataclasses import dataclass

import mne
import numpy as np
from mne.channels.interpolation import _make_interpolation_matrix as spline_matrix
from numpy.typing import NDArray
from scipy import signal

from analysis.eeg import filters
from analysis.normal import MAD_TO_SD
from protocols.errors import UserError
from stimuli.arrays import Floats, Integers, Singles

Findings = dict[str, set[int]]  # channels, by the test that they fail

_MAX_Z = 5.0
_MIN_CORRELATION, _MAX_BAD_SECONDS = 0.4, 0.01
_RANSAC_DRAWS, _RANSAC_SHARE, _RANSAC_WINDOW_S, _RANSAC_CORRELATION, _RANSAC_BAD_WINDOWS = 50, 0.25, 5, 0.75, 0.4
_MAX_ITERATIONS = 4
_FLAT_UV, _STILL_UV = 1e-3, 0.05
_SMOOTH_RATE_HZ = 125  # enough for a signal that has nothing above 50 Hz


@dataclass(frozen=True)
class Reference:
    matrix: Floats  # from the recorded channels to referenced ones, with the bad ones interpolated
    bad: dict[int, list[str]]  # with the tests that each failed


def interpolation(directions: Floats, bad: set[int]) -> Floats:
    """The matrix that replaces the bad channels with spherical splines through the others."""
    matrix, rows = np.eye(len(directions)), sorted(bad)
    good = [i for i in range(len(directions)) if i not in bad]
    if len(good) < len(directions) / 2:
        raise UserError(
            f"{len(bad)} of {len(directions)} channels are bad, too many to interpolate. Check the recording, "
            "and that channels.montage is its cap."
        )
    if rows:
        matrix[rows] = 0
        matrix[np.ix_(rows, good)] = spline_matrix(directions[good], directions[rows])
    return matrix


def dropouts(data_uv: Singles, rate_hz: float) -> set[int]:
    """Channels that too often hold one value, as a loose or saturated lead does. Any filter would hide that."""
    size = min(int(rate_hz), data_uv.shape[1])
    still = np.array([np.ptp(row[: len(row) // size * size].reshape(-1, size), axis=1) < _STILL_UV for row in data_uv])
    alone = still & (still.mean(axis=0) < 0.5)  # if most are still, it is the amplifier
    return set(np.flatnonzero(alone.mean(axis=1) > _MAX_BAD_SECONDS).tolist())


def robust_reference(
    data_uv: Singles, rate_hz: float, edges: Integers, directions: Floats, known: Findings, ransac: bool, seed: int
) -> Reference:
    """`known` holds the channels that are bad from the outset."""
    detector = Detector(data_uv, rate_hz, edges, directions, seed)
    known = known | {"flat": detector.flat()}
    skipped = set().union(*known.values())
    interpolation(directions, skipped)  # refuses if too few are left
    first = detector.find(None, skipped, ransac=False)
    unusable = known | {"low signal-to-noise": first["high-frequency noise"] & first["low correlation"]}
    usable = [i for i in range(len(data_uv)) if not any(i in channels for channels in unusable.values())]

    def mean_without(bad: set[int]) -> Floats:
        return np.asarray(interpolation(directions, bad)[usable].mean(axis=0))

    bad = skipped.union(*detector.find(detector.median(usable), skipped, ransac).values())
    for _ in range(_MAX_ITERATIONS + 1):
        found = detector.find(detector.weighted(mean_without(bad)), skipped, ransac)
        before, bad = bad, bad.union(*found.values())
        if bad == before:
            break
    # Channels that looked bad only under an early, poor reference get another hearing under the final one.
    found = detector.find(detector.weighted(interpolation(directions, bad).mean(axis=0)), skipped, ransac) | unusable
    bad = set().union(*found.values())
    matrix = interpolation(directions, bad)
    return Reference(matrix - matrix.mean(axis=0), {i: [t for t in found if i in found[t]] for i in sorted(bad)})


class Detector:
    """PREP's tests for bad channels, on all of the recording, under any reference."""

    def __init__(self, data_uv: Singles, rate_hz: float, edges: Integers, directions: Floats, seed: int) -> None:
        self._rate_hz, self._edges, self._directions = rate_hz, edges, directions
        self._seed, self._step = seed, max(1, int(rate_hz // _SMOOTH_RATE_HZ))
        detrend = mne.filter.create_filter(None, rate_hz, 1.0, None, verbose="error")
        taps = 2 * round(50 * rate_hz / 512) + 1
        once = signal.firwin(taps, 47.5, fs=rate_hz) if rate_hz > 100 else np.ones(1)
        self._kernel = np.convolve(once, once)
        self._detrended, self._smooth = np.empty_like(data_uv), np.empty_like(data_uv)
        for i, row in enumerate(data_uv):
            self._detrended[i] = filters.apply(detrend, row, edges)
            self._smooth[i] = filters.apply(self._kernel, self._detrended[i], edges)

    def flat(self) -> set[int]:
        return {i for i, row in enumerate(self._detrended) if _mad(row) < _FLAT_UV}

    def median(self, channels: list[int]) -> Singles:
        starts, middle = range(0, self._detrended.shape[1], 8192), [(len(channels) - 1) // 2, len(channels) // 2]
        blocks = (np.sort(self._detrended[channels, i : i + 8192].T.copy()) for i in starts)
        return np.concatenate([block[:, middle].mean(axis=1) for block in blocks])

    def weighted(self, weights: Floats) -> Singles:
        return np.asarray(weights.astype(np.float32) @ self._detrended)

    def find(self, reference: Singles | None, skipped: set[int], ransac: bool) -> Findings:
        """The channels that fail each test once `reference` is subtracted."""
        reference = np.zeros_like(self._detrended[0]) if reference is None else reference
        rows = np.array([i for i in range(len(self._smooth)) if i not in skipped])
        smooth_reference = filters.apply(self._kernel, reference, self._edges)
        amplitude, noisiness = np.empty((2, len(rows)))
        slow = np.empty((len(rows), len(reference[:: self._step])), dtype=np.float32)
        for k, i in enumerate(rows):
            whole, smooth = self._detrended[i] - reference, self._smooth[i] - smooth_reference
            amplitude[k] = _quantile(whole, 0.75) - _quantile(whole, 0.25)
            noisiness[k] = _mad(whole - smooth) / max(_mad(smooth), 1e-12)
            slow[k] = smooth[:: self._step]
        spread = 0.7413 * np.ptp(np.quantile(amplitude, [0.25, 0.75], method="hazen"))
        failed = {
            "deviant amplitude": np.abs(amplitude - np.median(amplitude)) > _MAX_Z * spread,
            "low correlation": self._uncorrelated(slow) > _MAX_BAD_SECONDS,
        }
        sound = ~np.any(list(failed.values()), axis=0)
        excess = noisiness - np.median(noisiness)
        failed["high-frequency noise"] = (excess > _MAX_Z * MAD_TO_SD * np.median(np.abs(excess))) & (
            self._rate_hz > 100
        )
        size = round(_RANSAC_SHARE * len(rows))
        if ransac and 3 < size < sound.sum():
            failed["unlike its neighbours"] = unlike = np.zeros(len(rows), dtype=bool)
            unlike[sound] = self._unpredictable(slow[sound], self._directions[rows[sound]], size)
        return {test: set(rows[mask].tolist()) for test, mask in failed.items()}

    def _windows(self, slow: Singles, length_s: float) -> Singles:
        """As [window, channel, sample]."""
        size = min(round(length_s * self._rate_hz / self._step), slow.shape[1])
        return slow[:, : slow.shape[1] // size * size].reshape(len(slow), -1, size).swapaxes(0, 1)

    def _uncorrelated(self, slow: Singles) -> Floats:
        """The share of seconds in which a channel is like no other."""
        windows, poor = self._windows(slow, 1), []
        for first in range(0, len(windows), 200):
            unit = _standardized(windows[first : first + 200])
            correlations = np.abs(unit @ unit.swapaxes(1, 2)) * (1 - np.eye(len(slow), dtype=np.float32))
            poor.append(np.quantile(correlations, 0.98, axis=2, method="hazen") < _MIN_CORRELATION)
        return np.asarray(np.concatenate(poor).mean(axis=0))

    def _unpredictable(self, slow: Singles, directions: Floats, size: int) -> NDArray[np.bool_]:
        """Whether a channel is too often unlike the median of what random sets of channels predict for it."""
        generator, count = np.random.default_rng(self._seed), len(slow)
        splines = np.zeros((count, count, _RANSAC_DRAWS), dtype=np.float32)  # [from, to, draw]
        for draw in range(_RANSAC_DRAWS):
            chosen = generator.choice(count, size, replace=False)
            splines[chosen, :, draw] = spline_matrix(directions[chosen], directions).T
        windows, poor = self._windows(slow, _RANSAC_WINDOW_S), np.zeros(count)
        allowed = _RANSAC_BAD_WINDOWS * len(windows)
        for done, window in enumerate(windows):
            # A channel is tested only for as long as the windows that remain could change its verdict.
            undecided = np.flatnonzero((poor <= allowed) & (poor + len(windows) - done > allowed))
            if not len(undecided):
                break
            medians, weights = [], splines[:, undecided].reshape(count, -1)
            for first in range(0, window.shape[1], 128):  # these stay in the processor's cache
                predictions = (window[:, first : first + 128].T @ weights).reshape(-1, len(undecided), _RANSAC_DRAWS)
                predictions.sort()
                medians.append(predictions[:, :, _RANSAC_DRAWS // 2 - 1] + predictions[:, :, _RANSAC_DRAWS // 2])
            correlations = (_standardized(window[undecided]) * _standardized(np.vstack(medians).T)).sum(axis=1)
            poor[undecided] += correlations < _RANSAC_CORRELATION
        return poor > allowed


def _standardized(values: Singles) -> Singles:
    centred = values - values.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), np.float32(1e-12)))


def _quantile(values: Singles, share: float) -> float:
    """The nearest value: among so many, interpolating would change nothing, and costs several times as much."""
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank])


def _mad(values: Singles) -> float:
    return _quantile(np.abs(values - _quantile(values, 0.5)), 0.5)
