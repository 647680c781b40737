"""Matching the triggers that a log sent to those that a recording holds.

Trials repeat their codes and most of their intervals, so a few triggers line up by chance all over a session. Only
a long chain, which takes in the response times of several trials, shows that two moments are the same one.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, product

import numpy as np
from scipy.ndimage import median_filter

from analysis.normal import MAD_TO_SD
from stimuli.arrays import Floats, Integers

TOLERANCE_S = 0.01
SURE_SCORE = 20  # about five trials
FEWEST = 8  # in a shorter chain, which must also leave little unexplained, and have no rival
_UNEXPLAINED_COST = 0.5
_SEED_S = 40.0  # so short that the clocks cannot drift apart within it
_SEEDS = 8
_DRIFT_SD = 1e-4
_WANDER_WINDOW = 31


@dataclass(frozen=True)
class Sequence:
    """Codes in order of time within each `part`. No chain crosses from one part to the next."""

    times_s: Floats
    codes: Integers
    part: Integers  # a log's runs, or a recording's unbroken stretches


@dataclass(frozen=True)
class Chain:
    """Pairs of triggers that one offset and one drift bring together."""

    sent: Integers
    seen: Integers
    score: float


@dataclass(frozen=True)
class Clock:
    """From the log's time to the recording's."""

    centre_s: float
    offset_s: float
    drift: float
    wander: tuple[Floats, Floats] | None = None  # times in the log, and departures from the line

    def __call__(self, log_s: Floats) -> Floats:
        line_s = log_s + self.offset_s + self.drift * (log_s - self.centre_s)
        return line_s if self.wander is None else line_s + np.interp(log_s, *self.wander)


def fit_clock(log_s: Floats, recorded_s: Floats) -> Clock:
    """A line that outliers do not pull, and that bends only where the triggers clearly leave it."""
    x, y, kept = log_s - log_s.mean(), recorded_s - log_s, np.ones(len(log_s), dtype=bool)
    spread_s = 0.001
    for _ in range(3):
        dx = x[kept] - x[kept].mean()
        # The prior on the drift matters only where there are too few seconds to measure it.
        drift = dx @ y[kept] / (dx @ dx + (spread_s / _DRIFT_SD) ** 2)
        offset_s = (y - drift * x)[kept].mean()
        residuals_s = y - drift * x - offset_s
        deviations_s = np.abs(residuals_s - np.median(residuals_s))
        spread_s = max(MAD_TO_SD * float(np.median(deviations_s)), 2e-4)
        kept = deviations_s <= 3 * spread_s
    clock = Clock(log_s.mean(), offset_s, drift)
    if len(log_s) > _WANDER_WINDOW:
        wander_s = median_filter(residuals_s, _WANDER_WINDOW, mode="mirror")
        if np.abs(wander_s).max() > 0.0005 + 1.2 * np.std(residuals_s - wander_s):
            return replace(clock, wander=(log_s, wander_s))
    return clock


def match(sent: Sequence, seen: Sequence) -> list[Chain]:
    """The chains that join the two, in order. `seen` is from one file, and holds only codes that were sent."""

    @cache
    def best(sent_span: tuple[int, int], seen_span: tuple[int, int]) -> Chain | None:
        return _best_chain(sent, seen, np.arange(*sent_span), np.arange(*seen_span))

    chains: list[Chain] = []
    while True:
        spans = product(_free(sent, [c.sent for c in chains]), _free(seen, [c.seen for c in chains]))
        in_order = [(a, b) for a, b in spans if all((a[0] < c.sent[0]) == (b[0] < c.seen[0]) for c in chains)]
        found = [chain for a, b in in_order if (chain := best(a, b))]
        if not found:
            return _uncontested(sent, seen, sorted(chains, key=lambda chain: chain.sent[0]))
        chains.append(max(found, key=lambda chain: chain.score))


def _free(sequence: Sequence, taken: list[Integers]) -> list[tuple[int, int]]:
    label = sequence.part.copy()
    for indices in taken:
        label[indices[0] : indices[-1] + 1] = -1
    edges = [*np.flatnonzero(np.diff(label, prepend=-2)).tolist(), len(label)]
    return [(first, end) for first, end in pairwise(edges) if label[first] >= 0 and end - first >= FEWEST]


def _best_chain(sent: Sequence, seen: Sequence, rows: Integers, columns: Integers) -> Chain | None:
    i, j = np.nonzero(sent.codes[rows, None] == seen.codes[columns])
    i, j = rows[i], columns[j]
    # Pairs vote for an offset, along with the others of their few seconds of the log.
    offsets_s = seen.times_s[j] - sent.times_s[i]
    if not len(offsets_s):
        return None
    keys = offsets_s + (sent.times_s[i] - sent.times_s[rows[0]]) // _SEED_S * (np.ptp(offsets_s) + 1)
    order = np.argsort(keys)
    i, j, keys = i[order], j[order], keys[order]
    ends = np.searchsorted(keys, keys + 2 * TOLERANCE_S)
    votes, chains = ends - np.arange(len(keys)), list[Chain]()
    while len(chains) < _SEEDS and votes.max() >= 3:
        seed = slice(first := int(votes.argmax()), ends[first])
        chains.append(chain := _grow(sent, seen, rows, columns, i[seed], j[seed]))
        partner = np.full(len(sent.codes), -1)
        partner[chain.sent] = chain.seen
        votes[seed], votes[partner[i] == j] = 0, 0
        if len(chain.sent) > max(SURE_SCORE, min(len(rows), len(columns)) / 2):
            break
    top = max(chains, key=lambda chain: chain.score, default=None)
    if top is None or top.score >= SURE_SCORE:
        return top
    pairs = set(zip(top.sent, top.seen, strict=True))
    rivals = [c.score for c in chains if pairs.isdisjoint(zip(c.sent, c.seen, strict=True))]
    enough = len(top.sent) >= FEWEST and top.score >= 0.7 * min(len(rows), len(columns))
    return top if enough and top.score >= max(rivals, default=0) + 3 else None


def _grow(sent: Sequence, seen: Sequence, rows: Integers, columns: Integers, i: Integers, j: Integers) -> Chain:
    """Refit and reach further, until no more triggers join."""
    order = np.argsort(i)
    chain, reach_s = Chain(i[order], j[order], 0), _SEED_S
    for _ in range(30):
        log_s = sent.times_s[chain.sent]
        near = rows[(sent.times_s[rows] > log_s[0] - reach_s) & (sent.times_s[rows] < log_s[-1] + reach_s)]
        i, j = _pair(sent, seen, near, columns, fit_clock(log_s, seen.times_s[chain.seen]))
        if not len(i):
            break
        # The best unbroken run: each pair gains 1, and each recorded trigger that is skipped costs something.
        totals = np.arange(1, len(j) + 1) - _UNEXPLAINED_COST * (j - j[0] - np.arange(len(j)))
        scores = totals - np.minimum.accumulate(totals) + 1
        last = len(scores) - 1 - int(scores[::-1].argmax())
        run = slice(int(totals[: last + 1].argmin()), last + 1)
        settled = np.array_equal(i[run], chain.sent)
        chain = Chain(i[run], j[run], float(scores[last]))
        if settled and len(near) == len(rows):
            break
        reach_s *= 4 if settled else 1.5
    return chain


def _pair(sent: Sequence, seen: Sequence, rows: Integers, columns: Integers, clock: Clock) -> tuple[Integers, Integers]:
    """The sent triggers that find their own code where the clock puts them, and what they find."""
    apart_s = 1e7  # puts each code on a stretch of the number line of its own
    keys = seen.times_s[columns] + apart_s * seen.codes[columns]
    order = np.argsort(keys)
    keys, wanted = keys[order], clock(sent.times_s[rows]) + apart_s * sent.codes[rows]
    nearest = np.searchsorted((keys[1:] + keys[:-1]) / 2, wanted)
    close = np.abs(keys[nearest] - wanted) <= TOLERANCE_S
    i, j = rows[close], columns[order[nearest[close]]]
    rising = j > np.maximum.accumulate(np.append(-1, j))[:-1]
    return i[rising], j[rising]


def _uncontested(sent: Sequence, seen: Sequence, chains: list[Chain]) -> list[Chain]:
    """Without the recorded triggers, next to an unmarked pause, that the clock on its other side explains too."""
    clocks = [fit_clock(sent.times_s[chain.sent], seen.times_s[chain.seen]) for chain in chains]
    kept = []
    for k, chain in enumerate(chains):
        own = np.ones(len(chain.sent), dtype=bool)
        for other, edge in ((k - 1, slice(None, FEWEST)), (k + 1, slice(-FEWEST, None))):
            if 0 <= other < len(chains) and seen.part[chains[other].seen[0]] == seen.part[chain.seen[0]]:
                rows = np.flatnonzero(sent.part == sent.part[chains[other].sent[0]])
                rows = rows[rows < chains[k].sent[-1]] if other < k else rows[rows > chains[k].sent[0]]
                i, j = _pair(sent, seen, rows, chain.seen[edge], clocks[other])
                own &= ~np.isin(chain.seen, j[~np.isin(i, chain.sent)])
        if own.sum() >= FEWEST / 2:
            kept.append(Chain(chain.sent[own], chain.seen[own], chain.score))
    return kept
