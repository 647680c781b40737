"""Finding the eyes' components by ICA, and taking them out."""

import warnings
from dataclasses import dataclass

import numpy as np

from analysis.eeg.settings import Ocular
from stimuli.arrays import Floats

_SAMPLES_PER_WEIGHT = 10  # fewer, and ICA fits noise


@dataclass(frozen=True)
class Components:
    """Most ocular first."""

    patterns: Floats  # [component, channel], in µV for one SD of the component
    correlations: Floats  # [component, EOG]
    removed: int  # the first so many
    cleaning: Floats  # the matrix that takes those out
    converged: bool


def find_components(eeg_uv: Floats, eog_uv: Floats, settings: Ocular, seed: int) -> Components:
    """Infomax on the leading principal components, as in EEGLAB. Both signals are [channel, sample]."""
    channels, samples = eeg_uv.shape
    centred = eeg_uv - eeg_uv.mean(axis=1, keepdims=True)
    variances, axes = (each[..., ::-1] for each in np.linalg.eigh(centred @ centred.T / samples))
    rank = int((variances > 1e-7 * variances[0]).sum())  # the reference and each interpolation take one away
    count = min(settings.ica_components, rank, int((samples / _SAMPLES_PER_WEIGHT) ** 0.5))
    if count < 2 or not len(eog_uv):
        return Components(np.empty((0, channels)), np.empty((0, len(eog_uv))), 0, np.eye(channels), True)
    from picard import picard

    whitening = (axes[:, :count] / np.sqrt(variances[:count])).T
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        _, rotation, sources = picard(
            whitening @ centred, ortho=False, extended=False, whiten=False, tol=1e-4, random_state=seed
        )
    unmixing = rotation @ whitening / sources.std(axis=1)[:, None]
    correlations = np.corrcoef(sources, eog_uv)[:count, count:]
    order = np.argsort(-np.abs(correlations).max(axis=1))
    patterns = np.linalg.pinv(unmixing).T[order]
    removed = min(settings.max_removed, int((np.abs(correlations).max(axis=1) >= settings.min_correlation).sum()))
    cleaning = np.eye(channels) - patterns[:removed].T @ unmixing[order[:removed]]
    converged = not any("converge" in str(each.message) for each in caught)
    return Components(patterns, correlations[order], removed, cleaning, converged)
