"""The accumulator as a Markov chain, pushed forward on a grid.

The state is a probability mass on each node of an even grid whose spacing is a fixed fraction of one step's noise.
A step convolves the masses with a Gaussian. The result is smooth on the scale of the grid, so its integral up to
any point, such as the floor or the bound, is a weighted sum of the nodes on both sides of that point.
Mass below the floor returns to node 0, mass beyond the bound is the probability of deciding in that step, and
none is lost. A leak shrinks the grid rather than moving the masses, which keeps every step a plain convolution.

Arrays are flat, with the waits (lanes) innermost, so that one vectorised loop serves them all.
"""

import math

import numpy as np
from numba import njit

from stimuli.arrays import Floats, Integers

_NODES_PER_SD_AND_TAP = 1.35 / 16
_MAX_SHRINK = 0.86  # of the grid, before the masses are moved back to a full-size one
LANES = 5  # waits solved side by side; a constant, so that the loops over them are unrolled
_MAX_TAPS = 24
_REACH = 5  # nodes either side of a point that share in integrating up to it
_ZERO = 2 * _MAX_TAPS + 2 * _REACH  # the index of node 0, and the room beyond the bound
_SAMPLES = 256  # of the tables, per node

# Without Numba's reference counting, which would cost as much as the arithmetic. Such code cannot allocate.
_FAST = {"fastmath": True, "error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_inlined = njit(forceinline=True, **_FAST)


def _interpolation_kernel() -> Floats:
    """The weight of a node at distances 0 to _REACH, in interpolating through the 2·_REACH nearest nodes.

    The weights are exact for cubics, and otherwise the best for sums of Gaussians (universal kriging).
    """
    nodes, points = np.arange(1.0 - _REACH, _REACH + 1)[:, None], np.arange(_SAMPLES) / _SAMPLES

    def conditions(x: Floats) -> Floats:
        return np.vstack([np.exp(-(((nodes - x) / 4.05) ** 2)), x ** np.arange(4)[:, None]])

    at_nodes = conditions(nodes[:, 0])
    system = np.hstack([at_nodes, np.vstack([at_nodes[2 * _REACH :].T, np.zeros((4, 4))])])
    weights = np.linalg.solve(system, conditions(points))
    return np.append(weights[_REACH - 1 :: -1].ravel(), [0, 0])


_KERNEL = _interpolation_kernel()
_KERNEL_AREA = np.concatenate([[0], np.cumsum(_KERNEL[1:] + _KERNEL[:-1])])
_KERNEL_AREA /= 2 * _KERNEL_AREA[-1]
_BELOW_FLOOR = np.concatenate(
    [np.ones(_ZERO - _REACH), 0.5 + _KERNEL_AREA[-2:0:-_SAMPLES], 0.5 - _KERNEL_AREA[:-2:_SAMPLES]]
)


@_inlined
def _look_up(table: Floats, distance: float) -> float:
    position = min(abs(distance), _REACH) * _SAMPLES
    i = int(position)
    return table[i] + (position - i) * (table[i + 1] - table[i])


@_inlined
def _share_below(distance: float) -> float:
    """The part of a node's mass that lies below a point `distance` nodes above it."""
    return 0.5 + math.copysign(1.0, distance) * _look_up(_KERNEL_AREA, distance)


@_inlined
def _at(node: int, lane: int) -> np.uint64:
    # An unsigned index is not tested for being negative; that test would keep loops from being vectorised.
    return np.uint64(node * LANES + lane)


@_inlined
def _clear(mass: Floats, low: int, high: int) -> None:
    for p in range(max(high - low, 0) * LANES):
        mass[_at(low, p)] = 0


@_inlined
def _largest(mass: Floats, node: int) -> float:
    largest = 0.0
    for lane in range(LANES):
        largest = max(largest, abs(mass[_at(node, lane)]))
    return largest


@_inlined
def _fill_gaussian(taps: Floats, centre: float, sd: float) -> None:
    value, ratio, decay, total = 1.0, math.exp((centre - 0.5) / sd**2), math.exp(-1 / sd**2), 0.0
    for k in range(len(taps)):
        taps[k] = value
        total += value
        value *= ratio
        ratio *= decay
    for k in range(len(taps)):
        taps[k] /= total


@_inlined
def _convolve(mass: Floats, out: Floats, source: int, target: int, nodes: int, taps: Floats) -> None:
    """out[target + j] += Σ taps[k] · mass[source + j + k], eight taps at a time so that they stay in registers."""
    for k in range(0, len(taps), 8):
        a, b, c, d = taps[k], taps[k + 1], taps[k + 2], taps[k + 3]
        e, f, g, h = taps[k + 4], taps[k + 5], taps[k + 6], taps[k + 7]
        s = source + k
        for p in range(nodes * LANES):
            out[_at(target, p)] += (
                a * mass[_at(s, p)]
                + b * mass[_at(s + 1, p)]
                + c * mass[_at(s + 2, p)]
                + d * mass[_at(s + 3, p)]
                + e * mass[_at(s + 4, p)]
                + f * mass[_at(s + 5, p)]
                + g * mass[_at(s + 6, p)]
                + h * mass[_at(s + 7, p)]
            )


@_inlined
def _take(mass: Floats, node: int, share: float, into: Floats) -> None:
    for lane in range(LANES):
        moved = share * mass[_at(node, lane)]
        into[lane] += moved
        mass[_at(node, lane)] -= moved


@_inlined
def _regrid(mass: Floats, out: Floats, low: int, high: int, scale: float) -> tuple[int, int]:
    """Move the masses of a grid shrunk by `scale` onto the full-size one, keeping their moments."""
    for node in range(low, high):
        position = (node - _ZERO) * scale + _ZERO
        for target in range(int(position) + 1 - _REACH, int(position) + 1 + _REACH):
            share = _look_up(_KERNEL, position - target)
            for lane in range(LANES):
                out[_at(target, lane)] += share * mass[_at(node, lane)]
    _clear(mass, low, high)
    return int((low - _ZERO) * scale + _ZERO) + 1 - _REACH, int((high - 1 - _ZERO) * scale + _ZERO) + 1 + _REACH


@njit(**_FAST)
def _advance(
    state: Floats,
    out: Floats,
    scratch: Floats,
    drifts: Floats,
    first_step: int,
    starts: Integers,
    spacing: float,
    keep: float,
    period: int,
    negligible: float,
    decided: Floats,
) -> None:
    """Take `state` one step per drift, filling decided[step, lane]. Lane i leaves the floor at step starts[i]."""
    mass, size = state, len(state) // LANES
    floored, passed, taps = scratch[:LANES], scratch[LANES : 2 * LANES], scratch[2 * LANES :]
    half = len(taps) // 2
    _clear(out, 0, size)
    low, high, last_start = 0, size, 0  # both arrays are zero outside the nodes from low to high
    for start in starts:
        last_start = max(last_start, start)
    scale = keep ** (first_step % period)
    for step in range(first_step, first_step + len(drifts)):
        if step <= last_start:
            for lane in range(LANES):
                mass[_at(_ZERO, lane)] += starts[lane] == step
            low, high = min(low, _ZERO), max(high, _ZERO + 1)
        while low < high and _largest(mass, high - 1) < negligible:
            high -= 1
            _clear(mass, high, high + 1)
        while low < high and _largest(mass, low) < negligible:
            _clear(mass, low, low + 1)
            low += 1
        if low == high and step >= last_start:
            break

        scale *= keep
        if (step + 1) % period == 0 and low < high:
            low, high = _regrid(mass, out, low, high, scale)
            mass, out = out, mass
        scale = scale if (step + 1) % period else 1.0
        bound = _ZERO + 1 / (spacing * scale)
        shift = min(max(drifts[step - first_step] / (spacing * scale), -size), size)
        whole = math.floor(shift)

        # Nodes whose whole Gaussian lands past the floor or the bound go there at once.
        for lane in range(LANES):
            floored[lane] = passed[lane] = 0
        while low < high and low + whole + half <= _ZERO - _REACH:
            _take(mass, low, 1.0, floored)
            low += 1
        while low < high and high + whole - half >= bound + _REACH:
            high -= 1
            _take(mass, high, 1.0, passed)

        if low < high:
            _fill_gaussian(taps, half - (shift - whole), _NODES_PER_SD_AND_TAP * len(taps) / scale)
            first, end = low + whole + 1 - half, high + whole + half
            _convolve(mass, out, low + 1 - len(taps), first, end - first, taps)
            _clear(mass, low, high)
            mass, out, low, high = out, mass, first, end
            for node in range(low, high):
                if _ZERO + _REACH <= node <= bound - _REACH:
                    continue
                below = _BELOW_FLOOR[np.uint64(node)] if node < _ZERO + _REACH else 0.0
                beyond = _share_below(node - bound) if node > bound - _REACH else 0.0
                for lane in range(LANES):
                    here = mass[_at(node, lane)]
                    floored[lane] += below * here
                    passed[lane] += beyond * here
                    mass[_at(node, lane)] = (1 - below - beyond) * here
            low, high = max(low, _ZERO + 1 - _REACH), min(high, int(bound) + 1 + _REACH)
        if low >= high:
            low = high = _ZERO

        if _largest(floored, 0) > negligible:
            for lane in range(LANES):
                mass[_at(_ZERO, lane)] += floored[lane]
            low, high = min(low, _ZERO), max(high, _ZERO + 1)
        for lane in range(LANES):
            decided[step, lane] = passed[lane]
    for p in range(len(state)):
        state[p] = mass[p]


def resolution(noise_sd: float, keep: float) -> tuple[int, int]:
    """The number of taps in the Gaussian, and of steps for which a leak may shrink the grid.

    Noise that can carry evidence from the floor to near the bound in one step calls for the finer grid.
    """
    period = max(1, int(math.log(_MAX_SHRINK) / math.log(keep))) if keep < 1 - 1e-9 else 2**40
    return _MAX_TAPS if noise_sd > 0.12 else 16, period


@njit(cache=True)
def decision_steps(
    inputs: Floats,
    lengths: Integers,
    wait_input: float,
    longest: int,
    starts: Integers,
    gains: Floats,
    negligible: Floats,
    noise_sd: float,
    keep: float,
    taps: int,
    period: int,
) -> Floats:
    """P(decision at each step), as [gain, approach, step, wait], for E ← max(0, keep·E + gain·input + noise).

    inputs[approach, :lengths[approach]] follow `longest` steps of `wait_input`, which each lane joins at its
    step in `starts`. For each gain, masses below its `negligible` are dropped.
    """
    spacing = noise_sd / (_NODES_PER_SD_AND_TAP * taps)
    size = (2 * _ZERO + int(1 / (spacing * min(keep, _MAX_SHRINK))) + 1) * LANES
    at_onset, spare, scratch = np.zeros(size), np.zeros(size), np.zeros(2 * LANES + taps)
    decided = np.zeros((len(gains), len(inputs), longest + inputs.shape[1], LANES))
    for i, gain in enumerate(gains):
        if i == 0 or wait_input != 0:
            at_onset = np.zeros(size)
            tiny = negligible[i] if wait_input else negligible.min()
            drifts = np.full(longest, gain * wait_input)
            _advance(at_onset, spare, scratch, drifts, 0 * longest, starts, spacing, keep, period, tiny, decided[i, 0])
        for a in range(len(inputs)):
            for step in range(longest):
                for lane in range(LANES):
                    decided[i, a, step, lane] = decided[i if wait_input else 0, 0, step, lane]
            state, drifts = at_onset.copy(), gain * inputs[a, : lengths[a]]
            _advance(
                state, spare, scratch, drifts, longest, starts, spacing, keep, period, negligible[i], decided[i, a]
            )
    return decided
