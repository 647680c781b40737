"""When the CPP begins, by the paper's method, and whether that depends on the condition."""

from typing import Any

import numpy as np
import pandas as pd

from analysis.eeg.erps import Signal, condition_effect, condition_numbers, epoch_times
from analysis.eeg.settings import Onsets
from analysis.looming.likelihood import APPROACH_COLUMNS
from analysis.resampling import bootstrap
from stimuli.arrays import Floats

# Tried one at a time, with the others as they are set.
VARIATIONS: dict[str, tuple[float, ...]] = {
    "group_size": (1, 3, 5, 7, 10),
    "fraction": (0.1, 0.2, 0.3, 0.4, 0.5),
    "min_peak_uv": (0, 1, 2, 3, 4),
    "min_effect": (0, 0.15, 0.3, 0.5),
    "window_s": (0.5, 0.75, 1),
    "rate_hz": (25, 50, 100, 250),
}


def find_onsets(trials: pd.DataFrame, signal: Signal, settings: Onsets) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each group of trials, and one for each participant with `cohens_d` and why they have `no_onsets`.

    `trials` are numbered from 0 as the rows of `signal` are. A group's `members` are those numbers.
    """
    times_s, size = epoch_times((-settings.window_s, 0), settings.rate_hz), settings.group_size
    values_uv, ends_uv = signal.at(times_s), signal.at([settings.effect_from_s, 0])
    response_s, rows, people = trials["seen_response_s"].to_numpy(), [], []
    for participant, own in trials.groupby("participant", sort=False):
        mine, valid = [], []
        for condition, cell in own.groupby(APPROACH_COLUMNS):
            ordered = cell["seen_response_s"].sort_values(kind="stable").index.to_numpy()
            groups = [
                {"participant": participant, **dict(zip(APPROACH_COLUMNS, condition, strict=True)), "group": number}
                | _onset(times_s, values_uv[members].mean(axis=0), response_s[members].mean(), settings)
                | {"members": members}
                for number, members in enumerate(ordered[: len(ordered) // size * size].reshape(-1, size), 1)
            ]
            valid.append(any(group["invalid"] is None for group in groups))
            mine += groups
        earlier_uv, peak_uv = ends_uv[own.index].T
        effect = (peak_uv.mean() - earlier_uv.mean()) / np.sqrt((peak_uv.var(ddof=1) + earlier_uv.var(ddof=1)) / 2)
        reason = None
        if not effect > settings.min_effect:
            reason = f"no clear CPP: Cohen's d is not above {settings.min_effect:g}"
        elif not all(valid):
            reason = "a condition has no group of trials with a valid onset"
        # Noise makes the last crossing late. The average of all trials has the least, and so shows by how much.
        whole_s = _onset(times_s, values_uv[own.index].mean(axis=0), 0, settings)["relative_onset_s"]
        found = {"cohens_d": effect, "average_onset_s": np.nan if reason else whole_s, "no_onsets": reason}
        people.append({"participant": participant} | found)
        rows += [group | {"used": reason is None and group["invalid"] is None} for group in mine]
    columns = ["participant", *APPROACH_COLUMNS, "group", "mean_response_s", "peak_uv", "relative_onset_s", "onset_s"]
    table = pd.DataFrame(rows, columns=[*columns, "invalid", "used", "members"]).astype({"used": bool})
    return table, pd.DataFrame(people)


def _onset(times_s: Floats, erp_uv: Floats, response_s: float, settings: Onsets) -> dict[str, Any]:
    below, invalid = times_s[erp_uv < settings.fraction * erp_uv[-1]], None
    if erp_uv[-1] <= settings.min_peak_uv:
        invalid = f"not above {settings.min_peak_uv:g} µV at the response"
    elif not len(below):
        invalid = f"no onset within {settings.window_s:g} s"
    relative_s = np.nan if invalid else below[-1]
    return {
        "mean_response_s": response_s,
        "peak_uv": erp_uv[-1],
        "relative_onset_s": relative_s,
        "onset_s": response_s + relative_s,
        "invalid": invalid,
    }


def condition_means(used: pd.DataFrame) -> pd.DataFrame:
    """Means of the participants' means, so that one with many valid groups in a condition does not tilt it."""
    own = used.groupby([*APPROACH_COLUMNS, "participant"])[["relative_onset_s", "onset_s"]].mean()
    by_condition = own.groupby(APPROACH_COLUMNS)
    counts = {"participants": by_condition.size(), "groups": used.groupby(APPROACH_COLUMNS).size()}
    return by_condition.mean().assign(standard_error_s=by_condition["relative_onset_s"].sem(), **counts).reset_index()


def onset_anova(used: pd.DataFrame) -> pd.DataFrame:
    return condition_effect(np.log(-used["relative_onset_s"].to_numpy()), used)


def largest_differences(used: pd.DataFrame, resamples: int, seed: int) -> Floats:
    """Between condition means, in each resample of participants and then of their groups within each condition."""
    people, conditions = pd.factorize(used["participant"])[0], condition_numbers(used).to_numpy()
    counts = np.zeros((people.max() + 1, conditions.max() + 1), dtype=int)
    np.add.at(counts, (people, conditions), 1)
    onsets_s = np.zeros((*counts.shape, counts.max()))
    onsets_s[people, conditions, used.groupby([people, conditions]).cumcount()] = used["relative_onset_s"]
    generator = np.random.default_rng([seed, 1])

    def statistic(chosen: Any) -> Floats:
        sizes = counts[chosen]
        totals_s = np.zeros(sizes.shape)
        for slot in range(counts.max()):
            drawn = (generator.random(sizes.shape) * sizes).astype(int)
            totals_s += onsets_s[chosen[:, :, None], np.arange(counts.shape[1]), drawn] * (slot < sizes)
        present = (sizes > 0).sum(axis=1)
        means_s = (totals_s / np.maximum(sizes, 1)).sum(axis=1) / np.where(present, present, np.nan)
        return np.asarray(np.nanmax(means_s, axis=1) - np.nanmin(means_s, axis=1))

    return np.asarray(bootstrap(len(counts), statistic, resamples, seed))


def sensitivity(trials: pd.DataFrame, signal: Signal, plain: Signal, settings: Onsets) -> pd.DataFrame:
    """The main results again, with each setting moved in turn, and without the high-pass and ICA."""
    cases = [
        (name, value, signal, settings.model_copy(update={name: value}))
        for name, values in VARIATIONS.items()
        for value in sorted({*values, getattr(settings, name)})
        if name != "window_s" or -value >= signal.times_s[0]
    ]
    rows = []
    for name, value, source, changed in [*cases, ("no high-pass or ICA", np.nan, plain, settings)]:
        groups = find_onsets(trials, source, changed)[0]
        used = groups[groups["used"]]
        row = {"setting": name, "value": value, "chosen": changed == settings and source is signal}
        row |= {"participants": used["participant"].nunique(), "groups": len(used)}
        if len(used):
            means_s = condition_means(used)["relative_onset_s"]
            row |= {"relative_onset_s": means_s.mean(), "largest_difference_s": np.ptp(means_s)}
            row |= {"p": onset_anova(used)["p"].max()}
        rows.append(row)
    return pd.DataFrame(rows, columns=[*list(rows[0])[:5], "relative_onset_s", "largest_difference_s", "p"])
