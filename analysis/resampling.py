"""Bootstraps, in batches that keep the memory small."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from stimuli.arrays import Floats

RESAMPLES = 100_000
_BATCH_CELLS = 1_000_000


def bootstrap(
    size: int, statistic: Callable[[NDArray[np.int64]], Floats], resamples: int = RESAMPLES, seed: int = 0
) -> Floats:
    """`statistic` of each resample. It gets a batch of them, as rows of `size` indices drawn with replacement."""
    generator, batch = np.random.default_rng(seed), min(4000, max(1, _BATCH_CELLS // size))
    counts = [min(batch, resamples - first) for first in range(0, resamples, batch)]
    return np.concatenate([statistic(generator.integers(size, size=(count, size))) for count in counts])


def interval_of_sum(values: Floats, resamples: int = RESAMPLES) -> Floats:
    """The 95% percentile interval for the sum of one value per participant; NaN for a single participant."""
    if len(values) < 2:
        return np.full(2, np.nan)
    return np.percentile(bootstrap(len(values), lambda rows: values[rows].sum(axis=1), resamples), [2.5, 97.5])
