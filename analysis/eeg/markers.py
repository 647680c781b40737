"""Trigger codes from a trigger channel, or from the text of markers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from stimuli.arrays import Floats, Integers

_CODE = re.compile(r"(?:(?:Stimulus|Response|Event|Trigger)\W*)?[SRT]?\s*(\d{1,8})(?:\.0*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Markers:
    """One channel's or stream's codes, in order of time on the recording's clock."""

    times_s: Floats
    codes: Integers  # 0 for a text that names none
    late_s: float = 0.0  # on average: a pulse shows on the first sample after it arrives
    ours: bool = False  # our LSL stream, which is stamped with the event's own time
    texts: tuple[str, ...] = ()

    @classmethod
    def from_texts(cls, times_s: Floats, texts: Iterable[object], late_s: float = 0.0, ours: bool = False) -> Self:
        """`151` and `Stimulus/S151` name a code. A comment with a number in it does not."""
        written = [str(text).strip() for text in texts]
        codes = np.array([int(m[1]) & 0xFF if (m := _CODE.fullmatch(text)) else 0 for text in written], dtype=np.int64)
        order = np.argsort(times_s, kind="stable")
        return cls(
            np.asarray(times_s, dtype=float)[order], codes[order], late_s, ours, tuple(written[i] for i in order)
        )


def pulses(channel: Integers) -> tuple[Integers, Integers]:
    """The first sample and the code of each pulse. Only the low 8 bits count, as unconnected inputs read high."""
    masked = channel & 0xFF
    starts = np.flatnonzero(np.diff(masked, prepend=-1))
    codes, lengths = masked[starts], np.diff(starts, append=len(masked))
    before, after = np.append(0, codes[:-1]), np.append(codes[1:], 0)
    # While the lines settle, one sample can show some old bits and some new. Beside a longer pulse that is no code
    # of its own, but some recorders write nothing except pulses of one sample.
    long_pulse = (lengths > 1) & (codes > 0)
    beside_long = np.append(False, long_pulse[:-1]) | np.append(long_pulse[1:], False)
    between = (codes & ~(before | after) == 0) & (before & after & ~codes == 0)
    settling = (lengths == 1) & (codes > 0) & beside_long & between
    onsets = starts - np.append(False, (settling & (codes & ~before != 0))[:-1])
    kept = (codes > 0) & ~settling & (onsets > 0)  # a code that is there from the start has no known onset
    return onsets[kept], codes[kept]
